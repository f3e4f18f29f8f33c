//! How a model's errors at different rows move together, judged without the model.
//!
//! Whatever it is, it has learned the overall mean, a trend in each input and the level of each region from so many
//! rows, and errs in each as a least-squares fit would. Those errors are the factors.

use ndarray::Array2;
use xxhash_rust::xxh3::xxh3_64;

use super::reference::Place;
use super::{Number, Reference};
use crate::data::Features;
use crate::prediction::{Covariation, Shaped};

/// The overall mean has a factor of its own. The trends and regions share the others, with random signs.
const FACTORS: usize = 48;

pub(super) fn covariation(
    numbers: &[Number],
    reference: &Reference,
    rows: &Features,
    places: &[Place],
    shaped: &Shaped,
) -> Covariation {
    let trends = if rows.shape().is_image() { 0 } else { reference.means.len() };
    let unit =
        numbers.iter().map(|number| number.mean_error / numbers.len() as f64).sum::<f64>().sqrt() as f32;
    let signs = Vec::from_iter(
        (0..trends + reference.shares.len()).map(|at| [unit, -unit][xxh3_64(&at.to_le_bytes()) as usize % 2]),
    );
    let mut loadings = Array2::<f32>::zeros((rows.rows(), FACTORS.min(1 + signs.len())));
    for (row, mut own) in loadings.outer_iter_mut().enumerate() {
        let inputs = rows.row(row)[..trends].iter().zip(&reference.means).zip(&reference.deviations);
        let regions = reference
            .shares
            .iter()
            .enumerate()
            .map(|(at, share)| (f32::from(at == places[row].centre) - share) / share.sqrt());
        let values =
            inputs.map(|((x, mean), deviation)| ((x - mean) / deviation).clamp(-1e6, 1e6)).chain(regions);
        for ((value, sign), factor) in values.zip(&signs).zip((1..FACTORS).cycle()) {
            own[factor] += value * sign;
        }
        // A model that has been shown to err less than that has not used all those freedoms.
        let cell = &shaped.cells[[row, 0]];
        let share = if shaped.has_epistemic {
            (cell.epistemic / (cell.epistemic + cell.aleatoric)) as f32
        } else {
            1.0
        };
        own *= (share / own.dot(&own)).sqrt().min(1.0);
        own[0] = unit;
    }
    Covariation { loadings, within_group: numbers.iter().map(|number| number.within_group).collect() }
}
