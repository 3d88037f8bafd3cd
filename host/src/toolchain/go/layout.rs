//! Finds an operator's name and its main package.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{
    command::{Go, Package},
    documents,
    options::{self, Options},
};
use crate::model::names;

pub const MANAGER: &str = "sigs.k8s.io/controller-runtime/pkg/manager";
const USUAL_MAINS: [&str; 3] = ["./cmd", ".", "./cmd/manager"];

/// A folder with a `Cargo.toml` is Rust's, whatever else it has, unless a flag for Go says otherwise.
pub fn is_go(dir: &Path, flags: &Options) -> bool {
    let has = |name: &&str| dir.join(name).exists();
    let marks = ["go.mod", "main.go", "cmd/main.go", "PROJECT", options::FILE];
    *flags != Options::default() || (!has(&"Cargo.toml") && marks.iter().any(has))
}

/// Relative to `dir`.
pub fn crd_paths(dir: &Path, flags: &Options) -> Result<Vec<PathBuf>> {
    Ok(flags.with_file(dir)?.crds.unwrap_or_else(|| vec![documents::CRDS.usual_path.into()]))
}

pub fn name(dir: &Path, options: &Options) -> Result<String> {
    let project = dir.join("PROJECT");
    let in_project = match options.name.is_none() && project.is_file() {
        true => {
            documents::read(&project)?.first().and_then(|own| own["projectName"].as_str().map(Into::into))
        }
        false => None,
    };
    let of_folder =
        || dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace(['_', ' '], "-");
    let name = options.name.clone().or(in_project).unwrap_or_else(of_folder);
    match names::check_plugin_name(&name) {
        Ok(()) => Ok(name),
        Err(why) => bail!("{why}. Choose one with --name"),
    }
}

pub fn main_package(go: &Go, dir: &Path, options: &Options) -> Result<Package> {
    let runs_manager =
        |package: &Package| package.name == "main" && package.deps.iter().any(|dep| dep == MANAGER);
    if let Some(path) = &options.main {
        // People also name the file, as they do for `go run`.
        let folder = if path.extension().is_some_and(|extension| extension == "go") {
            path.with_file_name("")
        } else {
            path.clone()
        };
        let package = go.list(&[&dir.join(folder).to_string_lossy()], true)?.pop().unwrap_or_default();
        return match &package.error {
            Some(error) => bail!("--main {}: {}", path.display(), error.err),
            None if package.name != "main" => bail!("--main {}: it is not a main package", path.display()),
            None if !runs_manager(&package) => {
                bail!("--main {}: it does not import {MANAGER}", path.display())
            }
            None => Ok(package),
        };
    }
    let usual: Vec<_> =
        USUAL_MAINS.into_iter().filter(|folder| dir.join(folder).join("main.go").is_file()).collect();
    if !usual.is_empty()
        && let Some(package) = go.list(&usual, true)?.into_iter().find(runs_manager)
    {
        return Ok(package);
    }
    let mut mains: Vec<_> = go.list(&["./..."], true)?.into_iter().filter(runs_manager).collect();
    match mains.len() {
        1 => Ok(mains.remove(0)),
        0 => bail!("no main package in {} imports {MANAGER}. If one does, run `go mod tidy`", dir.display()),
        _ => {
            let paths = mains
                .iter()
                .map(|main| main.dir.strip_prefix(dir).unwrap_or(&main.dir).display().to_string());
            bail!(
                "several main packages have a manager. Choose one with --main: {}",
                paths.collect::<Vec<_>>().join(", ")
            )
        }
    }
}
