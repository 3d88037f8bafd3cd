//! Whether a Plugin still has a host. A host that was killed or uninstalled cannot say so itself.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;

use super::election::SELECTOR;
use crate::{
    cluster::{Api, Object, Request},
    json::selector::Selector,
    model::{Code, names, source::Reference, status::HostStatus},
};

/// For a slow renewal, and for clocks that differ.
const SLACK: SignedDuration = SignedDuration::from_secs(20);

pub struct Presence<'a> {
    api: &'a Api,
    /// By namespace and name: the Plugins that its holder runs, or why it has none.
    leases: BTreeMap<(String, String), Result<Selector, String>>,
}

impl<'a> Presence<'a> {
    pub fn new(api: &'a Api) -> Self {
        Self { api, leases: BTreeMap::new() }
    }

    /// Why the host that wrote this Plugin's status is known to be gone, if it is.
    pub async fn absence(&mut self, plugin: &Object, host: &HostStatus) -> Option<String> {
        if let Some(seen) = host.seen_at.filter(|seen| is_past(*seen, HostStatus::HEARTBEAT)) {
            return Some(format!("its host was last seen at {seen}"));
        }
        let Reference { namespace, name } = host.lease.as_ref()?;
        names::check_namespace(namespace).and(names::check_name(name)).ok()?;
        let key = (namespace.clone(), name.clone());
        if !self.leases.contains_key(&key) {
            self.leases.insert(key.clone(), read(self.api, namespace, name).await);
        }
        match &self.leases[&key] {
            Ok(selector) if plugin.matches(selector) => None,
            Ok(selector) => Some(format!("its host now runs only the Plugins with {selector}")),
            Err(why) => Some(format!("its host's Lease {namespace}/{name} {why}")),
        }
    }
}

async fn read(api: &Api, namespace: &str, name: &str) -> Result<Selector, String> {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}");
    let Lease { metadata, spec } = match api.fetch(Request::get(path)).await {
        Ok(lease) => lease,
        Err(error) if error.code == Code::NotFound => return Err("is gone".into()),
        // Reading Plugins needs no right to Leases.
        Err(_) => return Ok(Selector::default()),
    };
    let spec = spec.unwrap_or_default();
    let term = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(0).into());
    if spec.holder_identity.is_none_or(|holder| holder.is_empty()) {
        return Err("has no holder".into());
    }
    if let Some(renewed) = spec.renew_time.map(|time| time.0).filter(|renewed| is_past(*renewed, term)) {
        return Err(format!("was last renewed at {renewed:.0}"));
    }
    match metadata.annotations.as_ref().and_then(|annotations| annotations.get(SELECTOR)) {
        Some(selector) => selector.parse().map_err(|why| format!("has an unreadable {SELECTOR}: {why}")),
        None => Ok(Selector::default()),
    }
}

fn is_past(renewed: Timestamp, term: SignedDuration) -> bool {
    Timestamp::now().duration_since(renewed) > term + SLACK
}
