use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    options::{Output, RegistryArgs, TrustArgs},
    output::print,
};
use crate::registry::{DockerConfig, Origin, Policies, SCHEME};

#[derive(clap::Args)]
pub struct Args {
    /// REGISTRY/REPOSITORY:TAG or @DIGEST; or a component file that has FILE.sigstore.json beside it
    #[arg(value_name = "REF")]
    plugin: String,
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    trust: TrustArgs,
    #[command(flatten)]
    registries: RegistryArgs,
}

/// Does what a host does before it compiles, and without a cache.
pub async fn main(args: Args) -> Result<()> {
    let all = args.trust.policies()?.context("say whose signature to accept, with --key or --policy")?;
    let (fetcher, path) = (args.registries.fetcher()?, PathBuf::from(&args.plugin));
    let looks_like_a_file = args.plugin.ends_with(".wasm") && !args.plugin.contains(':');
    let origin = match !args.plugin.starts_with(SCHEME) && (looks_like_a_file || path.exists()) {
        true => Origin::File { path, name: args.plugin },
        false => fetcher.registry(args.plugin.parse()?, Arc::new(DockerConfig))?,
    };
    let fetched = fetcher.fetch(&origin, None, Some(&Policies::matching(&all, &origin.name()))).await?;
    let (digest, signer) = (fetched.evidence.digest, fetched.signer);
    print(&match args.output {
        Output::Json => format!("{:#}\n", json!({"digest": digest, "signer": signer})),
        Output::Text => format!("Digest:  {digest}\nSigner:  {signer}\n"),
    })
}
