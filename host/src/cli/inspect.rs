use anyhow::Result;
use serde_json::json;

use super::{
    options::{Output, PluginArgs},
    output::{lines, print},
};
use crate::{
    loader::Program,
    model::{
        manifest::{Needs, Role, Trigger, Watch},
        metric::{Metric, MetricType},
        rules::{Rule, resource_name},
        webhook::{FailurePolicy, Webhook, WebhookRule},
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    plugin: PluginArgs,
}

pub async fn main(args: Args) -> Result<()> {
    let (_, program) = args.plugin.load().await?;
    let Program { record, manifest, .. } = &*program;
    print(&match args.output {
        Output::Json => format!(
            "{:#}\n",
            json!({"digest": record.digest, "revision": record.revision, "signer": signer(&program), "manifest": manifest})
        ),
        Output::Text => text(&program),
    })
}

fn signer(program: &Program) -> Option<&str> {
    Some(program.record.signer.as_str()).filter(|signer| !signer.is_empty())
}

fn text(program: &Program) -> String {
    let Program { record, manifest, .. } = program;
    let asks = &manifest.permissions;
    let crds = manifest.shipped_crds().unwrap_or_default();
    let mut sections = vec![
        ("Name", vec![manifest.name.clone()]),
        ("Version", vec![manifest.version.clone()]),
        ("Digest", vec![record.digest.clone()]),
        ("Signer", vec![signer(program).unwrap_or("not checked; pass --key or --policy").into()]),
    ];
    for controller in manifest.all_controllers() {
        let filter = if controller.kind.has_computed_filter() { ", filtered by the plugin" } else { "" };
        sections.extend([
            ("Controller", Some(controller.name).filter(|name| !name.is_empty()).into_iter().collect()),
            (
                if manifest.role == Role::Observer { "Observes" } else { "Reconciles" },
                vec![format!("{}{filter}", controller.kind.kind())],
            ),
            ("Resync", vec![controller.resync.unwrap_or(manifest.resync).to_string()]),
            ("Watches", controller.watches.iter().map(watch).collect()),
        ]);
    }
    let Needs { memory, timeout, concurrency } = manifest.limits;
    let needs = [
        memory.map(|size| format!("memory {size}")),
        timeout.map(|span| format!("timeout {span}")),
        concurrency.map(|count| format!("concurrency {count}")),
    ];
    let webhooks =
        |mutating| manifest.webhooks.iter().filter(|own| own.mutating == mutating).map(webhook).collect();
    sections.extend([
        ("Caches", manifest.shared_watches().iter().map(watch).collect()),
        ("Mutates", webhooks(true)),
        ("Validates", webhooks(false)),
        (
            "Converts",
            manifest
                .conversions
                .iter()
                .map(|own| format!("{}: {}", own.crd, own.versions.join(", ")))
                .collect(),
        ),
        ("Metrics", manifest.metrics.iter().map(metric).collect()),
        ("Needs", needs.into_iter().flatten().collect()),
        ("Instances", manifest.reusable.then(|| "may be reused".into()).into_iter().collect()),
        ("Asks for", asks.rules.iter().map(rule).chain(asks.http.then(|| "outbound HTTP".into())).collect()),
        ("Remotely", asks.remote_clusters.iter().flat_map(|remote| &remote.rules).map(rule).collect()),
        (
            "Ships",
            crds.iter()
                .filter_map(|crd| Some(format!("CRD {}", crd["metadata"]["name"].as_str()?)))
                .collect(),
        ),
    ]);
    lines(sections.into_iter().flat_map(|(title, texts)| {
        let titles = std::iter::once(format!("{title}:")).chain(std::iter::repeat(String::new()));
        titles.zip(texts).map(|(title, text)| format!("{title:12}{text}"))
    }))
}

fn watch(watch: &Watch) -> String {
    let wakes = match &watch.trigger {
        Trigger::Owner { only_controller: false } => "wakes its owners".into(),
        Trigger::Owner { only_controller: true } => "wakes the owner that controls it".into(),
        Trigger::Field { path, .. } => format!("wakes what it names at {path}"),
        Trigger::Reference { path, .. } => format!("wakes what names it at {path}"),
        Trigger::Reads {} => "wakes what read it".into(),
        Trigger::Map {} => "wakes what the plugin maps it to".into(),
        Trigger::None {} => "cached only".into(),
    };
    let notes = [
        Some(wakes),
        watch.guard().map(|(_, guard)| format!("guarded by {}", guard.finalizer)),
        (!watch.computed_indexes.is_empty())
            .then(|| format!("indexed by {}", watch.computed_indexes.join(" and "))),
        watch.is_metadata_only().then(|| "metadata only".into()),
        watch.optional.then(|| "optional".into()),
    ];
    format!("{}: {}", watch.kind(), notes.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// The name to query.
fn metric(metric: &Metric) -> String {
    metric.family() + if metric.r#type == MetricType::Counter { "_total" } else { "" }
}

fn webhook(webhook: &Webhook) -> String {
    let rule = |rule: &WebhookRule| {
        let operations: Vec<_> = rule.operations.iter().map(|operation| operation.as_str()).collect();
        format!("{} of {}", operations.join(", "), resources(&rule.api_groups, &rule.resources))
    };
    let policy = if webhook.failure_policy == FailurePolicy::Fail { "refuses" } else { "allows" };
    format!(
        "{}: {}; a failure {policy} the request",
        webhook.name,
        webhook.rules.iter().map(rule).collect::<Vec<_>>().join("; ")
    )
}

fn resources(groups: &[String], resources: &[String]) -> String {
    let names =
        groups.iter().flat_map(|group| resources.iter().map(move |resource| resource_name(group, resource)));
    names.collect::<Vec<_>>().join(", ")
}

fn rule(rule: &Rule) -> String {
    let names = if rule.resource_names.is_empty() {
        String::new()
    } else {
        format!(" named {}", rule.resource_names.join(", "))
    };
    format!("{}{names}: {}", resources(&rule.api_groups, &rule.resources), rule.verbs.join(", "))
}
