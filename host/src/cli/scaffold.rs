mod roles;
mod scopes;
mod survey;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Value, json};

use self::{
    roles::Roles,
    scopes::{Scope, Scopes},
    survey::Survey,
};
use super::{
    keep,
    options::{self, ClusterArgs, PluginArgs},
    output::{print_verbatim, tell},
};
use crate::{
    loader::{LoadRequest, Program},
    model::{
        names::{self, InvalidName},
        plugin::{Limits, Permissions, Plugin, PluginSpec},
        rules::Rule,
        settings::{self, SecretSetting},
        source::Reference,
    },
    rollout::webhooks::{Address, configuration_name},
    util::yaml,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Plugin and its roles. Each tenant needs its own [default: the plugin's]
    #[arg(long, value_parser = plugin_name)]
    name: Option<String>,
    /// Grant namespaced kinds only here; may be repeated. The cluster, if one answers, is asked which kinds
    /// those are [default: all]
    #[arg(long, short, value_delimiter = ',', value_parser = options::namespace)]
    namespace: Vec<String>,
    /// Whether to print the CRDs that the plugin ships. Deleting one deletes every tenant's objects [default: omit
    /// with --namespace, or else include]
    #[arg(long, value_name = "WHICH")]
    crds: Option<Crds>,
    /// Make the plugin act as this ServiceAccount, and give the roles to that
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Option<Reference>,
    /// The ServiceAccount that the host runs as
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account, default_value = "pintle-system/pintle")]
    host_account: Reference,
    /// The host's --webhook-url, for the CRDs that the plugin converts
    #[arg(long, value_name = "URL", value_parser = Address::url)]
    webhook_url: Option<Address>,
    /// Or its --webhook-service [default: the Service that is named like --host-account]
    #[arg(long, value_name = "NAMESPACE/NAME[:PORT]", value_parser = Address::service, conflicts_with = "webhook_url")]
    webhook_service: Option<Address>,
    /// Fill this setting from a key of a Secret, and let the host read that; may be repeated
    #[arg(long, value_name = "PATH=NAMESPACE/SECRET/KEY", value_parser = secret_setting)]
    settings_from: Vec<SecretSetting>,
    #[command(flatten)]
    plugin: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Crds {
    Include,
    Omit,
    Only,
}

pub async fn main(args: Args) -> Result<()> {
    let request = LoadRequest { settings_from: args.settings_from.clone(), ..args.plugin.request()? };
    settings::validate(&request.settings, &request.settings_from)?;
    let program = args.plugin.loading.loader(args.plugin.trust.policies()?)?.load(request).await?;
    let manifest = &program.manifest;
    let name = args.name.clone().unwrap_or_else(|| manifest.name.replace('_', "-"));
    // The chart gives its Service the name of its ServiceAccount.
    let address = args
        .webhook_url
        .clone()
        .or(args.webhook_service.clone())
        .unwrap_or_else(|| Address::Service(args.host_account.clone(), 443));
    let mut crds = manifest.shipped_crds()?;
    for crd in crds
        .iter_mut()
        .filter(|crd| manifest.conversions.iter().any(|conversion| conversion.crd == crd_name(crd)))
    {
        // Until the host has added its certificate a conversion fails, where with none it would lose fields.
        crd["spec"]["conversion"] = address.conversion(&name, &crd_name(crd), None);
    }
    if !manifest.conversions.is_empty() && !args.namespace.is_empty() {
        bail!(
            "{} has a conversion webhook, which sees every namespace: leave out --namespace",
            manifest.name
        );
    }
    // What is in one tenant's output goes when that tenant does. So it is the same for the first tenant as for the rest.
    let wanted = args.crds.unwrap_or(if args.namespace.is_empty() { Crds::Include } else { Crds::Omit });
    let mut documents =
        crds.iter().filter(|_| wanted != Crds::Omit).map(crd_document).collect::<Result<Vec<_>>>()?;
    if wanted == Crds::Only {
        if documents.is_empty() {
            tell(format!("{} ships no CRDs", manifest.name));
        }
        return print_verbatim(&documents.join("---\n"));
    }
    let namespaces: BTreeSet<_> = args.namespace.iter().cloned().collect();
    let intercepted = manifest.webhooks.iter().flat_map(|webhook| &webhook.rules).map(|rule| Rule {
        api_groups: rule.api_groups.clone(),
        resources: rule.resources.clone(),
        ..Rule::default()
    });
    let rules: Vec<_> = manifest.permissions.rules.iter().cloned().chain(intercepted).collect();
    let mut scopes = Scopes::of(&rules, &crds);
    let mut left_out: Vec<_> = crds.iter().filter(|_| wanted == Crds::Omit).map(crd_name).collect();
    let mut notes =
        listed("CHECK: these CRDs are left out. `pintle scaffold --crds only` prints them:", &left_out);
    if !namespaces.is_empty() {
        let asked_for = rules.iter().flat_map(|rule| &rule.api_groups).map(String::as_str);
        let groups = asked_for.chain(crds.iter().filter_map(|crd| crd["spec"]["group"].as_str())).collect();
        match Survey::take(&args.cluster, &groups, &name).await {
            Ok(survey) => {
                if args.name.is_none() {
                    check_name_is_free(&name, &namespaces, &survey)?;
                }
                scopes.learn(&survey);
                left_out.retain(|crd| !survey.has_crd(crd));
            }
            Err(error) if !scopes.those(Scope::Unknown).is_empty() => {
                tracing::warn!(
                    error = format!("{error:#}"),
                    "cannot ask a cluster which kinds are namespaced"
                )
            }
            Err(_) => {}
        }
        notes.extend(
            args.name
                .is_none()
                .then(|| "CHECK: each other tenant of this plugin needs its own --name.".into()),
        );
    }
    if args.crds.is_none() && !left_out.is_empty() {
        tell(format!(
            "warning: the plugin needs {}. CRDs are left out with --namespace, so that removing one tenant cannot delete every tenant's objects. Install them once, by adding `--crds only` to this command",
            left_out.join(", ")
        ));
    }

    let roles = Roles { plugin: &name, host: &args.host_account, namespaces: &namespaces, scopes: &scopes };
    for role in roles.all(manifest, &crds, &args.settings_from, args.service_account.as_ref()) {
        documents.push(document(&[], &role)?);
    }
    for kind in roles::configuration_kinds(manifest) {
        let empty = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": configuration_name(&name)}});
        documents
            .push(document(&["The host fills this in, within spec.permissions.admission.".into()], &empty)?);
    }
    notes.extend(manifest.has_webhooks().then(|| {
        "CHECK: it has webhooks, so the host needs --webhook-listen (webhooks.enabled in the chart).".into()
    }));
    let permissions = Permissions {
        namespaces: (!namespaces.is_empty()).then(|| namespaces.into_iter().collect()),
        service_account: args.service_account,
        ..Permissions::asked_by(manifest)
    };
    notes.extend(grant_notes(&permissions, &scopes));
    documents.push(document(&notes, &plugin(&name, &program, permissions))?);
    print_verbatim(&documents.join("---\n"))
}

/// Under one name, a second tenant would replace the first one's Plugin, and removing either would remove both.
fn check_name_is_free(name: &str, namespaces: &BTreeSet<String>, survey: &Survey) -> Result<()> {
    match &survey.namespaces {
        Some(theirs) if !theirs.iter().any(|namespace| namespaces.contains(namespace)) => bail!(
            "the cluster's Plugin {name:?} serves other namespaces: {}. Give this install its own --name, or pass --name {name} to replace that one",
            theirs.join(", ")
        ),
        _ => Ok(()),
    }
}

fn crd_name(crd: &Value) -> String {
    crd["metadata"]["name"].as_str().unwrap_or_default().into()
}

fn crd_document(shipped: &Value) -> Result<String> {
    let (mut crd, name) = (shipped.clone(), crd_name(shipped));
    let annotations: Option<BTreeMap<_, _>> =
        serde_json::from_value(crd["metadata"]["annotations"].take())
            .with_context(|| format!("the plugin's CRD {name} has invalid annotations"))?;
    let mut annotations = annotations.unwrap_or_default();
    keep::annotate(&mut annotations);
    crd["metadata"]["annotations"] = json!(annotations);

    let mut notes =
        vec![format!("CHECK: `kubectl delete` of this CRD deletes all {name}, in every namespace.")];
    let converts = crd["spec"]["conversion"]["strategy"] == "Webhook";
    notes.extend(
        converts.then(|| "CHECK: the API server will send these objects to a conversion webhook.".into()),
    );
    document(&notes, &crd)
}

fn plugin(name: &str, Program { record, manifest, .. }: &Program, permissions: Permissions) -> Plugin {
    let mut source = record.source.clone();
    source.file = source.file.and_then(|path| Some(Path::new(&path).file_name()?.to_string_lossy().into()));
    Plugin::new(
        name,
        PluginSpec {
            source,
            settings: record.settings.clone(),
            settings_from: record.settings_from.clone(),
            limits: Limits::needed_by(manifest),
            permissions,
            ..Default::default()
        },
    )
}

/// What the operator has to check or fill in.
fn grant_notes(permissions: &Permissions, scopes: &Scopes) -> Vec<String> {
    let mut notes = listed(
        "CHECK: these are cluster-scoped, so spec.permissions.namespaces does not limit them:",
        &scopes.those(Scope::Cluster),
    );
    let unknown = match permissions.namespaces {
        Some(_) => {
            "CHECK: these were taken to be namespaced. Any that is cluster-scoped needs a ClusterRole:"
        }
        None => "CHECK: these may be cluster-scoped, which spec.permissions.namespaces would not limit:",
    };
    notes.extend(listed(unknown, &scopes.those(Scope::Unknown)));
    let has_wildcard = permissions
        .admission
        .iter()
        .flat_map(|rule| rule.api_groups.iter().chain(&rule.resources))
        .any(|word| word.starts_with('*'));
    notes.extend(has_wildcard.then(|| "CHECK: a wildcard in spec.permissions.admission covers cluster-scoped objects, whatever the namespaces.".into()));
    for (field, asked, example) in [
        ("http", permissions.http.is_some(), "https://api.example.com"),
        ("remoteClusters", permissions.remote_clusters.is_some(), "https://*.example.com:6443"),
    ] {
        notes.extend(asked.then(|| format!("FILL IN: spec.permissions.{field}.origins, such as {example}")));
    }
    notes
}

/// Nothing, if there are no items.
fn listed(title: &str, items: &[String]) -> Vec<String> {
    let title = (!items.is_empty()).then(|| title.to_owned());
    title.into_iter().chain(items.iter().map(|item| format!("  {item}"))).collect()
}

/// A comment holds nothing that any YAML reader takes for the end of a line.
fn document(comments: &[String], object: &impl Serialize) -> Result<String> {
    let comment =
        |text: &String| format!("# {}\n", text.replace(|c: char| c != ' ' && !c.is_ascii_graphic(), "?"));
    Ok(comments.iter().map(comment).collect::<String>() + &yaml::to_string(object)?)
}

fn plugin_name(text: &str) -> Result<String, InvalidName> {
    names::check_plugin_name(text).map(|()| text.into())
}

fn account(text: &str) -> Result<Reference> {
    let (namespace, name) = text.split_once('/').context("write it as NAMESPACE/NAME")?;
    names::check_namespace(namespace).and(names::check_name(name))?;
    Ok(Reference { namespace: namespace.into(), name: name.into() })
}

fn secret_setting(text: &str) -> Result<SecretSetting> {
    let parts = text.rsplit_once('=').and_then(|(path, place)| Some((path, place.rsplit_once('/')?)));
    let (path, (secret, key)) = parts
        .filter(|(_, (secret, key))| secret.contains('/') && !key.is_empty())
        .context("write it as PATH=NAMESPACE/SECRET/KEY")?;
    Ok(SecretSetting { secret: account(secret)?, key: key.into(), path: path.parse()? })
}
