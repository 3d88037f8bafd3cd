use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::{Context, Result, ensure};

use super::{
    options::{self, LoaderArgs},
    output::{self, print},
};
use crate::{
    capability::mask::Mask,
    controller::{RecordedReview, Recording},
    json::difference::differences,
    loader::LoadRequest,
    model::{Key, Kind, revision::RevisionStatus, settings::with_placeholders},
    sandbox::{Call, Guest, Outcome, Reply},
    seam::{
        Exchange,
        replay::{Divergence, Replay, gist, is_read, title},
    },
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
    let settings_from = if args.settings.is_some() { Vec::new() } else { recorded.settings_from.clone() };
    let program = match &args.plugin {
        Some(plugin) => {
            loader
                .load(LoadRequest {
                    settings_from,
                    limits: recording.limits.clone(),
                    ..LoadRequest::of_file(plugin, settings)
                })
                .await?
        }
        None => {
            let source = recorded
                .source
                .oci
                .as_ref()
                .map(|reference| format!("oci://{reference}"))
                .or(recorded.source.file.clone());
            let request = LoadRequest {
                digest: Some(recorded.digest.clone()),
                settings_from,
                limits: recording.limits.clone(),
                ..LoadRequest::of_file(source.unwrap_or_default().as_ref(), settings)
            };
            loader
                .load(request)
                .await
                .context("cannot load the recorded build; name a build after the recording")?
        }
    };
    let key = Key::new(&recording.namespace, &recording.name);
    let settings = settings_to_give(&recording, &program.record);
    let mask = mask_for(&settings, &program.record);
    let replay = Arc::new(Replay::new(recording.calls.clone(), settings));
    let guest = Guest::new(&loader.sandbox, &program.code.compiled, &recording.limits, 1)?;
    let (subject, outcome, response) = match &recording.review {
        Some(RecordedReview { r#type, name, request, .. }) => {
            let reply = guest.seat().await.review(replay.clone(), *r#type, name, request).await;
            let outcome =
                reply.as_ref().map_or_else(|fault| Outcome::Crashed(fault.to_string()), |_| Outcome::Done);
            (format!("{} {name} of", r#type.as_str()), outcome, reply.ok())
        }
        None => {
            let kind = reconciled(recorded, &recording.controller)
                .context("the recording's revision lacks its controller")?;
            let own = reconciled(&program.record, &recording.controller);
            let own = own.with_context(|| {
                format!(
                    "the recording is of the controller {:?}, which this plugin lacks",
                    recording.controller
                )
            })?;
            ensure!(own == kind, "the recording is of {kind}, and this plugin reconciles {own}");
            let outcome =
                guest.seat().await.reconcile(replay.clone(), &recording.controller, &kind, &key).await;
            (kind.kind, outcome, None)
        }
    };
    // As the recorded one was.
    let outcome = outcome.map_error(|error| mask.text(error));
    let (transcript, divergence) = replay.finish();

    let build = if program.record.revision == recorded.revision {
        "the same revision".into()
    } else {
        format!("revision {}", program.record.revision)
    };
    let mut lines = vec![format!(
        "{} {key}, woken by {} at {:.0}; recorded with revision {} of {}, replayed with {build}",
        subject, recording.woken_by, recording.recorded_at, recorded.revision, recording.plugin
    )];
    lines.extend(transcript.iter().map(|line| format!("  {line}")));
    let responses =
        recording.review.as_ref().and_then(|review| review.response.as_ref()).zip(response.as_ref());
    let changes = responses.map(|(recorded, replayed)| field_lines(recorded, replayed)).unwrap_or_default();
    let same = divergence.is_none() && outcome.repeats(&recording.outcome) && changes.is_empty();
    match divergence {
        Some(divergence) => lines.extend(explain(&divergence, &recording.outcome, &outcome)),
        None if same => lines.push(format!("The same as recorded: {outcome}")),
        None if !changes.is_empty() => {
            lines.extend(["The runs diverge at the response:".into()].into_iter().chain(changes))
        }
        None => lines.extend([
            "The runs diverge at the result:".into(),
            format!("  recorded: {}", recording.outcome),
            format!("  replayed: {outcome}"),
        ]),
    }
    print(&output::lines(lines.iter().map(|line| mask.text(line))))?;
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
        lines.extend(field_lines(&from, &to));
    }
    lines
}

fn field_lines(from: &str, to: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let compared = differences(from, to, |field| {
        let [from, to] =
            [field.from, field.to].map(|value| if value.is_unset() { "(none)" } else { value.text() });
        lines.push(format!("    {}: {from} -> {to}", field.field()));
        std::ops::ControlFlow::Continue(())
    });
    lines.extend(compared.err().map(|error| format!("    {error}")));
    lines
}

/// The kind of one of a revision's controllers.
fn reconciled(revision: &RevisionStatus, controller: &str) -> Option<Kind> {
    match &revision.controllers {
        Some(_) => revision.kinds(Some(&[controller.into()])).pop(),
        None => controller.is_empty().then(|| revision.primary()),
    }
}

fn mask_for(settings: &str, revision: &RevisionStatus) -> Mask {
    let mut mask = Mask::default();
    let values = revision.settings_from.iter().flat_map(|setting| setting.path.texts(settings));
    values.for_each(|value| mask.learn_text(&value));
    mask
}

/// Values from Secrets are only in what the recorded pass was told.
fn settings_to_give(recording: &Recording, replayed: &RevisionStatus) -> String {
    let told = recording.calls.iter().filter(|_| !replayed.settings_from.is_empty()).find_map(|exchange| {
        match exchange {
            Exchange { call: Call::Settings, answer: Some(Ok(Reply::Json(settings))) } => {
                Some(settings.clone())
            }
            _ => None,
        }
    });
    told.unwrap_or_else(|| with_placeholders(&replayed.settings, &replayed.settings_from).to_string())
}
