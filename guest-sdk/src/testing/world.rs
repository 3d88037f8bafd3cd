use std::{
    collections::BTreeMap,
    rc::Rc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde_json::Value;

use super::{HttpRequest, Write, objects::Objects};
use crate::{
    Kind, Result,
    host::types::{self, ErrorCode},
    http,
    operator::handlers::Handlers,
    resource::group_of,
};

const START_OF_2030: Duration = Duration::from_secs(1_893_456_000);

pub type Answer<T> = Result<T, types::Error>;
type HttpServer = Box<dyn FnMut(&HttpRequest) -> Result<http::Response>>;
type CreateServer = Box<dyn FnMut(&Write) -> Result<Value>>;

/// Everything outside the controller under test.
pub struct World {
    pub manifest: Value,
    pub handlers: Rc<Handlers>,
    /// Every kind that the manifest names, for their plurals.
    kinds: Vec<Kind>,
    pub settings: Value,
    pub local: Objects,
    pub remote: Objects,
    /// The last body that each field manager applied to each object.
    pub applied: BTreeMap<String, Value>,
    pub state: BTreeMap<String, (Vec<u8>, SystemTime)>,
    pub now: SystemTime,
    pub random: u64,
    pub http: Option<HttpServer>,
    pub creates: Option<CreateServer>,
    /// By name and label values.
    pub metrics: BTreeMap<(String, Vec<String>), f64>,
    /// During a webhook or a filter.
    pub is_read_only: bool,
    pub done: Done,
}

#[derive(Default)]
pub struct Done {
    pub writes: Vec<Write>,
    pub events: Vec<String>,
    pub warnings: Vec<String>,
    pub published: BTreeMap<String, Value>,
}

pub fn refusal(code: ErrorCode, message: impl Into<String>) -> types::Error {
    types::Error { code, message: message.into(), details: b"{}".into() }
}

pub fn invalid(why: impl ToString) -> types::Error {
    refusal(ErrorCode::Invalid, why.to_string())
}

/// The entries of a JSON list, or none if it is absent.
pub fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A panic, since a plugin could swallow an error and its test would then prove nothing.
pub fn cannot_imitate(what: &str) -> ! {
    panic!("the test cluster cannot imitate {what}")
}

impl World {
    pub fn new(manifest: Value, handlers: Rc<Handlers>, kinds: Vec<Kind>, settings: Value) -> Self {
        let (remote, applied, state, metrics, done) = Default::default();
        Self {
            manifest,
            local: Objects::converted_by(handlers.clone()),
            handlers,
            kinds,
            settings,
            remote,
            applied,
            state,
            now: UNIX_EPOCH + START_OF_2030,
            random: 0,
            http: None,
            creates: None,
            metrics,
            is_read_only: false,
            done,
        }
    }

    #[track_caller]
    pub fn add_crds(&mut self, yaml: &str) {
        self.local.crds.add(yaml);
        self.remote.crds.clone_from(&self.local.crds);
    }

    /// Runs plugin code that may only read, also in the middle of another call.
    pub fn lend_for_reading<T>(&mut self, code: impl FnOnce(&Handlers) -> T) -> T {
        let stand_in = Self::new(Value::Null, self.handlers.clone(), Vec::new(), Value::Null);
        let mut lent = Some(Self { is_read_only: true, ..std::mem::replace(self, stand_in) });
        let result = super::host::with_world(&mut lent, || code(&self.handlers));
        *self = Self { is_read_only: false, ..lent.expect("it was handed back") };
        result
    }

    /// The manifest itself, which has the members of a nameless controller, then the named ones.
    pub fn scopes(&self) -> impl Iterator<Item = &Value> {
        [&self.manifest].into_iter().chain(entries(&self.manifest["controllers"]))
    }

    #[track_caller]
    pub fn kind_of_controller(&self, name: &str) -> Kind {
        let mut named = entries(&self.manifest["controllers"]);
        let scope = named.find(|controller| controller["name"] == name).unwrap_or(&self.manifest);
        let field = |name: &str| scope["kind"][name].as_str();
        let kind = field("apiVersion").zip(field("kind"));
        let (api_version, kind) =
            kind.expect("the plugin has no single reconciled kind: use a type other than Untyped");
        Kind::new(api_version, kind, "")
    }

    #[track_caller]
    pub fn or_primary(&self, kind: Kind) -> Kind {
        if kind.name().is_empty() { self.kind_of_controller("") } else { kind }
    }

    /// As a rule names it.
    pub fn resource(&self, kind: &types::Kind, subresource: &str) -> String {
        let is_kind =
            |known: &&Kind| known.group() == group_of(&kind.api_version) && known.name() == kind.kind;
        let unknown = Kind::new("", "", &kind.kind);
        self.kinds.iter().find(is_kind).unwrap_or(&unknown).resource(subresource)
    }

    pub fn check(&self, remote: bool, verb: &str, kind: &types::Kind, subresource: &str) -> Answer<()> {
        let (group, resource) = (group_of(&kind.api_version), self.resource(kind, subresource));
        if self.is_read_only && !["get", "list"].contains(&verb) && !(verb == "create" && is_review(kind)) {
            return Err(refusal(
                ErrorCode::Forbidden,
                format!("a webhook or a filter may not {verb} {resource}"),
            ));
        }
        let takes_wildcard = verb != "create" || subresource.is_empty();
        let asks = if remote {
            &self.manifest["permissions"]["remoteClusters"]
        } else {
            &self.manifest["permissions"]
        };
        let has = |list: &Value, wanted: &str| {
            entries(list).any(|item| item == wanted || (item == "*" && takes_wildcard))
        };
        let allows = |rule: &Value| {
            has(&rule["apiGroups"], group) && has(&rule["resources"], &resource) && has(&rule["verbs"], verb)
        };
        self.require(entries(&asks["rules"]).any(allows), &format!("{verb} {resource}"))
    }

    pub fn require(&self, asked_for: bool, what: &str) -> Answer<()> {
        match asked_for {
            true => Ok(()),
            false => Err(refusal(
                ErrorCode::Forbidden,
                format!("the plugin may not {what}: its manifest must ask for that"),
            )),
        }
    }

    pub fn has_index(&self, kind: &types::Kind, path: &str) -> bool {
        let kind = Kind::from_host(kind.clone());
        self.scopes().any(|scope| {
            let watches = || entries(&scope["watches"]);
            let declared = watches()
                .chain([&scope["kind"]])
                .filter(|watch| kind.is_named_by(watch))
                .flat_map(|watch| entries(&watch["indexes"]));
            let references = watches()
                .map(|watch| &watch["trigger"])
                .filter(|trigger| trigger["type"] == "reference" && kind.is_named_by(&scope["kind"]));
            declared.chain(references.map(|trigger| &trigger["path"])).any(|indexed| indexed == path)
        })
    }
}

/// An access or token review, which the server answers and does not store.
pub fn is_review(kind: &types::Kind) -> bool {
    ["authorization.k8s.io", "authentication.k8s.io"].contains(&group_of(&kind.api_version))
}
