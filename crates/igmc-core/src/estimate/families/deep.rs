//! A deep generative model as Φ.
//!
//! It is trained once. Each chain then draws a block of rows, trains a little more on the longer sample,
//! and repeats. Left alone, a model that learns from itself drifts and collapses, so two things hold it to
//! Theorem 1's condition at every step. Its draws come from a pool that is moved and scaled to the sample's
//! mean, and to its variance or the quantile wanted.
//! Between refits it learns as an urn does, by drawing the block's own rows again.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut1};
use rand::RngExt;

use super::Family;
use super::bootstrap::check_quantile_in_reach;
use crate::estimate::deep::{DeepModel, Kind, column_moments};
use crate::estimate::population::Weighted;
use crate::estimate::{Approach, Chain, EstimateSettings, Properties, Sample, Statistic};
use crate::random::Generator;
use crate::{Error, Result, Runner};

/// With fewer rows the posterior is too narrow, as the plain urn's is.
const FEWEST_ROWS: u64 = 30;
/// Every chain holds a copy of the sample.
const MOST_VALUES: usize = 1_000_000;
/// The sample grows by this share between refits.
const BLOCK: f64 = 0.25;
const POOL: usize = 1024;
/// A model whose deviation is off by more than this factor has failed, and scaling would only hide it.
const WORST_SPREAD: f64 = 4.0;

pub(super) struct Deep<'a> {
    family: Family,
    sample: &'a Sample,
    model: DeepModel,
    /// The quantile that is being estimated, if one is.
    share: Option<f64>,
    unchecked: bool,
    runner: Runner,
}

fn no_inputs(rows: usize) -> Array2<f32> {
    Array2::zeros((rows, 0))
}

fn as_rows(values: &[f64], columns: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((values.len() / columns, columns), values).expect("whole rows")
}

/// Moves the pool's quantile to the data's, and scales each side of it so that their means agree too.
///
/// A network that misses a long tail has the wrong variance, and scaling to that would carry the quantile off.
fn pin_quantile(mut pool: ArrayViewMut1<f64>, data: ArrayView1<f64>, share: f64) {
    let describe = |values: ArrayView1<f64>| {
        let values = values.to_vec();
        let pivot = Weighted { values: &values, columns: 1, weights: None }.quantile(0, share);
        let reach = |side: f64| values.iter().map(|value| (side * (value - pivot)).max(0.0)).sum::<f64>();
        (pivot, [-1.0, 1.0].map(|side| reach(side) / values.len() as f64))
    };
    let ((from, have), (to, want)) = (describe(pool.view()), describe(data));
    pool.mapv_inplace(|value| {
        let side = usize::from(value > from);
        if value == from { to } else { to + (value - from) / have[side] * want[side] }
    });
}

impl<'a> Deep<'a> {
    pub fn fit(
        family: Family,
        kind: Kind,
        sample: &'a Sample,
        settings: &EstimateSettings,
        runner: &Runner,
    ) -> Result<Self> {
        sample.require_spread(&family.to_string(), FEWEST_ROWS)?;
        check_quantile_in_reach(sample, settings)?;
        if sample.values().len() > MOST_VALUES {
            let count = sample.values().len();
            return Err(Error::Limit(format!(
                "the {family} family takes {MOST_VALUES} values, not {count}; use the bootstrap family"
            )));
        }
        let targets = as_rows(sample.values(), sample.columns());
        let model = DeepModel::fit(kind, no_inputs(targets.nrows()).view(), targets, settings.seed, runner)?;
        let share = if let Statistic::Quantile(share) = settings.statistic { Some(share) } else { None };
        Ok(Self { family, sample, model, share, unchecked: settings.unchecked, runner: runner.clone() })
    }

    /// Draws from `model` that have exactly the mean of `completed`, and its variance or its quantile.
    fn pool(&self, model: &mut DeepModel, completed: &[f64], random: &mut Generator) -> Result<Array2<f64>> {
        let completed = as_rows(completed, self.sample.columns());
        let mut pool = model.draw(no_inputs(POOL).view(), random)?;
        let generated: Vec<_> = column_moments(pool.view()).collect();
        for (index, (model, data)) in generated.into_iter().zip(column_moments(completed)).enumerate() {
            let spread = (model.variance / data.variance).sqrt();
            if spread == 0.0 || !(self.unchecked || (WORST_SPREAD.recip()..WORST_SPREAD).contains(&spread)) {
                return Err(Error::Diverged(format!(
                    "{} {}: after {} rows it generates values with {spread:.2} times the data's deviation. Use \
                     another family, or ask for the result unchecked",
                    self.family,
                    if spread < 1.0 { "collapses" } else { "diverges" },
                    completed.nrows()
                )));
            }
            match self.share {
                Some(share) => pin_quantile(pool.column_mut(index), completed.column(index), share),
                None => {
                    pool.column_mut(index).mapv_inplace(|value| data.mean + (value - model.mean) / spread)
                }
            }
        }
        Ok(pool)
    }
}

impl Approach for Deep<'_> {
    fn name(&self) -> String {
        self.family.to_string()
    }

    fn start(&self, random: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        let (mut model, completed) = (self.model.clone(), self.sample.values().to_vec());
        let pool = self.pool(&mut model, &completed, random)?;
        Ok(Box::new(DeepChain { deep: self, model, completed, pool, fitted: self.sample.rows() }))
    }

    fn properties(&self) -> Properties {
        let steps = Some((2 * self.sample.rows()).min(2000));
        Properties { martingale: true, chains: 200, steps, ..Properties::default() }
    }
}

struct DeepChain<'a> {
    deep: &'a Deep<'a>,
    model: DeepModel,
    /// Row × column.
    completed: Vec<f64>,
    pool: Array2<f64>,
    /// The rows that the model has been trained on.
    fitted: u64,
}

impl Chain for DeepChain<'_> {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let completed = as_rows(&self.completed, observation.len());
        let rows = completed.nrows() as u64;
        if (rows - self.fitted) as f64 >= BLOCK * self.fitted as f64 {
            self.model.tune(
                no_inputs(completed.nrows()).view(),
                completed,
                random.random(),
                &self.deep.runner,
            )?;
            self.pool = self.deep.pool(&mut self.model, &self.completed, random)?;
            self.fitted = rows;
        }
        let source = match random.random_range(0..rows) {
            row if row >= self.fitted => completed.row(row as usize),
            _ => self.pool.row(random.random_range(0..POOL as u64) as usize),
        };
        observation.iter_mut().zip(source).for_each(|(slot, &value)| *slot = value);
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        self.completed.extend_from_slice(observation);
        Ok(())
    }
}
