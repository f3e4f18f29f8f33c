//! A model's own network and training, as a learner.

use std::time::Instant;

use igmc_nn::{Masks, Reach, Trainer, softmax};
use ndarray::{Array2, s};

use super::{Forecast, Learner, Lesson, Outputs};
use crate::data::{Dataset, Features};
use crate::methods::Fitted;
use crate::settings::FitSettings;
use crate::training::wild::tamed;
use crate::training::{Folds, Plan, Problem, TargetScale, outputs_of};
use crate::{Predictor, Result, Runner};

/// Trains one network as a model's members were trained, but on every row.
pub struct NetworkLearner {
    data: Dataset,
    queries: Features,
    plan: Plan,
    settings: FitSettings,
    scale: TargetScale,
    /// Query × target. A network's own σ is fitted to its training rows, so it is too small to generate with.
    calibrated_noise: Option<Array2<f64>>,
}

impl NetworkLearner {
    /// The learner behind `predictor`, which was fitted to `data` with `settings`. For any method but IGMC it
    /// is the network that IGMC chooses with those settings.
    pub fn new(
        predictor: &Predictor,
        data: Dataset,
        settings: &FitSettings,
        queries: Features,
        runner: &Runner,
    ) -> Result<Self> {
        let said = predictor.predict(&queries, runner)?.distribution;
        let calibrated_noise = (!said.is_classification()).then(|| said.moments().aleatoric);
        let plan = match &predictor.fitted {
            Fitted::Igmc(igmc) => igmc.linearised().members.plan().clone(),
            _ => {
                let problem = Problem::new(data.clone(), settings)?;
                Plan::choose(&problem, &Folds::usual(&problem)?, runner)?
            }
        };
        let (settings, scale) = (settings.clone(), predictor.target_scale.clone());
        let data = Dataset { targets: tamed(data.targets), ..data };
        Ok(Self { data, queries, plan, settings, scale, calibrated_noise })
    }

    /// Trains on some `rows` of the data and the lesson's. Returns `asked` × output: probabilities or means.
    pub(super) fn train_on(
        &self,
        mut rows: Vec<usize>,
        lesson: &Lesson,
        asked: &[usize],
        runner: &Runner,
    ) -> Result<Array2<f64>> {
        let data = lesson.appended_to(&self.data, &self.queries)?;
        rows.extend(self.data.rows()..data.rows());
        let job = runner.job("training", self.plan.recipe.steps(rows.len()) as u64);
        let problem = Problem::scaled(data, &self.settings, self.scale.clone());
        let parameters = self.plan.train(&problem, rows, lesson.seed, &job)?;
        let weights = self.plan.network.weights(&parameters, Reach::Outputs);
        let outputs = outputs_of(&weights, asked.iter().map(|&query| self.queries.row(query)), Masks::Off);

        let (count, width) = (self.outputs().count(), self.plan.network.outputs());
        let mut mean = Array2::zeros((asked.len(), count));
        let mut probabilities = vec![0.0; count];
        for (row, outputs) in outputs.chunks(width).enumerate() {
            if self.scale.scales.is_empty() {
                softmax(outputs, &mut probabilities);
                mean.row_mut(row).iter_mut().zip(&probabilities).for_each(|(mean, p)| *mean = *p);
            }
            for (target, (offset, scale)) in self.scale.offsets.iter().zip(&self.scale.scales).enumerate() {
                mean[[row, target]] = offset + scale * f64::from(outputs[target]);
            }
        }
        Ok(mean)
    }
}

impl Learner for NetworkLearner {
    fn queries(&self) -> usize {
        self.queries.rows()
    }

    fn outputs(&self) -> Outputs {
        Outputs::of(&self.data.targets)
    }

    fn train(&self, lesson: &Lesson, runner: &Runner) -> Result<Forecast> {
        let (rows, asked) = ((0..self.data.rows()).collect(), Vec::from_iter(lesson.asked.clone()));
        let mean = self.train_on(rows, lesson, &asked, runner)?;
        Ok(match &self.calibrated_noise {
            Some(noise) => {
                Forecast::Normal { mean, variance: noise.slice(s![lesson.asked.clone(), ..]).to_owned() }
            }
            None => Forecast::Classes(mean),
        })
    }

    /// Times the first steps of a training on one thread.
    fn seconds(&self, runner: &Runner) -> Result<Option<f64>> {
        let sample = self.data.select(&Vec::from_iter(0..self.data.rows().min(4096)));
        let (rows, problem) = (sample.rows(), Problem::scaled(sample, &self.settings, self.scale.clone()));
        let Plan { network, head, recipe } = &self.plan;
        Runner::new(Some(1))?.install(|| {
            let mut trainer =
                Trainer::new(network, *head, *recipe, problem.examples(), (0..rows).collect(), 0);
            let (started, mut steps) = (Instant::now(), 0.0);
            while trainer.steps_left() > 0 && started.elapsed().as_secs_f64() < 0.2 {
                runner.check()?;
                trainer.step()?;
                steps += 1.0;
            }
            Ok(Some(started.elapsed().as_secs_f64() / steps * recipe.steps(self.data.rows()) as f64))
        })
    }
}
