//! Runs the user's `go`, for WASI.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;

/// The first with `go:wasmexport`.
const OLDEST_MINOR: u32 = 24;

#[derive(Clone, Copy)]
pub struct System {
    pub os: &'static str,
    pub arch: &'static str,
}

const WASI: System = System { os: "wasip1", arch: "wasm" };

pub struct Go {
    dir: PathBuf,
    /// `None` until it is known.
    root: Option<PathBuf>,
    pub tags: Vec<String>,
    pub environment: Environment,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub struct Environment {
    goroot: PathBuf,
    pub gomodcache: PathBuf,
    pub goversion: String,
    gomod: PathBuf,
    /// Empty or `off` outside a workspace.
    pub gowork: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Package {
    pub import_path: String,
    pub name: String,
    /// Empty if there is no such package.
    pub dir: PathBuf,
    pub go_files: Vec<String>,
    pub imports: Vec<String>,
    pub deps: Vec<String>,
    pub module: Option<Module>,
    pub error: Option<PackageError>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Module {
    pub path: String,
    version: String,
    pub dir: PathBuf,
    replace: Option<Box<Module>>,
}

impl Module {
    /// That of its replacement, if that has one.
    pub fn version(&self) -> &str {
        self.replace.as_deref().map(Self::version).filter(|own| !own.is_empty()).unwrap_or(&self.version)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct PackageError {
    pub err: String,
}

impl Go {
    pub fn find(dir: &Path, work: &Path, tags: &[String]) -> Result<Self> {
        let mut go =
            Self { dir: dir.into(), root: None, tags: tags.into(), environment: Environment::default() };
        go.environment = serde_json::from_slice(&go.output(&["env", "-json"])?)?;
        let Environment { goroot, goversion, gomod, .. } = &go.environment;
        if minor(goversion).is_some_and(|minor| minor < OLDEST_MINOR) {
            bail!("a plugin needs Go 1.{OLDEST_MINOR} or later, and this is {goversion}");
        }
        if !gomod.is_file() {
            bail!("{} is not in a Go module", dir.display());
        }
        // A toolchain that Go fetched for the module is in the module cache, where it takes no overlay.
        let root = work.join("goroot");
        std::os::unix::fs::symlink(goroot, &root)?;
        go.root = Some(root);
        Ok(go)
    }

    pub fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.output_for(WASI, arguments)
    }

    fn output_for(&self, system: System, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(system).args(arguments).stderr(Stdio::inherit()).output();
        let output = output.context("cannot run go. Install Go, and put it on PATH")?;
        if !output.status.success() {
            bail!("`go {}` ended with {}", arguments[0], output.status);
        }
        Ok(output.stdout)
    }

    /// Without `deps` it reads no imports, which is much quicker.
    pub fn list(&self, patterns: &[&str], deps: bool) -> Result<Vec<Package>> {
        self.list_for(WASI, patterns, deps)
    }

    pub fn list_for(&self, system: System, patterns: &[&str], deps: bool) -> Result<Vec<Package>> {
        let (tags, fields) =
            (self.tags_flag(), "-json=ImportPath,Name,Dir,GoFiles,Imports,Deps,Module,Error");
        let flags = ["list", "-e", &tags, if deps { "-find=false" } else { "-find" }, fields];
        let json = self.output_for(system, &[&flags, patterns].concat())?;
        Ok(serde_json::Deserializer::from_slice(&json).into_iter().collect::<Result<_, _>>()?)
    }

    /// Makes a core module that the host's calls enter through its exports. Returns Go's errors if it fails.
    pub fn build(
        &self,
        package: &str,
        overlay: &Path,
        ldflags: &str,
        out: &Path,
    ) -> Result<Option<Vec<String>>> {
        let mut command = self.command(WASI);
        command.args([
            "build",
            "-v",
            "-trimpath",
            "-buildvcs=false",
            "-buildmode=c-shared",
            &self.tags_flag(),
        ]);
        command
            .arg(format!("-ldflags=-s -buildid= {ldflags}"))
            .arg("-overlay")
            .arg(overlay)
            .arg("-o")
            .arg(out);
        let mut child = command.arg(package).stderr(Stdio::piped()).spawn().context("cannot run go")?;
        let progress = ProgressBar::new_spinner()
            .with_style(ProgressStyle::with_template("{spinner} {pos} packages, {elapsed}: {wide_msg}")?);
        let mut complaints = Vec::new();
        for line in BufReader::new(child.stderr.take().context("go has no output")?).lines() {
            match line? {
                complaint if complaint.contains([' ', '\t']) => {
                    complaints.push(complaint.replace('\t', "  "))
                }
                compiled => {
                    progress.inc(1);
                    progress.set_message(compiled);
                }
            }
        }
        progress.finish_and_clear();
        complaints.retain(|line| !line.starts_with("go: downloading"));
        Ok((!child.wait()?.success()).then_some(complaints))
    }

    fn tags_flag(&self) -> String {
        format!("-tags={}", self.tags.join(","))
    }

    fn command(&self, system: System) -> Command {
        let mut command = Command::new(self.root.as_ref().map_or("go".into(), |root| root.join("bin/go")));
        command.current_dir(&self.dir).env("PWD", &self.dir).stdin(Stdio::null());
        command.envs([("GOOS", system.os), ("GOARCH", system.arch), ("CGO_ENABLED", "0")]);
        if let Some(root) = &self.root {
            command.env("GOROOT", root).env("GOTOOLCHAIN", "local");
        }
        command
    }
}

/// Of a version such as `go1.26rc1` or `v0.20.4`.
pub fn minor(version: &str) -> Option<u32> {
    version.split_once('.')?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
