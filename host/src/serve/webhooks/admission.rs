//! An AdmissionReview. Whatever is registered, the plugin sees only requests within its grant.

use std::time::Duration;

use serde::Deserialize;

use super::call::{Call, Failure, Reviewed};
use crate::{
    capability::Terms,
    json::{
        document::Document,
        write::{object, quoted},
    },
    model::{
        Key,
        admission::{AdmissionRule, Interception},
        stats::ReviewResult,
        webhook::{Operation, ReviewType, Webhook},
    },
    rollout::webhooks::{Served, Serving},
};

const API_VERSION: &str = "admission.k8s.io/v1";
const AWAIT_LABEL: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: String,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    resource: Resource,
    operation: Operation,
    #[serde(default)]
    sub_resource: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    group: String,
    #[serde(default)]
    version: String,
    resource: String,
}

pub async fn review(call: Call, text: &str, spared_namespace: Option<&str>) -> Reviewed {
    let Review { api_version, request } = serde_json::from_str(text).map_err(Failure::malformed)?;
    if api_version != API_VERSION {
        return Err(Failure::malformed(format!("its apiVersion is not {API_VERSION}")));
    }
    let first = call
        .served
        .borrow()
        .revisions
        .first()
        .map(|serving| serving.webhooks.capabilities.terms.reach.clone());
    if let Some(reach) = first.filter(|_| request.resource.resource != "namespaces") {
        reach.await_label(&request.namespace, AWAIT_LABEL).await.map_err(Failure::of_plugin)?;
    }
    // While a registration moves, a request may match the rules of one revision and not of the other.
    let pick = |served: &Served| {
        let mut declaring = served
            .revisions
            .iter()
            .filter_map(|serving| Some((serving, declared(serving, &call)?)))
            .peekable();
        declaring.peek()?;
        Some(
            declaring
                .find(|(serving, webhook)| request.is_for(serving, webhook, spared_namespace))
                .map(|(serving, _)| serving.clone()),
        )
    };
    let absent = || {
        Failure::of_plugin(format!(
            "no running revision has the webhook {:?}; see `pintle status`",
            call.name
        ))
    };
    let serving = call.find(pick).await.ok_or_else(absent)?;
    let uid = quoted(&request.uid);
    let Some(serving) = serving else {
        return Ok((ReviewResult::Skipped, wrapped(&object([("uid", &*uid), ("allowed", "true")]))));
    };
    let is_secret = request.resource.group.is_empty()
        && ["secrets", "serviceaccounts"].contains(&&*request.resource.resource);
    let response = call
        .ask(&serving, Key::new(&request.namespace.replace('/', ""), &request.name), is_secret, text)
        .await?;
    let response = Document::parse(response.get()).map_err(Failure::of_plugin)?;
    let result = match response.root().get("allowed").text() {
        "true" => ReviewResult::Allowed,
        "false" => ReviewResult::Denied,
        _ => return Err(Failure::of_plugin("the plugin's response has no `allowed`")),
    };
    // Only these members pass, so that no other spelling of `patch` can.
    let members = ["allowed", "status", "warnings", "auditAnnotations", "patch", "patchType"];
    let members = members[..if call.r#type == ReviewType::Mutate { 6 } else { 4 }]
        .iter()
        .map(|name| (*name, response.root().get(name).text()));
    Ok((result, wrapped(&object(members.filter(|(_, value)| !value.is_empty()).chain([("uid", &*uid)])))))
}

impl Request {
    fn is_for(&self, serving: &Serving, webhook: &Webhook, spared_namespace: Option<&str>) -> bool {
        let Self { resource: Resource { group, version, resource }, operation, sub_resource, .. } = self;
        let asked = Interception {
            group,
            resource,
            subresource: sub_resource,
            operation: *operation,
            mutating: webhook.mutating,
        };
        let is_namespace = group.is_empty() && resource == "namespaces";
        let namespace = if is_namespace { &self.name } else { &self.namespace };
        let Terms { grant, reach, .. } = &*serving.webhooks.capabilities.terms;
        let is_in_scope =
            reach.has(namespace) && !(is_namespace && namespace.is_empty() && reach.granted().is_some());
        let mut rules = AdmissionRule::asked_by(webhook).zip(&webhook.rules);
        grant.has_webhook(webhook.r#type(), &webhook.name)
            && is_in_scope
            && spared_namespace != Some(namespace)
            && !asked.is_spared(&self.name)
            && rules.any(|(rule, own)| {
                rule.covers(&asked) && own.api_versions.iter().any(|own| own == "*" || own == version)
            })
    }
}

fn declared<'s>(serving: &'s Serving, call: &Call) -> Option<&'s Webhook> {
    let mut webhooks = serving.webhooks.capabilities.terms.manifest.webhooks.iter();
    webhooks.find(|webhook| serving.admits && webhook.r#type() == call.r#type && webhook.name == call.name)
}

fn wrapped(response: &str) -> String {
    object([("apiVersion", &*quoted(API_VERSION)), ("kind", r#""AdmissionReview""#), ("response", response)])
}
