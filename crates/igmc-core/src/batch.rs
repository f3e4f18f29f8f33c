//! Which rows to label next. A ranking would give many copies of one doubt, so after each pick the rest are judged as
//! if its label had been learned (Cohn, Ghahramani and Jordan 1996).

use igmc_nn::{Masks, Reach};
use ndarray::{Array1, Array2, Axis};

use crate::data::Features;
use crate::learners::network::{Members, classes::likeliest, outputs_of};
use crate::methods::WeightDraw;
use crate::prediction::SortKey;
use crate::predictor::Predictor;
use crate::{Result, Runner};

/// The draws of a table's network from which the rows' correlations are estimated. Images get a quarter.
const DRAWS: usize = 256;
/// With fewer draws than this, correlations are judged by the distances between rows.
const FEWEST_DRAWS: usize = 32;

impl Predictor {
    /// Of more rows than this, [`to_label`](Self::to_label) picks among those of greatest epistemic variance.
    pub fn most_candidates(&self) -> usize {
        if self.shape.is_image() { 500 } else { 2_500 }
    }

    /// The `count` rows whose labels would together remove the most epistemic variance from these rows, best first.
    pub fn to_label(&self, features: &Features, count: usize, runner: &Runner) -> Result<Vec<usize>> {
        let prediction = self.predict(features, runner)?;
        let mut ranking = prediction.ranking(SortKey::Epistemic)?;
        let rest = ranking.split_off(ranking.len().min(self.most_candidates()));
        if ranking.is_empty() {
            return Ok(ranking);
        }
        let (rows, said) = (features.select(&ranking), prediction.select(&ranking));
        let [epistemic, aleatoric] =
            [SortKey::Epistemic, SortKey::Aleatoric].map(|key| said.scores(key).map(Array1::from));
        let (epistemic, aleatoric) = (epistemic?, aleatoric?.mapv(|noise| noise.max(f64::MIN_POSITIVE)));
        // The covariance of the rows' expectations, each in units of its own noise. One label cannot teach more than
        // to follow it, however large its odds.
        let roots = (&epistemic / &aleatoric).mapv(|odds| odds.min(1e3).sqrt() as f32);
        let mut covariance = self.correlations(&rows, &said.distribution.mean(), runner)?
            * &roots
            * roots.view().insert_axis(Axis(1));
        let noises =
            (&aleatoric / aleatoric.fold(0.0, |top: f64, &noise| top.max(noise))).mapv(|noise| noise as f32);
        let (mut picks, mut open) = (Vec::new(), Vec::from_iter(0..ranking.len()));
        while picks.len() < count && !open.is_empty() {
            runner.check()?;
            let gain = |at: usize| {
                (&covariance.row(at) * &noises).dot(&covariance.row(at)) / (1.0 + covariance[[at, at]])
            };
            let gains = Vec::from_iter(open.iter().map(|&at| gain(at)));
            let pick = open
                .remove((0..open.len()).fold(0, |best, at| if gains[at] > gains[best] { at } else { best }));
            let taught = covariance.row(pick).to_owned() / (1.0 + covariance[[pick, pick]]).sqrt();
            covariance
                .outer_iter_mut()
                .zip(&taught)
                .for_each(|(mut row, &own)| row.scaled_add(-own, &taught));
            picks.push(ranking[pick]);
        }
        Ok(picks.into_iter().chain(rest).take(count).collect())
    }

    /// Row × row: how the model's errors are correlated.
    fn correlations(&self, rows: &Features, means: &Array2<f64>, runner: &Runner) -> Result<Array2<f32>> {
        let draws = self.posterior().draws(if self.shape.is_image() { DRAWS / 4 } else { DRAWS }, 0);
        let Some(members) = self.posterior().members().filter(|_| draws.len() >= FEWEST_DRAWS) else {
            let inputs =
                Array2::from_shape_fn((rows.rows(), self.shape.size()), |(row, at)| rows.row(row)[at]);
            let (products, spread) =
                (inputs.dot(&inputs.t()), inputs.var_axis(Axis(0), 0.0).sum().max(f32::MIN_POSITIVE));
            let near = |(a, b): (usize, usize)| {
                ((2.0 * products[[a, b]] - products[[a, a]] - products[[b, b]]).min(0.0) / spread).exp()
            };
            return Ok(Array2::from_shape_fn(products.dim(), near));
        };
        let each = runner.map(draws.len(), |draw| Ok(deviations(members, &draws[draw], rows, means)))?;
        let mut values = Array2::from_shape_fn((rows.rows(), each.len()), |(row, draw)| each[draw][row]);
        for mut row in values.outer_iter_mut() {
            row -= row.sum() / row.len() as f32;
            row /= row.dot(&row).sqrt().max(f32::MIN_POSITIVE);
        }
        Ok(values.dot(&values.t()))
    }
}

/// Per row, what one draw makes of the sum of the targets, or of the margin between the two likeliest classes.
fn deviations(members: &Members, draw: &WeightDraw, rows: &Features, means: &Array2<f64>) -> Vec<f32> {
    /// The share of a linear step that is taken, so that the network stays linear along it.
    const NUDGE: f32 = 0.02;
    let network = &members.plan().network;
    let values = |parameters: &[f32]| {
        let inputs = (0..rows.rows()).map(|row| rows.row(row));
        let outputs = outputs_of(
            &network.weights(parameters, Reach::Outputs),
            inputs,
            draw.masks.map_or(Masks::Off, Masks::Shared),
        );
        let value = |(outputs, mean): (&[f32], ndarray::ArrayView1<f64>)| match members.has_classes() {
            true => {
                let leaders = likeliest(mean, 3);
                outputs[leaders[0]] - outputs[leaders[1]]
            }
            false => outputs[..mean.len()].iter().sum(),
        };
        Array1::from_iter(outputs.chunks(network.outputs()).zip(means.outer_iter()).map(value))
    };
    let Some(step) = &draw.linear_step else { return values(&draw.parameters).to_vec() };
    let nudged = Vec::from_iter(draw.parameters.iter().zip(step).map(|(value, step)| value + NUDGE * step));
    (values(&nudged) - values(&draw.parameters)).to_vec()
}
