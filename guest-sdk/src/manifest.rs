use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    Controller, Filter, Kind, Resource, Trigger, Untyped, Watch,
    host::settings,
    json,
    operator::handlers::{Handlers, Reconciler},
    time,
    watch::push,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Patch,
    Delete,
    Update,
    DeleteCollection,
}

const READ: &[Verb] = &[Verb::Get, Verb::List, Verb::Watch];

/// What a plugin tells the host about itself. A watch asks for the permissions it needs; everything else
/// is asked for with [`Manifest::may`].
///
/// In the `describe` of one of several [controllers](Manifest::controller), watches, `resync` and whatever concerns
/// the reconciled kind are that controller's. Everything else is the whole plugin's.
#[must_use]
pub struct Manifest {
    pub(crate) json: Value,
    pub(crate) scope: Scope,
    pub(crate) handlers: Handlers,
    purpose: Purpose,
    rules: Rules,
    remote_rules: Rules,
    failure: Option<String>,
}

/// Why the plugin is being set up. Whatever a purpose does not need may be skipped.
pub(crate) enum Purpose {
    Describe {
        settings: Vec<u8>,
    },
    /// To find a controller's `reconcile` or `map`.
    FindController,
    /// To find a webhook, an index or a filter, which a controller's `describe` may declare.
    FindFunction,
}

/// What is being described: one controller, or the plugin outside all of them.
pub(crate) struct Scope {
    /// Empty for the controller of a plugin that is nothing else.
    pub controller: Option<String>,
    pub kind: Kind,
    verbs: Vec<Verb>,
    writes_status: bool,
    /// They wait for the end of the scope, when its watches are known.
    pub computed_indexes: Vec<(Kind, String)>,
}

impl Scope {
    fn new(controller: Option<&str>, kind: Kind) -> Self {
        let controller = controller.map(Into::into);
        Self { controller, kind, verbs: READ.into(), writes_status: true, computed_indexes: Vec::new() }
    }
}

impl Manifest {
    pub(crate) fn new(name: &str, version: &str, purpose: Purpose) -> Self {
        Self {
            json: json!({"name": name, "version": version}),
            scope: Scope::new(None, Untyped::KIND),
            handlers: Handlers::default(),
            purpose,
            rules: Rules::default(),
            remote_rules: Rules::default(),
            failure: None,
        }
    }

    /// Adds a controller, with its own queue, to an [`Operator`](crate::operator::Operator). Two may reconcile the
    /// same kind. `name` is for logs and the Plugin's `spec.controllers`.
    pub fn controller<C: Controller>(self, name: &str) -> Self {
        self.add_controller(name, C::Object::KIND, C::describe, Reconciler::of::<C>())
    }

    fn add_controller(
        mut self,
        name: &str,
        kind: Kind,
        describe: fn(Self) -> Self,
        code: Reconciler,
    ) -> Self {
        if self.scope.controller.is_some() {
            return self.refuse(format!(
                "a Controller cannot add the controller {name:?}: export an Operator that adds both"
            ));
        }
        self.handlers.controllers.push((name.into(), code));
        if matches!(self.purpose, Purpose::FindController) {
            return self;
        }
        let outer = std::mem::replace(&mut self.scope, Scope::new(Some(name), kind));
        let shared = self.take_scoped_members();
        self = describe(self).end_scope();
        let mut controller = self.take_scoped_members();
        controller.insert("name".into(), name.into());
        push(&mut self.json["controllers"], controller.into());
        shared.into_iter().for_each(|(member, value)| self.json[member] = value);
        Self { scope: outer, ..self }
    }

    fn take_scoped_members(&mut self) -> Map<String, Value> {
        let take = |member| self.json.as_object_mut()?.remove_entry(member);
        ["kind", "watches", "resync"].into_iter().filter_map(take).collect()
    }

    /// Makes the plugin one controller with no name.
    pub(crate) fn only_controller<C: Controller>(mut self) -> Self {
        self.scope = Scope::new(Some(""), C::Object::KIND);
        self.handlers.controllers.push((String::new(), Reconciler::of::<C>()));
        C::describe(self)
    }

    /// The operator's settings. If they do not fit `T`, this returns the default, and the plugin is
    /// refused with a message that names the field.
    ///
    /// What is declared must not depend on a value from a Secret, which may be a placeholder here.
    pub fn settings<T: DeserializeOwned + Default>(&mut self) -> T {
        let bytes = match &self.purpose {
            Purpose::Describe { settings } => settings.clone(),
            _ => settings::get(),
        };
        json::parse(&bytes, || "settings".into()).unwrap_or_else(|error| {
            self.failure = Some(error.to_string());
            T::default()
        })
    }

    /// Names the kind to reconcile, when the controller's object is [`Untyped`].
    pub fn kind(mut self, kind: Kind) -> Self {
        self.scope.kind = kind;
        self
    }

    /// The plugin never writes, runs on every replica, and may [publish](crate::Context::publish).
    pub fn observer(mut self) -> Self {
        self.json["role"] = "observer".into();
        self.without_status()
    }

    /// A pass's own creates, saves and deletes do not wake its object again, which saves a pass for most changes. So a
    /// pass must finish its work, or ask for the next with [`Action::RequeueAfter`](crate::Action::RequeueAfter).
    pub fn ignores_own_writes(mut self) -> Self {
        self.json["kind"]["ignoreOwnWrites"] = true.into();
        self
    }

    /// Does not ask to patch the status of the reconciled kind.
    pub fn without_status(mut self) -> Self {
        self.scope.writes_status = false;
        self
    }

    /// Asks to patch the reconciled kind's metadata and spec, which finalizers need.
    pub fn edits(mut self) -> Self {
        self.scope.verbs.push(Verb::Patch);
        self
    }

    /// How often every object is revisited though nothing changed. The default is ten hours.
    pub fn resync(mut self, period: Duration) -> Self {
        self.json["resync"] = format!("{}ms", time::millis(period)).into();
        self
    }

    /// Drops events of the reconciled kind.
    pub fn filter(mut self, filter: Filter) -> Self {
        push(&mut self.json["kind"]["filters"], filter.0);
        self
    }

    /// Indexes the reconciled kind; see [`Watch::index`].
    pub fn index(mut self, path: &str) -> Self {
        push(&mut self.json["kind"]["indexes"], path.into());
        self
    }

    /// Caches and reconciles only the objects whose labels match.
    pub fn labels(mut self, selector: &str) -> Self {
        self.json["kind"]["labelSelector"] = selector.into();
        self
    }

    /// Caches `T`, and runs a pass again when a `T` that it read changes.
    pub fn reads<T: Resource>(self) -> Self {
        self.watches::<T>(Trigger::reads())
    }

    /// Caches `T`, wakes its owners when it changes, and asks to create, patch and delete it.
    pub fn owns<T: Resource>(self) -> Self {
        self.watches::<T>(Trigger::owner()).may::<T>(&[Verb::Create, Verb::Patch, Verb::Delete])
    }

    /// Short for `watch(Watch::of::<T>(trigger))`.
    pub fn watches<T: Resource>(self, trigger: impl Into<Trigger>) -> Self {
        self.watch(Watch::of::<T>(trigger))
    }

    /// A kind may be watched several times, with different triggers; it is cached once. Outside a controller there is
    /// nothing to wake, so the trigger must be [`Trigger::none`].
    pub fn watch(mut self, watch: Watch) -> Self {
        self.rules.add(&watch.kind, "", READ);
        if watch.json["trigger"]["guard"].is_object() {
            self.rules.add(&watch.kind, "", &[Verb::Patch]);
        }
        push(&mut self.json["watches"], watch.json);
        self
    }

    pub fn may<T: Resource>(self, verbs: &[Verb]) -> Self {
        self.may_on(&T::KIND, "", verbs)
    }

    /// Like [`Manifest::may`], for any kind and subresource. An empty subresource is the object itself. To
    /// create on a subresource, such as `eviction`, name both it and the kind with no wildcard.
    pub fn may_on(mut self, kind: &Kind, subresource: &str, verbs: &[Verb]) -> Self {
        self.rules.add(kind, subresource, verbs);
        self
    }

    /// Asks to record Events.
    pub fn events(self) -> Self {
        self.may_on(&Kind::of("v1", "Event", "events"), "", &[Verb::Create, Verb::Patch])
    }

    /// Asks to send HTTP requests. The operator says where to.
    pub fn http(mut self) -> Self {
        self.json["permissions"]["http"] = true.into();
        self
    }

    /// Asks to do this in remote clusters. The operator says which.
    pub fn may_remotely<T: Resource>(self, verbs: &[Verb]) -> Self {
        self.may_remotely_on(&T::KIND, "", verbs)
    }

    /// Like [`Manifest::may_remotely`], for any kind and subresource.
    pub fn may_remotely_on(mut self, kind: &Kind, subresource: &str, verbs: &[Verb]) -> Self {
        self.remote_rules.add(kind, subresource, verbs);
        self
    }

    /// Ships CustomResourceDefinitions, as YAML or JSON text. The plugin waits until the cluster has
    /// them, and `pintle scaffold` prints them.
    pub fn crds(mut self, text: &str) -> Self {
        if matches!(self.purpose, Purpose::Describe { .. }) {
            push(&mut self.json["crds"], text.into());
        }
        self
    }

    /// Like [`Manifest::crds`], for the CRD that `kube` derives from a type. `pintle dev` and `pintle test` install it.
    #[cfg(feature = "kube")]
    pub fn crd<T: kube_core::CustomResourceExt>(self) -> Self {
        match self.purpose {
            Purpose::Describe { .. } => self.crds(&json!(T::crd()).to_string()),
            _ => self,
        }
    }

    /// Says that one instance can take call after call, which it does if its Plugin sets `reuseInstances`. Statics
    /// then last for a while, and so does whatever the plugin leaks. The SDK itself keeps nothing between calls.
    pub fn reusable(mut self) -> Self {
        self.json["reusable"] = true.into();
        self
    }

    /// The memory that one call needs. `pintle scaffold` prints the needed limits, and a component that is run
    /// with no Plugin gets them. If a limit is stated twice, the larger holds.
    pub fn needs_memory(self, bytes: u64) -> Self {
        self.needs("memory", bytes, "")
    }

    /// The time that one call needs; see [`Manifest::needs_memory`].
    pub fn needs_timeout(self, timeout: Duration) -> Self {
        self.needs("timeout", time::millis(timeout), "ms")
    }

    /// How many passes need to run at once; see [`Manifest::needs_memory`].
    pub fn needs_concurrency(mut self, passes: u32) -> Self {
        let stated = &mut self.json["limits"]["concurrency"];
        *stated = stated.as_u64().max(Some(passes.into())).into();
        self
    }

    fn needs(mut self, limit: &str, amount: u64, unit: &str) -> Self {
        let stated = &mut self.json["limits"][limit];
        let earlier = stated.as_str().and_then(|text| text.strip_suffix(unit)?.parse().ok());
        *stated = format!("{}{unit}", amount.max(earlier.unwrap_or(0))).into();
        self
    }

    /// The first refusal is the one that is reported.
    pub(crate) fn refuse(mut self, why: impl Into<String>) -> Self {
        self.failure.get_or_insert(why.into());
        self
    }

    /// The kind that `T` stands for, which for `Untyped` is the reconciled one.
    pub(crate) fn kind_of<T: Resource>(&self) -> Kind {
        if T::KIND.name().is_empty() { self.scope.kind.clone() } else { T::KIND }
    }

    /// Notes a kind on which nothing is asked for, so that native tests know its plural.
    pub(crate) fn know(&mut self, kind: Kind) {
        self.rules.kinds.push(kind);
    }

    /// Every kind that it names.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn kinds(&self) -> Vec<Kind> {
        self.rules.kinds.iter().chain(&self.remote_rules.kinds).chain([&self.scope.kind]).cloned().collect()
    }

    pub(crate) fn into_handlers(self) -> Result<Handlers, String> {
        self.failure.map_or(Ok(self.handlers), Err)
    }

    fn end_scope(mut self) -> Self {
        for (kind, name) in std::mem::take(&mut self.scope.computed_indexes) {
            self = self.declare_computed_index(&kind, name);
        }
        let Scope { controller, kind, verbs, writes_status, .. } = &self.scope;
        if controller.is_none() {
            let is_untouched =
                kind.name().is_empty() && verbs == READ && *writes_status && self.json["kind"].is_null();
            let why =
                "an Operator has no reconciled kind: say what concerns one in its controller's describe";
            return if is_untouched { self } else { self.refuse(why) };
        }
        if kind.name().is_empty() {
            return self.refuse("a controller of Untyped objects must name its kind with Manifest::kind");
        }
        self.rules.add(kind, "", verbs);
        if *writes_status {
            self.rules.add(kind, "status", &[Verb::Patch]);
        }
        self.json["kind"]["apiVersion"] = kind.api_version().into();
        self.json["kind"]["kind"] = kind.name().into();
        self
    }

    pub(crate) fn finish(mut self) -> Result<Vec<u8>, String> {
        self = self.end_scope();
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        self.json["permissions"]["rules"] = self.rules.to_json();
        if !self.remote_rules.verbs.is_empty() {
            self.json["permissions"]["remoteClusters"]["rules"] = self.remote_rules.to_json();
        }
        Ok(self.json.to_string().into())
    }
}

#[derive(Default)]
struct Rules {
    /// By group and resource.
    verbs: BTreeMap<(String, String), BTreeSet<Verb>>,
    kinds: Vec<Kind>,
}

impl Rules {
    fn add(&mut self, kind: &Kind, subresource: &str, verbs: &[Verb]) {
        self.kinds.push(kind.clone());
        self.verbs.entry((kind.group().into(), kind.resource(subresource))).or_default().extend(verbs);
    }

    fn to_json(&self) -> Value {
        self.verbs
            .iter()
            .map(|((group, resource), verbs)| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}))
            .collect()
    }
}
