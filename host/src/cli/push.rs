use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use wit_component::DecodedWasm;

use super::{options::LoaderArgs, output::print};
use crate::{
    loader::LoadRequest,
    registry::{self, DockerConfig, Publication, Reference, Repository},
    util::file,
};

#[derive(clap::Args)]
pub struct Args {
    /// A component file
    file: PathBuf,
    /// REGISTRY/REPOSITORY:TAG
    #[arg(value_name = "REF")]
    reference: String,
    #[command(flatten)]
    loading: LoaderArgs,
}

/// Prints the reference by digest, which is what cosign should be given.
pub async fn main(args: Args) -> Result<()> {
    let reference: Reference = args.reference.parse()?;
    if reference.digest().is_some() {
        bail!("cannot push to a digest: give a tag, as in {}:1.0.0", reference.name());
    }
    let fetcher = args.loading.registries.fetcher()?;
    let component = file::read(&args.file, fetcher.largest)?;
    // What no host could load is not worth publishing.
    let request = LoadRequest {
        digest: Some(registry::digest(&component)),
        ..LoadRequest::of_file(&args.file, Default::default())
    };
    let manifest = args.loading.loader(None)?.load(request).await?.manifest.clone();

    let decoded = wit_component::decode(&component).context("cannot read the component's interfaces")?;
    let DecodedWasm::Component(wit, world) = decoded else {
        bail!("{} is a WIT package", args.file.display())
    };
    let world = &wit.worlds[world];
    let publication = Publication {
        component: component.into(),
        name: manifest.name.clone(),
        version: manifest.version.clone(),
        imports: world.imports.keys().map(|key| wit.name_world_key(key)).collect(),
        exports: world.exports.keys().map(|key| wit.name_world_key(key)).collect(),
    };
    let name = reference.name();
    let digest = publication
        .push(&Repository::to_push(&fetcher.registries, reference, Arc::new(DockerConfig)))
        .await?;
    print(&format!("{name}@{digest}\n"))
}
