//! The subscriber of the `tracing` crate. An event becomes a line, with its own fields and those of the spans around it.
//!
//! `tracing-subscriber` is not used, since every pass would have to set up its registry.

use std::{cell::RefCell, collections::BTreeMap, fmt};

use serde_json::{Map, Value};
use tracing_core::{
    Dispatch, Event, Field, LevelFilter, Metadata, Subscriber, dispatcher,
    field::Visit,
    span::{Attributes, Id, Record},
};

use crate::host::log::{Level, write};

thread_local! {
    static SPANS: RefCell<Spans> = RefCell::default();
}

#[derive(Default)]
struct Spans {
    latest: u64,
    /// Each with the number of its handles.
    open: BTreeMap<u64, (Fields, usize)>,
    entered: Vec<u64>,
}

#[derive(Default)]
struct Fields(Map<String, Value>);

struct HostLog;

pub fn install() {
    // A reused instance has it already.
    if !dispatcher::has_been_set() {
        dispatcher::set_global_default(Dispatch::new(HostLog)).ok();
    }
}

/// Outside any borrow of the spans, since a value's `Debug` may itself trace.
fn fields(record: impl FnOnce(&mut dyn Visit)) -> Fields {
    let mut fields = Fields::default();
    record(&mut fields);
    fields
}

impl Subscriber for HostLog {
    fn enabled(&self, metadata: &Metadata) -> bool {
        *metadata.level() <= LevelFilter::DEBUG
    }

    fn new_span(&self, span: &Attributes) -> Id {
        let fields = fields(|visitor| span.record(visitor));
        SPANS.with_borrow_mut(|spans| {
            spans.latest += 1;
            spans.open.insert(spans.latest, (fields, 1));
            Id::from_u64(spans.latest)
        })
    }

    fn record(&self, span: &Id, values: &Record) {
        let more = fields(|visitor| values.record(visitor));
        SPANS.with_borrow_mut(|spans| {
            spans.open.get_mut(&span.into_u64()).map(|(own, _)| own.0.extend(more.0))
        });
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, event: &Event) {
        let mut all: Map<_, _> = SPANS.with_borrow(|spans| {
            spans
                .entered
                .iter()
                .filter_map(|id| spans.open.get(id))
                .flat_map(|(own, _)| own.0.clone())
                .collect()
        });
        all.extend(fields(|visitor| event.record(visitor)).0);
        let message = match all.remove("message") {
            Some(Value::String(text)) => text,
            other => other.map(|value| value.to_string()).unwrap_or_default(),
        };
        let level = match *event.metadata().level() {
            tracing_core::Level::ERROR => Level::Error,
            tracing_core::Level::WARN => Level::Warn,
            tracing_core::Level::INFO => Level::Info,
            _ => Level::Debug,
        };
        let fields = if all.is_empty() { String::new() } else { Value::Object(all).to_string() };
        write(level, &message, fields.as_bytes());
    }

    fn enter(&self, span: &Id) {
        SPANS.with_borrow_mut(|spans| spans.entered.push(span.into_u64()));
    }

    fn exit(&self, span: &Id) {
        SPANS.with_borrow_mut(|Spans { entered, .. }| {
            entered.iter().rposition(|id| *id == span.into_u64()).map(|position| entered.remove(position))
        });
    }

    fn clone_span(&self, span: &Id) -> Id {
        SPANS.with_borrow_mut(|spans| spans.open.get_mut(&span.into_u64()).map(|(_, handles)| *handles += 1));
        span.clone()
    }

    fn try_close(&self, span: Id) -> bool {
        SPANS.with_borrow_mut(|Spans { open, .. }| {
            let Some((_, handles)) = open.get_mut(&span.into_u64()) else { return false };
            *handles -= 1;
            *handles == 0 && open.remove(&span.into_u64()).is_some()
        })
    }
}

macro_rules! record_as_json {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(&mut self, field: &Field, value: $type) {
            self.0.insert(field.name().into(), value.into());
        }
    )*};
}

impl Visit for Fields {
    record_as_json!(record_str(&str), record_bool(bool), record_i64(i64), record_u64(u64), record_f64(f64));

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
