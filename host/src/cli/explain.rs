use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail};
use jiff::{SignedDuration, Timestamp};
use reqwest::Url;
use serde_json::json;

use super::{
    kinds,
    options::{self, ClusterArgs, Output},
    output::{print, table},
};
use crate::{
    cluster::{Client, Presence, Query, Resource},
    model::{
        Code, Key,
        explanation::{Comparison, Explanation, LastPass, ObjectState},
        names, plugin,
    },
    serve::explain::ask,
    util::tls::Roots,
};

#[derive(clap::Args)]
pub struct Args {
    /// The object, with its kind as kubectl names it
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Its namespace [default: the context's]
    #[arg(long, short, value_parser = options::namespace)]
    namespace: Option<String>,
    /// Any replica of the host, such as http://127.0.0.1:8080 [default: the addresses in the Plugins' status]
    #[arg(long, env = "PINTLE_HOST", value_name = "URL", value_parser = host)]
    host: Option<Url>,
    /// A bearer token, for a host that is not on loopback
    #[arg(long, env = "PINTLE_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// What the cluster's Plugins say of those that reconcile one kind.
#[derive(Default)]
struct Survey {
    hostless: Vec<Explanation>,
    /// The others, each with its host's address if it gives one.
    hosted: Vec<(String, Option<std::net::SocketAddr>)>,
}

fn host(text: &str) -> Result<Url> {
    let url: Url = if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }?;
    anyhow::ensure!(["http", "https"].contains(&url.scheme()), "it must be an http or https URL");
    Ok(url)
}

pub async fn main(args: Args) -> Result<()> {
    let (kind, name) =
        args.object.split_once('/').context("name the object as KIND/NAME, such as deployment/web")?;
    names::check_name(name)?;
    let client = args.cluster.connect().await?;
    let resource = kinds::find(&client, kind).await?;
    let key = resource.key(args.namespace.as_ref().unwrap_or(&client.api.namespace), name);
    let Survey { hostless, hosted } = match survey(&client, &resource).await? {
        Some(survey) => survey,
        None if args.host.is_some() => Survey::default(),
        None => bail!("the cluster has no Plugins that you may list, so name a host with --host"),
    };
    let hosts = match &args.host {
        Some(host) => [host.clone()].into(),
        None => reachable(&hosted, args.token.is_some())?,
    };
    let (token, mut found) = (args.token.map(|token| format!("Bearer {}", token.trim())), Vec::new());
    for host in &hosts {
        let roots = if host.scheme() == "https" { Roots::default() } else { Roots::none() };
        match ask(host, &resource, &key, token.as_deref().map(|token| ("authorization", token)), &roots).await
        {
            Ok(explanations) => found.extend(explanations),
            // The cluster has said why.
            Err(_) if hosted.is_empty() && !hostless.is_empty() => {}
            Err(why) => bail!(why),
        }
    }
    let unexplained: Vec<_> =
        hostless.into_iter().filter(|own| found.iter().all(|other| other.plugin != own.plugin)).collect();
    found.extend(unexplained);
    print(&match args.output {
        Output::Json => serde_json::to_string_pretty(&json!({"controllers": found}))? + "\n",
        Output::Text if found.is_empty() && hosts.is_empty() => {
            format!(
                "No Plugin reconciles {resource}. One that has never started does not count: see `pintle status`. For a host that runs plugin files, use --host\n"
            )
        }
        Output::Text if found.is_empty() => format!("No plugin on this host reconciles {resource}\n"),
        Output::Text => found.iter().map(|one| text(one, &key)).collect::<Vec<_>>().join("\n"),
    })
}

/// `None` if the cluster has no Plugin CRD, or the user may not list them.
async fn survey(client: &Client, resource: &Resource) -> Result<Option<Survey>> {
    let Some(plugins) = client.resolve(&plugin::kind()).await? else { return Ok(None) };
    let objects = match client.list_all(&plugins, Query::default()).await {
        Err(error) if error.code == Code::Forbidden => return Ok(None),
        listed => listed?,
    };
    let (mut presence, mut survey) = (Presence::new(&client.api), Survey::default());
    for object in objects {
        let (name, status) = (object.key.name(), object.plugin_without_spec()?.status.unwrap_or_default());
        let mut records = status
            .active
            .iter()
            .chain(&status.previous)
            .chain(status.candidate.iter().map(|own| &own.record));
        let reconciles =
            records.any(|record| record.kinds(None).iter().any(|kind| kind.same_objects(&resource.kind)));
        let Some(host) = status.host.as_ref().filter(|_| reconciles) else { continue };
        let absence = match status.ready() {
            Some(ready) if ready.reason == "NoHost" => Some(ready.message.clone()),
            _ => presence.absence(&object, host).await,
        };
        match absence {
            Some(why) => survey.hostless.push(Explanation::new(name, ObjectState::NoHost, why)),
            None => survey.hosted.push((name.into(), host.address)),
        }
    }
    Ok(Some(survey))
}

fn reachable(hosted: &[(String, Option<std::net::SocketAddr>)], has_token: bool) -> Result<BTreeSet<Url>> {
    let url = |(plugin, address): &(String, Option<std::net::SocketAddr>)| {
        let address = address.filter(|address| has_token || address.ip().is_loopback()).ok_or_else(|| {
            anyhow!(
                "the host of plugin {plugin:?} is not on this machine. Run `kubectl port-forward` to port 8080 of any of its pods and add --host 127.0.0.1:8080, or give a --token from inside the cluster"
            )
        })?;
        host(&address.to_string())
    };
    hosted.iter().map(url).collect()
}

fn text(explanation: &Explanation, key: &Key) -> String {
    let Explanation { plugin, controller, revision, shard, replica, state, message, next_pass_at, last_pass } =
        explanation;
    let mut rows = vec![
        ("Object:", key.to_string()),
        ("Plugin:", plugin.clone()),
        ("Controller:", controller.clone()),
        ("Revision:", revision.clone()),
        ("Shard:", shard.map(|shard| shard.to_string()).unwrap_or_default()),
        ("Replica:", replica.clone()),
        ("State:", format!("{state:?}: {message}")),
    ];
    rows.extend(
        next_pass_at
            .map(|at| ("Next pass:", format!("in {:#}", rounded(at.duration_since(Timestamp::now()))))),
    );
    rows.extend(last_pass.iter().flat_map(pass_rows));
    let rows = rows.into_iter().filter(|(_, text)| !text.is_empty());
    table(&rows.map(|(title, text)| [title.into(), text]).collect::<Vec<_>>())
}

fn pass_rows(pass: &LastPass) -> Vec<(&'static str, String)> {
    let LastPass {
        revision,
        ended_at,
        micros,
        woken_by,
        reads,
        writes,
        failures,
        error,
        comparison,
        calls,
        wrote,
    } = pass;
    let (ago, took) = (rounded(Timestamp::now().duration_since(*ended_at)), f64::from(*micros) / 1000.0);
    let verdict = comparison.map(|comparison| match comparison {
        Comparison::Agrees => "agrees: it would write nothing",
        Comparison::Incomplete => {
            "cannot tell: the pass failed, or needs an HTTP request that is not in previewHttp"
        }
        Comparison::Unsettled => "would write, but the object has not settled yet",
        Comparison::Disagrees => "disagrees. `pintle diff --installed` shows the values",
    });
    let mut rows = vec![
        ("Last pass:", format!("{ago:#} ago, by revision {revision}, in {took:.1}ms")),
        ("  Woken by:", woken_by.clone()),
        ("  Reads:", reads.to_string()),
        ("  Writes:", writes.to_string()),
        ("  Shadow:", verdict.unwrap_or_default().into()),
    ];
    rows.extend((*failures > 0).then(|| ("  Failures:", format!("{failures} in a row"))));
    let error = error.iter().flat_map(|error| error.lines()).map(Into::into).collect();
    for (title, lines) in [("  Error:", &error), ("  Calls:", calls), ("  Wrote:", wrote)] {
        rows.extend([title].into_iter().chain(std::iter::repeat("")).zip(lines.iter().cloned()));
    }
    rows
}

fn rounded(time: SignedDuration) -> SignedDuration {
    SignedDuration::from_secs(time.as_secs().max(0))
}
