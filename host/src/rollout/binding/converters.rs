//! A plugin that converts a CRD waits until that has a conversion webhook. Without one, the server would hand it
//! objects of one version under the name of another, and it would write those back.

use std::time::Duration;

use serde_json::Value;

use crate::{
    cluster::{Api, Request},
    model::{
        Code,
        grant::Grant,
        manifest::Manifest,
        status::{Reason, Verdict},
        webhook::{CONVERTER, Conversion, ReviewType},
    },
    rollout::Host,
};

/// The registration is under way meanwhile, and usually takes a moment.
const LOOKS: u32 = 40;
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub async fn check(host: &Host, grant: &Grant, manifest: &Manifest) -> Result<(), Verdict> {
    for Conversion { crd, .. } in &manifest.conversions {
        let converts = grant.has_webhook(ReviewType::Convert, crd);
        if converts && host.webhooks.is_some() {
            await_registration(&host.client.api, &grant.plugin, crd).await?;
        } else if read(&host.client.api, crd).await?["spec"]["conversion"]["strategy"] != "Webhook" {
            let who = if converts {
                "a host with --webhook-listen"
            } else {
                "a Plugin that has every namespace, and is no shadow,"
            };
            let why =
                format!("the CRD {crd} has no conversion webhook, and only {who} can register the plugin's");
            return Err(Reason::WaitingForCRD.because(why));
        }
    }
    Ok(())
}

pub fn taken(crd: &str, converter: &str) -> Verdict {
    Reason::KindConflict.because(format!(
        "plugin {converter:?} already converts {crd}. If it is gone, remove the CRD's annotation {CONVERTER}"
    ))
}

async fn await_registration(api: &Api, plugin: &str, name: &str) -> Result<(), Verdict> {
    for _ in 0..LOOKS {
        let crd = read(api, name).await?;
        match crd["metadata"]["annotations"][CONVERTER].as_str() {
            Some(other) if other != plugin => return Err(taken(name, other)),
            Some(_) if crd["spec"]["conversion"]["strategy"] == "Webhook" => return Ok(()),
            _ => tokio::time::sleep(BETWEEN_LOOKS).await,
        }
    }
    Err(Reason::Degraded.because(format!("the conversion webhook of {name} is not registered yet")))
}

async fn read(api: &Api, name: &str) -> Result<Value, Verdict> {
    let request = Request::get(format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"));
    api.fetch(request).await.map_err(|error| {
        let reason = match error.code {
            Code::NotFound => Reason::WaitingForCRD,
            Code::Forbidden => Reason::PermissionsMissing,
            _ => Reason::Degraded,
        };
        reason.because(format!("cannot read the CRD {name}, which it converts: {error}"))
    })
}
