use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

use crate::util::file::{self, Stamp};

/// A plugin's directory, and the state that its files were last seen in.
pub struct Project {
    dir: PathBuf,
    /// Files or folders.
    crds: Vec<PathBuf>,
    samples: PathBuf,
    is_go: bool,
    /// Files or folders of Rust that the plugin is built from.
    sources: Vec<PathBuf>,
    seen: BTreeMap<PathBuf, Stamp>,
}

/// What has to be done again.
pub struct Changes {
    pub code: bool,
    pub crds: BTreeSet<PathBuf>,
    pub samples: BTreeSet<PathBuf>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        !self.code && self.crds.is_empty() && self.samples.is_empty()
    }
}

impl Project {
    pub fn rust(dir: &Path) -> Self {
        let (crds, samples) = (vec![dir.join("crds")], dir.join("samples"));
        Self { dir: dir.into(), crds, samples, is_go: false, sources: Vec::new(), seen: BTreeMap::new() }
    }

    pub fn go(dir: &Path, crds: &[PathBuf]) -> Self {
        let (crds, samples) = (crds.iter().map(|path| dir.join(path)).collect(), dir.join("config/samples"));
        Self { dir: dir.into(), crds, samples, is_go: true, sources: Vec::new(), seen: BTreeMap::new() }
    }

    /// Watches these too. They are canonical.
    pub fn follow(&mut self, mut sources: Vec<PathBuf>) {
        let dir = self.dir.canonicalize().unwrap_or_default();
        sources.retain(|source| !source.starts_with(&dir));
        self.sources = sources;
    }

    fn is_sample(&self, path: &Path) -> bool {
        path.starts_with(&self.samples)
    }

    /// Since the last call. At first that is everything.
    pub fn changes(&mut self) -> Changes {
        let mut now = BTreeMap::new();
        collect(&self.dir, &mut now);
        let is_outside = |path: &&PathBuf| {
            path.components().any(|part| part == Component::ParentDir) || !path.starts_with(&self.dir)
        };
        for outside in self.crds.iter().filter(is_outside).chain(&self.sources) {
            collect(outside, &mut now);
            now.insert(outside.clone(), file::stamp(outside));
        }
        let removed = self.seen.keys().filter(|path| !now.contains_key(*path));
        let changed: Vec<_> = now
            .iter()
            .filter(|(path, stamp)| self.seen.get(*path) != Some(stamp))
            .map(|(path, _)| path)
            .collect();
        let is_crd = |path: &Path| self.crds.iter().any(|own| path.starts_with(own));
        let is_manifest = |path: &&PathBuf| {
            (is_crd(path) || self.is_sample(path))
                && has_extension(path, &["yaml", "yml", "json"])
                && path.file_stem().is_some_and(|stem| stem != "kustomization")
        };
        // A plugin may embed its CRDs.
        let is_code = |path: &PathBuf| match self.is_go {
            true => has_extension(path, &["go", "mod", "sum", "yaml", "yml"]) && !self.is_sample(path),
            false => {
                let is_in_src =
                    self.sources.iter().chain([&self.dir]).any(|dir| path.starts_with(dir.join("src")));
                is_in_src || is_crd(path) || has_extension(path, &["rs", "toml"])
            }
        };
        let code = changed.iter().copied().chain(removed).any(is_code);
        let (samples, crds) =
            changed.into_iter().filter(is_manifest).cloned().partition(|path| self.is_sample(path));
        self.seen = now;
        Changes { code, crds, samples }
    }
}

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|known| extension == *known))
}

/// Leaves out build output, and the hidden and backup files that editors make.
fn collect(dir: &Path, files: &mut BTreeMap<PathBuf, Stamp>) {
    for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_vendored = name == "vendor" && entry.path().join("modules.txt").exists();
        if name == "target" || is_vendored || name.starts_with(['.', '#']) || name.ends_with('~') {
            continue;
        }
        match entry.file_type().is_ok_and(|r#type| r#type.is_dir()) {
            true => collect(&entry.path(), files),
            false => drop(files.insert(entry.path(), file::stamp(&entry.path()))),
        }
    }
}
