use serde::Deserialize;

use crate::{
    Context, Error, Kind, Result,
    host::{cluster, types},
    json,
};

/// A kind, as the API server has it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Discovered {
    pub kind: Kind,
    pub is_namespaced: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    api_version: String,
    kind: String,
    resource: String,
    namespaced: bool,
}

impl Context {
    /// `None` if the cluster does not serve the kind. The version `*`, as in `apps/*`, is its preferred one. The
    /// manifest must have a rule for that group.
    pub fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Discovered>> {
        let pattern = types::Kind { api_version: api_version.into(), kind: kind.into() };
        let entries: Vec<Entry> =
            json::parse(&cluster::discover(&pattern, &[]).map_err(Error::from_host)?, || "discovery".into())?;
        let entry = entries.into_iter().find(|entry| entry.kind == kind);
        Ok(entry.map(|entry| Discovered {
            kind: Kind::new(entry.api_version, entry.kind, entry.resource),
            is_namespaced: entry.namespaced,
        }))
    }
}
