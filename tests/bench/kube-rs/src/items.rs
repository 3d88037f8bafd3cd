//! Keeps a child ConfigMap and a status for each Item.

use std::{collections::HashMap, future::ready, sync::Arc};

use futures::{FutureExt, StreamExt, channel::mpsc, future::join_all, stream::BoxStream};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        predicates,
        reflector::{ObjectRef, Store, store, store::Writer},
        watcher,
    },
};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    common::{Countdown, MANAGER, cached, config, retry},
    item::{Group, Item, ItemStatus},
};

struct Context {
    client: Client,
    group: Group,
    children: Store<ConfigMap>,
    children_listed: Arc<OnceCell<()>>,
    countdown: Arc<Countdown>,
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
        let owner_references = item.controller_owner_ref(&cx.group).map(|owner| vec![owner]);
        let metadata = ObjectMeta { name: Some(name.clone()), owner_references, ..ObjectMeta::default() };
        let wanted = ConfigMap { metadata, data: Some(data), ..ConfigMap::default() };
        Api::<ConfigMap>::namespaced(cx.client.clone(), &namespace)
            .patch(&name, &PatchParams::apply(MANAGER).force(), &Patch::Apply(wanted))
            .await?;
    }
    if item.status != status {
        Api::<Item>::namespaced_with(cx.client.clone(), &namespace, &cx.group)
            .patch_status(&name, &PatchParams::apply(MANAGER), &Patch::Merge(json!({"status": status})))
            .await?;
    }
    Ok(cx.countdown.pass())
}

/// The controllers share one cache of ConfigMaps.
pub async fn run(client: Client, groups: Vec<&str>, countdown: Countdown) {
    let ((children, child_writer), countdown, children_listed) =
        (store(), Arc::new(countdown), Arc::default());
    let child_events = cached(Api::<ConfigMap>::all(client.clone()), child_writer).touched_objects();
    let control = |group: &str, child_events: BoxStream<'static, watcher::Result<ConfigMap>>| {
        let (group, client) = (Group(group.to_owned().leak()), client.clone());
        let item_writer = Writer::new(group);
        let items = item_writer.as_reader();
        let item_events = cached(Api::<Item>::all_with(client.clone(), &group), item_writer)
            .applied_objects()
            .predicate_filter(predicates::generation, Default::default());
        let (children, countdown) = (children.clone(), countdown.clone());
        let cx =
            Context { client, group, children, children_listed: Arc::clone(&children_listed), countdown };
        let controller = Controller::for_stream_with(item_events, items, group).owns_stream(child_events);
        controller.with_config(config()).run(reconcile, retry, Arc::new(cx)).for_each(|_| ready(())).boxed()
    };
    if let [only] = groups[..] {
        return control(only, child_events.boxed()).await;
    }
    let (mut owners, mut tasks) = (HashMap::new(), Vec::new());
    for group in groups {
        let (sender, receiver) = mpsc::unbounded();
        owners.insert(format!("{group}/v1"), sender);
        tasks.push(control(group, receiver.boxed()));
    }
    let deal = child_events.filter_map(|child| ready(child.ok())).for_each(move |child| {
        let owner = child.owner_references().first().and_then(|owner| owners.get(&owner.api_version));
        if let Some(owner) = owner {
            drop(owner.unbounded_send(Ok(child)));
        }
        ready(())
    });
    join_all(tasks.into_iter().chain([deal.boxed()])).await;
}
