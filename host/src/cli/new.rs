use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use include_dir::Dir;

use super::output::tell;
use crate::{model::names, toolchain::template::texts};

/// The SDK is on no registry, where anyone could take its name, so a project gets a copy in this folder.
const SDK_DIR: &str = "pintle-sdk";

/// A project under one of these names would not compile.
const TAKEN: &[&str] = &[
    "alloc",
    "core",
    "k8s-openapi",
    "kube",
    "pintle-sdk",
    "proc-macro",
    "schemars",
    "serde",
    "serde-json",
    "std",
    "test",
    "tracing",
];

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name, and the directory to create
    name: String,
    /// The language to write it in. A Go project is a plain controller-runtime operator
    #[arg(long, value_name = "LANGUAGE", default_value = "rust")]
    lang: Language,
    /// Depend on the SDK in this directory (guest-sdk in Pintle's source) instead of copying it in
    #[arg(long, value_name = "DIR")]
    sdk_path: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    Rust,
    Go,
}

pub fn main(args: &Args, template: &Dir) -> Result<()> {
    let name = &args.name;
    check_name(name, args.lang)?;
    let sdk_path = args.sdk_path.as_deref().map(find_sdk).transpose()?;
    let (files, test) = match (args.lang, sdk_path) {
        (Language::Rust, sdk_path) => (rust_files(template, name, sdk_path.as_deref()), "cargo test"),
        (Language::Go, None) => (go_files(template, name), "go test ./..."),
        (Language::Go, Some(_)) => bail!("--sdk-path is for Rust: a Go project does not depend on an SDK"),
    };

    let root = Path::new(name);
    match fs::create_dir(root) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            bail!("{name} already exists: choose another name, or remove it")
        }
        created => created.with_context(|| format!("cannot create {name}"))?,
    }
    if let Err(error) = files.iter().try_for_each(|(path, contents)| write(&root.join(path), contents)) {
        // Half a project would only stand in the way of the next try.
        fs::remove_dir_all(root).ok();
        return Err(error);
    }
    tell(format!("Created {name}. Next:\ncd {name}\n{test}\npintle dev"));
    Ok(())
}

/// The name must suit both Cargo and Kubernetes.
fn check_name(name: &str, language: Language) -> Result<()> {
    let suits_cargo = name.starts_with(|first: char| first.is_ascii_lowercase()) && !name.contains('.');
    if !suits_cargo || names::check_plugin_name(name).is_err() {
        bail!(
            "{name:?} cannot name a plugin: use at most 63 lower-case letters, digits and '-', beginning with a letter and not ending with '-'"
        );
    }
    // Go keeps Windows' device names out of every import path.
    let is_device = ["aux", "con", "nul", "prn"].contains(&name)
        || matches!(name.as_bytes(), [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'1'..=b'9']);
    if language == Language::Go && (is_device || name == "vendor") {
        bail!("{name:?} cannot name a plugin, since Go refuses it in a module's path: choose another name");
    }
    if language == Language::Rust && TAKEN.contains(&name) {
        bail!("{name:?} cannot name a plugin, since it is a crate that plugins use: choose another name");
    }
    Ok(())
}

fn find_sdk(dir: &Path) -> Result<String> {
    let not_the_sdk =
        || format!("{} is not the SDK: give the guest-sdk directory of Pintle's source", dir.display());
    let manifest = fs::read_to_string(dir.join("Cargo.toml")).with_context(not_the_sdk)?;
    if !manifest.lines().any(|line| line == r#"name = "pintle-sdk""#) {
        bail!(not_the_sdk());
    }
    Ok(dir.canonicalize()?.to_str().context("--sdk-path must be UTF-8, since it goes in Cargo.toml")?.into())
}

fn go_files(template: &Dir, name: &str) -> Vec<(PathBuf, String)> {
    // A placeholder that is a valid name keeps the template a project that Go's tools can check.
    let fill = |(path, text): (PathBuf, &str)| (path, text.replace("project-name", name));
    texts(template, "go-project").into_iter().map(fill).collect()
}

fn rust_files(template: &Dir, name: &str, sdk_path: Option<&str>) -> Vec<(PathBuf, String)> {
    // JSON's escapes are also TOML's.
    let quoted_path = serde_json::Value::from(sdk_path.unwrap_or(SDK_DIR)).to_string();
    let fill = |text: &str| text.replace("{{name}}", name).replace("{{sdk-path}}", &quoted_path);
    let below = |folder| texts(template, folder).into_iter();
    let mut files: Vec<_> = below("project").map(|(path, text)| (path, fill(text))).collect();
    if sdk_path.is_none() {
        let workspace = below("sdk-workspace.toml")
            .map(|(_, text)| text)
            .collect::<String>()
            .replace("{{version}}", env!("CARGO_PKG_VERSION"))
            .replace("{{rust-version}}", env!("CARGO_PKG_RUST_VERSION"));
        files.extend(below("sdk").map(|(path, text)| {
            let appendix = if path == *"Cargo.toml" { workspace.as_str() } else { "" };
            (Path::new(SDK_DIR).join(path), [text, appendix].concat())
        }));
    }
    files
}

fn write(path: &Path, contents: &str) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}
