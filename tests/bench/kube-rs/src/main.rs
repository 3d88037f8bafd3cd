//! The benchmark's controller, natively on kube-rs. It reconciles the Items of the API group `BENCH_GROUP`, and
//! prints "revisited" after `BENCH_OBJECTS` passes.

mod item;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    client::ConfigExt,
    runtime::{
        Controller, WatchStreamExt,
        controller::{Action, Config},
        predicates,
        reflector::{ObjectRef, Store, store},
        watcher,
    },
};
use serde_json::json;
use tokio::sync::OnceCell;
use tower::{BoxError, ServiceBuilder};

use self::item::{Item, ItemStatus};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MANAGER: &str = "pintle/bench";

struct Context {
    client: Client,
    children: Store<ConfigMap>,
    children_listed: OnceCell<()>,
    unvisited: AtomicI64,
}

async fn reconcile(item: Arc<Item>, cx: Arc<Context>) -> kube::Result<Action> {
    // The controller waits only for its own kind's cache.
    cx.children_listed.get_or_init(|| async { drop(cx.children.wait_until_ready().await) }).await;
    let (namespace, name) = (item.namespace().unwrap_or_default(), item.name_any());
    let child = cx.children.get(&ObjectRef::new(&name).within(&namespace));

    let mut data = item.spec.settings.clone();
    data.extend([("edit".into(), item.spec.edit.to_string()), ("image".into(), item.spec.image.clone())]);
    let status =
        ItemStatus { observed_generation: item.metadata.generation.unwrap_or(0), entries: data.len() };
    if child.is_none_or(|child| child.data.as_ref() != Some(&data)) {
        let owner_references = item.controller_owner_ref(&()).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), owner_references, ..ObjectMeta::default() };
        let wanted = ConfigMap { metadata, data: Some(data), ..ConfigMap::default() };
        Api::<ConfigMap>::namespaced(cx.client.clone(), &namespace)
            .patch(&name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(wanted))
            .await?;
    }
    if item.status != status {
        Api::<Item>::namespaced(cx.client.clone(), &namespace)
            .patch_status(&name, &PatchParams::apply(MANAGER), &Patch::Merge(json!({"status": status})))
            .await?;
    }
    if cx.unvisited.fetch_sub(1, Ordering::Relaxed) == 1 {
        println!("revisited");
    }
    Ok(Action::await_change())
}

fn retry(item: Arc<Item>, error: &kube::Error, _: Arc<Context>) -> Action {
    eprintln!("{}: {error}", item.name_any());
    Action::requeue(Duration::from_millis(5))
}

fn strip(object: &mut impl Resource) {
    object.meta_mut().managed_fields = None;
}

/// The default client leaves Nagle's algorithm on, which holds up each new connection.
async fn connect() -> anyhow::Result<Client> {
    let config = kube::Config::infer().await?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let http = legacy::Client::builder(TokioExecutor::new())
        .build(config.rustls_https_connector_with_connector(tcp)?);
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(config.auth_layer()?);
    Ok(Client::new(layers.map_err(BoxError::from).service(http), config.default_namespace))
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let client = connect().await?;
    let ((items, item_writer), (children, child_writer)) = (store(), store());
    // The default of 500 costs the server far more. Longer pages are no faster, and take more memory.
    let config = || watcher::Config::default().page_size(2000);
    let item_events = watcher(Api::<Item>::all(client.clone()), config())
        .default_backoff()
        .modify(strip)
        .reflect(item_writer)
        .applied_objects()
        .predicate_filter(predicates::generation, Default::default());
    let child_events = watcher(Api::<ConfigMap>::all(client.clone()), config())
        .default_backoff()
        .modify(strip)
        .reflect(child_writer)
        .touched_objects();

    let unvisited = AtomicI64::new(std::env::var("BENCH_OBJECTS")?.parse()?);
    let cx = Context { client, children, children_listed: OnceCell::new(), unvisited };
    Controller::for_stream(item_events, items)
        .owns_stream(child_events)
        .with_config(Config::default().concurrency(16))
        .run(reconcile, retry, Arc::new(cx))
        .for_each(|_| async {})
        .await;
    Ok(())
}
