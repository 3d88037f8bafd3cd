//! Stands between cargo and rustc, to give each crate its flags. `RUSTFLAGS` would hide the project's own, and cannot
//! differ between crates.

use std::{
    env,
    ffi::OsString,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::cargo;

/// Marks this program as the wrapper. It holds cargo's home.
const MARK: &str = "PINTLE_RUSTC_WRAPPER";
/// The user's own wrapper, such as sccache.
const INNER: &str = "PINTLE_INNER_RUSTC_WRAPPER";

/// `dir` is where cargo runs.
pub fn install(cargo: &mut Command, dir: &Path) -> Result<()> {
    let home =
        env::var_os("CARGO_HOME").map(PathBuf::from).or(env::home_dir().map(|home| home.join(".cargo")));
    cargo.env(MARK, dir.join(home.context("neither CARGO_HOME nor HOME is set")?));
    cargo.env(
        INNER,
        env::var_os("RUSTC_WRAPPER").or(env::var_os("CARGO_BUILD_RUSTC_WRAPPER")).unwrap_or_default(),
    );
    cargo.env("RUSTC_WRAPPER", env::current_exe().context("cannot find this program's own file")?);
    Ok(())
}

/// Becomes rustc if cargo has started this program as the wrapper. Returns only otherwise, or after a failure.
pub fn serve() -> Result<()> {
    let Some(cargo_home) = env::var_os(MARK) else { return Ok(()) };
    let mut words: Vec<_> = env::args_os().skip(1).collect();
    let has_pair = |flag: &str, start: &str| {
        words.windows(2).any(|pair| pair[0] == flag && starts_with(&pair[1], start))
    };
    let is_for_plugin = has_pair("--target", "wasm32-") && has_pair("-C", "metadata=");
    let needs_randomness = has_pair("--target", "wasm32-unknown-unknown")
        && !words.iter().any(|word| word.to_string_lossy().contains("getrandom_backend=\""));
    if let Some(package) = Package::from_environment().filter(|_| is_for_plugin) {
        package.forget_its_place(&mut words, cargo_home.as_ref())?;
        if needs_randomness {
            words.extend([r#"--cfg=getrandom_backend="custom""#, "--cfg=pintle_getrandom"].map(Into::into));
        }
    }
    let mut words = env::var_os(INNER).filter(|inner| !inner.is_empty()).into_iter().chain(words);
    let program = words.next().context("cargo named no compiler")?;
    Err(Command::new(&program).args(words).exec())
        .with_context(|| format!("cannot run {}", program.display()))
}

/// What cargo is compiling.
struct Package {
    name_and_version: String,
    folder: PathBuf,
}

impl Package {
    fn from_environment() -> Option<Self> {
        let [name, version] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"].map(env::var);
        let folder = env::var_os("CARGO_MANIFEST_DIR")?.into();
        Some(Self { name_and_version: format!("{}-{}", name.ok()?, version.ok()?), folder })
    }

    /// Its place would show in the paths of panic messages, and in the hash that symbols' names have.
    fn forget_its_place(&self, words: &mut Vec<OsString>, cargo_home: &Path) -> Result<()> {
        // Two packages can have one name and version only if their sources differ, which this path tells.
        let source = self.folder.strip_prefix(cargo_home).unwrap_or(Path::new(""));
        if let Some(hash) = words.iter_mut().find(|word| starts_with(word, "metadata=")) {
            *hash = format!("metadata={}@{}", self.name_and_version, source.display()).into();
        }
        let rename = |mut folder: OsString, part: &str| {
            folder.push(format!("={}{part}", self.name_and_version));
            folder
        };
        let generated = env::var_os("OUT_DIR").map(|folder| rename(folder, "/out"));
        // With the standard library's source installed, rustc names that instead of the path it was built under.
        let (sysroot, version) = (ask(words, "--print=sysroot")?, ask(words, "-vV")?);
        let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();
        let library = format!("{}/lib/rustlib/src/rust=/rustc/{commit}", sysroot.trim_end()).into();
        // The last that matches counts.
        for rule in [rename(self.folder.clone().into(), ""), library].into_iter().chain(generated) {
            words.extend(["--remap-path-prefix".into(), rule]);
        }
        // Error messages keep the real paths. rustc refuses to be told twice.
        let scope = "--remap-path-scope";
        if !words.iter().any(|word| starts_with(word, scope)) && ask(words, "-vh")?.contains(scope) {
            words.push(format!("{scope}=object").into());
        }
        Ok(())
    }
}

/// The compiler is the words before the first option.
fn ask(words: &[OsString], option: &str) -> Result<String> {
    let rest = words.iter().skip(1).take_while(|word| !starts_with(word, "-"));
    cargo::output(Command::new(&words[0]).args(rest).arg(option))
}

fn starts_with(word: &OsString, start: &str) -> bool {
    word.as_encoded_bytes().starts_with(start.as_bytes())
}
