use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    cluster::Object,
    model::{
        plugin::Limits,
        settings::SecretSetting,
        source::{Settings, Source},
    },
    registry::SCHEME,
};

/// Where a plugin was declared.
#[derive(Clone)]
pub enum Home {
    Cluster(Arc<Object>),
    /// A YAML file in this directory, which stands in for a missing --plugin-dir.
    Yaml(PathBuf),
    /// Nowhere: this component was named on the command line, and gets the rules that it asks for.
    CommandLine(PathBuf),
}

/// What to load.
#[derive(Clone)]
pub struct LoadRequest {
    pub plugin: String,
    pub home: Home,
    pub source: Source,
    pub settings: Settings,
    pub settings_from: Vec<SecretSetting>,
    pub limits: Limits,
    /// Exactly these bytes, wherever the source points now.
    pub digest: Option<String>,
}

impl LoadRequest {
    /// For a component that was named on the command line, as a path or as `oci://REF`.
    pub fn of_file(path: &Path, settings: Settings) -> Self {
        let text = path.display().to_string();
        let (source, plugin) = match text.strip_prefix(SCHEME) {
            Some(reference) => {
                let repository = reference.split('@').next().and_then(|name| name.rsplit('/').next());
                let plugin = repository.and_then(|name| name.split(':').next()).unwrap_or_default();
                (Source { oci: Some(reference.into()), ..Source::default() }, plugin.into())
            }
            None => {
                let plugin = path.file_stem().unwrap_or_default().to_string_lossy().into();
                (Source { file: Some(text), ..Source::default() }, plugin)
            }
        };
        Self {
            plugin,
            home: Home::CommandLine(path.into()),
            source,
            settings,
            settings_from: Vec::new(),
            limits: Limits::default(),
            digest: None,
        }
    }
}
