//! Stands in for the generated imports outside wasm: the same functions, answered by the running test's world.

use std::cell::RefCell;

use serde_json::Value;

use super::{
    calls::Call,
    world::{Answer, World, entries, refusal},
};
pub use crate::__bindings::pintle::controller::types;
use crate::{__bindings::pintle::controller as generated, Key};

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

pub fn with_world<T>(world: &mut Option<World>, pass: impl FnOnce() -> T) -> T {
    crate::bridges::install_loggers();
    WORLD.set(world.take());
    let result = pass();
    *world = WORLD.take();
    result
}

fn world<T>(call: impl FnOnce(&mut World) -> T) -> T {
    // Taken out, so that a write can lend it to a webhook.
    let mut world = WORLD.take().expect("outside wasm, call the host from `testing::Cluster::reconcile`");
    let result = call(&mut world);
    WORLD.set(Some(world));
    result
}

fn call<T>(
    remote: bool,
    kind: &types::Kind,
    options: &[u8],
    call: impl FnOnce(Call) -> Answer<T>,
) -> Answer<T> {
    world(|world| {
        let options = json(options);
        let snapshot = (options["dryRun"] == true).then(|| {
            (world.local.clone(), world.remote.clone(), world.applied.clone(), world.done.writes.clone())
        });
        let answer = call(Call { world, remote, kind, options });
        if let Some(snapshot) = snapshot {
            (world.local, world.remote, world.applied, world.done.writes) = snapshot;
        }
        answer
    })
}

fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

fn bytes(object: Value) -> Vec<u8> {
    object.to_string().into()
}

fn key(key: &types::Key) -> Key {
    Key::new(&key.namespace, &key.name)
}

macro_rules! cluster_interface {
    ($interface:ident, $remote:literal $(, $kubeconfig:ident)?) => {
        pub mod $interface {
            use super::{types::{Key, Kind, Page, PatchType}, *};
            $(pub use super::generated::remote_cluster::$kubeconfig;)?

            pub fn get($(_: &$kubeconfig,)? kind: &Kind, at: &Key, options: &[u8]) -> Answer<Vec<u8>> {
                call($remote, kind, options, |call| call.get(&key(at))).map(bytes)
            }

            pub fn list($(_: &$kubeconfig,)? kind: &Kind, namespace: &str, options: &[u8]) -> Answer<Page> {
                call($remote, kind, options, |call| call.list(namespace))
            }

            pub fn create($(_: &$kubeconfig,)? kind: &Kind, namespace: &str, object: &[u8], options: &[u8]) -> Answer<Vec<u8>> {
                call($remote, kind, options, |call| call.create(namespace, json(object))).map(bytes)
            }

            pub fn patch($(_: &$kubeconfig,)? kind: &Kind, at: &Key, how: PatchType, patch: &[u8], options: &[u8]) -> Answer<Vec<u8>> {
                call($remote, kind, options, |call| call.patch(&key(at), how, json(patch))).map(bytes)
            }

            pub fn delete($(_: &$kubeconfig,)? kind: &Kind, at: &Key, options: &[u8]) -> Answer<()> {
                call($remote, kind, options, |call| call.delete(&key(at)))
            }

            pub fn update($(_: &$kubeconfig,)? kind: &Kind, at: &Key, object: &[u8], options: &[u8]) -> Answer<Vec<u8>> {
                call($remote, kind, options, |call| call.update(&key(at), json(object))).map(bytes)
            }

            pub fn delete_collection($(_: &$kubeconfig,)? kind: &Kind, namespace: &str, options: &[u8]) -> Answer<()> {
                call($remote, kind, options, |call| call.delete_collection(namespace))
            }

            #[allow(dead_code, reason = "the SDK discovers only in its own cluster")]
            pub fn discover($(_: &$kubeconfig,)? _: &Kind, _: &[u8]) -> Answer<Vec<u8>> {
                crate::testing::world::cannot_imitate("discovery")
            }

            pub fn save($(_: &$kubeconfig,)? kind: &Kind, before: &[u8], after: &[u8], options: &[u8]) -> Answer<Vec<u8>> {
                call($remote, kind, options, |call| call.save(&json(before), json(after))).map(bytes)
            }
        }
    };
}

cluster_interface!(cluster, false);
cluster_interface!(remote_cluster, true, Kubeconfig);

pub mod events {
    pub use super::generated::events::EventType;
    use super::*;

    pub fn emit(r#type: EventType, reason: &str, message: &str) -> Answer<()> {
        record("", r#type, reason, message)
    }

    pub fn emit_on(
        kind: &types::Kind,
        at: &types::Key,
        r#type: EventType,
        reason: &str,
        message: &str,
        options: &[u8],
    ) -> Answer<()> {
        call(false, kind, options, |mut call| {
            call.check("get", "")?;
            if call.option("uid").is_empty() { call.stored(&key(at)).map(drop) } else { Ok(()) }
        })?;
        record(&format!("{} {}: ", kind.kind, key(at)), r#type, reason, message)
    }

    fn record(object: &str, r#type: EventType, reason: &str, message: &str) -> Answer<()> {
        world(|world| {
            world.check(
                false,
                "create",
                &types::Kind { api_version: "v1".into(), kind: "Event".into() },
                "",
            )?;
            let r#type = if r#type == EventType::Warning { "Warning" } else { "Normal" };
            world.done.events.push(format!("{object}{type} {reason}: {message}"));
            Ok(())
        })
    }
}

pub mod log {
    pub use super::generated::log::Level;

    /// `cargo test` shows this for a test that fails.
    pub fn write(level: Level, message: &str, fields: &[u8]) {
        eprintln!("{level:?}: {message} {}", String::from_utf8_lossy(fields));
    }

    pub fn abort(message: &str) {
        eprintln!("{message}");
    }
}

pub mod settings {
    pub fn get() -> Vec<u8> {
        super::world(|world| super::bytes(world.settings.clone()))
    }
}

pub mod clock {
    pub fn now() -> u64 {
        super::world(|world| {
            world.now.duration_since(std::time::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
        })
    }
}

pub mod random {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    /// The same sequence in every run, so that a test does not flake.
    pub fn next() -> u64 {
        super::world(|world| {
            world.random += 1;
            BuildHasherDefault::<DefaultHasher>::new().hash_one(world.random)
        })
    }
}

pub mod state {
    use std::time::Duration;

    use super::*;

    pub fn get(key: &str) -> Answer<Option<Vec<u8>>> {
        Ok(world(|world| {
            world.state.get(key).filter(|(_, expiry)| *expiry > world.now).map(|(value, _)| value.clone())
        }))
    }

    pub fn set(key: &str, value: &[u8], lifetime_ms: u64) -> Answer<()> {
        world(|world| {
            world.state.insert(key.into(), (value.into(), world.now + Duration::from_millis(lifetime_ms)))
        });
        Ok(())
    }

    pub fn remove(key: &str) -> Answer<()> {
        world(|world| world.state.remove(key));
        Ok(())
    }

    /// A test runs one pass at a time.
    pub fn lock(_key: &str) -> Answer<()> {
        Ok(())
    }

    pub use lock as unlock;
}

pub mod lookup {
    use super::*;

    pub fn publish(key: &str, value: &[u8]) -> Answer<()> {
        world(|world| {
            world.require(world.manifest["role"] == "observer", "publish, as only an observer can")?;
            world.done.published.insert(key.into(), json(value));
            Ok(())
        })
    }
}

pub mod metrics {
    use super::*;

    pub fn record(samples: &[u8]) -> Answer<()> {
        world(|world| entries(&json(samples)).try_for_each(|sample| world.record(sample)))
    }
}

pub mod http {
    pub use super::generated::http::{Request, Response};
    use super::{types::ErrorCode, *};
    use crate::testing::HttpRequest;

    pub fn send(request: &Request, _options: &[u8]) -> Answer<Response> {
        world(|world| {
            world.require(world.manifest["permissions"]["http"] == true, "send HTTP requests")?;
            let answer = world
                .http
                .as_mut()
                .ok_or_else(|| refusal(ErrorCode::Unavailable, "the test has no `answer_http`"))?;
            let Request { method, url, headers, body } = request.clone();
            let reply = answer(&HttpRequest { method, url, headers, body })
                .map_err(|error| refusal(ErrorCode::Unavailable, error.to_string()))?;
            Ok(Response { status: reply.status, headers: reply.headers, body: reply.body })
        })
    }
}
