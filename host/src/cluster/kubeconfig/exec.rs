//! Runs a credential plugin. Its output is never quoted, since it holds the credentials.

use std::{
    io::{self, IsTerminal},
    process::Stdio,
    time::{Duration, SystemTime},
};

use anyhow::{Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{Cluster, Exec, Place, typed};
use crate::util::{program, tls::Identity, yaml};

const V1: &str = "client.authentication.k8s.io/v1";
const V1BETA1: &str = "client.authentication.k8s.io/v1beta1";
/// Enough for a person to log in through a browser.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Issued {
    pub token: String,
    pub identity: Option<Identity>,
    pub expires: Option<SystemTime>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Output {
    api_version: String,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: String,
    client_certificate_data: String,
    client_key_data: String,
    expiration_timestamp: Option<String>,
}

pub fn check(plugin: &Exec, place: &Place) -> Result<()> {
    let modes = ["Never", "IfAvailable", "Always"];
    let has_mode = modes.contains(&&*plugin.interactive_mode)
        || (plugin.interactive_mode.is_empty() && plugin.api_version != V1);
    let rules = [
        ("command", !plugin.command.is_empty(), "it must be given".into()),
        (
            "apiVersion",
            [V1, V1BETA1].contains(&&*plugin.api_version),
            format!("it must be {V1} or {V1BETA1}"),
        ),
        ("interactiveMode", has_mode, format!("it must be one of {}", modes.join(", "))),
        (
            "env",
            plugin.env.iter().all(|variable| !variable.name.is_empty()),
            "each variable needs a name".into(),
        ),
    ];
    let broken = rules.into_iter().find(|(_, holds, _)| !holds);
    broken.map_or(Ok(()), |(field, _, why): (_, _, String)| Err(place.fault(&format!("exec.{field}"), why)))
}

pub async fn run(plugin: &Exec, place: &Place, cluster: &Cluster) -> Result<Issued> {
    let is_interactive = plugin.interactive_mode != "Never" && io::stdin().is_terminal();
    if plugin.interactive_mode == "Always" && !is_interactive {
        return Err(place.fault("exec.interactiveMode", "it is Always, and standard input is not a terminal"));
    }
    let mut spec = json!({"interactive": is_interactive});
    if plugin.provide_cluster_info {
        spec["cluster"] = describe(cluster)?;
    }
    let name = plugin.command.trim();
    let mut command =
        tokio::process::Command::new(if name.contains('/') { place.resolve(name) } else { name.into() });
    command.args(&plugin.args).envs(plugin.env.iter().map(|variable| (&variable.name, &variable.value)));
    command.env(
        "KUBERNETES_EXEC_INFO",
        json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}).to_string(),
    );
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    let issued = match program::output(command, b"", PATIENCE).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(anyhow!(
            "{}",
            format!("is not installed. {}", plugin.install_hint).trim_end_matches([' ', '.', '\n'])
        )),
        Err(error) => Err(anyhow!("cannot be run: {error}")),
        Ok((status, _)) if !status.success() => Err(anyhow!("failed with {status}")),
        Ok((_, output)) => read(output, &plugin.api_version)
            .map_err(|why| anyhow!("printed no usable ExecCredential: {why}")),
    };
    issued.map_err(|why| place.fault("exec.command", format!("{name} {why}")))
}

fn describe(cluster: &Cluster) -> Result<Value> {
    let own =
        cluster.extensions.iter().find(|extension| extension["name"] == "client.authentication.k8s.io/exec");
    let mut described = json!({
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": BASE64_STANDARD.encode(cluster.authority()?.unwrap_or_default()),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": own.map(|extension| &extension["extension"]),
    });
    described
        .as_object_mut()
        .into_iter()
        .for_each(|members| members.retain(|_, value| *value != "" && *value != false));
    Ok(described)
}

fn read(output: Vec<u8>, api_version: &str) -> Result<Issued> {
    let Ok(output) = yaml::first_document(output) else { bail!("it is neither JSON nor YAML") };
    let Output { api_version: given, status } = typed(&output)?;
    ensure!(given == api_version, "apiVersion: it must be {api_version}, as in the kubeconfig");
    let identity = match (status.client_certificate_data.as_bytes(), status.client_key_data.as_bytes()) {
        ([], []) if status.token.is_empty() => bail!("status: it has neither a token nor a certificate"),
        ([], []) => None,
        (certificate, key) => {
            Some(Identity::from_pem(certificate, key).map_err(|why| anyhow!("status: {why}"))?)
        }
    };
    // A usual way to say never, which is past the end of jiff's calendar.
    let expires = status
        .expiration_timestamp
        .filter(|time| !time.starts_with("9999-"))
        .map(|time| time.parse::<jiff::Timestamp>())
        .transpose();
    let expires = expires.map_err(|_| anyhow!("status.expirationTimestamp: it is not an RFC 3339 time"))?;
    // Go writes the year 1 for a time that is not set.
    Ok(Issued {
        token: status.token,
        identity,
        expires: expires.filter(|time| time.as_second() > 0).map(Into::into),
    })
}
