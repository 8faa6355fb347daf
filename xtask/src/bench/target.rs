//! Targets, and whether a measure meets them.

use std::collections::HashMap;

use super::{figure::Figure, measure::Measure};

#[derive(Clone)]
pub(super) enum Target {
    /// The figure is at most this.
    AtMost(Figure, f64),
    /// The figure is at most so many times a known value, which has this name.
    Within(Figure, f64, f64, &'static str),
    /// The figure is at most so many times that of an earlier case.
    WithinCase(Figure, f64, String),
    /// An earlier case's figure is at least so many times ours.
    Beats(Figure, f64, String),
}

impl Target {
    /// None if it compares with a case that was left out or failed, or if a figure is missing.
    pub(super) fn verdict(
        &self,
        ours: &Measure,
        earlier: &HashMap<&str, Measure>,
    ) -> Option<String> {
        let within = |figure: Figure, bound: f64, base: f64, name: &str| {
            let ratio = figure.of(ours)? / base;
            let text = format!("{} {ratio:.3} × {name} (≤ {bound:.2})", figure.name());
            Some((text, ratio <= bound))
        };
        let (text, is_met) = match *self {
            Self::AtMost(figure, bound) => (
                format!("{} ≤ {bound}", figure.name()),
                figure.of(ours)? <= bound,
            ),
            Self::Within(figure, bound, base, name) => within(figure, bound, base, name)?,
            Self::WithinCase(figure, bound, ref case) => {
                let base = figure.of(earlier.get(case.as_str())?)?;
                within(figure, bound, base, &format!("“{case}”"))?
            }
            Self::Beats(figure, bound, ref case) => {
                let ratio = figure.of(earlier.get(case.as_str())?)? / figure.of(ours)?;
                let text = format!("{} 1/{ratio:.2} of “{case}” (≤ 1/{bound})", figure.name());
                (text, ratio >= bound)
            }
        };
        let verdict = if is_met { "met" } else { "**missed**" };
        Some(format!("{text} {verdict}"))
    }
}
