//! Which files are read, and which of their entries apply.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};

use super::{
    Endpoint,
    document::{Cluster, Document, Entry, LARGEST, Place, User},
    pod,
};
use crate::util::{file, proxy::Proxies};

/// The pod's account is used only if no file has any cluster or context, so that a mistake in one cannot change who acts.
pub fn find(flag: Option<&Path>, context: Option<&str>) -> Result<Endpoint> {
    let (paths, mut files) = (paths(flag), Vec::new());
    for path in &paths {
        let document = match file::read_stream(path, LARGEST) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && flag.is_none() => continue,
            read => read.map_err(Into::into).and_then(Document::parse),
        };
        let title = if flag.is_some() { "--kubeconfig" } else { "the kubeconfig" };
        files.push((
            std::path::absolute(path)?,
            document.with_context(|| format!("cannot use {title} {}", path.display()))?,
        ));
    }
    let searched = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ");
    let is_empty =
        |own: &Document| own.contexts.is_empty() && own.clusters.is_empty() && own.current_context.is_empty();
    if files.iter().all(|(_, document)| is_empty(document)) {
        return pod::endpoint().filter(|_| context.is_none()).unwrap_or_else(|| {
            bail!("no kubeconfig found: there is no cluster in [{searched}], and this is not a pod. Pass --kubeconfig or set KUBECONFIG")
        });
    }
    let (cluster, user, namespace) =
        select(&files, context).with_context(|| format!("cannot use the kubeconfig {searched}"))?;
    Endpoint::new(cluster, user, &namespace, &Proxies::from_environment())
}

fn paths(flag: Option<&Path>) -> Vec<PathBuf> {
    match (flag, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.into()],
        (None, Some(list)) => env::split_paths(&list).filter(|path| *path != *"").collect(),
        (None, None) => Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config"))),
    }
}

/// For each name, the first file that has it wins.
fn select(files: &[(PathBuf, Document)], context: Option<&str>) -> Result<(Cluster, User, String)> {
    let named = |section, list: fn(&Document) -> &[Entry], name: &str| {
        files.iter().find_map(|(file, document)| {
            let entry = list(document).iter().find(|entry| entry.name == name)?;
            Some((entry, Place { file: file.clone(), section, name: name.into() }))
        })
    };
    let current = files.iter().map(|(_, document)| document.current_context.as_str());
    let name = context.into_iter().chain(current).find(|name| !name.is_empty());
    let (entry, place) =
        name.and_then(|name| named("context", |own| &own.contexts, name)).ok_or_else(|| {
            let names: Vec<_> =
                files.iter().flat_map(|(_, own)| &own.contexts).map(|entry| &entry.name).collect();
            let why = name.map_or("current-context is not set".into(), |name| {
                format!("there is no context named {name:?}")
            });
            anyhow!("{why}. Pass --context with one of {names:?}")
        })?;
    let context = &entry.context;
    let cluster = named("cluster", |own| &own.clusters, &context.cluster);
    let (cluster, at) = cluster.with_context(|| {
        format!("context {:?}: cluster: there is none named {:?}", place.name, context.cluster)
    })?;
    let user =
        named("user", |own| &own.users, &context.user).map(|(own, place)| User { place, ..own.user.clone() });
    Ok((
        Cluster { place: at, ..cluster.cluster.clone() },
        user.unwrap_or_default(),
        context.namespace.trim().into(),
    ))
}
