//! Keeps an annotation on each Deployment, with its namespace's tier and how many of its Pods are ready.

use pintle_sdk::{Change, Key, operator::Operator, prelude::*};

const INSTANCE: &str = "app.kubernetes.io/instance";
const SUMMARY: &str = "bench.pintle.dev/summary";

#[derive(Serialize, Deserialize)]
struct Deployment {
    metadata: ObjectMeta,
}
resource!(Deployment, "apps/v1", "deployments");

#[derive(Serialize, Deserialize)]
struct Pod {
    metadata: ObjectMeta,
    status: PodStatus,
}
resource!(Pod, "v1", "pods");

#[derive(Serialize, Deserialize)]
struct PodStatus {
    conditions: Vec<PodCondition>,
}

#[derive(Serialize, Deserialize)]
struct PodCondition {
    r#type: String,
    status: String,
}

struct Apps;

impl Operator for Apps {
    fn set_up(plugin: Manifest) -> Manifest {
        plugin.controller::<Summaries>("summaries")
    }
}
export!(Apps);

struct Summaries;

impl Controller for Summaries {
    type Object = Deployment;

    fn describe(plugin: Manifest) -> Manifest {
        let plugin = plugin.without_status().edits().filter(Filter::generation_changed());
        plugin.reads::<ConfigMap>().watches::<Pod>(Trigger::map())
    }

    fn map(change: &Change, _: &Context) -> Result<Vec<Key>> {
        let key = |pod: Pod| Some(Key::new(&pod.metadata.namespace, pod.metadata.labels.get(INSTANCE)?));
        Ok(change.objects()?.into_iter().filter_map(key).collect())
    }

    fn reconcile(deployment: &mut Deployment, cx: &Context) -> Result<Action> {
        let settings = cx.get::<ConfigMap>("settings")?.unwrap_or_default();
        let tier = settings.data.get("tier").map_or("", String::as_str);
        let pods = cx.api::<Pod>().labels(&format!("{INSTANCE}={}", deployment.name())).list()?;
        let is_ready = |pod: &&Pod| {
            pod.status.conditions.iter().any(|own| own.r#type == "Ready" && own.status == "True")
        };
        let summary = format!("{tier} {}/{}", pods.iter().filter(is_ready).count(), pods.len());
        deployment.metadata.annotations.insert(SUMMARY.into(), summary);
        Ok(Action::Done)
    }
}
