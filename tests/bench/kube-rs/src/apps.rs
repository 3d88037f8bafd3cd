//! Keeps an annotation on each Deployment, with its namespace's tier and how many of its Pods are ready.

use std::{
    collections::{BTreeSet, HashMap},
    future::ready,
    sync::{Arc, Mutex},
};

use futures::StreamExt;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Pod},
};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        predicates,
        reflector::{ObjectRef, Store, store},
    },
};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::common::{Countdown, MANAGER, cached, config, retry};

const INSTANCE: &str = "app.kubernetes.io/instance";
const SUMMARY: &str = "bench.pintle.dev/summary";

struct Context {
    client: Client,
    pods: Store<Pod>,
    /// The library has no indexes, and a scan of its store for each pass would be unfair.
    pod_names: Mutex<HashMap<ObjectRef<Deployment>, BTreeSet<String>>>,
    settings: Store<ConfigMap>,
    listed: OnceCell<()>,
    countdown: Countdown,
}

async fn reconcile(deployment: Arc<Deployment>, cx: Arc<Context>) -> kube::Result<Action> {
    let others = async || drop(tokio::join!(cx.pods.wait_until_ready(), cx.settings.wait_until_ready()));
    cx.listed.get_or_init(others).await;
    let (namespace, name) = (deployment.namespace().unwrap_or_default(), deployment.name_any());
    let settings = cx.settings.get(&ObjectRef::new("settings").within(&namespace));
    let tier =
        settings.as_ref().and_then(|settings| settings.data.as_ref()?.get("tier")).map_or("", String::as_str);
    let pods: Vec<_> = {
        let index = cx.pod_names.lock().expect("no holder panics");
        let names = index.get(&ObjectRef::new(&name).within(&namespace)).into_iter().flatten();
        names.filter_map(|name| cx.pods.get(&ObjectRef::new(name).within(&namespace))).collect()
    };
    let is_ready = |pod: &&Arc<Pod>| {
        let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        conditions.any(|own| own.type_ == "Ready" && own.status == "True")
    };
    let summary = format!("{tier} {}/{}", pods.iter().filter(is_ready).count(), pods.len());
    if deployment.annotations().get(SUMMARY) != Some(&summary) {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {SUMMARY: summary}}}));
        let deployments = Api::<Deployment>::namespaced(cx.client.clone(), &namespace);
        deployments.patch(&name, &PatchParams::apply(MANAGER), &patch).await?;
    }
    Ok(cx.countdown.pass())
}

pub async fn run(client: Client, countdown: Countdown) {
    let ((deployments, writer), (pods, pod_writer), (settings, settings_writer)) =
        (store(), store(), store());
    let events = cached(Api::<Deployment>::all(client.clone()), writer)
        .applied_objects()
        .predicate_filter(predicates::generation, Default::default());
    let pod_events = cached(Api::<Pod>::all(client.clone()), pod_writer).touched_objects();
    let settings_events = cached(Api::<ConfigMap>::all(client.clone()), settings_writer).touched_objects();
    let (pod_names, listed) = Default::default();
    let cx = Arc::new(Context { client, pods, pod_names, settings, listed, countdown });

    let (indexed, all) = (cx.clone(), deployments.clone());
    let of_pod = move |pod: Pod| {
        let owner = ObjectRef::new(pod.labels().get(INSTANCE)?).within(&pod.namespace()?);
        indexed
            .pod_names
            .lock()
            .expect("no holder panics")
            .entry(owner.clone())
            .or_default()
            .insert(pod.name_any());
        Some(owner)
    };
    let of_settings = move |settings: ConfigMap| {
        let neighbours =
            all.state().into_iter().filter(move |own| own.metadata.namespace == settings.metadata.namespace);
        neighbours.map(|own| ObjectRef::from_obj(&*own))
    };
    Controller::for_stream(events, deployments)
        .watches_stream(pod_events, of_pod)
        .watches_stream(settings_events, of_settings)
        .with_config(config())
        .run(reconcile, retry, cx)
        .for_each(|_| ready(()))
        .await;
}
