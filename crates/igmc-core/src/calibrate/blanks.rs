//! What a model says of a row with a blank input: the mixture of what it says at each value that the input might
//! have had. By the law of total variance, the spread of those means adds to the usual variance.

use ndarray::{Array1, Array2, Axis};

use super::Calibrator;
use crate::Result;
use crate::data::Features;
use crate::prediction::{Dirichlet, Prediction, Raw, RawNumber, RawOutputs};

/// Some rows, with those that have blanks replaced by their mixtures.
struct Mixed {
    raw: Raw,
    /// The rows, each with the filling that is predicted most like its mixture.
    typical: Features,
    /// Row × output: the variance of the mean over the fillings.
    between: Array2<f64>,
}

impl Mixed {
    fn new(rows: &Features, model: &dyn Fn(&Features) -> Result<Raw>) -> Result<Self> {
        // Joining turns draws of class probabilities into a Dirichlet, whose rows can be replaced singly.
        let mut raw = Raw::concatenate(vec![model(rows)?])?;
        let (mut typical, mut between) = (rows.clone(), Array2::zeros(raw.dim()));
        let (mut means, mut shares) = (raw.mean(), class_shares(&raw));
        for (row, filled) in (0..rows.rows()).filter_map(|row| Some((row, rows.filled(row)?))) {
            let (each, count) = (model(&filled)?, filled.rows() as f64);
            let each_mean = each.mean();
            let mean = each_mean.sum_axis(Axis(0)) / count;
            let squares = (&each_mean - &mean).pow2();
            between.row_mut(row).assign(&(squares.sum_axis(Axis(0)) / count));
            let misses = squares.sum_axis(Axis(1));
            let nearest = (0..misses.len()).min_by(|&a, &b| misses[a].total_cmp(&misses[b]));
            typical.set_row(row, &filled, nearest.unwrap_or(0));
            if let Some((scores, own)) = raw.strangeness.as_mut().zip(each.strangeness.as_ref()) {
                scores[row] = own.iter().sum::<f64>() / count;
            }
            if let Some((shares, own)) = shares.as_mut().zip(class_shares(&each)) {
                let within =
                    own.iter().zip(each_mean.outer_iter()).map(|(share, p)| share * (1.0 - p.dot(&p)));
                let epistemic = within.sum::<f64>() / count + between.row(row).sum();
                shares[row] = (epistemic / (1.0 - mean.dot(&mean)).max(1e-12)).clamp(0.0, 1.0 - 1e-6);
            }
            if let (RawOutputs::Numbers { numbers, .. }, RawOutputs::Numbers { numbers: own, .. }) =
                (&mut raw.outputs, &each.outputs)
            {
                for (number, own) in numbers.row_mut(row).iter_mut().zip(own.columns()) {
                    let average = |part: fn(&RawNumber) -> f64| own.iter().map(part).sum::<f64>() / count;
                    *number = RawNumber {
                        mean: average(|one| one.mean),
                        noise: average(|one| one.noise),
                        leverage: average(|one| one.leverage),
                        spread: average(|one| one.spread),
                    };
                }
            }
            means.row_mut(row).assign(&mean);
        }
        if matches!(raw.outputs, RawOutputs::Classes(_)) {
            raw.outputs = match shares {
                Some(share) => RawOutputs::Classes(Dirichlet { mean: means, share }.into()),
                None => Raw::probabilities(means).outputs,
            };
        }
        Ok(Self { raw, typical, between })
    }
}

fn class_shares(raw: &Raw) -> Option<Array1<f64>> {
    let RawOutputs::Classes(distribution) = &raw.outputs else { return None };
    distribution.epistemic_share().map(Array1::from)
}

impl Calibrator {
    /// An uncalibrated model stays as its paper has it.
    fn fills(&self, rows: &Features) -> bool {
        self.reference.is_some() && rows.has_blanks()
    }

    /// [`apply`](Self::apply) to what `model` says of `rows`, allowing for every value that a blank might have had.
    pub(crate) fn apply_to(
        &self,
        rows: &Features,
        model: &dyn Fn(&Features) -> Result<Raw>,
    ) -> Result<Prediction> {
        if !self.fills(rows) {
            return self.apply(model(rows)?, rows);
        }
        let Mixed { raw, typical, between } = Mixed::new(rows, model)?;
        self.check_fits(&raw, rows)?;
        Ok(self.ranked(
            self.widened(self.shift.apply(raw), &typical, &self.places(&typical), Some(&between)),
            rows,
        ))
    }

    /// The same for [`means`](Self::means).
    pub(crate) fn means_of(
        &self,
        rows: &Features,
        model: &dyn Fn(&Features) -> Result<Raw>,
    ) -> Result<Array2<f64>> {
        if !self.fills(rows) {
            return self.means(model(rows)?, rows);
        }
        let Mixed { raw, typical, .. } = Mixed::new(rows, model)?;
        self.means(raw, &typical)
    }
}
