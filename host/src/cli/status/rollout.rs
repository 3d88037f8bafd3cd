//! A candidate's preview, and its figures beside those of the active revision.

use crate::{
    cli::output::table,
    model::{
        revision::RevisionStatus,
        rollout::{Candidate, Figures, PreviewSummary},
    },
};

pub fn report(candidate: &Candidate, active: Option<&RevisionStatus>) -> String {
    let preview = candidate.preview.as_ref().map(preview);
    let canary = active.filter(|_| candidate.step > 0).map(|active| side_by_side(candidate, active));
    preview.into_iter().chain(canary).map(|section| format!("\n{section}")).collect()
}

fn preview(summary: &PreviewSummary) -> String {
    let effects = summary.effects.iter().map(|effect| {
        [format!("  {}", effect.action), effect.count.to_string(), effect.kind.clone(), effect.path.clone()]
    });
    format!("Previewed in {summary}\n{}", table(&effects.collect::<Vec<_>>()))
}

fn side_by_side(candidate: &Candidate, active: &RevisionStatus) -> String {
    let row = |title: &str, revision: &RevisionStatus, percent: u32, figures: Figures| {
        [
            title.into(),
            revision.revision.clone(),
            revision.version.clone(),
            format!("{percent}%"),
            figures.passes.to_string(),
            figures.failures.to_string(),
            figures.writes.to_string(),
        ]
    };
    let (title, share) = match candidate.rolled_back {
        Some(_) => ("rolled back", 0),
        None => ("candidate", candidate.percent.min(100)),
    };
    let figures = table(&[
        ["", "REVISION", "VERSION", "SHARE", "PASSES", "FAILURES", "WRITES"].map(String::from),
        row("active", active, 100 - share, candidate.active_figures),
        row(title, &candidate.record, share, candidate.figures),
    ]);
    match candidate.failed_before {
        0 => figures,
        count => format!("{figures}Objects that were failing before, and do not count against it: {count}\n"),
    }
}
