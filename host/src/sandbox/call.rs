//! The one place through which everything that a plugin does passes.
//!
//! Recordings hold these types as serde writes them, so what exists here is never renamed or reshaped.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{
    model::{CallError, Kind, PatchType},
    util::text::shorten,
};

#[async_trait]
pub trait Seam: Send + Sync {
    async fn call(&self, call: Call) -> Result<Reply, CallError>;

    /// Is told where the plugin was, the innermost function first.
    fn crashed(&self, _backtrace: Vec<String>) {}

    /// Calls with the same number may share an instance. `None` gets a fresh one.
    fn generation(&self) -> Option<u64> {
        None
    }
}

/// A call as the plugin made it. Nothing in it has been checked, except that its text is UTF-8.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Call {
    Cluster(ClusterCall),
    Event {
        warning: bool,
        reason: String,
        message: String,
    },
    Log {
        level: Level,
        message: String,
        fields: String,
    },
    Settings,
    Now,
    Random,
    StateGet {
        key: String,
    },
    StateSet {
        key: String,
        #[serde(with = "base64_text")]
        value: Vec<u8>,
        lifetime_ms: u64,
    },
    StateRemove {
        key: String,
    },
    StateLock {
        key: String,
    },
    StateUnlock {
        key: String,
    },
    Publish {
        key: String,
        value: String,
    },
    Http(HttpRequest),
    EventOn(EventCall),
    Metrics {
        samples: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EventCall {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub warning: bool,
    pub reason: String,
    pub message: String,
    pub options: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClusterCall {
    pub remote: Option<Kubeconfig>,
    pub kind: Kind,
    pub operation: Operation,
    pub options: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubeconfig {
    pub namespace: String,
    pub secret: String,
    pub data_key: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Get { namespace: String, name: String },
    List { namespace: String },
    Create { namespace: String, object: String },
    Patch { namespace: String, name: String, r#type: PatchType, patch: String },
    Delete { namespace: String, name: String },
    Save { before: String, after: String },
    Update { namespace: String, name: String, object: String },
    DeleteCollection { namespace: String },
    Discover,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    #[serde(with = "base64_text")]
    pub body: Vec<u8>,
    pub options: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    #[serde(with = "base64_text")]
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Nothing,
    Json(String),
    Page { items: Vec<String>, next: Option<String> },
    Number(u64),
    Bytes(#[serde(with = "base64_text")] Vec<u8>),
    Http(HttpResponse),
}

impl ClusterCall {
    /// Whether it changes nothing, whatever its options.
    pub fn is_read(&self) -> bool {
        match self.operation {
            Operation::Get { .. } | Operation::List { .. } | Operation::Discover => true,
            Operation::Create { .. } => self.kind.is_review(),
            _ => false,
        }
    }
}

impl Call {
    /// The WIT function, and for a cluster call the kind. Never any data.
    pub fn name(&self) -> String {
        let name = match self {
            Self::Cluster(ClusterCall { remote, kind, operation, .. }) => {
                let function = match operation {
                    Operation::Get { .. } => "get",
                    Operation::List { .. } => "list",
                    Operation::Create { .. } => "create",
                    Operation::Patch { .. } => "patch",
                    Operation::Delete { .. } => "delete",
                    Operation::Save { .. } => "save",
                    Operation::Update { .. } => "update",
                    Operation::DeleteCollection { .. } => "delete-collection",
                    Operation::Discover => "discover",
                };
                let interface = if remote.is_some() { "remote-cluster" } else { "cluster" };
                return format!("{interface}.{function} {}", shorten(&kind.kind, 63));
            }
            Self::Event { .. } => "events.emit",
            Self::Log { .. } => "log.write",
            Self::Settings => "settings.get",
            Self::Now => "clock.now",
            Self::Random => "random.next",
            Self::StateGet { .. } => "state.get",
            Self::StateSet { .. } => "state.set",
            Self::StateRemove { .. } => "state.remove",
            Self::StateLock { .. } => "state.lock",
            Self::StateUnlock { .. } => "state.unlock",
            Self::Publish { .. } => "lookup.publish",
            Self::Http(_) => "http.send",
            Self::EventOn(_) => "events.emit-on",
            Self::Metrics { .. } => "metrics.record",
        };
        name.into()
    }

    /// About how many bytes the plugin passed out.
    pub fn size(&self) -> usize {
        match self {
            Self::Cluster(call) => {
                call.options.len()
                    + match &call.operation {
                        Operation::Create { object: body, .. }
                        | Operation::Update { object: body, .. }
                        | Operation::Patch { patch: body, .. } => body.len(),
                        Operation::Save { before, after } => before.len() + after.len(),
                        _ => 0,
                    }
            }
            Self::Event { reason: one, message: other, .. }
            | Self::Log { message: one, fields: other, .. }
            | Self::Publish { key: one, value: other } => one.len() + other.len(),
            Self::StateSet { key, value, .. } => key.len() + value.len(),
            Self::EventOn(event) => event.reason.len() + event.message.len() + event.options.len(),
            Self::Metrics { samples } => samples.len(),
            Self::Http(request) => {
                let headers: usize =
                    request.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
                request.url.len() + headers + request.body.len() + request.options.len()
            }
            _ => 0,
        }
    }
}

impl Reply {
    /// About how many bytes the plugin is given.
    pub fn size(&self) -> usize {
        match self {
            Self::Nothing | Self::Number(_) => 0,
            Self::Json(json) => json.len(),
            Self::Page { items, .. } => items.iter().map(String::len).sum(),
            Self::Bytes(body) | Self::Http(HttpResponse { body, .. }) => body.len(),
        }
    }
}

mod base64_text {
    use base64::{Engine, prelude::BASE64_STANDARD};
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
