use std::borrow::Cow;

use crate::{
    json::values::same,
    loader::{Home, LoadRequest},
    model::{
        FieldError,
        grant::{Grant, GrantError, Namespaces},
        manifest::Manifest,
        plugin::{Limits, Permissions, Plugin},
        revision::RevisionStatus,
        rollout::HttpPattern,
        selection::Selection,
        status::{PluginStatus, Reason, Verdict},
    },
};

/// A plugin that someone wants running.
#[derive(Clone)]
pub struct Desired {
    pub plugin: Plugin,
    /// Why its spec cannot be used, in which case `plugin` has an empty one.
    pub invalid: Option<FieldError>,
    pub home: Home,
}

impl Desired {
    pub fn generation(&self) -> i64 {
        self.plugin.metadata.generation.unwrap_or_default()
    }

    /// That of its Plugin resource, if it is in the cluster.
    pub fn uid(&self) -> Option<String> {
        self.plugin.metadata.uid.clone().filter(|_| matches!(self.home, Home::Cluster(_)))
    }

    /// A status in a file is not the host's own.
    pub fn recorded_status(&self) -> PluginStatus {
        self.plugin.status.clone().filter(|_| matches!(self.home, Home::Cluster(_))).unwrap_or_default()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        Some(self.plugin.metadata.annotations.as_ref()?.get(name)?.trim())
    }

    fn shadow(&self) -> Option<&[HttpPattern]> {
        self.plugin.spec.shadow.then_some(&self.plugin.spec.rollout.preview_http)
    }

    /// Whether the spec names this revision.
    pub fn specifies(&self, record: &RevisionStatus) -> bool {
        let spec = &self.plugin.spec;
        record.source.is_same_place(&spec.source)
            && record.settings_from == spec.settings_from
            && same(&record.settings.clone().into(), &spec.settings.clone().into())
    }

    /// For what the spec names, at `digest` if that is known.
    pub fn request(&self, digest: Option<String>) -> LoadRequest {
        let spec = &self.plugin.spec;
        LoadRequest {
            plugin: self.plugin.name().into(),
            home: self.home.clone(),
            source: spec.source.clone(),
            settings: spec.settings.clone(),
            settings_from: spec.settings_from.clone(),
            limits: spec.limits.clone(),
            digest,
        }
    }

    /// For exactly a revision that has run before.
    pub fn request_for(&self, record: &RevisionStatus) -> LoadRequest {
        // The pull Secret that it was first fetched with may have been replaced.
        let current = &self.plugin.spec.source;
        let source = if current.is_same_place(&record.source) { current } else { &record.source };
        let (source, settings) = (source.clone(), record.settings.clone());
        LoadRequest {
            source,
            settings,
            settings_from: record.settings_from.clone(),
            ..self.request(Some(record.digest.clone()))
        }
    }

    pub fn permissions(&self, manifest: &Manifest) -> Cow<'_, Permissions> {
        match self.home {
            Home::CommandLine(_) => {
                let mut permissions = Permissions::asked_by(manifest);
                if let Some(given) = &self.plugin.spec.permissions.http {
                    permissions.add_origins(&given.origins);
                }
                Cow::Owned(permissions)
            }
            _ => Cow::Borrowed(&self.plugin.spec.permissions),
        }
    }

    pub fn limits(&self, manifest: &Manifest) -> Limits {
        if let Home::CommandLine(_) = self.home {
            Limits::needed_by(manifest)
        } else {
            self.plugin.spec.limits.clone()
        }
    }

    pub fn selection(&self, manifest: &Manifest) -> Selection {
        Selection::of(manifest, self.plugin.spec.controllers.as_deref())
    }

    pub fn reuses_instances(&self, manifest: &Manifest) -> bool {
        self.plugin.spec.reuse_instances && manifest.reusable
    }

    /// See [`Grant::partial`].
    pub fn partial_grant(&self, manifest: &Manifest, served: &Namespaces) -> Result<Grant, Verdict> {
        let partial =
            Grant::partial(self.plugin.name(), manifest, &self.permissions(manifest), served, self.shadow());
        partial.map(|(grant, _)| grant).map_err(refusal)
    }

    /// What a revision with this manifest may do, on a host that serves these namespaces.
    pub fn grant(&self, manifest: &Manifest, served: &Namespaces) -> Result<Grant, Verdict> {
        Grant::new(self.plugin.name(), manifest, &self.permissions(manifest), served, self.shadow())
            .map_err(refusal)
    }
}

fn refusal(why: GrantError) -> Verdict {
    match why {
        GrantError::ShadowingObserver | GrantError::Invalid(_) => Reason::InvalidPlugin.because(why),
        _ => Reason::PermissionsMissing.because(why),
    }
}
