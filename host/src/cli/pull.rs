use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};

use super::{
    options::{RegistryArgs, TrustArgs},
    output::{print, tell},
};
use crate::{
    registry::{DockerConfig, Policies, Reference},
    util::file,
};

#[derive(clap::Args)]
pub struct Args {
    /// REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@DIGEST
    #[arg(value_name = "REF")]
    reference: String,
    /// Where to write the component [default: the last part of the repository, with .wasm]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    registries: RegistryArgs,
}

/// Prints the reference by digest.
pub async fn main(args: Args) -> Result<()> {
    let reference: Reference = args.reference.parse()?;
    let name = reference.name();
    // Never the name in the manifest, which is the registry's to choose.
    let path =
        args.file.unwrap_or_else(|| format!("{}.wasm", name.rsplit('/').next().unwrap_or_default()).into());
    let policies = args.trust.policies()?.map(|all| Policies::matching(&all, &name));
    let fetcher = args.registries.fetcher()?;
    let origin = fetcher.registry(reference, Arc::new(DockerConfig))?;
    let fetched = fetcher.fetch(&origin, None, policies.as_ref()).await?;
    write(&path, &fetched.component).with_context(|| format!("cannot write {}", path.display()))?;
    let checked =
        policies.map_or("without checking a signature".into(), |_| format!("signed by {}", fetched.signer));
    tell(format!("Wrote {}, {checked}", path.display()));
    print(&format!("{name}@{}\n", fetched.evidence.digest))
}

/// All at once, since a host may be running this file.
fn write(path: &Path, content: &[u8]) -> Result<()> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        bail!("it is not a regular file");
    }
    Ok(file::write_atomically(path, 0o666, &[content])?)
}
