//! What a Go build is told: by flags, or by `pintle.yaml`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::{
    json::values::without_nulls,
    model,
    util::{file, units::Size, yaml},
};

pub const FILE: &str = "pintle.yaml";

#[derive(Clone, Debug, Default, PartialEq, clap::Args, Deserialize)]
#[command(next_help_heading = "Go operators (paths are relative to DIR)")]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    /// A file with these options, which flags override [default: pintle.yaml in DIR, if there is one]
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// The plugin's name [default: the projectName in PROJECT, or the name of DIR]
    #[arg(long)]
    pub name: Option<String>,
    /// The version that status shows [default: 0.0.0]
    #[arg(long = "plugin-version", value_name = "VERSION")]
    pub version: Option<String>,
    /// The main package [default: cmd, DIR itself, cmd/manager, or the only one that uses a manager]
    #[arg(long, value_name = "DIR")]
    pub main: Option<PathBuf>,
    /// YAML with the operator's roles; may be repeated [default: config/rbac/role.yaml]
    #[arg(long, value_name = "PATH")]
    pub rbac: Option<Vec<PathBuf>>,
    /// YAML with its CRDs; may be repeated [default: config/crd/bases]
    #[arg(long, value_name = "PATH")]
    pub crds: Option<Vec<PathBuf>>,
    /// YAML with its webhook configurations; may be repeated [default: config/webhook/manifests.yaml]
    #[arg(long, value_name = "PATH")]
    pub webhooks: Option<Vec<PathBuf>>,
    /// An argument for main, which becomes public; may be repeated
    #[arg(long = "arg", value_name = "TEXT", allow_hyphen_values = true)]
    pub args: Vec<String>,
    /// A variable for main, which becomes public; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    #[serde(deserialize_with = "assignments")]
    pub env: Vec<(String, String)>,
    /// Let the operator read SOURCE at PATH, which makes it public; may be repeated
    #[arg(long = "file", value_name = "PATH=SOURCE", value_parser = assignment)]
    #[serde(deserialize_with = "assignments")]
    pub files: Vec<(String, String)>,
    /// Do without this controller, Runnable, source, webhook or metric; may be repeated
    #[arg(long, value_name = "NAME")]
    pub leave_out: Vec<String>,
    /// Tell set-up that the cluster lacks this API group; may be repeated
    #[arg(long, value_name = "GROUP")]
    pub absent: Vec<String>,
    /// Go build tags
    #[arg(long, value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Flags for Go's linker, such as "-X main.version=1.2"
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub ldflags: Option<String>,
}

impl Options {
    /// Adds what the file says.
    pub fn with_file(&self, dir: &Path) -> Result<Self> {
        let path = self.config.as_ref().map_or_else(|| dir.join(FILE), |path| dir.join(path));
        if self.config.is_none() && !path.exists() {
            return Ok(self.clone());
        }
        let text = yaml::decode(file::read(&path, Size::mebibytes(1))?);
        let file = text.map_err(Into::into).and_then(|text| Self::parse(&text));
        Ok(self.clone().over(file.with_context(|| path.display().to_string())?))
    }

    fn parse(text: &str) -> Result<Self> {
        match &yaml::documents(text)?[..] {
            [] => Ok(Self::default()),
            [document] if document.is_object() => Ok(model::from_value(&without_nulls(document))?),
            _ => bail!("it must be one YAML mapping, such as `main: cmd/manager`"),
        }
    }

    fn over(self, file: Self) -> Self {
        Self {
            config: self.config,
            name: self.name.or(file.name),
            version: self.version.or(file.version),
            main: self.main.or(file.main),
            rbac: self.rbac.or(file.rbac),
            crds: self.crds.or(file.crds),
            webhooks: self.webhooks.or(file.webhooks),
            args: [file.args, self.args].concat(),
            env: merged(file.env, self.env),
            files: merged(file.files, self.files),
            leave_out: [file.leave_out, self.leave_out].concat(),
            absent: [file.absent, self.absent].concat(),
            tags: [file.tags, self.tags].concat(),
            ldflags: self.ldflags.or(file.ldflags),
        }
    }
}

fn merged(under: Vec<(String, String)>, over: Vec<(String, String)>) -> Vec<(String, String)> {
    under.into_iter().chain(over).collect::<BTreeMap<_, _>>().into_iter().collect()
}

fn assignment(text: &str) -> Result<(String, String)> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    parts.map(|(name, value)| (name.into(), value.into())).ok_or_else(|| anyhow!("write it as NAME=VALUE"))
}

/// A boolean needs no quotes. A number does, since YAML would change `010` or `1.10`.
fn assignments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(String, String)>, D::Error> {
    let text = |(name, value): (String, Value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Bool(truth) => Ok((name, truth.to_string())),
        _ => Err(serde::de::Error::custom(format!("put the value of {name} in quotes"))),
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_override_single_values_and_add_to_lists() {
        let file =
            Options::parse("name: a\nmain: cmd/x\ncrds: []\nargs: [--one]\nenv: {A: true, B: '1'}\ntags:")
                .unwrap();
        let flags = Options {
            name: Some("b".into()),
            args: vec!["--two".into()],
            env: vec![assignment("B=2=3").unwrap()],
            ..Options::default()
        };
        let merged = flags.over(file);
        assert_eq!(
            (merged.name, merged.main, merged.crds),
            (Some("b".into()), Some("cmd/x".into()), Some(vec![]))
        );
        assert_eq!(merged.args, ["--one", "--two"]);
        assert_eq!(merged.env, [("A".into(), "true".into()), ("B".into(), "2=3".into())]);
    }

    #[test]
    fn a_mistake_names_its_field() {
        for (text, cause) in [
            ("leaveout: [a]", "unknown field `leaveout`"),
            ("env: {PORT: 010}", "put the value of PORT in quotes"),
            ("args: --one", "args: invalid type"),
            ("- main", "one YAML mapping"),
        ] {
            let error = Options::parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
