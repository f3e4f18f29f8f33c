//! The learners that a stack is made of. A new one is a file here, and a line in the list at the end.

mod link;

use std::fmt;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::data::Features;
use crate::folds::{Assignment, Folds};
use crate::problem::Problem;
use crate::{Result, Runner};

/// A way of learning with its settings chosen, and the members that have been trained by it.
///
/// What it serialises is stored in the model file.
pub(crate) trait Learner: Sized {
    /// Chooses the settings by held-out score, and trains the [`covering`](Folds::covering) members. It is `None`
    /// if this learner does not suit the problem. One that falls behind the `rivals` need not try hard.
    fn fit(problem: &Problem, folds: &Folds, rivals: &[Trained], runner: &Runner) -> Result<Option<Self>>;

    /// Trains a further member for each of `assignments`.
    fn train(&mut self, problem: &Problem, assignments: &[Assignment], runner: &Runner) -> Result<()>;

    /// The same settings with no members.
    fn untrained(&self) -> Self;

    /// Whether a member for so many `rows` takes long to train.
    fn is_costly(&self, _rows: usize) -> bool {
        false
    }

    /// How many members there are.
    fn members(&self) -> usize;

    /// For each member in `who`, row × output: class probabilities, or standardised means. A learner that knows the
    /// noise puts each target's variance after the means.
    fn predict(&self, who: &[usize], rows: &Features) -> Vec<Array2<f64>>;

    /// What the fit chose, as names and values to show.
    fn facts(&self) -> Vec<(String, String)>;

    /// Whether what was read from a file suits such `rows`, and predicts so many classes or targets.
    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool;
}

macro_rules! learners {
    ($($(#[$attribute:meta])* $name:ident in $module:ident,)*) => {
        /// A learner that the default method can stack.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[serde(rename_all = "snake_case")]
        pub enum LearnerKind {
            $($(#[$attribute])* $name,)*
        }

        impl LearnerKind {
            /// Every one, the simplest first.
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub(crate) fn fit(self, problem: &Problem, folds: &Folds, rivals: &[Trained], runner: &Runner) -> Result<Option<Trained>> {
                Ok(match self {
                    $(Self::$name => $module::$name::fit(problem, folds, rivals, runner)?.map(Trained::$name),)*
                })
            }
        }

        /// Any learner, with its members.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[allow(missing_docs)]
        pub enum Trained {
            $($name($module::$name),)*
        }

        impl Trained {
            pub(crate) fn kind(&self) -> LearnerKind {
                match self { $(Self::$name(_) => LearnerKind::$name,)* }
            }

            pub(crate) fn train(&mut self, problem: &Problem, assignments: &[Assignment], runner: &Runner) -> Result<()> {
                match self { $(Self::$name(own) => own.train(problem, assignments, runner),)* }
            }

            pub(crate) fn untrained(&self) -> Self {
                match self { $(Self::$name(own) => Self::$name(own.untrained()),)* }
            }

            pub(crate) fn is_costly(&self, rows: usize) -> bool {
                match self { $(Self::$name(own) => own.is_costly(rows),)* }
            }

            pub(crate) fn members(&self) -> usize {
                match self { $(Self::$name(own) => own.members(),)* }
            }

            pub(crate) fn predict(&self, who: &[usize], rows: &Features) -> Vec<Array2<f64>> {
                match self { $(Self::$name(own) => own.predict(who, rows),)* }
            }

            pub(crate) fn facts(&self) -> Vec<(String, String)> {
                match self { $(Self::$name(own) => own.facts(),)* }
            }

            pub(crate) fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
                match self { $(Self::$name(own) => own.members() > 0 && own.suits(rows, outputs, classes),)* }
            }
        }
    };
}

impl fmt::Display for LearnerKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

// rustfmt does not look inside a macro, so the modules are declared here.
mod constant;
mod linear;
pub(crate) mod network;
mod trees;

learners! {
    /// The mean, or the shares of the classes
    Constant in constant,
    /// Ridge or logistic regression, on every category and word
    Linear in linear,
    /// Boosted trees
    Trees in trees,
    /// A neural network
    Network in network,
}
