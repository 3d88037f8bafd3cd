//! Reads the Kubernetes objects in an operator's YAML files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::util::{units::Size, yaml};

const LARGEST_FILE: Size = Size::mebibytes(32);

pub struct Document {
    /// Its file, as the user would name it.
    pub place: String,
    pub object: Value,
}

/// One sort of objects, and where kubebuilder puts them.
pub struct Sort {
    pub flag: &'static str,
    pub usual_path: &'static str,
    pub kinds: &'static [&'static str],
}

pub const ROLES: Sort =
    Sort { flag: "--rbac", usual_path: "config/rbac/role.yaml", kinds: &["ClusterRole", "Role"] };
pub const BINDINGS: Sort = Sort { kinds: &["ClusterRoleBinding", "RoleBinding"], ..ROLES };
pub const CRDS: Sort =
    Sort { flag: "--crds", usual_path: "config/crd/bases", kinds: &["CustomResourceDefinition"] };
pub const WEBHOOKS: Sort = Sort {
    flag: "--webhooks",
    usual_path: "config/webhook/manifests.yaml",
    kinds: &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
};

impl Sort {
    /// Each path is a file, or a folder of them. Objects of other kinds are passed over.
    pub fn read(&self, dir: &Path, given: Option<&[PathBuf]>) -> Result<Vec<Document>> {
        let usual = Some(PathBuf::from(self.usual_path)).filter(|path| dir.join(path).exists());
        let mut found = Vec::new();
        for path in given.unwrap_or(usual.as_slice()) {
            let before = found.len();
            for file in files(&dir.join(path))? {
                let place = file.strip_prefix(dir).unwrap_or(&file).display().to_string();
                let own = read(&file)?.into_iter().filter(|object| self.has(object));
                found.extend(own.map(|object| Document { place: place.clone(), object }));
            }
            if given.is_some() && found.len() == before {
                bail!("{} {}: it holds no {}", self.flag, path.display(), self.kinds.join(" or "));
            }
        }
        Ok(found)
    }

    /// Those in the files that `others` came from.
    pub fn read_beside(&self, dir: &Path, others: &[Document]) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        for place in others.iter().map(|other| &other.place).collect::<BTreeSet<_>>() {
            found.extend(read(&dir.join(place))?.into_iter().filter(|object| self.has(object)));
        }
        Ok(found)
    }

    fn has(&self, object: &Value) -> bool {
        self.kinds.iter().any(|kind| object["kind"] == *kind)
    }
}

pub fn read(path: &Path) -> Result<Vec<Value>> {
    yaml::documents_in(path, LARGEST_FILE)
}

pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = path.read_dir().with_context(|| format!("cannot read {}", path.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden
            && file
                .extension()
                .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|own| extension == *own))
    });
    files.sort();
    Ok(files)
}
