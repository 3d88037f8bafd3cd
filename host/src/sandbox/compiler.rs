//! Compiles in a child process, so that a hostile or huge component costs the host neither memory nor time.

use std::{
    io::{Read, Write},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

pub use super::engine::Layout;
use crate::util::{text::shorten, units::Size};

pub const LARGEST_COMPONENT: Size = Size::mebibytes(64);
const MEMORY: Size = Size::mebibytes(2048);
const TIME: Duration = Duration::from_secs(300);

/// Two, so that one slow component does not hold up every other.
static COMPILERS: Semaphore = Semaphore::const_new(2);

/// The machine's fault and not the component's, so it may work in a moment.
#[derive(Debug, thiserror::Error)]
#[error("cannot run the compiler process")]
pub struct NotRun(#[source] std::io::Error);

/// Says what the bytes are instead, if they are not a component.
fn check_preamble(bytes: &[u8]) -> Result<()> {
    match bytes {
        [] => bail!("it is empty, not a WebAssembly component"),
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            bail!("it is a WebAssembly core module, not a component. Build it with `pintle build`")
        }
        [0, b'a', b's', b'm', ..] => Ok(()),
        _ => bail!("it is not a WebAssembly component. Use a .wasm file made by `pintle build`"),
    }
}

pub async fn compile(component: &[u8], layout: Layout) -> Result<Vec<u8>> {
    check_preamble(component)?;
    let _turn = COMPILERS.acquire().await?;
    let layout = layout.to_possible_value().context("a layout has a name")?;
    let mut child = Command::new(this_program()?)
        .args(["compile", layout.get_name()])
        .env_clear()
        // Every thread costs address space, which may be capped.
        .env(
            "RAYON_NUM_THREADS",
            std::thread::available_parallelism().map_or(1, usize::from).min(4).to_string(),
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(NotRun)?;
    let mut stdin = child.stdin.take().context("the compiler has no input")?;
    // If it stops reading, its exit status says why.
    let feed = async move { stdin.write_all(component).await.ok() };
    let Ok((_, output)) =
        tokio::time::timeout(TIME, async { tokio::join!(feed, child.wait_with_output()) }).await
    else {
        bail!("compiling it took more than {TIME:?}");
    };
    let output = output.map_err(NotRun)?;
    let complaint =
        shorten(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: "), 1000);
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(_) => bail!("it is not a valid WebAssembly component: {complaint}"),
        None => bail!(
            "the compiler stopped ({}), perhaps at its memory limit of {MEMORY}: {complaint}",
            output.status
        ),
    }
}

/// On Linux this stays the running program even after an upgrade has replaced its file.
fn this_program() -> Result<PathBuf> {
    Ok(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? })
}

/// The child's side: a component on stdin, machine code on stdout.
pub fn serve(layout: Layout) -> Result<()> {
    // The parent's deadline cannot stop an orphan, so there is one on processor time too.
    for (resource, limit) in
        [(Resource::Data, MEMORY.0), (Resource::Cpu, 4 * TIME.as_secs()), (Resource::Core, 0)]
    {
        let limit = getrlimit(resource).current.map_or(limit, |current| current.min(limit));
        let set = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
        // macOS refuses a limit on data.
        if cfg!(target_os = "linux") {
            set?;
        }
    }
    let _kinder_to_running_plugins = rustix::process::nice(5);
    let mut component = Vec::new();
    std::io::stdin().read_to_end(&mut component)?;
    let code = wasmtime::Engine::new(&layout.config())?.precompile_component(&component)?;
    Ok(std::io::stdout().write_all(&code)?)
}
