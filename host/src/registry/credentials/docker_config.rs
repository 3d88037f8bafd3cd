//! The user's Docker config and its credential helpers, as crane finds and reads them.

use std::{env, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use serde_json::Value;
use tokio::process::Command;

use super::{
    entries::{self, member, split},
    login::{Credentials, Login, Logins},
};
use crate::{
    registry::{Failure, Reference, printable},
    util::{file, program, units::Size},
};

const HELPER_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST: Size = Size::mebibytes(4);
const VARIABLE: &str = "DOCKER_AUTH_CONFIG";
const HUB_KEY: &str = "https://index.docker.io/v1/";
const HUB_HOSTS: [&str; 3] = ["index.docker.io", "docker.io", "registry-1.docker.io"];

/// If it cannot be used, a public repository can still be read.
pub struct DockerConfig;

#[async_trait]
impl Credentials for DockerConfig {
    async fn logins(&self, reference: &Reference) -> Result<Logins, Failure> {
        let mut results = Vec::new();
        if let Some(text) = env::var(VARIABLE).ok().filter(|text| !text.is_empty()) {
            let found = entries::parse(text.into()).and_then(|config| stored(&config, reference));
            results.push(found.with_context(|| format!("{VARIABLE} is unusable")));
        }
        if let Some(path) = locate() {
            let unusable = || format!("{} is unusable", path.display());
            match file::read(&path, LARGEST).and_then(|bytes| entries::parse(bytes).with_context(unusable)) {
                Ok(config) => results.extend([
                    helped(&config, reference).await,
                    stored(&config, reference).with_context(unusable),
                ]),
                Err(error) => results.push(Err(error)),
            }
        }
        let registry = reference.registry();
        let remedy = match results.iter().find_map(|result| result.as_ref().err()) {
            Some(error) => printable(&format!("{error:#}")),
            None => format!(
                "Docker's config has none. Log in with `docker login {registry}` or `oras login {registry}`"
            ),
        };
        Ok(Logins { found: results.into_iter().flatten().flatten().collect(), remedy })
    }
}

/// Docker's file, or else podman's.
fn locate() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let docker = variable("DOCKER_CONFIG").or_else(|| Some(env::home_dir()?.join(".docker")));
    let podman = variable("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json"));
    [docker.map(|folder| folder.join("config.json")), variable("REGISTRY_AUTH_FILE"), podman]
        .into_iter()
        .flatten()
        .find(|path| path.exists())
}

/// The repository's key, then the registry's.
fn keys(reference: &Reference) -> [String; 2] {
    let registry = if reference.is_on_hub() { HUB_KEY } else { reference.registry() };
    [format!("{}/{}", reference.host(), reference.repository()), registry.into()]
}

/// Those of the best entry that has any: one with either key exactly, or else any for that host. Among the latter crane picks at
/// random, and this prefers the longest path that leads to the repository.
fn stored(config: &Value, reference: &Reference) -> Result<Vec<Login>, entries::ConfigError> {
    let exact = keys(reference);
    let is_own = |host| host == reference.registry() || (reference.is_on_hub() && HUB_HOSTS.contains(&host));
    let all = member(config, "auths").as_object().into_iter().flatten();
    let mut matching: Vec<_> = all.filter(|(key, _)| is_own(split(key).0)).collect();
    matching.sort_by_key(|(key, _)| {
        let path = split(key).1;
        let depth = reference.repository().starts_with(path).then_some(path.len());
        (exact.iter().position(|own| own == *key).unwrap_or(exact.len()), std::cmp::Reverse(depth))
    });
    let mut found = matching.into_iter().map(|(key, entry)| entries::logins(key, entry));
    found.find(|logins| !logins.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

async fn helped(config: &Value, reference: &Reference) -> Result<Vec<Login>> {
    let (keys, helpers) = (keys(reference), member(config, "credHelpers"));
    let named: Vec<_> = keys.iter().filter_map(|key| Some((helpers[key].as_str()?, key))).collect();
    let store = member(config, "credsStore").as_str().filter(|_| named.is_empty());
    let stored = store.into_iter().flat_map(|store| keys.iter().map(move |key| (store, key)));
    let mut result = Ok(None);
    for (helper, key) in
        named.into_iter().chain(stored).filter(|(helper, _)| !helper.is_empty()).collect::<Vec<_>>()
    {
        let program = format!("docker-credential-{}", helper.trim());
        result =
            ask(&program, key).await.with_context(|| format!("the credential helper {program} gave none"));
        if let Ok(Some(_)) = result {
            break;
        }
    }
    result.map(Vec::from_iter)
}

/// Its output is never quoted, since that is where it would put the secret.
async fn ask(program: &str, key: &str) -> Result<Option<Login>> {
    let mut command = Command::new(program);
    command.arg("get").stderr(Stdio::inherit());
    let (status, output) = program::output(command, key.as_bytes(), HELPER_TIMEOUT).await?;
    if !status.success() && String::from_utf8_lossy(&output).contains("credentials not found") {
        return Ok(None);
    }
    ensure!(status.success(), "it failed with {status}");
    let answer = entries::parse(output).map_err(|why| anyhow!("its answer is unusable: {why}"))?;
    Ok(match ["Username", "Secret"].map(|field| member(&answer, field).as_str().unwrap_or_default()) {
        ["<token>", token] => Some(Login::IdentityToken(token.into())),
        [user, secret] => entries::password(format!("{user}:{secret}").as_bytes()),
    })
}
