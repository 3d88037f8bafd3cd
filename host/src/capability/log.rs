//! The `log` interface, with a bound on each call into a plugin and on the plugin as a whole.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use parking_lot::Mutex;

use super::CallContext;
use crate::{
    sandbox::Level,
    util::{bucket::Bucket, log_levels, text::shorten},
};

const LONGEST_LINE: usize = 4096;
const LINES_PER_PASS: usize = 100;
const LINES_PER_SECOND: u32 = 1000;

pub struct Logger {
    plugin: String,
    rate: Mutex<Bucket>,
}

/// The lines that one call into a plugin has tried to write.
#[derive(Default)]
pub struct Volume(AtomicUsize);

impl Logger {
    pub fn new(plugin: &str) -> Self {
        Self { plugin: plugin.into(), rate: Mutex::new(Bucket::per_second(LINES_PER_SECOND)) }
    }

    fn wants_debug(&self) -> bool {
        let own = log_levels::of(&self.plugin);
        own.map_or_else(|| tracing::enabled!(tracing::Level::DEBUG), |level| level == tracing::Level::DEBUG)
    }

    pub fn crashed(&self, context: Option<&CallContext>, backtrace: &[String]) {
        if self.rate.lock().take(Instant::now()) {
            let key = context.map(|context| tracing::field::display(&context.key));
            tracing::warn!(plugin = self.plugin, key, backtrace = backtrace.join("\n"), "plugin crashed");
        }
    }

    pub fn write(
        &self,
        volume: &Volume,
        context: Option<&CallContext>,
        level: Level,
        message: &str,
        fields: &str,
    ) {
        if level == Level::Debug && !self.wants_debug() {
            return;
        }
        let lines = volume.0.fetch_add(1, Ordering::Relaxed) + 1;
        if lines > LINES_PER_PASS + 1 || !self.rate.lock().take(Instant::now()) {
            return;
        }
        let (plugin, key) =
            (self.plugin.as_str(), context.map(|context| tracing::field::display(&context.key)));
        let controller = context.and_then(CallContext::controller);
        if lines > LINES_PER_PASS {
            tracing::warn!(
                plugin,
                key,
                "the plugin logged more than {LINES_PER_PASS} lines in one pass; dropping the rest"
            );
            return;
        }
        // As a field the text is quoted and escaped, so it cannot pose as a line of the host's.
        let (text, fields) = (
            shorten(message, LONGEST_LINE),
            Some(shorten(fields, LONGEST_LINE)).filter(|fields| !fields.is_empty()),
        );
        match level {
            Level::Debug => tracing::debug!(plugin, controller, key, text, fields, "plugin log"),
            Level::Info => tracing::info!(plugin, controller, key, text, fields, "plugin log"),
            Level::Warn => tracing::warn!(plugin, controller, key, text, fields, "plugin log"),
            Level::Error => tracing::error!(plugin, controller, key, text, fields, "plugin log"),
        }
    }
}
