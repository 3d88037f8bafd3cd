use include_dir::{Dir, include_dir};

/// What `pintle new` writes, the SDK included.
static TEMPLATE: Dir = include_dir!("$CARGO_MANIFEST_DIR/template");

fn main() -> std::process::ExitCode {
    pintle::main(&TEMPLATE)
}
