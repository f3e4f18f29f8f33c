//! A conditional VAE, GAN or diffusion model, as a learner of numbers.

use std::time::Instant;

use ndarray::{Array3, ArrayView2};

use super::{Forecast, Learner, Lesson, Outputs};
use crate::data::{Dataset, Features, Targets};
use crate::estimate::deep::{DeepModel, Kind};
use crate::random::stream;
use crate::{Error, Result, Runner};

/// The draws at each query, whose mean then errs by a thirtieth of the noise.
const DRAWS: usize = 1024;

/// Fits a deep generative model of the targets given the inputs, from scratch each time.
pub struct DeepLearner {
    kind: Kind,
    data: Dataset,
    queries: Features,
}

impl DeepLearner {
    /// A learner for a table whose targets are numbers and whose rows have equal weight.
    pub fn new(kind: Kind, data: Dataset, queries: Features) -> Result<Self> {
        if matches!(data.targets, Targets::Classes { .. }) || data.features.shape().is_image() {
            return Err(Error::Setting(
                "a VAE, GAN or diffusion learner predicts numbers from a table".into(),
            ));
        }
        if data.weights.is_some() {
            return Err(Error::Setting("a VAE, GAN or diffusion learner cannot weight its rows".into()));
        }
        if queries.shape() != data.features.shape() {
            return Err(Error::Data("the queries do not have the inputs of the training data".into()));
        }
        Ok(Self { kind, data, queries })
    }

    fn fit(&self, data: &Dataset, seed: u64, runner: &Runner) -> Result<DeepModel> {
        let Targets::Values { values, .. } = &data.targets else { unreachable!("`new` refuses classes") };
        let (inputs, targets) =
            (rows_of(data.features.values(), data.rows())?, rows_of(values, data.rows())?);
        DeepModel::fit(self.kind, inputs, targets, seed, runner)
    }
}

fn rows_of<T>(values: &[T], rows: usize) -> Result<ArrayView2<'_, T>> {
    ArrayView2::from_shape((rows, values.len() / rows.max(1)), values)
        .map_err(|cause| Error::Data(cause.to_string()))
}

impl Learner for DeepLearner {
    fn queries(&self) -> usize {
        self.queries.rows()
    }

    fn outputs(&self) -> Outputs {
        Outputs::of(&self.data.targets)
    }

    fn train(&self, lesson: &Lesson, runner: &Runner) -> Result<Forecast> {
        let mut model = self.fit(&lesson.appended_to(&self.data, &self.queries)?, lesson.seed, runner)?;
        let mut generator = stream(lesson.seed, "forecast", 0);
        let mut draws = Array3::zeros((lesson.asked.len(), self.outputs().count(), DRAWS));
        for (query, mut draws) in lesson.asked.clone().zip(draws.outer_iter_mut()) {
            let inputs = self.queries.select(&[query; DRAWS]);
            draws.assign(&model.draw(rows_of(inputs.values(), DRAWS)?, &mut generator)?.t());
            runner.check()?;
        }
        Ok(Forecast::Draws(draws))
    }

    fn seconds(&self, runner: &Runner) -> Result<Option<f64>> {
        let started = Instant::now();
        self.fit(&self.data, 0, runner).map(|_| Some(started.elapsed().as_secs_f64()))
    }
}
