//! The members of one file. An empty text is the same as none.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    json::values::without_nulls,
    util::{file, units::Size, yaml},
};

pub const LARGEST: Size = Size::mebibytes(16);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Document {
    #[serde(rename = "apiVersion")]
    api_version: String,
    kind: String,
    pub current_context: String,
    pub contexts: Vec<Entry>,
    pub clusters: Vec<Entry>,
    pub users: Vec<Entry>,
}

/// Of any of the three lists.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub name: String,
    pub context: Context,
    pub cluster: Cluster,
    pub user: User,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: String,
    pub user: String,
    pub namespace: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    #[serde(skip)]
    pub place: Place,
    pub server: String,
    pub tls_server_name: String,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: String,
    pub certificate_authority_data: String,
    pub proxy_url: String,
    pub disable_compression: bool,
    pub extensions: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    #[serde(skip)]
    pub place: Place,
    pub client_certificate: String,
    pub client_certificate_data: String,
    pub client_key: String,
    pub client_key_data: String,
    pub token: String,
    #[serde(rename = "tokenFile")]
    pub token_file: String,
    pub username: String,
    pub password: String,
    pub r#as: String,
    pub as_uid: String,
    pub as_groups: Vec<String>,
    pub as_user_extra: BTreeMap<String, Vec<String>>,
    pub exec: Option<Exec>,
    pub auth_provider: Option<AuthProvider>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub install_hint: String,
    pub provide_cluster_info: bool,
    pub interactive_mode: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: String,
    pub config: BTreeMap<String, String>,
}

/// Where a cluster or a user is defined. Empty for one that comes from no file.
#[derive(Clone, Default)]
pub struct Place {
    pub file: PathBuf,
    /// `cluster` or `user`.
    pub section: &'static str,
    pub name: String,
}

impl Document {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let value = yaml::first_document(bytes)?;
        let document: Self = if value.is_null() { Self::default() } else { typed(&value)? };
        ensure!(["", "Config"].contains(&&*document.kind), "kind: it must be Config");
        ensure!(["", "v1"].contains(&&*document.api_version), "apiVersion: it must be v1");
        for (list, entries) in
            [("contexts", &document.contexts), ("clusters", &document.clusters), ("users", &document.users)]
        {
            let mut names = std::collections::HashSet::new();
            if let Some(twice) = entries.iter().find(|entry| !names.insert(&entry.name)) {
                bail!("{list}: two entries are named {:?}", twice.name);
            }
        }
        Ok(document)
    }
}

impl Cluster {
    /// In PEM.
    pub fn authority(&self) -> Result<Option<Vec<u8>>> {
        self.place.content(
            "certificate-authority",
            &self.certificate_authority,
            &self.certificate_authority_data,
        )
    }
}

/// Serde's own message would quote the value.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    ensure!(value.is_object(), "it is not a YAML or JSON object");
    serde_path_to_error::deserialize(without_nulls(value)).map_err(|error| {
        let cause = error.inner().to_string();
        let expected = cause.rsplit_once(", expected ").map_or("of another type", |(_, expected)| expected);
        let expected = if expected.starts_with("struct") { "a map" } else { expected };
        anyhow!("{}: it must be {expected}", error.path())
    })
}

impl Place {
    pub fn fault(&self, field: &str, cause: impl Display) -> Error {
        match self.section {
            "" => anyhow!("{field}: {cause}"),
            section => {
                anyhow!("the kubeconfig {}, {section} {:?}: {field}: {cause}", self.file.display(), self.name)
            }
        }
    }

    /// A path is relative to the file that has it.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path.trim())
    }

    pub fn read(&self, field: &str, path: &str) -> Result<Vec<u8>> {
        let path = self.resolve(path);
        file::read_stream(&path, LARGEST)
            .map_err(|why| self.fault(field, format!("cannot read {}: {why}", path.display())))
    }

    /// What `FIELD` names, or `FIELD-data` holds.
    pub fn content(&self, field: &str, path: &str, data: &str) -> Result<Option<Vec<u8>>> {
        match (path, data) {
            ("", "") => Ok(None),
            (path, "") => self.read(field, path).map(Some),
            ("", data) => match BASE64_STANDARD.decode(data.split_whitespace().collect::<String>()) {
                Ok(bytes) => Ok(Some(bytes)),
                Err(_) => Err(self.fault(&format!("{field}-data"), "it is not base64")),
            },
            _ => Err(self.fault(field, format!("give either this or {field}-data"))),
        }
    }
}
