//! Kubernetes Events: repeats are counted, floods are dropped, and no one waits for the server.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Api, Request, fence::Fence};
use crate::{
    cluster::{Object, object::hash},
    model::{CallError, Code, Key, Kind},
    util::{
        bucket::Bucket,
        text::{printable, printable_lines, shorten},
    },
};

const PER_OBJECT: Bucket = Bucket::new(Duration::from_secs(10), 25);
const PER_SOURCE: Bucket = Bucket::new(Duration::from_millis(50), 200);
const REMEMBERED: usize = 4096;

pub struct Recorder {
    source: String,
    memory: Mutex<Memory>,
    outbox: mpsc::Sender<(Value, Fence)>,
    leaders_fence: Fence,
}

struct Memory {
    all: Bucket,
    by_object: HashMap<u64, Bucket>,
    /// The name and count of each distinct Event.
    series: HashMap<u64, (String, u32)>,
}

/// The object that an Event is about.
pub struct Subject {
    pub kind: Kind,
    pub key: Key,
    pub uid: String,
}

impl Subject {
    pub fn of(kind: &Kind, object: &Object) -> Self {
        Self { kind: kind.clone(), key: object.key.clone(), uid: object.metadata().uid.0.into() }
    }
}

/// Events about cluster-scoped objects live in this namespace.
pub const FALLBACK_NAMESPACE: &str = "default";

impl Recorder {
    pub fn new(api: &Api, source: &str) -> Self {
        let (outbox, mut events) = mpsc::channel(256);
        let (api, leaders_fence) = (api.clone(), api.fence.clone());
        api.runtime.clone().spawn(async move {
            while let Some((event, fence)) = events.recv().await {
                if let Err(error) = deliver(&api, &event, &fence).await {
                    tracing::warn!(source = event["source"]["component"].as_str(), %error, "event not recorded");
                }
            }
        });
        let memory = Memory { all: PER_SOURCE, by_object: HashMap::new(), series: HashMap::new() };
        Self { source: source.into(), memory: Mutex::new(memory), outbox, leaders_fence }
    }

    pub fn record(&self, kind: &Kind, object: &Object, warning: bool, reason: &str, message: &str) {
        self.record_with(
            &Subject::of(kind, object),
            warning,
            reason,
            message,
            &json!({}),
            &self.leaders_fence,
        );
    }

    /// `extra` is a merge patch for the Event.
    pub fn record_with(
        &self,
        Subject { kind, key, uid }: &Subject,
        warning: bool,
        reason: &str,
        message: &str,
        extra: &Value,
        fence: &Fence,
    ) {
        let (reason, message) = (shorten(&printable(reason), 128), shorten(&printable_lines(message), 1024));
        let now = jiff::Timestamp::now();
        let object = hash((key, uid));
        let series = hash((object, warning, &reason, &message, extra));
        let mut memory = self.memory.lock();
        if memory.series.len().max(memory.by_object.len()) >= REMEMBERED {
            (memory.series, memory.by_object) = Default::default();
        }
        if let Some((_, count)) = memory.series.get_mut(&series) {
            *count = count.saturating_add(1);
        }
        if !(memory.by_object.entry(object).or_insert(PER_OBJECT).take(Instant::now())
            && memory.all.take(Instant::now()))
        {
            return;
        }
        let stem: String = key
            .name()
            .chars()
            .filter(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || *c == '-')
            .take(200)
            .collect();
        let new_name = || {
            format!(
                "{}.{:x}",
                Some(stem.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("event"),
                now.as_nanosecond()
            )
        };
        let (name, count) = memory.series.entry(series).or_insert_with(|| (new_name(), 1));
        let namespace = Some(key.namespace()).filter(|namespace| !namespace.is_empty());
        let time = format!("{now:.0}");
        let mut event = json!({
            "metadata": {"name": name, "namespace": namespace.unwrap_or(FALLBACK_NAMESPACE)},
            "involvedObject": {
                "apiVersion": kind.api_version, "kind": kind.kind, "namespace": namespace, "name": key.name(), "uid": uid,
            },
            "type": if warning { "Warning" } else { "Normal" },
            "reason": reason, "message": message, "count": count, "firstTimestamp": time, "lastTimestamp": time,
            "source": {"component": self.source}, "reportingComponent": self.source,
        });
        json_patch::merge(&mut event, extra);
        let _dropped_if_full = self.outbox.try_send((event, fence.clone()));
    }
}

async fn deliver(api: &Api, event: &Value, fence: &Fence) -> Result<(), CallError> {
    let field = |name: &str| event["metadata"][name].as_str().unwrap_or_default();
    let events = format!("/api/v1/namespaces/{}/events", field("namespace"));
    if event["count"] != 1 {
        let repeat = Request::new(Method::PATCH, format!("{events}/{}", field("name")))
            .content_type("application/merge-patch+json")
            .json(json!({"count": event["count"], "lastTimestamp": event["lastTimestamp"]}));
        match api.send_if(repeat, || fence.check()).await {
            // It has expired.
            Err(error) if error.code == Code::NotFound => {}
            result => return result.map(drop),
        }
    }
    api.send_if(Request::new(Method::POST, events).json(event), || fence.check()).await.map(drop)
}
