//! A panel of bars for each row that has a peer.

use crate::{
    contender::Contender,
    table::{Row, figure},
};

const COLOURS: [&str; 3] = ["#0b6e99", "#b5b5b5", "#7d7d7d"];
const PANEL: (usize, usize) = (440, 96);
const LONGEST_BAR: f64 = 240.0;

pub fn svg(rows: &[Row]) -> String {
    let shared = rows
        .iter()
        .filter(|row| row.samples[1..].iter().any(|samples| samples.0.iter().any(|figure| *figure > 0.0)));
    let panels: Vec<_> = shared.enumerate().map(|(place, row)| panel(place, row)).collect();
    let (width, height, panels) =
        (2 * PANEL.0 + 16, panels.len().div_ceil(2) * PANEL.1 + 44, panels.concat());
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="16" y="22" fill="#555">Medians. Shorter is better; each panel has its own scale, from zero.</text>
{panels}</svg>
"##
    )
}

fn panel(place: usize, row: &Row) -> String {
    let medians =
        row.samples.each_ref().map(|samples| if samples.0.is_empty() { 0.0 } else { samples.median() });
    let largest = medians.into_iter().fold(f64::MIN_POSITIVE, f64::max);
    let bar = |contender: Contender| {
        let (index, name) = (contender as usize, contender.name());
        let (y, length, colour) = (10 + 19 * index, medians[index] / largest * LONGEST_BAR, COLOURS[index]);
        format!(
            r#"<g transform="translate(118 {y})"><text x="-6" y="11" text-anchor="end">{name}</text><rect width="{length:.1}" height="14" fill="{colour}"/><text x="{:.1}" y="11">{}</text></g>"#,
            length + 5.0,
            figure(medians[index])
        )
    };
    let ran = Contender::ALL.into_iter().filter(|contender| !row.samples[*contender as usize].0.is_empty());
    let (x, y, bars) =
        (16 + place % 2 * PANEL.0, 52 + place / 2 * PANEL.1, ran.map(bar).collect::<Vec<_>>().join("\n"));
    format!(
        "<g transform=\"translate({x} {y})\"><text font-weight=\"bold\">{}</text>\n{bars}</g>\n",
        row.title
    )
}
