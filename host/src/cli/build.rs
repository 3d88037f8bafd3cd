use std::path::PathBuf;

use anyhow::Result;

use super::output::print;
use crate::toolchain::rust::{self, Profile};

#[derive(clap::Args)]
pub struct Args {
    /// Every package at or below this directory whose crate-type is cdylib is built
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where NAME.wasm goes [default: plugins in cargo's target directory]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Skip link-time optimisation: the build is faster, the component larger and slower
    #[arg(long)]
    quick: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let profile = if args.quick { Profile::Quick } else { Profile::Release };
    let components = rust::build(&args.dir, args.out_dir.as_deref(), profile)?;
    components.iter().try_for_each(|path| print(&format!("{}\n", path.display())))
}
