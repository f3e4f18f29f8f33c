//! Algorithm 1 as printed, for any approach, and the tail that carries it to the limit.

use rand::RngExt;
use rand_distr::Exp1;

use super::plan::Plan;
use super::population::Weighted;
use super::{Approach, Batch, Moments, Prior, Sample, Shortcut, Statistic};
use crate::{Error, Result};

/// A draw larger than this would overflow the sum of squares.
const RUNAWAY: f64 = 1e140;

/// Runs each chain of a batch through [`Chain`](super::Chain).
pub(super) fn one_by_one<'a>(
    approach: &'a dyn Approach,
    sample: &'a Sample,
    plan: &Plan,
) -> Result<Shortcut<'a>> {
    let observed = sample.values_for("this statistic at this depth")?;
    let (steps, tail, prior) = (plan.steps.unwrap_or(0), plan.tail, approach.properties().prior);
    Ok(Box::new(move |batch| {
        // A mean or a variance without a tail needs only running sums, however deep the chain.
        let keep = tail || !batch.statistic.is_moment();
        let mut completed = if keep { observed.to_vec() } else { Vec::new() };
        for _ in 0..batch.chains {
            completed.truncate(observed.len());
            let sums = generate(approach, batch, steps, keep.then_some(&mut completed))?;
            for (column, sums) in sums.iter().enumerate() {
                let statistic = sums.record_moments(batch, column, steps, prior);
                batch.outcomes.statistics.extend((!keep).then_some(statistic));
            }
            if keep {
                record_completed(batch, &completed, tail)?;
            }
        }
        Ok(())
    }))
}

/// Sums of generated values and their squares, measured from the observed mean.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub first: f64,
    pub second: f64,
}

impl Sums {
    pub fn with(self, deviation: f64) -> Self {
        Self { first: self.first + deviation, second: self.second + deviation * deviation }
    }

    /// Records the model's mean and the generated values' variance about it, for the diagnostic.
    /// Returns the completed sample's variance if that is the statistic, and otherwise that mean.
    pub fn record_moments(self, batch: &mut Batch<'_>, column: usize, steps: u64, prior: Prior) -> f64 {
        let (data, rows, steps) = (batch.sample.moments()[column], batch.sample.rows() as f64, steps as f64);
        let shift = self.first / (rows + steps);
        let mean = prior.mean(data.mean + shift, rows + steps);
        batch
            .outcomes
            .moments
            .push(Moments { mean, variance: self.second / steps - (mean - data.mean).powi(2) });
        match batch.statistic {
            Statistic::Variance => {
                ((rows * data.variance + self.second) / (rows + steps) - shift * shift).max(0.0)
            }
            _ => mean,
        }
    }
}

/// Lines 3 to 8 of Algorithm 1.
fn generate(
    approach: &dyn Approach,
    batch: &mut Batch<'_>,
    steps: u64,
    mut completed: Option<&mut Vec<f64>>,
) -> Result<Vec<Sums>> {
    const STEPS_BETWEEN_CHECKS: usize = 128;
    let (observed, columns) = (batch.sample.moments(), batch.sample.columns());
    let mut chain = approach.start(&mut batch.random)?;
    let mut block = vec![0.0; STEPS_BETWEEN_CHECKS * columns];
    let mut sums = vec![Sums::default(); columns];
    for done in (0..steps).step_by(STEPS_BETWEEN_CHECKS) {
        batch.check()?;
        let block = &mut block[..(steps - done).min(STEPS_BETWEEN_CHECKS as u64) as usize * columns];
        chain.extend(&mut batch.random, columns, block)?;
        if let Some(at) = block.iter().position(|value| value.is_nan() || value.abs() > RUNAWAY) {
            let (name, value, step) = (approach.name(), block[at], done + (at / columns) as u64 + 1);
            return Err(Error::Diverged(format!("{name} diverged: it drew {value:e} at step {step}")));
        }
        for (column, (sums, data)) in sums.iter_mut().zip(observed).enumerate() {
            *sums = block[column..]
                .iter()
                .step_by(columns)
                .fold(*sums, |sums, value| sums.with(value - data.mean));
        }
        if let Some(completed) = &mut completed {
            completed.extend_from_slice(block);
        }
    }
    Ok(sums)
}

/// Records the statistic of a completed sample.
///
/// The tail is the urn over its n rows, whose limit weights them by Dirichlet(1, …, 1). That adds
/// variance / (n + 1) to the mean, as the steps not taken would (Fong and Yiu, arXiv 2410.17692), serves
/// every statistic, and cannot leave the support.
fn record_completed(batch: &mut Batch<'_>, values: &[f64], tail: bool) -> Result<()> {
    let columns = batch.sample.columns();
    let weights: Option<Vec<f64>> =
        tail.then(|| (0..values.len() / columns).map(|_| batch.random.sample(Exp1)).collect());
    let rows = Weighted { values, columns, weights: weights.as_deref() };
    batch.statistic.of_weighted(&rows, batch.sample.rows(), &mut batch.outcomes.statistics)
}
