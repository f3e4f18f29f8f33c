//! A model's own learners and training, as the learner of a chain.

use std::time::Instant;

use igmc_nn::Trainer;
use ndarray::{Array2, s};

use super::{Forecast, Learner, Lesson, Outputs};
use crate::data::{Dataset, Features};
use crate::folds::{Assignment, Folds};
use crate::learners::Trained;
use crate::learners::network::Plan;
use crate::methods::settings::FitSettings;
use crate::predictor::Predictor;
use crate::problem::{Choices, Problem, TargetScale};
use crate::stack::Stack;
use crate::{Result, Runner};

/// Trains one member as a model's members were trained, but on every row.
pub struct ModelLearner {
    data: Dataset,
    queries: Features,
    /// The settings and the weights, with no members.
    stack: Stack,
    choices: Choices,
    scale: TargetScale,
    /// Query × target. A network's own σ is fitted to its training rows, so it is too small to generate with.
    calibrated_noise: Option<Array2<f64>>,
}

impl ModelLearner {
    /// The learner behind `predictor`, which was fitted to `data` with `settings`. For any method but IGMC it
    /// is the network that IGMC chooses with those settings.
    pub fn new(
        predictor: &Predictor,
        data: Dataset,
        settings: &FitSettings,
        queries: Features,
        runner: &Runner,
    ) -> Result<Self> {
        if predictor.learners().is_empty() {
            return Err(crate::Error::Setting(
                "the model's learner is your own; give it to igmc.retrain".into(),
            ));
        }
        let said = predictor.predict(&queries, runner)?.distribution;
        let calibrated_noise = (!said.is_classification()).then(|| said.moments().aleatoric);
        let (choices, scale) = (settings.choices(), predictor.target_scale.clone());
        let stack = match predictor.posterior().stack() {
            Some(stack) => stack.untrained(),
            None => {
                let problem = Problem::new(data.clone(), &choices)?;
                Stack::of_network(Plan::choose(&problem, &Folds::usual(&problem)?, &[], runner)?).untrained()
            }
        };
        Ok(Self { data, queries, stack, choices, scale, calibrated_noise })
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
        let problem = Problem::scaled(data, &self.choices, self.scale.clone());
        let member = self.stack.retrained(&problem, &[Assignment { rows, seed: lesson.seed }], runner)?;
        let mut mean = member.pooled(&[0], &self.queries.select(asked)).mean;
        for (mut column, (offset, scale)) in
            mean.columns_mut().into_iter().zip(self.scale.offsets.iter().zip(&self.scale.scales))
        {
            column.mapv_inplace(|value| offset + scale * value);
        }
        Ok(mean)
    }
}

impl Learner for ModelLearner {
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

    /// Times the first steps of a network, and the other learners on some of the rows, on one thread.
    fn seconds(&self, runner: &Runner) -> Result<Option<f64>> {
        let rows = Vec::from_iter(0..self.data.rows().min(4096));
        let problem = Problem::scaled(self.data.select(&rows), &self.choices, self.scale.clone());
        let (alone, mut seconds) = (Runner::new(Some(1))?, 0.0);
        for part in &self.stack.parts {
            let started = Instant::now();
            let share_done = if let Trained::Network(members) = &part.learner {
                let Plan { network, head, recipe } = members.plan();
                alone.install(|| {
                    let (mut trainer, mut steps) =
                        (Trainer::new(network, *head, *recipe, problem.examples(), rows.clone(), 0), 0.0);
                    while trainer.steps_left() > 0 && started.elapsed().as_secs_f64() < 0.2 {
                        runner.check()?;
                        trainer.step()?;
                        steps += 1.0;
                    }
                    Ok::<_, crate::Error>(steps / recipe.steps(self.data.rows()) as f64)
                })?
            } else {
                part.learner.untrained().train(
                    &problem,
                    &[Assignment { rows: rows.clone(), seed: 0 }],
                    &alone,
                )?;
                rows.len() as f64 / self.data.rows() as f64
            };
            seconds += started.elapsed().as_secs_f64() / share_done;
        }
        Ok(Some(seconds))
    }
}
