//! Compiles in a child process, so that a hostile or huge component costs the host neither memory nor time.

use std::{
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, Command},
    sync::Semaphore,
};

pub use super::engine::Layout;
use super::{Compiler, progress};
use crate::util::{
    text::shorten,
    units::{Size, Span},
};

pub const LARGEST_COMPONENT: Size = Size::mebibytes(256);
/// A larger one takes long enough to hold up others.
const LARGEST_QUICK: Size = Size::mebibytes(16);

/// Two, so that one slow component does not hold up every other.
static COMPILERS: Semaphore = Semaphore::const_new(2);
/// Large ones take turns, which keeps the other compiler for small ones.
static LARGE_COMPILERS: Semaphore = Semaphore::const_new(1);

/// The machine's fault and not the component's, so it may work in a moment.
#[derive(Debug, thiserror::Error)]
#[error("cannot run the compiler process")]
pub struct NotRun(#[source] std::io::Error);

/// About half of it becomes resident. The limit also counts what the allocator has only reserved, 1Gi at a time.
fn memory_limit(component: &[u8]) -> Size {
    Size::mebibytes(2048 + 32 * (component.len() as u64 >> 20))
}

/// On processor time and not on the clock, so that a busy machine or a small CPU quota only makes it slower.
fn time_limit(component: &[u8]) -> Span {
    Span::seconds(600.max(15 * (component.len() as u64 >> 20)))
}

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

/// `report` is given the percentage that is done, once the compilation has turned out to be long.
pub async fn compile(
    component: &[u8],
    layout: Layout,
    compiler: Compiler,
    report: impl Fn(u8),
) -> Result<Vec<u8>> {
    check_preamble(component)?;
    let _large_turn = match component.len() > LARGEST_QUICK.bytes() {
        true => {
            report(0);
            Some(LARGE_COMPILERS.acquire().await?)
        }
        false => None,
    };
    let _turn = COMPILERS.acquire().await?;
    let (layout, compiler) =
        layout.to_possible_value().zip(compiler.to_possible_value()).context("an option has a name")?;
    let mut child = Command::new(this_program()?)
        .args(["compile", layout.get_name(), compiler.get_name()])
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
    let (mut stdin, stderr) =
        child.stdin.take().zip(child.stderr.take()).context("the compiler has no pipes")?;
    // If it stops reading, its exit status says why.
    let feed = async move { stdin.write_all(component).await.ok() };
    let (_, complaint, output) = tokio::join!(feed, listen(stderr, report), child.wait_with_output());
    let output = output.map_err(NotRun)?;
    let complaint = shorten(complaint.trim().trim_start_matches("error: "), 1000);
    match (output.status.code(), output.status.signal()) {
        (Some(0), _) => Ok(output.stdout),
        (Some(_), _) => bail!("it is not a valid WebAssembly component: {complaint}"),
        (_, Some(signal)) if signal == Signal::XCPU.as_raw() => {
            bail!(
                "compiling it took more processor time than its limit, which is at most {}",
                time_limit(component)
            )
        }
        _ => bail!(
            "the compiler stopped ({}), perhaps at its memory limit of {}: {complaint}",
            output.status,
            memory_limit(component)
        ),
    }
}

/// Returns what the child says that is not progress.
async fn listen(stderr: ChildStderr, report: impl Fn(u8)) -> String {
    let (mut lines, mut complaint) = (BufReader::new(stderr.take(1 << 20)).split(b'\n'), String::new());
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        match progress::parse(&line) {
            Some(percent) => report(percent),
            None if line.contains("RUST_BACKTRACE") => {}
            None => complaint.extend([line.trim(), " "]),
        }
    }
    complaint
}

/// On Linux this stays the running program even after an upgrade has replaced its file.
fn this_program() -> Result<PathBuf> {
    Ok(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? })
}

/// The child's side: a component on stdin, machine code on stdout, and progress on stderr.
pub fn serve(layout: Layout, compiler: Compiler) -> Result<()> {
    let mut component = Vec::new();
    std::io::stdin().read_to_end(&mut component)?;
    for (resource, limit) in [
        (Resource::Data, memory_limit(&component).0),
        (Resource::Cpu, time_limit(&component).0.as_secs()),
        (Resource::Core, 0),
    ] {
        // Only the soft limit on time has a signal of its own.
        let Rlimit { current, maximum } = getrlimit(resource);
        let set = setrlimit(resource, Rlimit { current: Some(limit.min(current.unwrap_or(limit))), maximum });
        // macOS refuses a limit on data.
        if cfg!(target_os = "linux") {
            set?;
        }
    }
    let _kinder_to_running_plugins = rustix::process::nice(5);
    progress::start(&component);
    let code = wasmtime::Engine::new(&layout.config(compiler))?.precompile_component(&component)?;
    Ok(std::io::stdout().write_all(&code)?)
}
