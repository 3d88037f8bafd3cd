//! The users and the other controller: steady, seeded changes to the Orders and their children.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::{Api, Kind, Request, Value, json};
use fastrand::Rng;
use parking_lot::Mutex;

pub const NAMESPACES: [&str; 2] = ["chaos-a", "chaos-b"];
pub const OTHER_FINALIZER: &str = "other.test.pintle.dev/hold";
/// Set before [`OTHER_FINALIZER`] is removed, since etcd shows no more of a last finalizer's removal than a deletion.
pub const RELEASED: &str = "other.test.pintle.dev/released";

const ORDER: Kind = ("chaos.test.pintle.dev/v1", "Order");
const SUPPLIER: Kind = ("chaos.test.pintle.dev/v1", "Supplier");
const SUPPLIER_NAME: &str = "main";

/// Names are used again after a deletion.
const NAMES: usize = 120;
const PACE: Duration = Duration::from_millis(50);

pub fn is_on_workload(request: &Request) -> bool {
    request.namespace().is_some_and(|namespace| NAMESPACES.contains(&namespace))
}

pub struct Workload {
    namespaces: [Api; 2],
    editor: Arc<Mutex<Editor>>,
}

impl Workload {
    /// Creates the objects. The changes begin with [`Workload::set_running`].
    pub fn new(api: &Api, seed: u64) -> Workload {
        let namespaces = NAMESPACES.map(|name| api.namespace(name));
        for namespace in &namespaces {
            namespace.create(
                json!({"apiVersion": SUPPLIER.0, "kind": SUPPLIER.1, "metadata": {"name": SUPPLIER_NAME}}),
            );
        }
        let editor = Editor { api: api.clone(), random: Rng::with_seed(seed), counter: 1, is_running: false };
        (0..NAMES).for_each(|index| editor.create(index).expect("create an Order"));

        let editor = Arc::new(Mutex::new(editor));
        let wanted = Arc::downgrade(&editor);
        thread::spawn(move || {
            while let Some(editor) = wanted.upgrade() {
                editor.lock().step();
                thread::sleep(PACE);
            }
        });
        Workload { namespaces, editor }
    }

    /// Waits for the change that is under way.
    pub fn set_running(&self, is_running: bool) {
        self.editor.lock().is_running = is_running;
    }

    pub fn close_suppliers(&self, closed: bool) {
        for namespace in &self.namespaces {
            namespace.patch(SUPPLIER, SUPPLIER_NAME, json!({"closed": closed}));
        }
    }

    /// Deletes them once they have the guard's finalizer, which alone keeps them from then on.
    pub fn delete_suppliers(&self) {
        for namespace in &self.namespaces {
            namespace
                .wait_for(SUPPLIER, SUPPLIER_NAME, |supplier| supplier["metadata"]["finalizers"].is_array());
            namespace.delete(SUPPLIER, SUPPLIER_NAME);
        }
    }

    /// Takes each Order a step towards its end. Returns whether none was left.
    pub fn delete_orders(&self) -> bool {
        let editor = self.editor.lock();
        let orders: Vec<_> = self.namespaces.iter().flat_map(|namespace| namespace.list(ORDER)).collect();
        for order in &orders {
            editor.remove(order);
        }
        orders.is_empty()
    }
}

/// A request that fails is not repeated. The oracle goes by what was stored, not by what was answered.
struct Editor {
    api: Api,
    random: Rng,
    /// Rises with each step, and is the number that the step writes.
    counter: u64,
    is_running: bool,
}

impl Editor {
    fn step(&mut self) -> Option<()> {
        if !self.is_running {
            return None;
        }
        self.counter += 1;
        // The same draws whatever the step finds, so that a seed gives the same sequence.
        let (index, choice, visitor) =
            (self.random.usize(..NAMES), self.random.u8(..20), self.random.u8(..4));
        let (namespace, name) = key(index);
        let path = format!("{}/{name}", orders(namespace));
        let Some(order) = self.send("GET", &path, None) else { return self.create(index) };
        let child = || {
            Some(format!("/api/v1/namespaces/{namespace}/configmaps/{}", order["status"]["child"].as_str()?))
        };
        let edit = || self.send("PATCH", &path, json!({"spec": {"edit": self.counter}}));
        match choice {
            _ if is_terminating(&order) => self.remove(&order),
            0..3 => self.remove(&order),
            3..5 => self.send("DELETE", &child()?, None),
            5 => self.send("PATCH", &child()?, json!({"data": {"edit": "0"}})),
            6 => self.send("DELETE", &format!("/api/v1/namespaces/{namespace}/secrets/{name}"), None),
            7..13 => edit(),
            // Straight after an edit, so that it lands during the pass.
            _ => self.visit(&edit()?, visitor),
        }
        .map(drop)
    }

    fn create(&self, index: usize) -> Option<()> {
        let (namespace, name) = key(index);
        let finalizers = index.is_multiple_of(3).then_some([OTHER_FINALIZER]);
        let order = json!({
            "apiVersion": ORDER.0,
            "kind": ORDER.1,
            "metadata": {"name": name, "finalizers": finalizers},
            "spec": {"edit": self.counter, "supplier": SUPPLIER_NAME, "polls": index % 5 < 2},
        });
        self.send("POST", &orders(namespace), order).map(drop)
    }

    /// Deletes an Order, or removes the other writer's finalizer from one that is deleted.
    fn remove(&self, order: &Value) -> Option<Value> {
        let (path, metadata) = (path_of(order)?, &order["metadata"]);
        if !is_terminating(order) {
            // Without the precondition, the server can delete an object that has just been given a finalizer.
            let options = json!({"preconditions": {"resourceVersion": metadata["resourceVersion"]}});
            return self.send("DELETE", &path, options);
        }
        metadata["finalizers"].as_array()?.iter().find(|name| *name == OTHER_FINALIZER)?;
        let mut order = self.send("PATCH", &path, json!({"metadata": {"annotations": {RELEASED: ""}}}))?;
        order["metadata"]["finalizers"].as_array_mut()?.retain(|name| name != OTHER_FINALIZER);
        self.send("PUT", &path, order)
    }

    /// Adds or raises a condition and a list entry of another controller's, unless the Order has changed.
    fn visit(&self, order: &Value, visitor: u8) -> Option<Value> {
        let name = format!("Visitor{visitor}");
        let with = |list: &str, key: &str, entry: Value| {
            let mut entries = order["status"][list].as_array().cloned().unwrap_or_default();
            entries.retain(|other| other[key] != name);
            entries.insert(usize::from(visitor).min(entries.len()), entry);
            entries
        };
        let condition =
            json!({"type": name, "status": "True", "reason": "Seen", "message": self.counter.to_string()});
        let status = json!({
            "conditions": with("conditions", "type", condition),
            "handlers": with("handlers", "name", json!({"name": name, "visit": self.counter})),
        });
        let patch =
            json!({"metadata": {"resourceVersion": order["metadata"]["resourceVersion"]}, "status": status});
        self.send("PATCH", &format!("{}/status", path_of(order)?), patch)
    }

    fn send(&self, method: &str, path: &str, body: impl Into<Option<Value>>) -> Option<Value> {
        self.api
            .try_request(method, path, body)
            .ok()
            .filter(|reply| reply.status < 300)
            .map(|reply| reply.json())
    }
}

fn key(index: usize) -> (&'static str, String) {
    (NAMESPACES[index % NAMESPACES.len()], format!("order{index}"))
}

fn orders(namespace: &str) -> String {
    format!("/apis/{}/namespaces/{namespace}/orders", ORDER.0)
}

fn path_of(order: &Value) -> Option<String> {
    Some(format!(
        "{}/{}",
        orders(order["metadata"]["namespace"].as_str()?),
        order["metadata"]["name"].as_str()?
    ))
}

fn is_terminating(order: &Value) -> bool {
    order["metadata"]["deletionTimestamp"].is_string()
}
