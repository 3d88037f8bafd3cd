use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

const LARGEST_OUTPUT: u64 = 1 << 20;

/// Runs a program that prints credentials, and kills it if it takes too long. `input` is sent unless it is empty.
pub async fn output(
    mut command: Command,
    input: &[u8],
    patience: Duration,
) -> io::Result<(ExitStatus, Vec<u8>)> {
    if !input.is_empty() {
        command.stdin(Stdio::piped());
    }
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let run = async {
        if let Some(mut stdin) = child.stdin.take() {
            // One that has no use for it may have ended already.
            stdin.write_all(input).await.ok();
        }
        let mut printed = Vec::new();
        child.stdout.take().expect("it is piped").take(LARGEST_OUTPUT).read_to_end(&mut printed).await?;
        Ok((child.wait().await?, printed))
    };
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("it did not end within {patience:?}"));
    tokio::time::timeout(patience, run).await.map_err(late)?
}
