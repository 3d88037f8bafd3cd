//! Turns each imported function into a [`Call`], and its [`Reply`] back.

use std::sync::Arc;

use serde_json::json;
use wasmtime::{Result, bail, format_err};
use wasmtime_wasi::{WasiCtxView, WasiView};

use self::pintle::controller::{
    clock, cluster, events, http, log, lookup, metrics, random, remote_cluster, settings, state, types,
};
use super::{
    Call, ClusterCall, EventCall, HttpRequest, Kubeconfig, Level, Operation, Reply, Seam, limits::Budget,
    wasi::Wasi,
};
use crate::{
    json::write::object,
    model::{CallError, Code, Kind, PatchType},
    util::{text::shorten, units::Span},
};

wasmtime::component::bindgen!({
    world: "operator",
    imports: { default: async | trappable },
    exports: { default: async },
});

/// The host's side of one instance.
pub struct Instance {
    pub seam: Arc<dyn Seam>,
    pub budget: Budget,
    pub timeout: Span,
    pub wasi: Option<Box<Wasi>>,
}

/// The plugin's own account of why it stopped.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Aborted(pub String);

/// A trap, or what the plugin is told.
type Answer<T> = Result<Result<T, types::Error>>;

impl Instance {
    /// Makes it ready for another call, whose answers come from `seam`.
    pub fn attach(&mut self, seam: Arc<dyn Seam>) {
        self.wasi.iter().for_each(|wasi| wasi.attach(&seam));
        (self.seam, self.budget.passed_out) = (seam, 0);
    }

    async fn call(&mut self, call: Call) -> Answer<Reply> {
        self.budget.pass_out(call.size())?;
        Ok(self.seam.call(call).await.map_err(to_guest))
    }

    async fn ask<T>(&mut self, call: Call, unpack: impl FnOnce(Reply) -> Option<T>) -> Answer<T> {
        match self.call(call).await? {
            Ok(reply) => unpack(reply).map(Ok).ok_or_else(|| format_err!("the reply does not fit the call")),
            Err(error) => Ok(Err(error)),
        }
    }

    async fn tell(&mut self, call: Call) -> Answer<()> {
        self.ask(call, |_| Some(())).await
    }

    /// For functions whose type has no error.
    async fn insist<T>(&mut self, call: Call, unpack: impl FnOnce(Reply) -> Option<T>) -> Result<T> {
        self.ask(call, unpack).await?.map_err(|error| format_err!("{}", error.message))
    }

    pub async fn number(&mut self, call: Call) -> Result<u64> {
        self.insist(call, |reply| if let Reply::Number(number) = reply { Some(number) } else { None }).await
    }
}

fn to_guest(error: CallError) -> types::Error {
    let code = match error.code {
        Code::NotFound => types::ErrorCode::NotFound,
        Code::AlreadyExists => types::ErrorCode::AlreadyExists,
        Code::Conflict => types::ErrorCode::Conflict,
        Code::Forbidden => types::ErrorCode::Forbidden,
        Code::Invalid => types::ErrorCode::Invalid,
        Code::Unavailable => types::ErrorCode::Unavailable,
        Code::Other => types::ErrorCode::Other,
    };
    let status = error.status.map(|status| status.to_string());
    let details = [("status", status.as_deref()), ("body", error.body.as_deref())];
    let details = object(details.into_iter().filter_map(|(name, value)| Some((name, value?))));
    types::Error { code, message: error.message, details: details.into() }
}

fn text(json: Vec<u8>) -> Result<String> {
    String::from_utf8(json).map_err(|_| format_err!("it passed JSON that is not UTF-8"))
}

fn json_reply(reply: Reply) -> Option<Vec<u8>> {
    if let Reply::Json(json) = reply { Some(json.into()) } else { None }
}

fn page_reply(reply: Reply) -> Option<types::Page> {
    let Reply::Page { items, next } = reply else { return None };
    Some(types::Page { items: items.into_iter().map(Into::into).collect(), next })
}

fn cluster_call(
    remote: Option<remote_cluster::Kubeconfig>,
    kind: types::Kind,
    operation: Operation,
    options: Vec<u8>,
) -> Result<Call> {
    let remote = remote.map(|at| Kubeconfig {
        namespace: at.secret.namespace,
        secret: at.secret.name,
        data_key: at.data_key,
    });
    let kind = Kind { api_version: kind.api_version, kind: kind.kind };
    Ok(Call::Cluster(ClusterCall { remote, kind, operation, options: text(options)? }))
}

/// The local and the remote interface differ only in the latter's first parameter.
macro_rules! bind_cluster {
    ($interface:ident $(, $remote:ident)?) => {
        impl $interface::Host for Instance {
            async fn get(&mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, key: types::Key, options: Vec<u8>) -> Answer<Vec<u8>> {
                let operation = Operation::Get { namespace: key.namespace, name: key.name };
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, operation, options)?, json_reply).await
            }

            async fn list(&mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, namespace: String, options: Vec<u8>) -> Answer<types::Page> {
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, Operation::List { namespace }, options)?, page_reply).await
            }

            async fn create(
                &mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, namespace: String, object: Vec<u8>, options: Vec<u8>,
            ) -> Answer<Vec<u8>> {
                let operation = Operation::Create { namespace, object: text(object)? };
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, operation, options)?, json_reply).await
            }

            async fn patch(
                &mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, key: types::Key,
                patch_type: types::PatchType, patch: Vec<u8>, options: Vec<u8>,
            ) -> Answer<Vec<u8>> {
                let r#type = match patch_type {
                    types::PatchType::Merge => PatchType::Merge,
                    types::PatchType::Json => PatchType::Json,
                    types::PatchType::Apply => PatchType::Apply,
                };
                let operation = Operation::Patch { namespace: key.namespace, name: key.name, r#type, patch: text(patch)? };
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, operation, options)?, json_reply).await
            }

            async fn delete(&mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, key: types::Key, options: Vec<u8>) -> Answer<()> {
                let operation = Operation::Delete { namespace: key.namespace, name: key.name };
                self.tell(cluster_call(None$(.or(Some($remote)))?, kind, operation, options)?).await
            }

            async fn save(
                &mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, before: Vec<u8>, after: Vec<u8>, options: Vec<u8>,
            ) -> Answer<Vec<u8>> {
                let operation = Operation::Save { before: text(before)?, after: text(after)? };
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, operation, options)?, json_reply).await
            }

            async fn update(
                &mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, key: types::Key, object: Vec<u8>, options: Vec<u8>,
            ) -> Answer<Vec<u8>> {
                let operation = Operation::Update { namespace: key.namespace, name: key.name, object: text(object)? };
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, operation, options)?, json_reply).await
            }

            async fn delete_collection(&mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, namespace: String, options: Vec<u8>) -> Answer<()> {
                self.tell(cluster_call(None$(.or(Some($remote)))?, kind, Operation::DeleteCollection { namespace }, options)?).await
            }

            async fn discover(&mut self, $($remote: remote_cluster::Kubeconfig,)? kind: types::Kind, options: Vec<u8>) -> Answer<Vec<u8>> {
                self.ask(cluster_call(None$(.or(Some($remote)))?, kind, Operation::Discover, options)?, json_reply).await
            }
        }
    };
}

bind_cluster!(cluster);
bind_cluster!(remote_cluster, remote);

impl types::Host for Instance {}

impl events::Host for Instance {
    async fn emit(&mut self, event_type: events::EventType, reason: String, message: String) -> Answer<()> {
        self.tell(Call::Event { warning: event_type == events::EventType::Warning, reason, message }).await
    }

    async fn emit_on(
        &mut self,
        kind: types::Kind,
        key: types::Key,
        event_type: events::EventType,
        reason: String,
        message: String,
        options: Vec<u8>,
    ) -> Answer<()> {
        let (kind, warning) = (
            Kind { api_version: kind.api_version, kind: kind.kind },
            event_type == events::EventType::Warning,
        );
        let types::Key { namespace, name } = key;
        self.tell(Call::EventOn(EventCall {
            kind,
            namespace,
            name,
            warning,
            reason,
            message,
            options: text(options)?,
        }))
        .await
    }
}

impl log::Host for Instance {
    async fn write(&mut self, level: log::Level, message: String, fields: Vec<u8>) -> Result<()> {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        self.call(Call::Log { level, message, fields: text(fields)? }).await.map(drop)
    }

    async fn abort(&mut self, message: String) -> Result<()> {
        bail!(Aborted(shorten(&message, 2000)))
    }
}

impl settings::Host for Instance {
    async fn get(&mut self) -> Result<Vec<u8>> {
        self.insist(Call::Settings, json_reply).await
    }

    async fn limits(&mut self) -> Result<Vec<u8>> {
        Ok(json!({"memoryBytes": self.budget.memory_limit.0, "timeoutMs": self.timeout.0.as_millis() as u64})
            .to_string()
            .into())
    }
}

impl metrics::Host for Instance {
    async fn record(&mut self, samples: Vec<u8>) -> Answer<()> {
        self.tell(Call::Metrics { samples: text(samples)? }).await
    }
}

impl clock::Host for Instance {
    async fn now(&mut self) -> Result<u64> {
        self.number(Call::Now).await
    }
}

impl random::Host for Instance {
    async fn next(&mut self) -> Result<u64> {
        self.number(Call::Random).await
    }
}

impl state::Host for Instance {
    async fn get(&mut self, key: String) -> Answer<Option<Vec<u8>>> {
        self.ask(Call::StateGet { key }, |reply| {
            Some(if let Reply::Bytes(value) = reply { Some(value) } else { None })
        })
        .await
    }

    async fn set(&mut self, key: String, value: Vec<u8>, lifetime_ms: u64) -> Answer<()> {
        self.tell(Call::StateSet { key, value, lifetime_ms }).await
    }

    async fn remove(&mut self, key: String) -> Answer<()> {
        self.tell(Call::StateRemove { key }).await
    }

    async fn lock(&mut self, key: String) -> Answer<()> {
        self.tell(Call::StateLock { key }).await
    }

    async fn unlock(&mut self, key: String) -> Answer<()> {
        self.tell(Call::StateUnlock { key }).await
    }
}

impl lookup::Host for Instance {
    async fn publish(&mut self, key: String, value: Vec<u8>) -> Answer<()> {
        self.tell(Call::Publish { key, value: text(value)? }).await
    }
}

impl http::Host for Instance {
    async fn send(&mut self, request: http::Request, options: Vec<u8>) -> Answer<http::Response> {
        let http::Request { method, url, headers, body } = request;
        let unpack = |reply| match reply {
            Reply::Http(reply) => {
                Some(http::Response { status: reply.status, headers: reply.headers, body: reply.body })
            }
            _ => None,
        };
        self.ask(Call::Http(HttpRequest { method, url, headers, body, options: text(options)? }), unpack)
            .await
    }
}

impl WasiView for Instance {
    /// Made on first use, so plugins without WASI do not pay for it.
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.get_or_insert_with(|| Box::new(Wasi::new(&self.seam))).view()
    }
}
