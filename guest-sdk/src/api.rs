use std::{marker::PhantomData, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    Error, ErrorCode, Key, Kind, ObjectMeta, Resource, Result, Untyped,
    error::unless,
    host::{cluster, events, remote_cluster, types},
    json,
};

/// Calls the same function of the local or the remote cluster's interface.
macro_rules! call {
    ($api:ident.$function:ident($($argument:expr),*)) => {
        match &$api.remote {
            None => cluster::$function(&$api.kind, $($argument),*),
            Some(remote) => remote_cluster::$function(remote, &$api.kind, $($argument),*),
        }
        .map_err(Error::from_host)
    };
}
pub(crate) use call;

/// Calls on one kind of object. Chain options, then end with a call:
///
/// ```no_run
/// # use pintle_sdk::prelude::*;
/// # fn example(cx: &Context) -> Result<()> {
/// let maps = cx.api::<ConfigMap>().namespace("lab").labels("app=web").list()?;
/// # Ok(()) }
/// ```
///
/// A write honours its preconditions and a dry run or fails, and no call takes an object for its subresource. Other
/// options that do not concern a call are ignored. A write of a whole object goes to that object's namespace, if it has
/// one, and leaves out members that are `None`.
#[must_use]
pub struct Api<T> {
    pub(crate) kind: types::Kind,
    pub(crate) namespace: String,
    pub(crate) remote: Option<remote_cluster::Kubeconfig>,
    options: Map<String, Value>,
    object: PhantomData<T>,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Patch {
    /// RFC 7386: `null` removes a member, and a list is replaced whole.
    Merge(Value),
    /// RFC 6902: a list of operations.
    Json(Value),
    /// Server-side apply. `apiVersion`, `kind` and the name may be left out.
    Apply(Value),
    /// A strategic merge patch, which merges lists by their keys. Only built-in kinds take one.
    Strategic(Value),
}

/// What happens to the dependents of a deleted object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl<T: Resource> Api<T> {
    pub(crate) fn new(kind: &Kind, namespace: &str, remote: Option<remote_cluster::Kubeconfig>) -> Self {
        Self {
            kind: kind.to_host(),
            namespace: namespace.into(),
            remote,
            options: Map::new(),
            object: PhantomData,
        }
    }

    /// Ignored for a cluster-scoped kind.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Lists span every namespace that the plugin is granted.
    pub fn all_namespaces(self) -> Self {
        self.namespace("")
    }

    /// Reads go to the server even if the kind is cached.
    pub fn live(self) -> Self {
        self.with("live", true)
    }

    /// Reads return only metadata, which a metadata-only watch has in its cache.
    pub fn metadata_only(self) -> Self {
        self.with("metadataOnly", true)
    }

    /// Lists hold only what matches this selector, such as `app=web,tier in (a,b)`.
    pub fn labels(self, selector: &str) -> Self {
        self.with("labelSelector", selector)
    }

    /// Lists hold only objects with `value` at `path`, which the manifest must index.
    pub fn index(self, path: &str, value: &str) -> Self {
        self.with("index", json!({"path": path, "value": value}))
    }

    /// Lists hold only objects that have `value` in the [computed index](crate::Manifest::computed_index) `name`.
    pub fn computed_index(self, name: &str, value: &str) -> Self {
        self.with("index", json!({"name": name, "value": value}))
    }

    /// Lists hold only what matches this field selector, such as `spec.nodeName=a`. They are then live.
    pub fn fields(self, selector: &str) -> Self {
        self.with("fieldSelector", selector)
    }

    /// Patches go to this subresource. Reads, edits and updates allow only `status`, which is part of the object;
    /// any other call fails. For the others there are [`Api::get_subresource`] and the like.
    pub fn subresource(self, name: &str) -> Self {
        self.with("subresource", name)
    }

    /// Writes are made under this name instead of `pintle/PLUGIN`.
    pub fn field_manager(self, name: &str) -> Self {
        self.with("fieldManager", name)
    }

    /// A [`Patch::Apply`] takes fields over from other managers.
    pub fn force(self) -> Self {
        self.with("force", true)
    }

    /// A patch, edit or delete lands only on the object with this uid.
    pub fn if_uid(self, uid: &str) -> Self {
        self.with("uid", uid)
    }

    /// A patch, edit or delete lands only on this version.
    pub fn if_version(self, resource_version: &str) -> Self {
        self.with("resourceVersion", resource_version)
    }

    /// A write fails with a conflict if anyone else has written to the object since it was read. An edit or
    /// apply takes the version from its object. A patch or delete has only a name, so it needs [`Api::if_version`].
    pub fn locked(self) -> Self {
        self.with("lock", true)
    }

    pub fn propagation(self, policy: Propagation) -> Self {
        self.with("propagationPolicy", json!(policy))
    }

    /// How long a deleted object has to stop, rounded up to a second.
    pub fn grace_period(self, period: Duration) -> Self {
        self.with("gracePeriodSeconds", crate::time::seconds(period))
    }

    /// The server checks a write and answers as usual, but stores nothing. An [edit](Api::edit) cannot be a dry
    /// run, and fails.
    pub fn dry_run(self) -> Self {
        self.with("dryRun", true)
    }

    pub(crate) fn owning_conditions(self, types: &[&str]) -> Self {
        if types.is_empty() { self } else { self.with("ownedConditions", types) }
    }

    /// `None` if there is no such object.
    pub fn get(&self, name: &str) -> Result<Option<T>> {
        self.get_bytes(name)?.map(|bytes| self.parse(&bytes)).transpose()
    }

    pub fn list(&self) -> Result<Vec<T>> {
        self.items().collect()
    }

    /// Like [`Api::list`], but holds only one page in memory at a time.
    pub fn items(&self) -> Items<'_, T> {
        Items { api: self, page: Vec::new().into_iter(), next: Some(String::new()) }
    }

    /// Returns the stored object. An access or token review needs no name, and comes back with its answer.
    pub fn create(&self, object: &T) -> Result<T> {
        self.check_subresource("create", &[])?;
        let body = json::write_object(object, 0)?;
        let namespace = self.key_of(&body)?.namespace;
        let options = self.options(&["fieldManager", "dryRun"], keep_nulls(&[&body]));
        self.parse(&call!(self.create(&namespace, &body, &options))?)
    }

    /// Like [`Api::create`], but `None` if the name is taken.
    pub fn create_if_absent(&self, object: &T) -> Result<Option<T>> {
        unless(ErrorCode::AlreadyExists, self.create(object))
    }

    /// Creates the object or makes these fields so, by forced server-side apply. Fields that an earlier
    /// apply set and this one leaves out are removed. Needs `create` and `patch`.
    pub fn apply(&self, object: &T) -> Result<T> {
        let body = json::write_object(object, 0)?;
        let extra = keep_nulls(&[&body]).into_iter().chain([("force", true.into())]);
        self.send_patch(self.key_of(&body)?, types::PatchType::Apply, &body, extra)
    }

    /// Returns the stored object.
    pub fn patch(&self, name: &str, patch: &Patch) -> Result<T> {
        let (patch_type, body) = match patch {
            Patch::Merge(body) | Patch::Strategic(body) => (types::PatchType::Merge, body),
            Patch::Json(body) => (types::PatchType::Json, body),
            Patch::Apply(body) => (types::PatchType::Apply, body),
        };
        let strategic = matches!(patch, Patch::Strategic(_)).then(|| ("strategic", true.into()));
        self.send_patch(Key::new(&self.namespace, name), patch_type, &json::write(body, 0)?, strategic)
    }

    /// Replaces the whole object, and returns it as stored. Its uid and version are preconditions. Needs `update`.
    ///
    /// **Fields that `T` lacks are removed.** [`Api::edit`] keeps them.
    pub fn update(&self, object: &T) -> Result<T> {
        self.check_subresource("update", &["status"])?;
        let body = json::write_object(object, 0)?;
        self.parse(&self.update_bytes(self.key_of(&body)?, &body, None)?)
    }

    /// Saves what `change` does to an object that was read, and nothing else. If that fails, `object` is as
    /// it was. Needs `get` and `patch`.
    pub fn edit(&self, object: &mut T, change: impl FnOnce(&mut T)) -> Result<()> {
        self.check_subresource("edit", &["status"])?;
        self.check_unset("an edit", &[("dryRun", "dry_run")])?;
        let before = json::write_object(object, 0)?;
        self.check_preconditions(&before)?;
        change(object);
        let after = json::write_object(object, before.len())?;
        if before != after {
            let saved = self.save_bytes(&before, &after);
            // Left changed, it would make a second try look as if there were nothing to save.
            *object = self.parse(saved.as_ref().unwrap_or(&before))?;
            saved?;
        }
        Ok(())
    }

    /// Returns whether there was such an object. Finalizers may keep it for a while yet.
    pub fn delete(&self, name: &str) -> Result<bool> {
        self.check_subresource("delete", &[])?;
        self.check_lock("delete", b"{}")?;
        let key = Key::new(&self.namespace, name).into_host();
        let wanted = ["uid", "resourceVersion", "propagationPolicy", "gracePeriodSeconds", "dryRun"];
        Ok(unless(ErrorCode::NotFound, call!(self.delete(&key, &self.options(&wanted, None))))?.is_some())
    }

    /// Deletes every object in the namespace that matches [`Api::labels`] and [`Api::fields`]: with neither, all of
    /// them. It fails if given an index or a precondition. Needs [`Verb::DeleteCollection`](crate::Verb).
    pub fn delete_collection(&self) -> Result<()> {
        self.check_subresource("delete", &[])?;
        self.check_unset("delete_collection", &[("index", "index")])?;
        self.check_unset("delete_collection", PRECONDITIONS)?;
        let wanted = ["labelSelector", "fieldSelector", "propagationPolicy", "gracePeriodSeconds", "dryRun"];
        call!(self.delete_collection(&self.namespace, &self.options(&wanted, None)))
    }

    /// Records an Event on the object `name`. Needs [`Manifest::events`](crate::Manifest::events), and `get` on the
    /// object. [`Api::if_uid`] saves the host a read.
    pub fn event(&self, name: &str, reason: &str, message: &str) -> Result<()> {
        self.emit(name, events::EventType::Normal, reason, message)
    }

    /// Like [`Api::event`], with the type `Warning`.
    pub fn warning(&self, name: &str, reason: &str, message: &str) -> Result<()> {
        self.emit(name, events::EventType::Warning, reason, message)
    }

    fn emit(&self, name: &str, r#type: events::EventType, reason: &str, message: &str) -> Result<()> {
        self.check_unset("an Event", &[("dryRun", "dry_run")])?;
        if self.remote.is_some() {
            return Err(Error::with_code(ErrorCode::Invalid, "cannot record an Event in a remote cluster"));
        }
        let (key, options) = (Key::new(&self.namespace, name).into_host(), self.options(&["uid"], None));
        events::emit_on(&self.kind, &key, r#type, reason, message, &options).map_err(Error::from_host)
    }

    pub(crate) fn update_bytes(&self, key: Key, body: &[u8], extra: Option<Extra>) -> Result<Vec<u8>> {
        self.check_preconditions(body)?;
        self.check_lock("update", body)?;
        let options = self.options(&["subresource", "fieldManager", "dryRun"], extra);
        call!(self.update(&key.into_host(), body, &options))
    }

    pub(crate) fn get_bytes(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.check_subresource("get", &["status"])?;
        let key = Key::new(&self.namespace, name).into_host();
        unless(ErrorCode::NotFound, call!(self.get(&key, &self.options(&["live", "metadataOnly"], None))))
    }

    pub(crate) fn save_bytes(&self, before: &[u8], after: &[u8]) -> Result<Vec<u8>> {
        let lock = self.options.contains_key("resourceVersion").then(|| ("lock", true.into()));
        let extra = keep_nulls(&[before, after]).into_iter().chain(lock);
        call!(self.save(before, after, &self.options(&["lock", "ownedConditions", "fieldManager"], extra)))
    }

    fn send_patch(
        &self,
        key: Key,
        r#type: types::PatchType,
        body: &[u8],
        extra: impl IntoIterator<Item = Extra>,
    ) -> Result<T> {
        self.check_lock("patch", body)?;
        let options = self
            .options(&["subresource", "fieldManager", "force", "uid", "resourceVersion", "dryRun"], extra);
        self.parse(&call!(self.patch(&key.into_host(), r#type, body, &options))?)
    }

    fn check_subresource(&self, call: &str, allowed: &[&str]) -> Result<()> {
        match self.option("subresource").filter(|name| !name.is_empty() && !allowed.contains(name)) {
            Some(name) => {
                Err(Error::with_code(ErrorCode::Invalid, format!("cannot {call} the subresource {name}")))
            }
            None => Ok(()),
        }
    }

    /// Refuses options that a call cannot honour, each given with the method that sets it.
    pub(crate) fn check_unset(&self, call: &str, options: &[(&str, &str)]) -> Result<()> {
        match options.iter().find(|(option, _)| self.options.contains_key(*option)) {
            Some((_, method)) => {
                Err(Error::with_code(ErrorCode::Invalid, format!("{call} cannot honour `{method}`")))
            }
            None => Ok(()),
        }
    }

    /// The server does the locking, given a version in the options or in the body.
    fn check_lock(&self, call: &str, body: &[u8]) -> Result<()> {
        let has_version = || {
            self.option("resourceVersion").is_some_and(|version| !version.is_empty())
                || serde_json::from_slice(body)
                    .is_ok_and(|body: Identity| !body.metadata.resource_version.is_empty())
        };
        if self.options.contains_key("lock") && !has_version() {
            let why = format!("a locked {call} needs the version that was read: give it with `if_version`");
            return Err(Error::with_code(ErrorCode::Invalid, why));
        }
        Ok(())
    }

    /// A save or an update is for the uid and the version that its object has.
    fn check_preconditions(&self, object: &[u8]) -> Result<()> {
        let wanted = ["uid", "resourceVersion"].map(|name| self.option(name));
        if wanted == [None, None] {
            return Ok(());
        }
        let metadata = serde_json::from_slice::<Identity>(object)?.metadata;
        let mut pairs =
            wanted.into_iter().zip([("uid", &metadata.uid), ("version", &metadata.resource_version)]);
        pairs.try_for_each(|(wanted, (what, own))| match wanted.filter(|wanted| wanted != own) {
            None => Ok(()),
            Some(wanted) => {
                let why =
                    format!("{} {} has the {what} {own:?}, not {wanted:?}", self.kind.kind, metadata.key());
                Err(Error::with_code(ErrorCode::Conflict, why))
            }
        })
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name)?.as_str()
    }

    fn with(mut self, option: &str, value: impl Into<Value>) -> Self {
        self.options.insert(option.into(), value.into());
        self
    }

    pub(crate) fn options(&self, wanted: &[&str], extra: impl IntoIterator<Item = Extra>) -> Vec<u8> {
        let mut options = self.options.clone();
        options.retain(|name, _| wanted.contains(&name.as_str()));
        options.extend(extra.into_iter().map(|(name, value)| (name.into(), value)));
        if options.is_empty() { Vec::new() } else { Value::Object(options).to_string().into() }
    }

    fn key_of(&self, object: &[u8]) -> Result<Key> {
        let Key { namespace, name } = serde_json::from_slice::<Identity>(object)?.metadata.key();
        Ok(Key::new(if namespace.is_empty() { &self.namespace } else { &namespace }, name))
    }

    fn parse(&self, bytes: &[u8]) -> Result<T> {
        json::parse(bytes, || Identity::label(&self.kind.kind, bytes))
    }
}

/// An option that a call adds to the user's.
type Extra = (&'static str, Value);

pub(crate) const PRECONDITIONS: &[(&str, &str)] =
    &[("uid", "if_uid"), ("resourceVersion", "if_version"), ("lock", "locked")];

/// Given only if it matters, since the host then looks at the kind's schema.
fn keep_nulls(bodies: &[&[u8]]) -> Option<Extra> {
    bodies.iter().any(|body| json::may_have_null(body)).then(|| ("keepNulls", true.into()))
}

/// As much of any object as says which it is.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    pub metadata: ObjectMeta,
}

impl Identity {
    /// Names an object in a message.
    // Inlined, or this crate would bring a second copy of the plugin's parser for metadata.
    #[inline]
    pub fn label(kind: &str, object: &[u8]) -> String {
        format!("{kind} {}", serde_json::from_slice::<Self>(object).unwrap_or_default().metadata.key())
    }
}

/// The objects of a list, fetched a page at a time.
pub struct Items<'a, T> {
    api: &'a Api<T>,
    page: std::vec::IntoIter<Vec<u8>>,
    next: Option<String>,
}

impl<T: Resource> Iterator for Items<'_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let api = self.api;
        loop {
            if let Some(bytes) = self.page.next() {
                return Some(api.parse(&bytes));
            }
            let token = Some(self.next.take()?).filter(|token| !token.is_empty());
            let wanted = ["live", "metadataOnly", "labelSelector", "fieldSelector", "index"];
            let options = api.options(&wanted, token.map(|token| ("continue", token.into())));
            let checked = api.check_subresource("list", &["status"]);
            match checked.and_then(|()| call!(api.list(&api.namespace, &options))) {
                Ok(page) => (self.page, self.next) = (page.items.into_iter(), page.next),
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

/// Another cluster, from [`Context::remote_cluster`](crate::Context::remote_cluster). Its calls are live,
/// and have no namespace until one is given.
pub struct RemoteCluster(remote_cluster::Kubeconfig);

impl RemoteCluster {
    pub(crate) fn new(secret: Key, data_key: &str) -> Self {
        Self(remote_cluster::Kubeconfig { secret: secret.into_host(), data_key: data_key.into() })
    }

    /// Takes the kubeconfig Secret from another namespace than the pass's.
    #[must_use]
    pub fn secret_namespace(mut self, namespace: &str) -> Self {
        self.0.secret.namespace = namespace.into();
        self
    }

    pub fn api<T: Resource>(&self) -> Api<T> {
        Api::new(&T::KIND, "", Some(self.0.clone()))
    }

    pub fn untyped(&self, kind: &Kind) -> Api<Untyped> {
        Api::new(kind, "", Some(self.0.clone()))
    }
}
