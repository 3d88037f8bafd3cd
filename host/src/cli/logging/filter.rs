//! The host's log filter, overruled by a Plugin's `spec.logLevel` for the lines that name it.

use std::{
    fmt::Debug,
    sync::atomic::{AtomicBool, Ordering},
};

use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    subscriber::Interest,
};
use tracing_subscriber::{
    EnvFilter,
    layer::{Context, Filter},
};

use crate::{cluster::WRITE_LOG, util::log_levels};

pub struct PluginFilter(pub EnvFilter);

static HAS_ENDED: AtomicBool = AtomicBool::new(false);

/// For a command that is about to remove its throwaway cluster, of which every watch would warn.
pub fn end() {
    HAS_ENDED.store(true, Ordering::Relaxed);
}

fn names_plugin(site: &Metadata<'_>) -> bool {
    site.is_event()
        && *site.level() <= Level::DEBUG
        && site.target() != WRITE_LOG
        && site.fields().field("plugin").is_some()
}

impl<S: Subscriber> Filter<S> for PluginFilter {
    fn callsite_enabled(&self, site: &'static Metadata<'static>) -> Interest {
        let is_unwanted = !names_plugin(site) && Filter::<S>::callsite_enabled(&self.0, site).is_never();
        // Never `always`: a "no" to `enabled!` stays on the thread, and drops the next line that does not ask.
        if is_unwanted { Interest::never() } else { Interest::sometimes() }
    }

    fn enabled(&self, site: &Metadata<'_>, context: &Context<'_, S>) -> bool {
        Filter::enabled(&self.0, site, context) || (names_plugin(site) && log_levels::are_set())
    }

    fn event_enabled(&self, event: &Event<'_>, context: &Context<'_, S>) -> bool {
        if HAS_ENDED.load(Ordering::Relaxed) {
            return false;
        }
        let (site, mut own) = (event.metadata(), OwnLevel(None));
        if names_plugin(site) {
            event.record(&mut own);
        }
        own.0.map_or_else(|| Filter::enabled(&self.0, site, context), |level| *site.level() <= level)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.0.max_level_hint().map(|level| level.max(LevelFilter::DEBUG))
    }
}

struct OwnLevel(Option<Level>);

impl Visit for OwnLevel {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "plugin" {
            self.0 = log_levels::of(value);
        }
    }

    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};

    use tracing_subscriber::{fmt, prelude::*};

    use super::*;

    #[test]
    fn a_line_is_written_also_after_a_question_whether_another_would_be() {
        let mut file = tempfile::tempfile().unwrap();
        let layer = fmt::layer().with_writer(file.try_clone().unwrap());
        let log = tracing_subscriber::registry().with(layer.with_filter(PluginFilter("info".into())));

        tracing::subscriber::with_default(log, || {
            for _ in 0..2 {
                let _ = tracing::event_enabled!(Level::DEBUG, plugin);
                tracing::info!("kept");
            }
        });

        let mut written = String::new();
        file.rewind().and_then(|()| file.read_to_string(&mut written)).unwrap();
        assert_eq!(written.matches("kept").count(), 2);
    }
}
