//! What a Rust build is told.

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Rust plugins")]
#[group(id = "rust")]
pub struct Options {
    /// With a WASI target, std::time and println! work
    #[arg(long, value_name = "TRIPLE", default_value = "wasm32-unknown-unknown")]
    pub target: Target,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Target {
    #[value(name = "wasm32-unknown-unknown")]
    Bare,
    #[value(name = "wasm32-wasip1")]
    Wasi1,
    #[value(name = "wasm32-wasip2")]
    Wasi2,
}

impl Target {
    pub fn triple(self) -> &'static str {
        match self {
            Self::Bare => "wasm32-unknown-unknown",
            Self::Wasi1 => "wasm32-wasip1",
            Self::Wasi2 => "wasm32-wasip2",
        }
    }
}

/// Cargo profiles of our own, so that a plugin is built the same whatever its workspace does for release builds.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    /// As small and fast as it can be.
    Release,
    /// Without link-time optimisation, which compiles the SDK and the standard library again for each plugin.
    Quick,
    /// `Quick`'s dependencies, with the plugin itself incremental and unoptimised. Most of a plugin's code is generic
    /// code of its dependencies, which is compiled again with it.
    Dev,
}

impl Profile {
    pub(super) fn arguments(self, plugins: &[&str]) -> Vec<String> {
        let (name, own) = match self {
            Self::Release => ("plugin", ["lto=true", "codegen-units=1"]),
            Self::Quick | Self::Dev => ("plugin-quick", ["lto='off'", "opt-level=1"]),
        };
        let of_plugins = plugins.iter().filter(|_| self == Self::Dev).flat_map(|plugin| {
            ["opt-level=0", "incremental=true"].map(|setting| format!("package.{plugin:?}.{setting}"))
        });
        let settings = ["inherits='release'", "panic='abort'", "strip='debuginfo'"].into_iter().chain(own);
        settings
            .map(String::from)
            .chain(of_plugins)
            .map(|setting| format!("--config=profile.{name}.{setting}"))
            .chain([format!("--profile={name}")])
            .collect()
    }
}
