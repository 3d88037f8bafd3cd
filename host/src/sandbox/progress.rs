//! How far the compiler process has got. Wasmtime has no callback for that, but logs a line for each function.

use std::{
    io::Write,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use log::{Level, Log, Metadata, Record};
use wasmparser::{Parser, Payload};

const PREFIX: &str = "compiled % ";
/// Each step is a write of the Plugin's status.
const STEP: u32 = 5;
const QUIET: Duration = Duration::from_secs(2);

struct Counter {
    functions: u32,
    done: AtomicU32,
    started: Instant,
}

/// In the child.
pub fn start(component: &[u8]) {
    let counts = Parser::new(0).parse_all(component).map_while(Result::ok).map(|payload| match payload {
        Payload::CodeSectionStart { count, .. } => count,
        _ => 0,
    });
    let functions = counts.fold(1, u32::saturating_add);
    if log::set_logger(Box::leak(Box::new(Counter { functions, done: 0.into(), started: Instant::now() })))
        .is_ok()
    {
        log::set_max_level(log::LevelFilter::Debug);
    }
}

/// In the parent, for a line of the child's stderr.
pub fn parse(line: &str) -> Option<u8> {
    line.strip_prefix(PREFIX)?.parse().ok()
}

impl Log for Counter {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() == Level::Debug && metadata.target().ends_with("cranelift::compiler")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) || !record.args().to_string().contains("translated to CLIF") {
            return;
        }
        let percent =
            |done: u32| (u64::from(done) * 100 / u64::from(self.functions)).min(99) as u32 / STEP * STEP;
        let before = self.done.fetch_add(1, Relaxed);
        if percent(before + 1) > percent(before) && self.started.elapsed() > QUIET {
            // The parent has gone, and nobody wants the result.
            if std::io::stderr().write_all(format!("{PREFIX}{}\n", percent(before + 1)).as_bytes()).is_err() {
                std::process::exit(1);
            }
        }
    }

    fn flush(&self) {}
}
