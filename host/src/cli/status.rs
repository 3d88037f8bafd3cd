mod rollout;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;

use super::{
    options::{ClusterArgs, Output},
    output::{print, table, tell},
};
use crate::{
    cluster::{Freshness, Object, Objects, Presence, Query},
    model::{
        Key,
        findings::{Failing, ObjectName, ShadowStatus},
        manifest::Role,
        names, plugin,
        revision::RevisionStatus,
        rollout::Candidate,
        settings::SecretSetting,
        sharding::{Sharding, ShardingStatus},
        status::{GuardStatus, WebhookStatus},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// One Plugin to show in full [default: a line for each]
    name: Option<String>,
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// What `-o json` prints for one Plugin.
#[derive(Serialize)]
struct Summary {
    name: String,
    ready: bool,
    reason: String,
    message: String,
    active: Option<RevisionStatus>,
    previous: Option<RevisionStatus>,
    candidate: Option<Candidate>,
    guards: Vec<GuardStatus>,
    webhooks: WebhookStatus,
    failing: Option<Failing>,
    shadow: Option<ShadowStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sharding: Option<ShardingStatus>,
    #[serde(skip)]
    wanted_sharding: Option<Sharding>,
    /// Those of the spec, if it runs only some.
    #[serde(skip_serializing_if = "Option::is_none")]
    controllers: Option<Vec<String>>,
}

pub async fn main(args: Args) -> Result<()> {
    let client = args.cluster.connect().await?;
    let plugins = client.resolve(&plugin::kind()).await?;
    let plugins = plugins
        .context("the cluster has no Plugin CRD. Install it with `pintle crds | kubectl apply -f -`")?;
    let mut presence = Presence::new(&client.api);
    let text = if let Some(name) = &args.name {
        names::check_name(name)?;
        let summary =
            Summary::of(&*client.get(&plugins, &Key::new("", name), Freshness::LIVE).await?, &mut presence)
                .await?;
        if args.output == Output::Json { json(&summary)? } else { details(&summary) }
    } else {
        let mut all = Vec::new();
        for object in client.list_all(&plugins, Query::default()).await? {
            all.push(Summary::of(&object, &mut presence).await?);
        }
        if args.output == Output::Json { json(&all)? } else { overview(&all) }
    };
    print(&text)
}

impl Summary {
    async fn of(object: &Object, presence: &mut Presence<'_>) -> Result<Self> {
        let plugin = object.plugin_without_spec();
        let plugin = plugin.map_err(|why| anyhow!("cannot read the Plugin {}: {why}", object.key))?;
        let status = plugin.status.clone().unwrap_or_default();
        // A condition about an earlier spec says nothing of this one.
        let current =
            status.ready().filter(|_| Some(status.observed_generation) == plugin.metadata.generation);
        let unseen = || ("Pending".into(), "no host has observed the latest spec; is one running?".into());
        let (mut reason, mut message) =
            current.map_or_else(unseen, |ready| (ready.reason.clone(), ready.message.clone()));
        let mut ready = current.is_some_and(|ready| ready.status == "True");
        if let Some(host) = status.host.as_ref().filter(|_| reason != "NoHost")
            && let Some(why) = presence.absence(object, host).await
        {
            (ready, reason, message) = (false, "NoHost".into(), format!("{why}. Its status was {reason}"));
        }
        let spec = object.plugin().map(|plugin| plugin.spec).unwrap_or_default();
        Ok(Self {
            name: plugin.name().into(),
            ready,
            reason,
            message,
            active: status.active,
            previous: status.previous,
            candidate: status.candidate,
            guards: status.guards,
            webhooks: status.webhooks,
            failing: status.failing,
            shadow: status.shadow,
            sharding: status.sharding,
            wanted_sharding: spec.sharding,
            controllers: spec.controllers,
        })
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value)? + "\n")
}

fn overview(all: &[Summary]) -> String {
    if all.is_empty() {
        tell("the cluster has no Plugins. `pintle scaffold` prints one");
        return String::new();
    }
    let header = ["NAME", "STATUS", "KIND", "VERSION", "REVISION", "MESSAGE"].map(String::from);
    let rows = all.iter().map(|summary| {
        let active =
            |field: fn(&RevisionStatus) -> &str| summary.active.as_ref().map_or("-", field).to_owned();
        [
            summary.name.clone(),
            summary.reason.clone(),
            kinds(summary),
            active(|active| &active.version),
            active(|active| &active.revision),
            if summary.ready { counts(summary) } else { summary.message.clone() },
        ]
    });
    table(&[header].into_iter().chain(rows).collect::<Vec<_>>())
}

fn counts(summary: &Summary) -> String {
    let failing = summary.failing.iter().map(|failing| format!("{} failing", failing.count));
    let disagreeing = summary.shadow.iter().map(|shadow| format!("{} disagreeing", shadow.disagreeing));
    let shards = (summary.sharding.iter()).map(|sharding| {
        format!(
            "{} on {}",
            counted(sharding.shards, "shard"),
            counted(sharding.replicas.len() as u32, "replica")
        )
    });
    failing.chain(disagreeing).chain(shards).collect::<Vec<_>>().join(", ")
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn sharding_rows(summary: &Summary) -> Vec<[String; 2]> {
    let Some(ShardingStatus { by, shards, replicas, .. }) = &summary.sharding else {
        let observes = summary.active.as_ref().is_some_and(|active| active.role == Role::Observer);
        let why = if observes { "an observer runs on every replica" } else { "the leader has no --shards" };
        let is_ignored = summary.wanted_sharding.is_some() && summary.ready;
        return Vec::from_iter(is_ignored.then(|| ["Shards:".into(), format!("none, since {why}")]));
    };
    let by = by.map_or("stopped for a change of spec.sharding".into(), |by| format!("by {}", by.as_str()));
    let owners = replicas.iter().map(|own| [String::new(), format!("{} on {}", own.shards, own.name)]);
    [["Shards:".into(), format!("{shards}, {by}")]].into_iter().chain(owners).collect()
}

fn kinds(summary: &Summary) -> String {
    let kinds = summary
        .active
        .iter()
        .flat_map(|active| active.kinds(summary.controllers.as_deref()))
        .map(|kind| kind.kind);
    match &kinds.collect::<Vec<_>>()[..] {
        [] => "-".into(),
        few @ ([_] | [_, _]) => few.join(","),
        [first, others @ ..] => format!("{first},+{}", others.len()),
    }
}

fn details(summary: &Summary) -> String {
    let mut rows = vec![
        ["Name:".into(), summary.name.clone()],
        ["Status:".into(), summary.reason.clone()],
        ["Message:".into(), summary.message.clone()],
    ];
    let named = |objects: &[ObjectName]| {
        objects.iter().map(|object| [String::new(), object.to_string()]).collect::<Vec<_>>()
    };
    if let Some(Failing { count, objects }) = &summary.failing {
        rows.push(["Failing:".into(), format!("{count}; `pintle explain KIND/NAME` says why")]);
        rows.extend(named(objects));
    }
    if let Some(ShadowStatus { agreeing, disagreeing, unsettled, incomplete, objects }) = &summary.shadow {
        let counts = format!(
            "{agreeing} agreeing, {unsettled} unsettled, {incomplete} incomplete, {disagreeing} disagreeing"
        );
        rows.push(["Shadow:".into(), counts]);
        rows.extend(named(objects));
    }
    rows.extend(sharding_rows(summary));
    for (title, revision) in [("Active:", &summary.active), ("Previous:", &summary.previous)] {
        rows.extend(revision.iter().flat_map(|revision| revision_rows(title, revision, summary)));
    }
    rows.extend(
        summary
            .candidate
            .iter()
            .flat_map(|candidate| revision_rows("Candidate:", &candidate.record, summary)),
    );
    let WebhookStatus { mutating, validating, conversion, converter, .. } = &summary.webhooks;
    for (title, names) in [("Mutating:", mutating), ("Validating:", validating), ("Converts:", conversion)] {
        rows.extend((!names.is_empty()).then(|| [title.into(), names.join(", ")]));
    }
    rows.extend(converter.iter().map(|converter| {
        [
            "Converter:".into(),
            format!("{}, for the versions that the active revision lacks", converter.revision),
        ]
    }));
    for guard in &summary.guards {
        let place =
            if guard.namespace.is_empty() { String::new() } else { format!(" in {}", guard.namespace) };
        rows.push(["Guard:".into(), format!("{} on {}{place}", guard.finalizer, guard.guarded())]);
    }
    let rollout =
        summary.candidate.as_ref().map(|candidate| rollout::report(candidate, summary.active.as_ref()));
    table(&rows) + &rollout.unwrap_or_default()
}

fn revision_rows(title: &str, revision: &RevisionStatus, summary: &Summary) -> Vec<[String; 2]> {
    let source = &revision.source;
    let mut rows = vec![(title, revision.revision.clone()), ("  Version:", revision.version.clone())];
    rows.extend(revision.controllers.is_none().then(|| ("  Kind:", revision.primary().to_string())));
    for controller in revision.controllers.iter().flatten() {
        let is_off = summary.controllers.as_ref().is_some_and(|names| !names.contains(&controller.name));
        let note = if is_off { ", not in spec.controllers" } else { "" };
        rows.push((
            "  Controller:",
            format!("{}: {} ({}){note}", controller.name, controller.kind, controller.api_version),
        ));
    }
    rows.extend([
        ("  Source:", source.oci.clone().or(source.file.clone()).unwrap_or_default()),
        ("  Digest:", revision.digest.clone()),
        ("  Signer:", revision.signer.clone()),
    ]);
    for SecretSetting { secret, key, path } in &revision.settings_from {
        rows.push((
            "  Setting:",
            format!("{path}, from the key {key} of the Secret {}/{}", secret.namespace, secret.name),
        ));
    }
    rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(title, text)| [title.into(), text]).collect()
}
