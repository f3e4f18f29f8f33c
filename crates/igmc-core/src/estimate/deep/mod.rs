//! Small deep generative models of one or several numbers, optionally given inputs.
//!
//! They serve Algorithm 1 as the families `vae`, `gan` and `diffusion`, and Algorithm 2 as a learner for
//! regression: fit on inputs and targets, draw at a query, add the draw, and refit.

mod diffusion;
mod gan;
mod net;
mod vae;
mod warp;

use igmc_nn::{Noise, Schedule};
use ndarray::{Array2, ArrayView2, Axis};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::net::{BATCH, Rows};
use self::warp::Warp;
use super::Moments;
use crate::random::{Generator, derive_seed, stream};
use crate::{Error, Result, Runner};

/// The most target columns. The networks are sized for a few.
const MOST_TARGETS: usize = 32;
/// The steps of a warm start, and its learning rate as a share of the first fit's.
const REFIT: (usize, f32) = (40, 0.1);

/// The kind of network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A variational autoencoder (Kingma and Welling).
    Vae,
    /// A generative adversarial network (Goodfellow et al.).
    Gan,
    /// A denoising diffusion model (Ho et al.).
    Diffusion,
}

/// Where a training run has got to.
#[derive(Clone, Copy)]
struct Stage {
    /// The learning rate, as a share of the full one.
    rate: f32,
    /// From 0 to 1 over the first fit, and 1 after it.
    progress: f32,
}

/// Networks that learn standardised targets given inputs, a batch at a time.
trait Generative: Send + Sync {
    /// The steps of a fit from scratch.
    fn steps(&self) -> usize;
    fn train(&mut self, inputs: &Rows, targets: &Rows, noise: &mut Noise, stage: Stage);
    fn generate(&mut self, inputs: &Rows, noise: &mut Noise) -> Rows;
    fn duplicate(&self) -> Box<dyn Generative>;
}

/// A fitted generative model of targets given inputs.
pub struct DeepModel {
    networks: Box<dyn Generative>,
    inputs: usize,
    /// Each target's scale at the first fit, which the networks are tied to.
    warps: Vec<Warp>,
    /// Added to every draw, so that the model's mean is the data's.
    offsets: Vec<f64>,
}

impl Clone for DeepModel {
    fn clone(&self) -> Self {
        let (warps, offsets) = (self.warps.clone(), self.offsets.clone());
        Self { networks: self.networks.duplicate(), inputs: self.inputs, warps, offsets }
    }
}

impl DeepModel {
    /// Trains from scratch on one thread. Both arrays are row × column.
    ///
    /// `inputs` should have a spread of about 1, and may have no columns. `targets` are in any units.
    pub fn fit(
        kind: Kind,
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f64>,
        seed: u64,
        runner: &Runner,
    ) -> Result<Self> {
        let (widths, columns) = ((inputs.ncols(), targets.ncols()), targets.ncols());
        if !(1..=MOST_TARGETS).contains(&columns) {
            return Err(Error::Limit(format!(
                "a deep generative model takes 1 to {MOST_TARGETS} columns, not {columns}"
            )));
        }
        let networks: Box<dyn Generative> = match kind {
            Kind::Vae => Box::new(vae::Vae::new(widths, seed)?),
            Kind::Gan => Box::new(gan::Gan::new(widths, seed)?),
            Kind::Diffusion => Box::new(diffusion::Diffusion::new(widths, seed)?),
        };
        check_data(inputs, targets, widths)?;
        let warp = |(column, values)| {
            Warp::fit(values).ok_or_else(|| Error::Data(format!("target {column} has no spread to learn")))
        };
        let warps = (1..).zip(targets.columns()).map(warp).collect::<Result<_>>()?;
        let mut model = Self { networks, inputs: inputs.ncols(), warps, offsets: vec![0.0; columns] };

        let steps = model.networks.steps();
        let stage = |progress| Stage { rate: Schedule::OneCycle.factor(progress), progress };
        model.train(
            inputs,
            targets,
            (0..steps).map(|step| stage(step as f32 / steps as f32)),
            seed,
            runner,
        )?;
        model.centre(inputs, targets, seed)?;
        Ok(model)
    }

    /// Trains briefly from the current weights, on data that has grown by a little.
    pub fn refit(
        &mut self,
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f64>,
        seed: u64,
        runner: &Runner,
    ) -> Result<()> {
        check_data(inputs, targets, (self.inputs, self.warps.len()))?;
        self.tune(inputs, targets, seed, runner)?;
        self.centre(inputs, targets, seed)
    }

    /// One draw of the targets for each row of `inputs`.
    pub fn draw(&mut self, inputs: ArrayView2<f32>, random: &mut Generator) -> Result<Array2<f64>> {
        check_inputs(inputs, self.inputs)?;
        let mut noise = Noise::new(random.random());
        let mut draws = Array2::zeros((inputs.nrows(), self.warps.len()));
        for (inputs, mut draws) in
            inputs.axis_chunks_iter(Axis(0), BATCH).zip(draws.axis_chunks_iter_mut(Axis(0), BATCH))
        {
            let inputs = Rows::from_fn(inputs.nrows(), self.inputs, |row, column| inputs[[row, column]]);
            let generated = self.networks.generate(&inputs, &mut noise);
            for (column, (warp, offset)) in self.warps.iter().zip(&self.offsets).enumerate() {
                let draws = draws.column_mut(column).into_iter().enumerate();
                draws.for_each(|(row, draw)| *draw = offset + warp.undo(generated.at(row, column)));
            }
        }
        match draws.iter().find(|draw| !draw.is_finite()) {
            Some(draw) => {
                Err(Error::Diverged(format!("training diverged: the model draws {draw}; try another seed")))
            }
            None => Ok(draws),
        }
    }

    /// A warm start that leaves the mean to the caller.
    pub(super) fn tune(
        &mut self,
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f64>,
        seed: u64,
        runner: &Runner,
    ) -> Result<()> {
        let (steps, rate) = REFIT;
        let stage =
            |step| Stage { rate: rate * Schedule::Cosine.factor(step as f32 / steps as f32), progress: 1.0 };
        self.train(inputs, targets, (0..steps).map(stage), seed, runner)
    }

    fn train(
        &mut self,
        inputs: ArrayView2<f32>,
        targets: ArrayView2<f64>,
        stages: impl Iterator<Item = Stage>,
        seed: u64,
        runner: &Runner,
    ) -> Result<()> {
        let (mut random, mut noise) =
            (stream(seed, "deep batches", 0), Noise::new(derive_seed(seed, "deep noise", 0)));
        let warped = Rows::from_fn(targets.nrows(), self.warps.len(), |row, column| {
            self.warps[column].apply(targets[[row, column]])
        });
        for stage in stages {
            runner.check()?;
            let rows: [usize; BATCH] =
                std::array::from_fn(|_| random.random_range(0..targets.nrows() as u64) as usize);
            let inputs = Rows::from_fn(BATCH, self.inputs, |row, column| inputs[[rows[row], column]]);
            let targets = Rows::from_fn(BATCH, self.warps.len(), |row, column| warped.at(rows[row], column));
            self.networks.train(&inputs, &targets, &mut noise, stage);
        }
        Ok(())
    }

    /// Shifts the model so that its mean over the training inputs is the targets', as Theorem 1 asks.
    fn centre(&mut self, inputs: ArrayView2<f32>, targets: ArrayView2<f64>, seed: u64) -> Result<()> {
        // Many draws for each row keep the noise of this estimate well under the standard error.
        let repeats = (16_384 / inputs.nrows()).max(1);
        let rows: Vec<_> = (0..inputs.nrows()).cycle().take(repeats * inputs.nrows()).collect();
        let draws = self.draw(inputs.select(Axis(0), &rows).view(), &mut stream(seed, "deep centre", 0))?;
        for ((offset, data), model) in
            self.offsets.iter_mut().zip(column_moments(targets)).zip(column_moments(draws.view()))
        {
            *offset += data.mean - model.mean;
        }
        Ok(())
    }
}

fn check_inputs(inputs: ArrayView2<f32>, columns: usize) -> Result<()> {
    if inputs.ncols() != columns {
        return Err(Error::Data(format!("the model takes {columns} inputs, not {}", inputs.ncols())));
    }
    require_finite(inputs, "input")
}

fn check_data(inputs: ArrayView2<f32>, targets: ArrayView2<f64>, columns: (usize, usize)) -> Result<()> {
    let (found, wanted) = (targets.dim(), (inputs.nrows(), columns.1));
    if found != wanted || targets.is_empty() {
        return Err(Error::Data(format!(
            "the targets are {found:?}; they must be {wanted:?}, and not empty"
        )));
    }
    check_inputs(inputs, columns.0)?;
    require_finite(targets, "target")
}

fn require_finite<T: Copy + Into<f64>>(values: ArrayView2<T>, what: &str) -> Result<()> {
    let mut cells = values.indexed_iter().map(|(at, &value)| (at, value.into()));
    cells.find(|(_, value)| !value.is_finite()).map_or(Ok(()), |((row, column), value)| {
        Err(Error::Data(format!("row {}, {what} {} is {value}; it must be finite", row + 1, column + 1)))
    })
}

pub(super) fn column_moments(values: ArrayView2<f64>) -> impl Iterator<Item = Moments> {
    (0..values.ncols())
        .map(move |column| Moments::of(values.column(column).iter().map(|&value| (value, 1.0))))
}
