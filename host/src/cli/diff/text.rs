//! What one pass would do, for a person to read.

use std::{fmt::Write, io::IsTerminal};

use anyhow::Result;

use crate::{
    cli::output::lines,
    model::Key,
    seam::{PreviewResult, effects::Verb},
    util::text::printable,
};

/// Escaped already, since its colours are control codes too.
pub fn of(pass: &PreviewResult) -> Result<String> {
    let coloured = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let controller =
        if pass.controller.is_empty() { String::new() } else { format!(", by {}", pass.controller) };
    let mut out = lines([format!("{} {}{controller}", pass.kind, pass.key)]);
    let mut line = |indent: usize, mark: char, text: String| {
        let text = printable(&text);
        let colour = [('+', 32), ('-', 31), ('~', 33), ('!', 31)]
            .into_iter()
            .find(|(known, _)| coloured && *known == mark);
        match colour {
            Some((_, colour)) => writeln!(out, "{:indent$}\x1b[{colour}m{mark} {text}\x1b[0m", ""),
            None => writeln!(out, "{:indent$}{mark} {text}", ""),
        }
    };
    for effect in &pass.effects {
        let mark = match effect.action {
            Verb::Create => '+',
            Verb::Change => '~',
            Verb::Delete => '-',
        };
        let cluster = if effect.cluster.is_empty() {
            String::new()
        } else {
            format!(", in the cluster of Secret {}", effect.cluster)
        };
        line(
            2,
            mark,
            format!(
                "{} {} {}{cluster}",
                effect.action.as_str(),
                effect.kind.kind,
                Key::new(&effect.namespace, &effect.name)
            ),
        )?;
        for field in &effect.fields {
            match (&field.from, &field.to) {
                (Some(from), Some(to)) => line(6, '~', format!("{}: {from} -> {to}", field.path)),
                (Some(from), None) => line(6, '-', format!("{}: {from}", field.path)),
                (None, Some(to)) => line(6, '+', format!("{}: {to}", field.path)),
                (None, None) => Ok(()),
            }?;
        }
    }
    for call in &pass.calls {
        match call.sent {
            true => line(2, '>', format!("sent {} {}", call.method, call.url)),
            false => line(
                2,
                '!',
                format!(
                    "incomplete: it would send {} {}, and what follows is unknown",
                    call.method, call.url
                ),
            ),
        }?;
    }
    for warning in &pass.warnings {
        line(2, '!', format!("warning: {warning}"))?;
    }
    if let Some(error) = &pass.error {
        line(2, '!', format!("error: {error}"))?;
    }
    Ok(out + "\n")
}
