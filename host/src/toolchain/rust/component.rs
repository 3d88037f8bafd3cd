//! Wraps what cargo built as a component.

use anyhow::{Context, Result, bail};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::ComponentEncoder;

use super::options::Target;

pub fn wrap(module: Vec<u8>, target: Target, validates: bool) -> Result<Vec<u8>> {
    if memchr::memmem::find(&module, b"pintle:controller/reconciler").is_none() {
        bail!("it exports no controller: add `export!(YourController);`");
    }
    let encoder = || ComponentEncoder::default().validate(validates).module(&module);
    let encoder = match target {
        Target::Bare => encoder(),
        Target::Wasi1 => encoder().and_then(|encoder| {
            encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        }),
        // Its linker has done that.
        Target::Wasi2 => return Ok(module),
    };
    encoder.and_then(|mut encoder| encoder.encode()).context(
        "cannot make a component of it. If a dependency needs JavaScript, turn off its `js` or `wasmbind` feature, or \
         build with --target wasm32-wasip2",
    )
}
