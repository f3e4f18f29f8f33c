//! Two-sample tests on tables of counts.
//!
//! Each gives its *evidence*: −ln of Chernoff's bound on the p-value. Unlike a normal or χ² approximation, the
//! bound holds for cells with one or two rows, which is where a monitor's false alarms would come from.

/// The cells of one table in training and in a batch, each scaled to its effective number of rows.
pub(super) struct Samples {
    pub training: Vec<f64>,
    pub batch: Vec<f64>,
}

impl Samples {
    /// `counts` times `weight`, for each side.
    pub fn new(training: (&[u64], f64), batch: (&[u64], f64)) -> Self {
        let scaled = |(counts, weight): (&[u64], f64)| counts.iter().map(|&n| n as f64 * weight).collect();
        Self { training: scaled(training), batch: scaled(batch) }
    }

    /// The given cells alone.
    pub fn part(&self, cells: std::ops::Range<usize>) -> Self {
        Self { training: self.training[cells.clone()].into(), batch: self.batch[cells].into() }
    }

    fn totals(&self) -> [f64; 2] {
        [self.training.iter().sum(), self.batch.iter().sum()]
    }

    fn cells(&self) -> impl Iterator<Item = [f64; 2]> + Clone {
        self.training.iter().zip(&self.batch).map(|(&training, &batch)| [training, batch])
    }

    /// Both samples together.
    pub fn pooled(&self) -> Vec<f64> {
        self.cells().map(|[training, batch]| training + batch).collect()
    }

    /// That one cell's share differs, with the training rows counted `trust` times.
    pub fn of_cell(&self, cell: usize, trust: f64) -> f64 {
        let ([training, batch], own) = (self.totals(), [self.training[cell], self.batch[cell]]);
        log_likelihood_ratio(&[[trust * own[0], own[1]], [trust * (training - own[0]), batch - own[1]]])
    }

    /// That the shares differ in any way.
    pub fn of_all_cells(&self) -> f64 {
        /// Cochran's rule: cells that expect fewer rows than this are pooled.
        const FEWEST: f64 = 5.0;
        let [training, batch] = self.totals();
        let smaller = training.min(batch) / (training + batch);
        let (mut cells, sparse): (Vec<_>, Vec<_>) =
            self.cells().partition(|[a, b]| (a + b) * smaller >= FEWEST);
        cells.push(sparse.iter().fold([0.0; 2], |sum, cell| [sum[0] + cell[0], sum[1] + cell[1]]));
        let freedom = cells.iter().filter(|[a, b]| a + b > 0.0).count() as f64 - 1.0;
        let ratio = 2.0 * log_likelihood_ratio(&cells) / freedom;
        if freedom >= 1.0 && ratio > 1.0 { freedom * (ratio - 1.0 - ratio.ln()) / 2.0 } else { 0.0 }
    }

    /// That the mean of a score differs. `scores` may depend on the pooled counts, but not on either sample's.
    ///
    /// If each of the Nᵢ pooled rows of a cell falls in the batch with probability f, the batch's sum t of centred
    /// scores has the cumulant function K(θ) = Σ Nᵢ ln(1 − f + f e^(θsᵢ)), and the evidence is max θt − K(θ).
    pub fn of_mean(&self, scores: &[f64]) -> f64 {
        /// Evidence below this raises no alarm, so its normal approximation will do.
        const SLIGHT: f64 = 2.0;
        let ([training, batch], pooled) = (self.totals(), self.pooled());
        let dot = |counts: &[f64], term: &dyn Fn(f64) -> f64| -> f64 {
            counts.iter().zip(scores).map(|(count, &score)| count * term(score)).sum()
        };
        let (f, centre) = (batch / (training + batch), dot(&pooled, &|s| s) / (training + batch));
        let sum = dot(&self.batch, &|s| s - centre);
        let variance = f * (1.0 - f) * dot(&pooled, &|s| (s - centre).powi(2));
        if variance.is_nan() || variance < 1e-12 {
            return 0.0;
        }
        if sum * sum / (2.0 * variance) < SLIGHT {
            return sum * sum / (2.0 * variance);
        }
        let cumulant = |x: f64| match x > 0.0 {
            true => x + (f + (1.0 - f) * (-x).exp()).ln(),
            false => (1.0 - f + f * x.exp()).ln(),
        };
        let bound = |theta: f64| theta * sum - dot(&pooled, &|s| cumulant(theta * (s - centre)));
        // Any θ gives a valid bound. These lie around the normal approximation's, and lose under 1% of the best.
        (-24..=12).map(|step| bound(sum / variance * (f64::from(step) / 4.0).exp2())).fold(0.0, f64::max)
    }
}

/// Half the G statistic of a table with two columns.
pub(super) fn log_likelihood_ratio(cells: &[[f64; 2]]) -> f64 {
    let totals = [0, 1].map(|side| cells.iter().map(|cell| cell[side]).sum::<f64>());
    let term = |cell: &[f64; 2], side: usize| match cell[side] {
        count if count > 0.0 => {
            count * (count * (totals[0] + totals[1]) / ((cell[0] + cell[1]) * totals[side])).ln()
        }
        _ => 0.0,
    };
    cells.iter().map(|cell| term(cell, 0) + term(cell, 1)).sum::<f64>().max(0.0)
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{DiscreteCDF, Hypergeometric};

    use super::Samples;

    #[test]
    fn evidence_never_overstates_fishers_exact_test_and_stays_near_it() {
        for (training, batch) in [([0, 8000], [3, 197]), ([400, 7600], [30, 170]), ([70, 74], [3000, 1000])] {
            let samples = Samples::new((&training, 1.0), (&batch, 1.0));
            let (rows, drawn) = (training[0] + training[1] + batch[0] + batch[1], batch[0] + batch[1]);
            let exact =
                -Hypergeometric::new(rows, training[0] + batch[0], drawn).unwrap().sf(batch[0] - 1).ln();
            for evidence in [samples.of_cell(0, 1.0), samples.of_mean(&[1.0, 0.0])] {
                assert!(evidence <= exact + 0.05 && evidence > 0.7 * exact, "{evidence} against {exact}");
            }
        }
    }
}
