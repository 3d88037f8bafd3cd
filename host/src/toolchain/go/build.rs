//! The steps of a build, in order.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    command::{self, Go},
    compile::compile,
    component, input, layout,
    options::Options,
    snapshot,
    wasi::World,
};
use crate::{
    model::manifest::Manifest, sandbox::compiler::LARGEST_COMPONENT, toolchain::output, util::units::Size,
};

/// Of controller-runtime.
const OLDEST_MINOR: u32 = 19;

/// What the SDK's `setup.Report` says.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    #[serde(default)]
    refusals: Vec<Refusal>,
    #[serde(default)]
    warnings: Vec<String>,
    #[serde(default)]
    left_out: Vec<String>,
    manifest: Box<RawValue>,
}

#[derive(Deserialize)]
struct Refusal {
    name: String,
    place: String,
    why: String,
}

/// `sdk` has the SDK's files, by their paths within it. `tell` gets progress and warnings. Returns the component's path.
pub fn build(
    dir: &Path,
    out_dir: Option<&Path>,
    flags: &Options,
    sdk: &[(PathBuf, &str)],
    tell: fn(String),
) -> Result<PathBuf> {
    let out_dir = out_dir.map_or_else(
        || dir.components().chain(Path::new("target/plugins").components()).collect(),
        PathBuf::from,
    );
    let dir = &dir.canonicalize().with_context(|| format!("cannot build in {}", dir.display()))?;
    let warn = |warnings: &[String]| warnings.iter().for_each(|warning| tell(format!("warning: {warning}")));
    let options = flags.with_file(dir)?;
    let name = layout::name(dir, &options)?;
    let mut warnings = Vec::new();
    let mut input = input::read(dir, &name, &options, &mut warnings)?;
    warn(&warnings);

    let work = tempfile::tempdir().context("cannot make a temporary directory")?;
    let mut go = Go::find(dir, work.path(), &options.tags)?;
    let main = layout::main_package(&go, dir, &options)?;
    let runtime =
        go.list(&[layout::MANAGER], false)?.pop().and_then(|package| package.module).unwrap_or_default();
    let version = runtime.version();
    let Some(minor) = command::minor(version).filter(|minor| *minor >= OLDEST_MINOR) else {
        bail!("a plugin needs controller-runtime 0.{OLDEST_MINOR} or later, and go.mod has {version}");
    };
    go.tags.extend((minor < 21).then(|| "pintle_before_0_21".into()));
    (input["minor"], input["module"]) =
        (minor.into(), main.module.as_ref().map(|own| own.path.clone()).into());

    tell(format!(
        "Compiling {} with {} and controller-runtime {version}",
        main.import_path, go.environment.goversion
    ));
    let (module, warnings) =
        compile(&go, &main, sdk, options.ldflags.as_deref().unwrap_or_default(), work.path())?;
    warn(&warnings);

    tell("Running its set-up".into());
    let arguments = [name.clone()].into_iter().chain(options.args.clone()).collect();
    let variables = options.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let (module, world) =
        snapshot::take(&module, World::new(arguments, variables, input.to_string().into()))?;
    let report: Report = serde_json::from_slice(&world.report).context("set-up made no report")?;
    warn(&report.warnings);
    warn(&public_warnings(&options, world.draws > 1));
    let manifest = report.check(&options)?;

    let component = component::wrap(module).context("cannot make a component of it")?;
    if component.len() > LARGEST_COMPONENT.bytes() {
        bail!("the component is larger than the limit of {LARGEST_COMPONENT}");
    }
    let path = out_dir.strip_prefix(".").unwrap_or(&out_dir).join(format!("{name}.wasm"));
    output::write(&path, &component)?;
    tell(format!(
        "Built {name}, {}. Controllers: {}. Admission webhooks: {}. Conversions: {}",
        Size::mebibytes(component.len() as u64 >> 20),
        manifest.controllers.len(),
        manifest.webhooks.len(),
        manifest.conversions.len()
    ));
    Ok(path)
}

fn public_warnings(options: &Options, has_drawn: bool) -> Vec<String> {
    let given = "main's arguments, variables and files are in the component, for anyone to read. Give secrets through spec.settingsFrom";
    let drawn = "set-up drew random values. They are in the component, for anyone to read, and every build draws the same";
    let has_given = !options.args.is_empty() || !options.env.is_empty() || !options.files.is_empty();
    [has_given.then(|| given.into()), has_drawn.then(|| drawn.into())].into_iter().flatten().collect()
}

impl Report {
    fn check(&self, options: &Options) -> Result<Manifest> {
        if !self.refusals.is_empty() {
            let line = |Refusal { name, place, why }: &Refusal| match place.as_str() {
                "" => format!("{name}: {why}"),
                place => format!("{name} ({place}): {why}"),
            };
            bail!(
                "the operator registers what cannot work in a plugin. To do without one, pass its name to --leave-out\n{}",
                self.refusals.iter().map(line).collect::<Vec<_>>().join("\n")
            );
        }
        if let Some(unknown) = options.leave_out.iter().find(|name| !self.left_out.contains(name)) {
            bail!("--leave-out {unknown}: set-up registers nothing of that name");
        }
        Manifest::parse(self.manifest.get().as_bytes()).context("the operator cannot be a plugin")
    }
}
