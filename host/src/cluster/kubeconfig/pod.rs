//! A pod's own ServiceAccount.

use std::{env, fs, path::Path};

use anyhow::Result;

use super::{Cluster, Endpoint, User};
use crate::util::proxy::Proxies;

const FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// `None` outside a pod. It uses no proxy, so that one can be set for registries alone.
pub fn endpoint() -> Option<Result<Endpoint>> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let [token_file, certificate_authority, namespace] =
        ["token", "ca.crt", "namespace"].map(|name| format!("{FOLDER}/{name}"));
    Path::new(&token_file).is_file().then(|| {
        let cluster =
            Cluster { server: format!("https://{host}:{port}"), certificate_authority, ..Cluster::default() };
        let namespace = fs::read_to_string(&namespace).map_err(|why| cluster.place.fault(&namespace, why))?;
        Endpoint::new(cluster, User { token_file, ..User::default() }, namespace.trim(), &Proxies::default())
    })
}
