mod args;
mod roles;
mod scopes;
mod survey;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

pub use self::args::Args;
use self::{
    args::Crds,
    roles::Roles,
    scopes::{Scope, Scopes},
    survey::Survey,
};
use super::{
    keep,
    output::{print_verbatim, tell},
};
use crate::{
    loader::{LoadRequest, Program},
    model::{
        manifest::{Manifest, Role},
        plugin::{Limits, Permissions, Plugin, PluginSpec},
        rollout::Rollout,
        rules::{self, Rule},
        settings,
    },
    rollout::webhooks::{Address, configuration_name},
    util::yaml,
};

pub async fn main(args: Args) -> Result<()> {
    let request = LoadRequest { settings_from: args.settings_from.clone(), ..args.plugin.request()? };
    settings::validate(&request.settings, &request.settings_from)?;
    let program = args.plugin.loading.loader(args.plugin.trust.policies()?)?.load(request).await?;
    let manifest = &program.manifest;
    ensure!(
        args.pull_secret.is_none() || program.record.source.oci.is_some(),
        "--pull-secret is for an oci:// plugin"
    );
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
    let permissions = permissions(&args, manifest)?;
    let leaves_conversion = !manifest.conversions.is_empty() && !args.may_convert();
    // What is in one tenant's output goes when that tenant does. So it is the same for the first tenant as for the rest.
    // And the CRDs of an operator that is still in charge are that operator's.
    let has_own_crds = args.namespace.is_empty() && !args.shadow && !leaves_conversion;
    let wanted = args.crds.unwrap_or(if has_own_crds { Crds::Include } else { Crds::Omit });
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
    if args.crds.is_none() && !namespaces.is_empty() && !left_out.is_empty() {
        tell(format!(
            "warning: the plugin needs {}. CRDs are left out with --namespace, so that removing one tenant cannot delete every tenant's objects. Install them once, by adding `--crds only` to this command",
            left_out.join(", ")
        ));
    }

    let labels: BTreeMap<_, _> = args.label.iter().cloned().collect();
    let labelled = |mut object: Value| {
        labels.iter().for_each(|(name, value)| object["metadata"]["labels"][name] = value.as_str().into());
        object
    };
    let roles = Roles { plugin: &name, args: &args, namespaces: &namespaces, scopes: &scopes };
    for role in roles.all(manifest, &permissions, &crds) {
        documents.push(document(&[], &labelled(role))?);
    }
    for kind in roles::configuration_kinds(manifest) {
        let empty = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": configuration_name(&name)}});
        documents.push(document(
            &["The host fills this in, within spec.permissions.admission.".into()],
            &labelled(empty),
        )?);
    }
    notes.extend((manifest.has_webhooks() && !args.shadow).then(|| {
        "CHECK: it has webhooks, so the host needs --webhook-listen (webhooks.enabled in the chart).".into()
    }));
    notes.extend(leaves_conversion.then(|| {
        "CHECK: only a Plugin for every namespace can convert CRDs, so this one waits until another server does.".into()
    }));
    notes.extend(grant_notes(&permissions, &scopes));
    let mut plugin = plugin(&name, &args, &program, permissions);
    plugin.metadata.labels = (!labels.is_empty()).then(|| labels.clone());
    documents.push(document(&notes, &plugin)?);
    print_verbatim(&documents.join("---\n"))
}

fn permissions(args: &Args, manifest: &Manifest) -> Result<Permissions> {
    let namespaces = BTreeSet::from_iter(args.namespace.iter().cloned());
    let mut granted = Permissions {
        namespaces: (!namespaces.is_empty()).then(|| namespaces.into_iter().collect()),
        namespace_selector: args.namespace_selector.clone(),
        service_account: args.service_account.clone(),
        ..Permissions::asked_by(manifest)
    };
    granted.conversion.retain(|_| args.may_convert());
    // For the host's own Events on objects that fail.
    if manifest.role == Role::Controller && !rules::Permissions::of(&granted.rules).allow_events() {
        granted.rules.push(Rule::events());
    }
    let (http, remote) = (granted.http.as_mut(), granted.remote_clusters.as_mut());
    for (origins, given, flag) in [
        (http.map(|http| &mut http.origins), &args.origin, "--origin"),
        (remote.map(|remote| &mut remote.origins), &args.remote_origin, "--remote-origin"),
    ] {
        match origins {
            Some(origins) => origins.clone_from(given),
            None => ensure!(given.is_empty(), "{} does not ask for what {flag} grants", manifest.name),
        }
    }
    Ok(granted)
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

fn plugin(
    name: &str,
    args: &Args,
    Program { record, manifest, .. }: &Program,
    permissions: Permissions,
) -> Plugin {
    let mut source = record.source.clone();
    source.file = source.file.and_then(|path| Some(Path::new(&path).file_name()?.to_string_lossy().into()));
    source.pull_secret.clone_from(&args.pull_secret);
    Plugin::new(
        name,
        PluginSpec {
            source,
            settings: record.settings.clone(),
            settings_from: record.settings_from.clone(),
            limits: Limits::needed_by(manifest),
            permissions,
            shadow: args.shadow,
            allow_pause: args.allow_pause,
            rollout: Rollout { preview_http: args.preview_http.clone(), ..Rollout::default() },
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
    for (field, origins, flag, example) in [
        ("http", permissions.http.as_ref().map(|http| &http.origins), "origin", "https://api.example.com"),
        (
            "remoteClusters",
            permissions.remote_clusters.as_ref().map(|own| &own.origins),
            "remote-origin",
            "https://*.example.com:6443",
        ),
    ] {
        let note =
            || format!("FILL IN: spec.permissions.{field}.origins, such as {example}; --{flag} does that");
        notes.extend(origins.is_some_and(Vec::is_empty).then(note));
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
