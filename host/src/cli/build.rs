use std::path::{Path, PathBuf};

use anyhow::Result;
use include_dir::Dir;

use super::output::{print, tell};
use crate::toolchain::{
    go,
    rust::{self, Profile},
    template::texts,
};

#[derive(clap::Args)]
pub struct Args {
    /// A Go operator's repository; or for Rust, every package at or below it whose crate-type is cdylib is built
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where NAME.wasm goes [default: target/plugins in DIR, or for Rust in cargo's target directory]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// For Rust, skip link-time optimisation: the build is faster, the component larger and slower
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    languages: Languages,
}

#[derive(Clone, clap::Args)]
pub struct Languages {
    #[command(flatten)]
    pub rust: rust::Options,
    #[command(flatten)]
    pub go: go::Options,
}

pub fn main(args: &Args, template: &Dir) -> Result<()> {
    let profile = if args.quick { Profile::Quick } else { Profile::Release };
    let components = build(&args.dir, args.out_dir.as_deref(), profile, &args.languages, template)?;
    components.iter().try_for_each(|path| print(&format!("{}\n", path.display())))
}

/// In whichever language `dir` is written. Returns the components' paths.
pub fn build(
    dir: &Path,
    out_dir: Option<&Path>,
    profile: Profile,
    options: &Languages,
    template: &Dir,
) -> Result<Vec<PathBuf>> {
    match go::is_go(dir, &options.go) {
        true => Ok(vec![go::build(dir, out_dir, &options.go, &texts(template, "go-sdk"), tell)?]),
        false => rust::build(dir, out_dir, profile, options.rust, tell),
    }
}
