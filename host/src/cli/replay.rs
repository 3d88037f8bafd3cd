use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};

use super::{
    options::{self, LoaderArgs},
    output::{self, print},
};
use crate::{
    controller::Recording,
    json::difference::differences,
    loader::LoadRequest,
    model::Key,
    sandbox::{Guest, Outcome},
    seam::replay::{Divergence, Replay, gist, is_read, title},
    util::{file, units::Size},
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if the replay matches the recording, 1 if it diverges, and 2 after an error."
)]
pub struct Args {
    /// A recording made by `pintle run --record`
    #[arg(value_name = "FILE")]
    recording: PathBuf,
    /// The build to run: a component file or oci://REF [default: the recorded one, from the cache or its source]
    #[arg(value_name = "PLUGIN")]
    plugin: Option<PathBuf>,
    /// The plugin's settings: a JSON or YAML object, or @FILE [default: the recorded ones]
    #[arg(long, value_name = "OBJECT")]
    settings: Option<String>,
    #[command(flatten)]
    loading: LoaderArgs,
}

pub async fn main(args: Args) -> Result<ExitCode> {
    let recording = Recording::parse(&file::read(&args.recording, Size::mebibytes(128))?);
    let recording =
        recording.with_context(|| format!("{} is not a usable recording", args.recording.display()))?;
    let recorded = &recording.revision;
    let settings = if args.settings.is_some() {
        options::settings(args.settings.as_deref())?
    } else {
        recorded.settings.clone()
    };
    let loader = args.loading.loader(None)?;
    let program = match &args.plugin {
        Some(plugin) => loader.load(LoadRequest::of_file(plugin, settings)).await?,
        None => {
            let source = recorded
                .source
                .oci
                .as_ref()
                .map(|reference| format!("oci://{reference}"))
                .or(recorded.source.file.clone());
            let request = LoadRequest {
                digest: Some(recorded.digest.clone()),
                ..LoadRequest::of_file(source.unwrap_or_default().as_ref(), settings)
            };
            loader
                .load(request)
                .await
                .context("cannot load the recorded build; name a build after the recording")?
        }
    };
    let (kind, key) = (recorded.primary(), Key::new(&recording.namespace, &recording.name));
    ensure!(
        program.record.primary() == kind,
        "the recording is of {kind}, and this plugin reconciles {}",
        program.record.primary()
    );

    let replay = Arc::new(Replay::new(recording.calls, serde_json::to_string(&program.record.settings)?));
    let outcome = Guest::new(&loader.sandbox, &program.code.compiled, &recording.limits, 1)?
        .reconcile(replay.clone(), &kind, &key)
        .await;
    let (transcript, divergence) = replay.finish();

    let build = if program.record.revision == recorded.revision {
        "the same revision".into()
    } else {
        format!("revision {}", program.record.revision)
    };
    let mut lines = vec![format!(
        "{} {key}, woken by {} at {:.0}; recorded with revision {} of {}, replayed with {build}",
        kind.kind, recording.woken_by, recording.recorded_at, recorded.revision, recording.plugin
    )];
    lines.extend(transcript.iter().map(|line| format!("  {line}")));
    let same = divergence.is_none() && outcome == recording.outcome;
    match divergence {
        Some(divergence) => lines.extend(explain(&divergence, &recording.outcome, &outcome)),
        None if same => lines.push(format!("The same as recorded: {outcome}")),
        None => lines.extend([
            "The runs diverge at the result:".into(),
            format!("  recorded: {}", recording.outcome),
            format!("  replayed: {outcome}"),
        ]),
    }
    print(&output::lines(lines))?;
    Ok(if same { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn explain(
    Divergence { recorded, replayed }: &Divergence,
    recorded_end: &Outcome,
    replayed_end: &Outcome,
) -> Vec<String> {
    let recorded_step = match (recorded, replayed) {
        (None, Some(call)) if is_read(call) => "no such read, so its answer is unknown".into(),
        _ => recorded.as_ref().map_or_else(|| format!("the pass ended: {recorded_end}"), title),
    };
    let replayed_step = replayed.as_ref().map_or_else(|| format!("the pass ended: {replayed_end}"), title);
    let mut lines = vec![
        "The runs diverge here:".into(),
        format!("  recorded: {recorded_step}"),
        format!("  replayed: {replayed_step}"),
    ];
    if recorded_step == replayed_step || recorded.is_none() {
        let [from, to] = [recorded, replayed]
            .map(|call| call.as_ref().map(|call| gist(call)["with"].take()).unwrap_or_default().to_string());
        let compared = differences(&from, &to, |field| {
            let [from, to] =
                [field.from, field.to].map(|value| if value.is_unset() { "(none)" } else { value.text() });
            lines.push(format!("    {}: {from} -> {to}", field.field()));
            std::ops::ControlFlow::Continue(())
        });
        lines.extend(compared.err().map(|error| format!("    {error}")));
    }
    lines
}
