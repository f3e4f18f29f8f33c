//! A variational autoencoder (Kingma and Welling), with a normal encoder and a normal decoder.

use igmc_nn::{Layer, Noise};

use super::net::{Net, Rows};
use super::{Generative, Stage};
use crate::Result;

const RATE: f32 = 0.01;
/// The decoder's least deviation, which keeps it from fitting single rows.
const NARROWEST: f32 = 0.03;

#[derive(Clone)]
pub(super) struct Vae {
    /// (target, input) to the code's means and log deviations.
    encoder: Net,
    /// (code, input) to the target's means and log deviations.
    decoder: Net,
    /// The size of both the code and the target.
    size: usize,
}

/// A deviation from a network's output.
fn positive(logarithm: f32) -> f32 {
    logarithm.clamp(-10.0, 2.0).exp()
}

impl Vae {
    pub fn new((inputs, size): (usize, usize), seed: u64) -> Result<Self> {
        let net = |name| Net::new((size + inputs, 2 * size), Layer::Silu, 0.9, name, seed);
        Ok(Self { encoder: net("encoder")?, decoder: net("decoder")?, size })
    }

    /// The gradient at a network's outputs, from those at each mean and log deviation.
    fn slopes(&self, outputs: &Rows, mut pair: impl FnMut(usize, usize) -> [f32; 2]) -> Rows {
        let mut slopes = outputs.clone();
        for (row, slopes) in slopes.values.chunks_exact_mut(2 * self.size).enumerate() {
            for column in 0..self.size {
                [slopes[column], slopes[self.size + column]] = pair(row, column);
            }
        }
        slopes
    }
}

impl Generative for Vae {
    fn steps(&self) -> usize {
        5000
    }

    fn train(&mut self, inputs: &Rows, targets: &Rows, noise: &mut Noise, stage: Stage) {
        let (size, rate) = (self.size, RATE * stage.rate);
        // At full weight from the start, the prior would teach the decoder to ignore the code.
        let prior_weight = (0.1 + 2.0 * stage.progress).min(1.0);

        let encoded = self.encoder.forward(&[targets, inputs]);
        let deviations = targets.like(|row, column| positive(encoded.at(row, size + column)));
        let scores = Rows::normal(targets.rows, size, noise);
        let codes = scores.like(|row, column| {
            encoded.at(row, column) + deviations.at(row, column) * scores.at(row, column)
        });

        let decoded = self.decoder.forward(&[&codes, inputs]);
        let reconstruction = self.slopes(&decoded, |row, column| {
            let learned = positive(decoded.at(row, size + column));
            let deviation = NARROWEST + learned;
            let score = (decoded.at(row, column) - targets.at(row, column)) / deviation;
            [score / deviation, (1.0 - score * score) * learned / deviation]
        });
        self.decoder.learn(&reconstruction, rate);

        let at_codes = self.decoder.input_slopes(&codes);
        let bound = self.slopes(&encoded, |row, column| {
            let (slope, deviation) = (at_codes.at(row, column), deviations.at(row, column));
            [
                slope + prior_weight * encoded.at(row, column),
                slope * deviation * scores.at(row, column) + prior_weight * (deviation * deviation - 1.0),
            ]
        });
        self.encoder.learn(&bound, rate);
    }

    fn generate(&mut self, inputs: &Rows, noise: &mut Noise) -> Rows {
        let [codes, scores] = [(); 2].map(|()| Rows::normal(inputs.rows, self.size, noise));
        let decoded = self.decoder.forward(&[&codes, inputs]);
        scores.like(|row, column| {
            decoded.at(row, column)
                + (NARROWEST + positive(decoded.at(row, self.size + column))) * scores.at(row, column)
        })
    }

    fn duplicate(&self) -> Box<dyn Generative> {
        Box::new(self.clone())
    }
}
