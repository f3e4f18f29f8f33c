//! The learner that ignores its inputs. Where they say nothing it is the best, and elsewhere it shrinks the others.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{Learner, Trained};
use crate::data::Features;
use crate::folds::{Assignment, Folds};
use crate::problem::Problem;
use crate::{Result, Runner};

/// Each member's scores.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Constant {
    link: Link,
    members: Vec<Vec<f32>>,
}

impl Learner for Constant {
    fn fit(problem: &Problem, folds: &Folds, _: &[Trained], runner: &Runner) -> Result<Option<Self>> {
        let mut constant = Self { link: Link::of(&problem.data.targets), members: Vec::new() };
        constant.train(problem, &folds.assignments(0..folds.covering()), runner).map(|()| Some(constant))
    }

    fn train(&mut self, problem: &Problem, assignments: &[Assignment], _: &Runner) -> Result<()> {
        self.members.extend(assignments.iter().map(|one| self.link.constant(&problem.data, &one.rows)));
        Ok(())
    }

    fn untrained(&self) -> Self {
        Self { link: self.link, members: Vec::new() }
    }

    fn members(&self) -> usize {
        self.members.len()
    }

    fn predict(&self, who: &[usize], rows: &Features) -> Vec<Array2<f64>> {
        let repeated =
            |one: Array2<f64>| Array2::from_shape_fn((rows.rows(), one.ncols()), |(_, at)| one[[0, at]]);
        who.iter().map(|&member| repeated(self.link.outputs(&self.members[member]))).collect()
    }

    fn facts(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn suits(&self, _: &Features, outputs: usize, classes: bool) -> bool {
        self.link == Link::new(outputs, classes)
            && self.members.iter().all(|scores| scores.len() == self.link.width())
    }
}
