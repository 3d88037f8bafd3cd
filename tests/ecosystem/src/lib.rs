//! Keeps a Deployment for each App, or fails in the way that the App asks for.

#![forbid(unsafe_code)]

use std::hint::black_box;

use anyhow::Context as _;
use k8s_openapi::{api::apps::v1::Deployment, jiff::Timestamp};
use kube::CustomResource;
use pintle_sdk::k8s::prelude::*;
use schemars::JsonSchema;

const FINALIZER: &str = "example.com/farewell";

#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "example.com", version = "v1", kind = "App", namespaced, status = "AppStatus")]
pub struct AppSpec {
    image: String,
    mishap: Option<Mishap>,
    // These are here for their schemas, which the API server must accept.
    reference: Option<pintle_sdk::ObjectReference>,
    token: Option<pintle_sdk::Bytes>,
    template: Option<pintle_sdk::Secret>,
    extra: Option<pintle_sdk::StrictSpec<pintle_sdk::Untyped>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
enum Mishap {
    Clock,
    Panic,
    Recursion,
    LargeFrames,
    Terminal,
    Causes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AppStatus {
    id: String,
    conditions: Conditions,
}

struct Apps;

impl Controller for Apps {
    type Object = App;

    fn describe(plugin: Manifest) -> Manifest {
        plugin.crd::<App>().edits().owns::<Deployment>()
    }

    fn reconcile(app: &mut App, cx: &Context) -> Result<Action> {
        keep(app, cx).context("keeping the app").map_err(Error::from_anyhow)
    }
}

export!(Apps);

#[tracing::instrument(skip_all, fields(image = app.spec.image))]
fn keep(app: &mut App, cx: &Context) -> anyhow::Result<Action> {
    if app.is_terminating() {
        log::warn!("farewell, {}", app.name());
        app.remove_finalizer(FINALIZER);
        return Ok(Action::Done);
    }
    let id = format!("{}/{}", uuid::Uuid::new_v4(), rand::random::<u64>());
    if let Some(mishap) = &app.spec.mishap {
        suffer(mishap, &id)?;
    }
    app.add_finalizer(FINALIZER);
    cx.save(app)?;

    let labels = json!({"app": app.name()});
    let mut deployment: Deployment = serde_json::from_value(json!({
        "metadata": {"name": app.name()},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": app.spec.image}]}},
        },
    }))?;
    deployment.add_owner(app);
    let deployment = cx.apply(&deployment)?;
    tracing::info!(generation = deployment.generation(), at = %Timestamp::try_from(cx.now())?, "deployed");

    let ready = Condition::new("Ready", true, "Deployed").observed(app.generation());
    let status = app.status.get_or_insert_default();
    status.conditions.set(ready, cx.now());
    if status.id.is_empty() {
        status.id = id;
    }
    Ok(Action::Done)
}

#[inline(never)]
fn suffer(mishap: &Mishap, id: &str) -> Result<()> {
    match mishap {
        Mishap::Clock => println!("it is {}", Timestamp::now()),
        Mishap::Panic => panic!("{id} is unlucky"),
        Mishap::Recursion => assert!(descend::<1>(0) > 0),
        Mishap::LargeFrames => assert!(descend::<65536>(0) > 0),
        Mishap::Terminal => return Err(Error::terminal("it is past mending")),
        Mishap::Causes => {
            Err(Box::<dyn std::error::Error>::from(anyhow::anyhow!("no route").context("no login")).as_ref())?
        }
    }
    Ok(())
}

#[inline(never)]
fn descend<const SIZE: usize>(depth: usize) -> usize {
    let frame = black_box([depth as u8; SIZE]);
    if black_box(true) { descend::<SIZE>(depth + 1) + usize::from(black_box(&frame)[0]) } else { 0 }
}
