//! For plugins that use the types of `k8s-openapi`, and those that `kube` derives.
//!
//! Such a type is a [`Resource`](crate::Resource) as it is, also if another crate defines it. It can be reconciled,
//! watched, read and written, and is saved automatically. Import this module's [`prelude`] instead of the crate's.
//!
#![cfg_attr(feature = "kube", doc = "```")]
#![cfg_attr(not(feature = "kube"), doc = "```ignore")]
//! use k8s_openapi::api::apps::v1::Deployment;
//! use kube::CustomResource;
//! use pintle_sdk::{k8s::prelude::*, testing::Cluster};
//! use schemars::JsonSchema;
//!
//! #[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
//! #[kube(group = "example.com", version = "v1", kind = "App", namespaced, status = "AppStatus")]
//! pub struct AppSpec {
//!     image: String,
//! }
//!
//! #[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
//! #[serde(default)]
//! pub struct AppStatus {
//!     conditions: Conditions,
//! }
//!
//! struct Apps;
//!
//! impl Controller for Apps {
//!     type Object = App;
//!
//!     fn describe(plugin: Manifest) -> Manifest {
//!         plugin.crd::<App>().owns::<Deployment>()
//!     }
//!
//!     fn reconcile(app: &mut App, cx: &Context) -> Result<Action> {
//!         let labels = json!({"app": app.name()});
//!         let mut deployment: Deployment = serde_json::from_value(json!({
//!             "metadata": {"name": app.name()},
//!             "spec": {
//!                 "selector": {"matchLabels": labels},
//!                 "template": {
//!                     "metadata": {"labels": labels},
//!                     "spec": {"containers": [{"name": "app", "image": app.spec.image}]},
//!                 },
//!             },
//!         }))?;
//!         deployment.add_owner(app);
//!         let status = cx.apply(&deployment)?.status.unwrap_or_default();
//!         let ready = Condition::new("Ready", status.ready_replicas > Some(0), "Deployed");
//!         app.status.get_or_insert_default().conditions.set(ready, cx.now());
//!         Ok(Action::Done)
//!     }
//! }
//!
//! let mut cluster = Cluster::<Apps>::new();
//! cluster.add_json::<App>(json!({"metadata": {"namespace": "lab", "name": "a"}, "spec": {"image": "web"}}));
//! assert_eq!(cluster.reconcile("lab", "a").writes, ["patch Deployment lab/a", "patch App lab/a status"]);
//! ```

mod conditions;
mod object;

pub use self::{conditions::ConditionsExt, object::ObjectExt};

/// What nearly every such plugin uses. Unlike the crate's own prelude, it does not hide the `log` crate.
// A name added here could clash with one that a plugin takes from another glob import.
pub mod prelude {
    pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::json;

    pub use super::{ConditionsExt, ObjectExt};
    pub use crate::{
        Action, Condition, Conditions, Context, Controller, Error, ErrorCode, Filter, Key, Manifest, Patch,
        Result, Trigger, Unless, Verb, Watch, export,
    };
}
