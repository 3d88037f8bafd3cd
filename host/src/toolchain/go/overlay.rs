//! The `go build -overlay` that adds the SDK to an operator and patches what it links, with no file changed on disk.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::{
    command::{Go, Module, Package},
    patch,
};

const SDK_MODULE: &str = "pintle.dev/sdk";
/// In the operator's module, where it can import whatever that can. The SDK knows its own frames by this name.
const SDK_FOLDER: &str = "pintlesdk";
const PATCHES: &str = "_patches";

pub struct Overlay<'a> {
    go: &'a Go,
    work: &'a Path,
    /// From the path that Go asks for to the file that it gets. An empty one hides the file.
    files: BTreeMap<PathBuf, PathBuf>,
    written: usize,
    /// The `go.mod` or `go.work` whose replacements have the last word.
    root: PathBuf,
    /// Go refuses an overlay in the module cache, so a module there is replaced by a folder that only the overlay has.
    moved: BTreeMap<String, PathBuf>,
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "go")
        && !path.to_string_lossy().ends_with("_test.go")
}

impl<'a> Overlay<'a> {
    /// `sdk` has the SDK's files, by their paths within it.
    pub fn with_sdk(go: &'a Go, main: &Package, sdk: &[(PathBuf, &str)], work: &'a Path) -> Result<Self> {
        let own = main.module.as_ref().context("the main package is in no module")?;
        let root = Some(go.environment.gowork.clone()).filter(|path| path.is_absolute());
        let root = root.unwrap_or_else(|| own.dir.join("go.mod"));
        let mut overlay = Self { go, work, files: BTreeMap::new(), written: 0, root, moved: BTreeMap::new() };
        let import_path = format!("{}/{SDK_FOLDER}", own.path);
        let mut patches = BTreeMap::new();
        for (path, text) in sdk.iter().filter(|(path, _)| is_source(path)) {
            if let Ok(patch) = path.strip_prefix(PATCHES) {
                patches.insert(patch.parent().unwrap_or(patch).to_string_lossy(), (patch, *text));
            } else {
                overlay.add(own.dir.join(SDK_FOLDER).join(path), &text.replace(SDK_MODULE, &import_path))?;
            }
        }
        let adoption = format!(
            "package main\n\nimport pintlesdk {import_path:?}\n\nfunc init() {{ pintlesdk.Main = main }}\n"
        );
        overlay.add(main.dir.join("pintlesdk_main.go"), &adoption)?;

        let patched: Vec<_> = patches.keys().map(|name| &**name).collect();
        // A vendor folder lacks the packages that nothing imports.
        for package in go.list(&patched, false)?.iter().filter(|package| !package.go_files.is_empty()) {
            let (path, text) = patches[package.import_path.as_str()];
            let dir = overlay.place_of(package)?;
            overlay.patch(package, &dir, text).with_context(|| {
                let version = package.module.as_ref().map_or(&*go.environment.goversion, Module::version);
                format!("this Pintle cannot build with {} {version}", package.import_path)
            })?;
            overlay.add(dir.join(path.file_name().unwrap_or_default()), text)?;
        }
        Ok(overlay)
    }

    /// Gives a package the files that it has as `other`, on another system.
    pub fn swap_files(&mut self, own: &Package, other: &Package) -> Result<()> {
        let dir = self.place_of(own)?;
        for name in own.go_files.iter().filter(|name| !other.go_files.contains(name)) {
            self.files.insert(dir.join(name), PathBuf::new());
        }
        for name in other.go_files.iter().filter(|name| !own.go_files.contains(name)) {
            let source = fs::read_to_string(own.dir.join(name))?;
            let unconstrained = source.replace("//go:build ", "// was: ").replace("// +build ", "// was: ");
            // The end of a name is a constraint too.
            self.add(dir.join(name.replace('_', "-")), &unconstrained)?;
        }
        Ok(())
    }

    /// Returns the file to give to Go.
    pub fn write(mut self) -> Result<PathBuf> {
        self.replace_moved()?;
        let path = self.work.join("overlay.json");
        fs::write(&path, json!({"Replace": self.files}).to_string())?;
        Ok(path)
    }

    fn add(&mut self, path: PathBuf, text: &str) -> Result<()> {
        self.written += 1;
        let actual =
            self.work.join(format!("{}-{}", self.written, path.file_name().unwrap_or_default().display()));
        fs::write(&actual, text).with_context(|| format!("cannot write {}", actual.display()))?;
        self.files.insert(path, actual);
        Ok(())
    }

    /// The folder in which Go will look for the package.
    fn place_of(&mut self, package: &Package) -> Result<PathBuf> {
        let cache = &self.go.environment.gomodcache;
        let Some(module) = package.module.as_ref().filter(|module| module.dir.starts_with(cache)) else {
            return Ok(package.dir.clone());
        };
        // Relative, since the path is in the module's build information and so in its digest.
        let relative = Path::new("./.pintle").join(&module.path);
        let place = self.root.with_file_name(relative.strip_prefix(".")?);
        if self.moved.insert(module.path.clone(), relative).is_none() {
            self.mirror(&module.dir, &place)?;
        }
        Ok(place.join(package.dir.strip_prefix(&module.dir)?))
    }

    fn mirror(&mut self, from: &Path, to: &Path) -> Result<()> {
        for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                self.mirror(&entry.path(), &to.join(entry.file_name()))?;
            } else {
                self.files.insert(to.join(entry.file_name()), entry.path());
            }
        }
        Ok(())
    }

    fn patch(&mut self, package: &Package, dir: &Path, patch: &str) -> Result<()> {
        let mut insertions = patch::insertions(patch);
        for name in &package.go_files {
            let mut source = fs::read_to_string(package.dir.join(name))?;
            if insertions.extract_if(.., |insertion| insertion.apply(&mut source)).count() > 0 {
                self.add(dir.join(name), &source)?;
            }
        }
        match insertions.iter().find(|insertion| !insertion.is_optional) {
            Some(missing) => bail!("it has no `{}`", missing.header),
            None => Ok(()),
        }
    }

    fn replace_moved(&mut self) -> Result<()> {
        let go = self.go;
        if self.moved.is_empty() {
            return Ok(());
        }
        let path = self.root.clone();
        let command = if path == go.environment.gowork { "work" } else { "mod" };
        let replacements =
            self.moved.iter().map(|(module, place)| format!("-replace={module}={}", place.display()));
        let arguments: Vec<_> = replacements.chain([path.display().to_string()]).collect();
        let arguments: Vec<_> =
            [command, "edit", "-print"].into_iter().chain(arguments.iter().map(String::as_str)).collect();
        self.add(path, &String::from_utf8(go.output(&arguments)?)?)
    }
}
