//! Whether Φ kept to the data: drift and collapse.

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::population::{column_of, sum_of};
use super::{Moments, Properties, Sample};
use crate::{Error, Result};

/// How the chains behaved. With several columns, each figure is that of the column where it is worst.
///
/// A figure is absent where the data gives nothing to compare with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// How far the chains' means moved on average from the data's, in standard errors. Ideally 0.
    pub drift: Option<f64>,
    /// The deviation of generated values over that of the data. Ideally 1; near 0 is a collapse.
    pub spread: Option<f64>,
    /// How far the chains' means moved apart, over how far a Φ that learns from every draw moves them.
    /// Ideally 1; near 0, Φ ignores what it generates.
    pub response: Option<f64>,
}

/// Something wrong beyond chance. A fatal one ends the run.
struct Finding {
    fatal: bool,
    message: String,
}

/// The diagnostic and its warnings, or the cause of a bad failure.
pub(super) fn examine(
    outcomes: &[Moments],
    sample: &Sample,
    plan: &Plan,
    properties: &Properties,
    name: &str,
    unchecked: bool,
) -> Result<(Diagnostic, Vec<String>)> {
    let (mut worst, mut notes) = (Diagnostic::default(), Vec::new());
    for column in 0..sample.columns() {
        let chains = column_of(outcomes, sample.columns(), column);
        let evidence = Evidence::new(&chains, sample, column, plan, properties);
        let found = evidence.diagnostic;
        worst = Diagnostic {
            drift: [worst.drift, found.drift]
                .into_iter()
                .flatten()
                .max_by(|a, b| a.abs().total_cmp(&b.abs())),
            spread: [worst.spread, found.spread].into_iter().flatten().reduce(f64::min),
            response: [worst.response, found.response].into_iter().flatten().reduce(f64::min),
        };
        let place =
            if sample.columns() > 1 { format!(" in {}", sample.names()[column]) } else { String::new() };
        for Finding { fatal, message } in
            [evidence.drift(), evidence.spread(), evidence.response()].into_iter().flatten()
        {
            let message = format!("{name}{place} {message}");
            if fatal && !unchecked {
                let remedy = "Use another family, or ask for the result unchecked";
                return Err(Error::Diverged(format!("{message}. {remedy}")));
            }
            notes.push(message);
        }
    }
    Ok((worst, notes))
}

/// One column's figures, with what it takes to tell them from chance.
struct Evidence {
    diagnostic: Diagnostic,
    martingale: bool,
    chains: f64,
    rows: f64,
    /// The drift in units of its Monte Carlo error.
    drift_score: f64,
    /// The factor by which chance can move the spread, or `None` if too few values were drawn to judge.
    spread_slack: Option<f64>,
    frozen: bool,
}

impl Evidence {
    fn new(
        outcomes: &[Moments],
        sample: &Sample,
        column: usize,
        plan: &Plan,
        properties: &Properties,
    ) -> Self {
        let (data, rows, chains) = (sample.moments()[column], sample.rows() as f64, plan.chains as f64);
        let means = Moments::of_each(outcomes, |outcome| outcome.mean);
        let about_data = |outcome: &Moments| outcome.variance + (outcome.mean - data.mean).powi(2);
        let generated = (sum_of(outcomes, about_data) / chains).max(0.0);
        let observed = if sample.has_rows() { data.variance } else { 0.0 };

        // An urn's mean has variance σ² / (M + 1) · H / (M + H).
        let size = rows + properties.prior.count;
        let reached = plan.steps.map_or(1.0, |steps| steps as f64 / (size + steps as f64));
        let expected = generated / (size + 1.0) * reached;
        let shift = means.mean - properties.prior.mean(data.mean, rows);
        let standard_error = (observed / rows).max(means.variance).sqrt();

        let drawn = plan.steps.map_or(f64::INFINITY, |steps| steps as f64 * chains);
        let kurtosis = sample.kurtosis(column).max(3.0);
        let finite = |value: f64| Some(value).filter(|value| value.is_finite());
        Self {
            diagnostic: Diagnostic {
                drift: finite(shift / standard_error),
                spread: finite((generated / observed).sqrt()),
                response: finite((means.variance / expected).sqrt()),
            },
            martingale: properties.martingale,
            chains,
            rows,
            drift_score: shift.abs() / standard_error * chains.sqrt(),
            // A variance from n values has a relative error of √((kurtosis − 1) / n).
            spread_slack: (drawn >= 20.0 * kurtosis)
                .then(|| (1.0 + 3.0 * ((kurtosis - 1.0) / rows.min(drawn)).sqrt()).sqrt()),
            frozen: means.variance == 0.0,
        }
    }

    fn drift(&self) -> Option<Finding> {
        let drift = self.diagnostic.drift.filter(|_| !self.martingale && self.drift_score > 4.0)?;
        (drift.abs() > 0.3).then(|| Finding {
            fatal: drift.abs() > 1.0,
            message: format!(
                "drifts: its chains move the mean by {drift:+.2} standard errors on average, so the model's \
                 mean is not the data's"
            ),
        })
    }

    fn spread(&self) -> Option<Finding> {
        // Under this many rows a predictive distribution is rightly much wider than the data.
        const SETTLED_ROWS: f64 = 30.0;
        let (spread, slack) = self.diagnostic.spread.zip(self.spread_slack)?;
        let (fatal, verdict, result) = if spread * slack < 0.85 {
            (spread * slack < 0.5, "collapses", "narrow")
        } else if spread / slack > 2.0 && self.rows >= SETTLED_ROWS {
            (spread / slack > 10.0 && !self.martingale, "is wider than the data", "wide")
        } else {
            return None;
        };
        let message = format!(
            "{verdict}: it generates values with {spread:.2} times the data's deviation, so the interval is too {result}"
        );
        Some(Finding { fatal, message })
    }

    fn response(&self) -> Option<Finding> {
        if self.martingale || self.spread_slack.is_none() {
            return None;
        }
        if self.frozen {
            return Some(Finding {
                fatal: true,
                message: "collapses: every chain ends with the same mean".into(),
            });
        }
        let response = self.diagnostic.response?;
        let at_most = response * (1.0 + 3.0 / self.chains.sqrt());
        (at_most < 0.85).then(|| Finding {
            fatal: at_most < 0.6,
            message: format!(
                "learns too little from what it generates: its chains move apart {response:.2} times as far as \
                 they should, so the interval is too narrow"
            ),
        })
    }
}
