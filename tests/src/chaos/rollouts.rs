//! The changes to the Plugin's spec.

use crate::installation::PLUGIN;
use crate::{Value, json};

use super::{
    lab::{FILES, Lab, NAME},
    oracle::ENDLESS_HOLD,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rollout {
    /// Other code and other settings, at once. It is not waited for.
    Swap,
    /// Starts one, which stays at its first step. A bad one fails only from [`Rollout::RollBack`] on.
    Canary { bad: bool, percent: u32 },
    /// Lets a good canary pass its steps. If the last fault made it fail, this tries it again.
    Promote,
    /// Makes a bad canary fail. The spec goes on naming it.
    RollBack,
}

impl Rollout {
    pub fn carry_out(self, lab: &mut Lab) {
        let plugin = lab.cluster.get(PLUGIN, NAME);
        let edit = |spec: Value| lab.cluster.patch(PLUGIN, NAME, json!({"spec": spec}));
        let settings =
            |bad| json!({"stamp": format!("after-{}", plugin["metadata"]["generation"]), "bad": bad});
        let reason = match self {
            Rollout::Swap => {
                let file = FILES.into_iter().find(|file| plugin["spec"]["source"]["file"] != *file);
                edit(json!({"source": {"file": file}, "settings": settings(false), "rollout": null}));
                return;
            }
            Rollout::Canary { bad, percent } => {
                lab.workload.close_suppliers(false);
                // The Orders that poll may still be backing off from the last fault, and they are fewer than this.
                let rollout = json!({"steps": steps(percent, ENDLESS_HOLD), "maxFailurePercent": 75});
                edit(json!({"settings": settings(bad), "rollout": rollout}));
                "RollingOut"
            }
            Rollout::Promote => {
                let percent = plugin["spec"]["rollout"]["steps"][0]["percent"].clone();
                edit(json!({"rollout": {"steps": steps(percent, "0s")}}));
                "Running"
            }
            Rollout::RollBack => {
                lab.workload.close_suppliers(true);
                "RolledBack"
            }
        };
        lab.wait_for_plugin(reason);
    }
}

fn steps(first_percent: impl Into<Value>, hold: &str) -> Value {
    json!([{"percent": first_percent.into(), "hold": hold}, {"percent": 80, "hold": hold}])
}
