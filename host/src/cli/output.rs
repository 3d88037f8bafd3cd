//! All that commands print: results on stdout, and messages on stderr. Much of the text is a plugin's, a registry's or
//! a server's, so control codes are escaped here.

use std::{fmt::Display, io::Write};

use anyhow::Result;

use crate::util::text::{printable, printable_lines};

/// Writes a result, as text or JSON. Build text that holds someone else's with [`lines`] or [`table`], so that it cannot
/// add lines of its own.
pub fn print(text: &str) -> Result<()> {
    print_verbatim(&printable_lines(text))
}

/// For YAML, scripts and colours, which escaping would damage. A reader that has seen enough, such as `head`, is no error.
pub fn print_verbatim(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes one message to stderr. Its later lines are indented, so none can pose as another message.
pub fn tell(message: impl Display) {
    writeln!(std::io::stderr(), "{}", printable_lines(&message.to_string()).replace('\n', "\n  ")).ok();
}

/// Exactly one line for each.
pub fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| printable(line.as_ref()).into_owned() + "\n").collect()
}

pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    lines(rows.iter().map(|row| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        cells.trim_end().to_owned()
    }))
}
