//! Algorithm 2 on a model's own data, with a checkpoint if one is wanted.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Model;
use crate::checkpoint::{self, Checkpoint};
use crate::data::{Dataset, Features};
use crate::estimate::deep::Kind;
use crate::retrain::{Chain, DeepLearner, Learner, ModelLearner, Outputs, RetrainSettings, Retrained, Run};
use crate::table::counted;
use crate::{Error, Result, Runner, write};

/// The learners that igmc brings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum LearnerName {
    /// The model's own learners and training
    #[default]
    Network,
    /// A conditional variational autoencoder, for numbers
    Vae,
    /// A conditional generative adversarial network, for numbers
    Gan,
    /// A conditional diffusion model, for numbers
    Diffusion,
}

/// What to retrain, and which of the chains to run where.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retraining<'a> {
    /// The size of the run.
    pub settings: RetrainSettings,
    /// What is trained at every step.
    pub learner: LearnerName,
    /// A folder that keeps the chains as they grow, and may hold some already.
    pub checkpoint: Option<&'a Path>,
    /// (I, N): run only part I, from 1, of N. It needs a checkpoint.
    pub part: Option<(usize, usize)>,
}

impl Model {
    /// Measures the uncertainty at `queries` by retraining on `data`, the model's [`training_set`](Self::training_set).
    ///
    /// `note` is told how long that will take. A run of one part has no result.
    pub fn retrain(
        &self,
        data: Dataset,
        queries: Features,
        retraining: &Retraining,
        runner: &Runner,
        note: Option<&dyn Fn(&str)>,
    ) -> Result<Option<Retrained>> {
        let &Retraining { settings, learner, checkpoint, part } = retraining;
        if part.is_some_and(|(part, of)| checkpoint.is_none() || !(1..=of).contains(&part)) {
            return Err(Error::Setting("part I of N needs a checkpoint, and I from 1 to N".into()));
        }
        let run = Run::new(queries.rows(), Outputs::of(&data.targets), &settings)?;
        let open = |folder| {
            Checkpoint::open(folder, checkpoint::identity(self, &queries, &format!("{learner:?}")), &run)
        };
        let checkpoint = checkpoint.map(open).transpose()?;
        let started = checkpoint.as_ref().map_or(Ok(Vec::new()), Checkpoint::chains)?;
        let learner: Box<dyn Learner> = match learner {
            LearnerName::Network => {
                Box::new(ModelLearner::new(&self.predictor, data, &self.settings, queries, runner)?)
            }
            LearnerName::Vae => Box::new(DeepLearner::new(Kind::Vae, data, queries)?),
            LearnerName::Gan => Box::new(DeepLearner::new(Kind::Gan, data, queries)?),
            LearnerName::Diffusion => Box::new(DeepLearner::new(Kind::Diffusion, data, queries)?),
        };
        let wanted = |index: usize| part.is_none_or(|(part, of)| index % of == part - 1);
        if let Some(note) = note {
            announce(&run, &started, &wanted, &*learner, runner, note)?;
        }
        let save = |chain: &Chain| checkpoint.as_ref().map_or(Ok(()), |checkpoint| checkpoint.save(chain));
        let chains = run.advance(&*learner, started, &wanted, &save, runner)?;
        part.is_none().then(|| run.summarise(chains)).transpose()
    }
}

/// Says how long the run will take.
fn announce(
    run: &Run,
    started: &[Chain],
    wanted: &dyn Fn(usize) -> bool,
    learner: &dyn Learner,
    runner: &Runner,
    note: &dyn Fn(&str),
) -> Result<()> {
    let done: usize = started.iter().filter(|chain| wanted(chain.index())).map(Chain::steps).sum();
    let chains = (0..run.chain_count()).filter(|&index| wanted(index)).count();
    let left = (chains * run.settings().depth).saturating_sub(done);
    if done > 0 {
        note(&format!("the checkpoint holds {}", counted(done, "training")));
    }
    if let Some(seconds) = if left > 0 { learner.seconds(runner)? } else { None } {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = runner.threads().min(cores).min(chains);
        let total = Duration::from_secs_f64((seconds * left as f64 / threads as f64).clamp(1.0, 1e15));
        note(&format!(
            "expected time: about {}, for {} of {} s each on {}",
            indicatif::HumanDuration(total),
            counted(left, "training"),
            write::readable(seconds),
            counted(threads, "thread"),
        ));
    }
    Ok(())
}
