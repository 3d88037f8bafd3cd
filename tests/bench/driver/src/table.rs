//! Figures, their ratios and their targets.

use crate::contender::Contender;

/// One figure from each round.
#[derive(Debug, Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
    }

    pub fn cell(&self) -> String {
        let extreme = |pick: fn(f64, f64) -> f64| self.0.iter().copied().reduce(pick).map(figure);
        match extreme(f64::min).zip(extreme(f64::max)) {
            None => String::new(),
            Some((least, most)) if least == most => least,
            Some((least, most)) => format!("{} ({least}–{most})", figure(self.median())),
        }
    }
}

/// The nearest rank among figures in ascending order.
pub fn percentile(sorted: &[f64], percent: usize) -> f64 {
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

/// With three significant digits, or all that come before the point.
pub fn figure(value: f64) -> String {
    let magnitude = if value > 0.0 { value.log10().floor() } else { 2.0 };
    format!("{value:.*}", (2.0 - magnitude).clamp(0.0, 3.0) as usize)
}

pub struct Row {
    pub title: String,
    /// In the order of [`Contender::ALL`]. Empty for one that has no part in it.
    pub samples: [Samples; 3],
    /// What Pintle's median is compared with, and its name.
    base: (f64, String),
    /// The highest ratio that meets it.
    target: Option<f64>,
}

impl Row {
    /// Compares Pintle with the peer that did better.
    pub fn new(title: impl Into<String>, samples: [Samples; 3]) -> Self {
        let peers = Contender::ALL[1..].iter().filter(|peer| !samples[**peer as usize].0.is_empty());
        let medians = peers.map(|peer| (samples[*peer as usize].median(), peer.name().to_owned()));
        let base = medians.min_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default();
        Self { title: title.into(), samples, base, target: None }
    }

    pub fn alone(title: impl Into<String>, pintle: Samples) -> Self {
        Self::new(title, [pintle, Samples::default(), Samples::default()])
    }

    pub fn against(self, base: f64, name: &str) -> Self {
        Self { base: (base, format!("{name} ({})", figure(base))), ..self }
    }

    pub fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    pub fn line(&self) -> String {
        let ratio = self.samples[0].median() / self.base.0;
        let verdict = |target| format!("{target} × {}", if ratio <= target { "met" } else { "**missed**" });
        let [pintle, kube_rs, go] = self.samples.each_ref().map(Samples::cell);
        let (Self { title, base: (_, base), .. }, target) =
            (self, self.target.map(verdict).unwrap_or_default());
        format!("| {title} | {pintle} | {kube_rs} | {go} | {} × {base} | {target} |\n", figure(ratio))
    }
}

pub fn markdown(rows: &[Row]) -> String {
    let names = Contender::ALL.map(Contender::name).join(" | ");
    let head = format!("| Median (range) | {names} | Pintle's ratio | Target |\n|---|---|---|---|---|---|\n");
    rows.iter().map(Row::line).fold(head, |table, line| table + &line)
}

/// `10,000` for 10000.
pub fn count(number: usize) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_judged_by_medians_against_the_better_peer() {
        let samples = || [vec![3.0, 9.0, 2.0], vec![5.0], vec![1.0, 3.0]].map(Samples);
        assert_eq!(
            Row::new("Time", samples()).at_most(1.1).line(),
            "| Time | 3.00 (2.00–9.00) | 5.00 | 2.00 (1.00–3.00) | 1.50 × controller-runtime | 1.1 × **missed** |\n"
        );
        let line = Row::new("Time", samples()).against(30.0, "the budget").at_most(0.1).line();
        assert!(line.ends_with("| 0.100 × the budget (30.0) | 0.1 × met |\n"), "{line}");
    }

    #[test]
    fn a_percentile_is_one_of_the_figures() {
        let figures: Vec<_> = (1..=200).map(f64::from).collect();
        assert_eq!([50, 99, 100].map(|percent| percentile(&figures, percent)), [100.0, 198.0, 200.0]);
    }
}
