//! A strict stand-in for Keystone v3 and Nova 2.60, on two loopback ports.
//!
//! A request that breaks the protocol is refused as a real cloud would refuse it, and also fails the test
//! when the cloud is dropped.

mod keystone;
mod nova;

use std::collections::{HashSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use pintle_tests::{Value, json};

use crate::capabilities::listener::{Answer, Authority, Call, Listener};

/// Digits, so that every test has YAML that would pass for numbers.
pub(crate) const PASSWORD: &str = "00975318642";
pub(crate) const PROJECT_ID: &str = "0042";
pub(crate) const CREDENTIAL_SECRET: &str = "credential-secret";
pub(crate) const TOKEN_PREFIX: &str = "gAAAAtoken";
pub(crate) const ADMIN_PASSWORD: &str = "made-up-admin-pass";

pub(crate) struct Cloud {
    pub keystone: Listener,
    pub nova: Listener,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    tokens: HashSet<String>,
    vms: Vec<Vm>,
    builds_slowly: bool,
    deletes_slowly: bool,
    /// Each meets the next call to Nova that has its method.
    faults: VecDeque<(&'static str, Fault)>,
    violations: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vm {
    pub id: String,
    pub name: String,
    pub status: String,
    pub tags: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Fault {
    /// Nova does nothing, and answers with this status and message.
    Refuse(u16, String),
    /// Nova acts, and the connection is closed.
    CutReply,
    /// Nova acts, and never answers.
    WithholdReply,
}

/// A UUID that depends only on `name`.
pub(crate) fn uuid(name: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    format!("00000000-0000-4000-8000-{:012x}", hasher.finish() >> 16)
}

impl Cloud {
    /// Its VMs are `ACTIVE` at once, and go at once when deleted.
    pub fn start(tls: Option<&Authority>) -> Cloud {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let nova = Listener::start(tls, move |origin, call| nova::answer(&mut shared.lock(), origin, call));
        let (shared, nova_origin) = (state.clone(), nova.origin.clone());
        let keystone = Listener::start(tls, move |origin, call| {
            keystone::answer(&mut shared.lock(), origin, &nova_origin, call)
        });
        Cloud { keystone, nova, state }
    }

    /// For `permissions.http.origins`.
    pub fn origins(&self) -> Value {
        json!([self.keystone.origin, self.nova.origin])
    }

    /// Keystone's root, which lists its versions.
    pub fn auth_url(&self) -> String {
        format!("{}/identity", self.keystone.origin)
    }

    /// New VMs stay in `BUILD` until [`Cloud::set_status`].
    pub fn build_slowly(&self) {
        self.state.lock().builds_slowly = true;
    }

    /// Deleted VMs stay until [`Cloud::remove_vm`].
    pub fn delete_slowly(&self) {
        self.state.lock().deletes_slowly = true;
    }

    /// Returns the id of a new `ACTIVE` VM.
    pub fn add_vm(&self, name: &str) -> String {
        self.state.lock().add_vm(name, "ACTIVE")
    }

    pub fn add_tagged_vm(&self, name: &str, tags: &[&str]) -> String {
        let mut state = self.state.lock();
        let id = state.add_vm(name, "ACTIVE");
        state.vms.last_mut().unwrap().tags = tags.iter().map(|tag| tag.to_string()).collect();
        id
    }

    pub fn set_status(&self, id: &str, status: &str) {
        self.state.lock().vms.iter_mut().find(|vm| vm.id == id).expect("such a VM").status = status.into();
    }

    pub fn remove_vm(&self, id: &str) {
        self.state.lock().vms.retain(|vm| vm.id != id);
    }

    pub fn vms(&self) -> Vec<Vm> {
        self.state.lock().vms.clone()
    }

    pub fn vm_names(&self) -> Vec<String> {
        self.vms().into_iter().map(|vm| vm.name).collect()
    }

    pub fn revoke_tokens(&self) {
        self.state.lock().tokens.clear();
    }

    pub fn fail_once(&self, method: &'static str, fault: Fault) {
        self.state.lock().faults.push_back((method, fault));
    }

    /// Refuses far more calls than a test makes, or until [`Cloud::recover`].
    pub fn refuse(&self, method: &'static str, status: u16, message: &str) {
        (0..1000).for_each(|_| self.fail_once(method, Fault::Refuse(status, message.into())));
    }

    pub fn recover(&self) {
        self.state.lock().faults.clear();
    }

    /// The `auth` member of each login, accepted or not.
    pub fn logins(&self) -> Vec<Value> {
        members_posted(&self.keystone, "auth")
    }

    /// The `server` member of each create, accepted or not.
    pub fn creates(&self) -> Vec<Value> {
        members_posted(&self.nova, "server")
    }

    pub fn deletes(&self) -> usize {
        self.nova.calls().iter().filter(|call| call.method == "DELETE").count()
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        let violations = &self.state.lock().violations;
        if std::thread::panicking() {
            eprintln!("breaches of OpenStack's protocol: {violations:#?}");
        } else {
            assert!(violations.is_empty(), "breaches of OpenStack's protocol: {violations:#?}");
        }
    }
}

impl State {
    fn add_vm(&mut self, name: &str, status: &str) -> String {
        let id = uuid(fastrand::u64(..));
        self.vms.push(Vm { id: id.clone(), name: name.into(), status: status.into(), tags: Vec::new() });
        id
    }

    /// Notes a [`Violation`], and refuses it in the service's own shape of error.
    fn judge(
        &mut self,
        call: &Call,
        answer: Result<Answer, Violation>,
        error: fn(u16, &str) -> Answer,
    ) -> Answer {
        answer.unwrap_or_else(|(status, why)| {
            self.violations.push(format!("{} {}: {why}", call.method, call.uri));
            error(status, why)
        })
    }
}

/// The status for a request that no correct client sends, and what is wrong with it.
type Violation = (u16, &'static str);

fn require(holds: bool, status: u16, why: &'static str) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err((status, why)) }
}

fn has_only(object: &Value, members: &[&str]) -> bool {
    object.as_object().is_some_and(|object| object.keys().all(|member| members.contains(&member.as_str())))
}

fn members_posted(listener: &Listener, member: &str) -> Vec<Value> {
    let posts = listener.calls().into_iter().filter(|call| call.method == "POST");
    posts.map(|call| call.json()[member].take()).collect()
}
