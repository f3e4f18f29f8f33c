//! Several learners, weighted by their out-of-fold predictions (Wolpert 1992; Breiman 1996).

mod weights;

use ndarray::{Array2, Axis, s};

use self::weights::Table;
use crate::data::Features;
use crate::folds::{Assignment, Folds, HeldOutSet, rows_of};
use crate::learners::network::Members;
use crate::learners::{LearnerKind, Trained};
use crate::problem::{MOST_MEMBERS, Problem};
use crate::{Error, Result, Runner};

/// A learner with less weight than this trains only enough members to leave out every row once. The second
/// is for one that is costly.
const WORTH_ALL_MEMBERS: [f64; 2] = [0.2, 0.9];
/// The most rows × outputs that the weights are fitted to.
const MOST_CELLS: usize = 100_000;

/// A learner and its weight.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Part {
    pub learner: Trained,
    pub weight: f64,
}

/// Learners whose weights sum to 1. A network stays even with no weight, for its curvature and its noise.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Stack {
    pub parts: Vec<Part>,
    /// The members of the folds. A learner may have only the first of them.
    pub members: usize,
    pub outputs: usize,
    pub classes: bool,
}

/// What some members of a stack say together. Each array is row × output.
pub(crate) struct Pooled {
    pub mean: Array2<f64>,
    /// What the disagreement of each learner's members adds to the variance of one member of the stack.
    pub within: Array2<f64>,
    /// The weighted variance of the learners' means.
    pub between: Array2<f64>,
    /// The noise variance, if a learner knows it.
    pub noise: Option<Array2<f64>>,
}

fn logarithm(probability: f64) -> f64 {
    probability.max(1e-300).ln()
}

impl Stack {
    /// Fits those of `kinds` that suit the problem.
    pub(crate) fn fit(
        problem: &Problem,
        folds: &Folds,
        kinds: &[LearnerKind],
        runner: &Runner,
    ) -> Result<Self> {
        let mut learners = Vec::new();
        for kind in kinds {
            learners.extend(kind.fit(problem, folds, &learners, runner)?);
        }
        let parts = Vec::from_iter(learners.into_iter().map(|learner| Part { learner, weight: 1.0 }));
        if parts.is_empty() {
            return Err(Error::Setting(
                "there are too many classes or inputs for those --learners; add network".into(),
            ));
        }
        let (outputs, classes) = (problem.data.targets.outputs(), problem.has_classes());
        let mut stack = Self { parts, members: folds.members(), outputs, classes };
        stack.weigh(problem, folds, runner)?;
        let earns = |part: &&mut Part| {
            part.weight >= WORTH_ALL_MEMBERS[usize::from(part.learner.is_costly(problem.data.rows()))]
        };
        for part in stack.parts.iter_mut().filter(earns) {
            part.learner.train(
                problem,
                &folds.assignments(part.learner.members()..folds.members()),
                runner,
            )?;
        }
        stack.weigh(problem, folds, runner).map(|()| stack)
    }

    /// One network's members, and nothing else.
    pub fn of_network(members: Members) -> Self {
        let (count, outputs, classes) =
            (members.parameters().len(), members.outputs(), members.has_classes());
        Self {
            parts: vec![Part { learner: Trained::Network(members), weight: 1.0 }],
            members: count,
            outputs,
            classes,
        }
    }

    fn weigh(&mut self, problem: &Problem, folds: &Folds, runner: &Runner) -> Result<()> {
        if self.parts.len() > 1 {
            let sets = folds.held_out_sets(self.members, (MOST_CELLS / self.outputs).max(2_000));
            let of_part = |part: &Part| {
                let mean = |who: &[usize], rows: &Features| {
                    self.moments(part, who, rows).0.slice_move(s![.., ..self.outputs])
                };
                out_of_fold(problem, &sets, mean, runner)
            };
            let (predictions, rows) =
                (self.parts.iter().map(of_part).collect::<Result<Vec<_>>>()?, rows_of(&sets));
            let table =
                Table::new(&predictions, &problem.data.targets.select(&rows), problem.scoring_weights(&rows));
            self.parts.iter_mut().zip(table.weights()?).for_each(|(part, weight)| part.weight = weight);
            self.parts.retain(|part| part.weight > 0.0 || part.learner.kind() == LearnerKind::Network);
        }
        Ok(())
    }

    /// The learners that have weight, with no members.
    pub(crate) fn untrained(&self) -> Self {
        let parts =
            self.weighted().map(|part| Part { learner: part.learner.untrained(), weight: part.weight });
        Self { parts: parts.collect(), members: 0, ..*self }
    }

    /// The same, trained on `assignments`.
    pub(crate) fn retrained(
        &self,
        problem: &Problem,
        assignments: &[Assignment],
        runner: &Runner,
    ) -> Result<Self> {
        let mut stack = Self { members: assignments.len(), ..self.untrained() };
        stack
            .parts
            .iter_mut()
            .try_for_each(|part| part.learner.train(problem, assignments, runner))
            .map(|()| stack)
    }

    pub(crate) fn weighted(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.weight > 0.0)
    }

    pub(crate) fn network(&self) -> Option<&Members> {
        self.parts
            .iter()
            .find_map(|part| if let Trained::Network(members) = &part.learner { Some(members) } else { None })
    }

    /// The members that every learner has.
    pub(crate) fn complete_members(&self) -> usize {
        self.parts.iter().map(|part| part.learner.members()).min().unwrap_or(0)
    }

    /// The mean and the variance of those of one learner's members that are in `who`.
    fn moments(&self, part: &Part, who: &[usize], rows: &Features) -> (Array2<f64>, Array2<f64>) {
        let who = Vec::from_iter(who.iter().copied().filter(|&member| member < part.learner.members()));
        let each = part.learner.predict(&who, rows);
        let mean = each[1..].iter().fold(each[0].clone(), |sum, one| sum + one) / each.len() as f64;
        let mut variance = Array2::zeros(mean.dim());
        for one in &each {
            ndarray::Zip::from(&mut variance)
                .and(one)
                .and(&mean)
                .for_each(|sum, one, mean| *sum += (one - mean).powi(2));
        }
        (mean, variance / (each.len() as f64 - 1.0).max(1.0))
    }

    /// What the members in `who` say, of which at least one is among the [complete](Self::complete_members).
    pub(crate) fn pooled(&self, who: &[usize], rows: &Features) -> Pooled {
        let zeros = || Array2::zeros((rows.rows(), self.outputs));
        let (mut pooled, mut means) =
            (Pooled { mean: zeros(), within: zeros(), between: zeros(), noise: None }, Vec::new());
        for part in self.parts.iter().filter(|part| part.weight > 0.0 || !self.classes) {
            let (mean, variance) = self.moments(part, who, rows);
            if mean.ncols() > self.outputs {
                pooled.noise = Some(mean.slice(s![.., self.outputs..]).to_owned());
            }
            pooled.within.scaled_add(part.weight.powi(2), &variance.slice(s![.., ..self.outputs]));
            means.push((part.weight, mean.slice_move(s![.., ..self.outputs])));
        }
        if let [(_, only)] = &mut means[..] {
            return Pooled { mean: std::mem::take(only), ..pooled };
        }
        for (weight, mean) in &means {
            let term = |value: f64| weight * if self.classes { logarithm(value) } else { value };
            pooled.mean.zip_mut_with(mean, |sum, &value| *sum += term(value));
        }
        if self.classes {
            pooled.mean.mapv_inplace(f64::exp);
            pooled.mean /= &pooled.mean.sum_axis(Axis(1)).insert_axis(Axis(1));
        }
        means
            .iter()
            .for_each(|(weight, mean)| pooled.between.scaled_add(*weight, &(mean - &pooled.mean).pow2()));
        pooled
    }

    /// The learners and their settings, as names and values to show.
    pub(crate) fn facts(&self) -> Vec<(String, String)> {
        let weights =
            Vec::from_iter(self.weighted().map(|part| format!("{} {:.2}", part.learner.kind(), part.weight)));
        let own = [("learners".into(), weights.join(", ")), ("members".into(), self.members.to_string())];
        own.into_iter().chain(self.parts.iter().flat_map(|part| part.learner.facts())).collect()
    }

    /// Whether what was read from a file fits together, and suits such `rows`.
    pub(crate) fn suits(&self, rows: &Features) -> bool {
        let suits = |part: &Part| part.weight >= 0.0 && part.learner.suits(rows, self.outputs, self.classes);
        self.parts.iter().all(suits)
            && (self.parts.iter().map(|part| part.weight).sum::<f64>() - 1.0).abs() < 1e-6
            && self.parts.iter().all(|part| part.learner.members() <= self.members)
            && self.members <= MOST_MEMBERS
    }
}

/// The row × output values that `predict` gives for each set's members and rows, one set after another.
pub(crate) fn out_of_fold(
    problem: &Problem,
    sets: &[HeldOutSet],
    predict: impl Fn(&[usize], &Features) -> Array2<f64> + Sync,
    runner: &Runner,
) -> Result<Array2<f64>> {
    let parts = runner.map(sets.len(), |set| {
        Ok(predict(&sets[set].members, &problem.data.features.select(&sets[set].rows)))
    })?;
    Ok(joined(&parts))
}

/// The rows of `parts`, of which there is at least one.
pub(crate) fn joined(parts: &[Array2<f64>]) -> Array2<f64> {
    ndarray::concatenate(Axis(0), &Vec::from_iter(parts.iter().map(|part| part.view())))
        .expect("the parts are equally wide")
}
