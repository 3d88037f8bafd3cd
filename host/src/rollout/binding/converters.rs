//! A plugin that converts a CRD waits until that has a conversion webhook. Without one, the server would hand it
//! objects of one version under the name of another, and it would write those back.

use std::time::Duration;

use crate::{
    cluster::{Client, Request},
    model::{
        Code,
        manifest::Manifest,
        status::{Reason, Verdict},
    },
};

/// The registration is under way meanwhile, and usually takes a moment.
const LOOKS: u32 = 40;
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

pub async fn check(client: &Client, manifest: &Manifest) -> Result<(), Verdict> {
    'crds: for name in manifest.conversions.iter().map(|conversion| &conversion.crd) {
        for _ in 0..LOOKS {
            let request =
                Request::get(format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"));
            let crd: serde_json::Value = client.api.fetch(request).await.map_err(|error| {
                let reason = match error.code {
                    Code::NotFound => Reason::WaitingForCRD,
                    Code::Forbidden => Reason::PermissionsMissing,
                    _ => Reason::Degraded,
                };
                reason.because(format!("cannot read the CRD {name}, which it converts: {error}"))
            })?;
            if crd["spec"]["conversion"]["strategy"] == "Webhook" {
                continue 'crds;
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        return Err(
            Reason::Degraded.because(format!("the conversion webhook of {name} is not registered yet"))
        );
    }
    Ok(())
}
