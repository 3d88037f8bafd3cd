//! The logger of the `log` crate.

use ::log::{LevelFilter, Log, Metadata, Record};
use serde_json::json;

use crate::host::log::{Level, write};

struct HostLog;

pub fn install() {
    // A reused instance has it already.
    if ::log::set_logger(&HostLog).is_ok() {
        ::log::set_max_level(LevelFilter::Debug);
    }
}

impl Log for HostLog {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let level = match record.level() {
            ::log::Level::Error => Level::Error,
            ::log::Level::Warn => Level::Warn,
            ::log::Level::Info => Level::Info,
            ::log::Level::Debug | ::log::Level::Trace => Level::Debug,
        };
        write(level, &record.args().to_string(), json!({"target": record.target()}).to_string().as_bytes());
    }

    fn flush(&self) {}
}
