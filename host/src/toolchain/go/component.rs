//! Wraps Go's core module as a component.

use anyhow::Result;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

const CONTRACT: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/wit/controller.wit"));
const WORLD: &str = "package pintle:go;
world operator {
    include pintle:controller/plugin@1.1.0;
    export pintle:controller/controllers@1.1.0;
    export pintle:controller/webhooks@1.1.0;
}";

/// Go speaks WASI preview 1, which the adapter translates to the WASI 0.2 of components.
pub fn wrap(mut module: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    resolve.push_str("controller.wit", CONTRACT)?;
    let package = resolve.push_str("go.wit", WORLD)?;
    embed_component_metadata(
        &mut module,
        &resolve,
        resolve.select_world(&[package], None)?,
        StringEncoding::UTF8,
    )?;
    ComponentEncoder::default()
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()
}
