//! Sets of labels, calibrated class by class (class-conditional conformal prediction).

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::ranks::Ranks;
use super::{check_probabilities, likeliest};
use crate::{Error, Result};

/// A class with fewer held-out rows was barely trained on either. Its least probability is then near 0,
/// and would put it in every set.
const FEWEST_OWN_ROWS: usize = 5;

/// Below this probability, the likeliest class is not even twice as likely as the rest.
const IN_DOUBT: f64 = 2.0 / 3.0;

/// The probabilities that held-out rows gave to their true class, from which sets at any level follow.
///
/// A class joins a set when its probability reaches the ⌈(n + 1) · level⌉-th largest of the n that its own
/// held-out rows gave it. The likeliest class always joins, so no set is empty.
///
/// A class with too few rows for that rank (under 19 at 95%) would be in every set. It takes the threshold of
/// all classes pooled instead, lowered to its own least probability if it has at least 5 rows, so it may be
/// covered less often than the level. If even the pool is too small, every set holds every class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetCalibration {
    /// Scores are negated probabilities, so that larger is worse.
    #[doc(hidden)]
    pub by_class: Arc<[Ranks]>,
    #[doc(hidden)]
    pub pooled: Arc<Ranks>,
    /// Whether the held-out rows were predicted by other members than new rows will be. Where the inputs say little,
    /// all of a class's probabilities lie in a band narrower than the difference between two fits, and a threshold
    /// inside it could shut the class out altogether. So it is kept well below the class's median.
    #[doc(hidden)]
    #[serde(default)]
    pub cross_fitted: bool,
    /// Whether a row that is like no class's held-out rows, and in real doubt, gets classes until they hold the level.
    /// Where classes are easy to tell apart every threshold is high, and it would get one class as if it were sure.
    #[doc(hidden)]
    #[serde(default)]
    pub fills: bool,
}

impl SetCalibration {
    /// Summarises held-out row × class probabilities and their true labels.
    pub fn fit(probabilities: ArrayView2<f64>, labels: &[u32]) -> Result<Self> {
        let (rows, classes) = probabilities.dim();
        if labels.len() != rows {
            return Err(Error::Data(format!("there are {} labels for {rows} predictions", labels.len())));
        }
        let mut scores = vec![Vec::new(); classes];
        for (row, (probabilities, &label)) in probabilities.outer_iter().zip(labels).enumerate() {
            check_probabilities(row, probabilities)?;
            let Some(p) = probabilities.get(label as usize) else {
                return Err(Error::Data(format!("row {}: label {label} is not below {classes}", row + 1)));
            };
            scores[label as usize].push(-p);
        }
        let pooled = Arc::new(Ranks::new(scores.concat()));
        Ok(Self {
            by_class: scores.into_iter().map(Ranks::new).collect(),
            pooled,
            cross_fitted: false,
            fills: false,
        })
    }

    /// The number of classes.
    pub fn classes(&self) -> usize {
        self.by_class.len()
    }

    /// Per class, the least probability that puts it in a set.
    pub fn thresholds(&self, level: f64) -> Vec<f64> {
        let pooled = self.pooled.conformal_bound(level).unwrap_or(0.0);
        let bound = |own: &Ranks| {
            let worst = own.largest().filter(|_| own.count() >= FEWEST_OWN_ROWS);
            own.conformal_bound(level).unwrap_or(worst.map_or(pooled, |worst| worst.max(pooled)))
        };
        let ceiling = |own: &Ranks| {
            let median = own.conformal_bound(0.5).filter(|_| self.cross_fitted);
            median.map_or(1.0, |median| median.abs() * (1.0 - level / 2.0))
        };
        self.by_class.iter().map(|own| bound(own).abs().min(ceiling(own))).collect()
    }

    /// Row × class: whether each class is in each row's set.
    pub fn sets(&self, probabilities: ArrayView2<f64>, level: f64) -> Array2<bool> {
        let thresholds = self.thresholds(level);
        let mut sets = Array2::from_elem(probabilities.dim(), false);
        for (mut set, probabilities) in sets.outer_iter_mut().zip(probabilities.outer_iter()) {
            for ((member, p), threshold) in set.iter_mut().zip(probabilities).zip(&thresholds) {
                *member = p >= threshold;
            }
            let first = likeliest(probabilities);
            if self.fills && probabilities[first] < IN_DOUBT && !set.iter().any(|&member| member) {
                let (mut classes, mut held) = (Vec::from_iter(0..set.len()), 0.0);
                classes.sort_by(|&a, &b| probabilities[b].total_cmp(&probabilities[a]));
                for class in classes {
                    (set[class], held) = (held < level, held + probabilities[class]);
                }
            }
            set[first] = true;
        }
        sets
    }
}
