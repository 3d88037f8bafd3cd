mod roles;
mod scopes;

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result};
use serde::Serialize;

use self::{
    roles::Roles,
    scopes::{Scope, Scopes},
};
use super::{
    options::{self, ClusterArgs, PluginArgs},
    output::print,
};
use crate::{
    loader::Program,
    model::{
        names::{self, InvalidName},
        plugin::{Permissions, Plugin, PluginSpec},
        source::Reference,
    },
    util::yaml,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Plugin and its roles [default: the plugin's own]
    #[arg(long, value_parser = plugin_name)]
    name: Option<String>,
    /// Grant namespaced kinds only here; may be repeated. The cluster, if one answers, is asked which kinds
    /// those are [default: all]
    #[arg(long, short, value_delimiter = ',', value_parser = options::namespace)]
    namespace: Vec<String>,
    /// Make the plugin act as this ServiceAccount, and give the roles to that
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account)]
    service_account: Option<Reference>,
    /// The ServiceAccount that the host runs as
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = account, default_value = "pintle-system/pintle")]
    host_account: Reference,
    #[command(flatten)]
    plugin: PluginArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn main(args: Args) -> Result<()> {
    let (_, program) = args.plugin.load().await?;
    let manifest = &program.manifest;
    let name = args.name.unwrap_or_else(|| manifest.name.replace('_', "-"));
    let namespaces: BTreeSet<_> = args.namespace.into_iter().collect();
    let crds = manifest.shipped_crds()?;
    let mut scopes = Scopes::of(&manifest.permissions.rules, &crds);
    if !namespaces.is_empty() {
        scopes.ask(&args.cluster).await;
    }

    let mut documents = Vec::new();
    for crd in &crds {
        let converts = crd["spec"]["conversion"]["strategy"] == "Webhook";
        let note =
            converts.then(|| "CHECK: the API server will send these objects to a conversion webhook.".into());
        documents.push(document(note.as_slice(), crd)?);
    }
    let roles = Roles { plugin: &name, host: &args.host_account, namespaces: &namespaces, scopes: &scopes };
    for role in roles.all(manifest, &crds, args.service_account.as_ref()) {
        documents.push(document(&[], &role)?);
    }
    let permissions = Permissions {
        namespaces: (!namespaces.is_empty()).then(|| namespaces.into_iter().collect()),
        service_account: args.service_account,
        ..Permissions::asked_by(manifest)
    };
    documents.push(document(&notes(&permissions, &scopes), &plugin(&name, &program, permissions))?);
    print(&documents.join("---\n"))
}

fn plugin(name: &str, Program { record, .. }: &Program, permissions: Permissions) -> Plugin {
    let mut source = record.source.clone();
    source.file = source.file.and_then(|path| Some(Path::new(&path).file_name()?.to_string_lossy().into()));
    Plugin::new(
        name,
        PluginSpec { source, settings: record.settings.clone(), permissions, ..Default::default() },
    )
}

/// What the operator has to check or fill in.
fn notes(permissions: &Permissions, scopes: &Scopes) -> Vec<String> {
    let mut notes = Vec::new();
    let mut list = |title: &str, scope| {
        let resources = scopes.those(scope);
        notes.extend((!resources.is_empty()).then(|| title.to_owned()));
        notes.extend(resources.iter().map(|resource| format!("  {resource}")));
    };
    list(
        "CHECK: these are cluster-scoped, so spec.permissions.namespaces does not limit them:",
        Scope::Cluster,
    );
    let unknown = match permissions.namespaces {
        Some(_) => {
            "CHECK: these were taken to be namespaced. Any that is cluster-scoped needs a ClusterRole:"
        }
        None => "CHECK: these may be cluster-scoped, which spec.permissions.namespaces would not limit:",
    };
    list(unknown, Scope::Unknown);
    for (field, asked, example) in [
        ("http", permissions.http.is_some(), "https://api.example.com"),
        ("remoteClusters", permissions.remote_clusters.is_some(), "https://*.example.com:6443"),
    ] {
        notes.extend(asked.then(|| format!("FILL IN: spec.permissions.{field}.origins, such as {example}")));
    }
    notes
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
