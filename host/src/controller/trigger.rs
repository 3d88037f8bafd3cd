//! Which keys a watched object wakes.

use crate::{
    capability::ControllerViews,
    cluster::Object,
    json::path::{Path, text_member},
    model::{
        Key, Kind,
        manifest::{NamespaceFrom, Trigger},
        names,
    },
};

/// For every trigger but `map`. `position` is the watch's among the controller's views.
pub fn keys(own: ControllerViews, position: usize, object: &Object) -> Vec<Key> {
    if position == 0 {
        return vec![object.key.clone()];
    }
    let (declared, primary) = (&own.views[position].declared, &own.selected.kind);
    let namespace = object.key.namespace();
    match &declared.trigger {
        Trigger::Owner { only_controller } => {
            let owners = object.metadata().owner_references;
            let ours = owners
                .iter()
                .filter(|owner| !only_controller || owner.controller == Some(true))
                .filter(|owner| Kind::new(&owner.api_version.0, &owner.kind.0).same_objects(primary));
            ours.filter(|owner| owner.api_version.0.matches('/').count() <= 1)
                .filter_map(|owner| key(own, namespace, &owner.name.0))
                .collect()
        }
        Trigger::Field { path, require_kind, require_api_version, namespace_from } => {
            let named = path.texts_with_parents(object.json()).into_iter().filter_map(|(name, reference)| {
                let fits = |required: bool, member, wanted: &str| {
                    !required || text_member(reference, member).is_some_and(|text| text == wanted)
                };
                let own_namespace = text_member(reference, "namespace")
                    .filter(|_| *namespace_from == NamespaceFrom::Reference);
                (fits(*require_kind, "kind", &primary.kind)
                    && fits(*require_api_version, "apiVersion", &primary.api_version))
                .then(|| key(own, own_namespace.as_deref().unwrap_or(namespace), &name))?
            });
            named.collect()
        }
        Trigger::Reference { path, .. } => referrers(own, path, &object.key),
        Trigger::Reads {} => {
            let of_kind = own.cluster.views.iter().filter(|view| view.declared.kind == declared.kind);
            own.reads.readers(position, object, of_kind.flat_map(|view| &view.declared.indexes))
        }
        Trigger::Map {} | Trigger::None {} => Vec::new(),
    }
}

/// The cached objects of the reconciled kind that name `target` at `path`.
pub fn referrers(own: ControllerViews, path: &Path, target: &Key) -> Vec<Key> {
    let mut keys = Vec::new();
    let (primary, namespace) =
        (own.primary(), if own.primary().is_namespaced() { target.namespace() } else { "" });
    let watches =
        if namespace.is_empty() { primary.watches() } else { Vec::from_iter(primary.watch_for(namespace)) };
    for watch in watches {
        keys.extend(watch.store().indexed(namespace, (path, target.name()), None).cloned());
    }
    keys
}

/// The key of a reconciled object, if one could have this name and the grant covers it.
pub fn key(own: ControllerViews, namespace: &str, name: &str) -> Option<Key> {
    let resource = own.primary().resource.as_ref()?;
    let in_scope = !resource.namespaced
        || (names::check_namespace(namespace).is_ok() && own.cluster.terms.reach.serves(namespace));
    (in_scope && names::check_name(name).is_ok()).then(|| resource.key(namespace, name))
}
