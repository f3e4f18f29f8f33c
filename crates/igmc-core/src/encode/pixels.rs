//! The encoding of images: each channel is standardised by its mean and deviation in training.

use igmc_nn::Shape;

use crate::data::Features;
use crate::table::{Images, Pixels};
use crate::{Error, Result};

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct PixelsEncoder {
    pub shape: Shape,
    /// Per channel.
    pub means: Vec<f32>,
    /// Per channel.
    pub deviations: Vec<f32>,
    /// The lowest and the highest value in training, by which pixels on another scale are caught.
    pub range: Option<(f32, f32)>,
}

impl PixelsEncoder {
    pub(super) fn fit(images: &Images) -> Self {
        let shape = images.shape();
        let count = (images.rows() * shape.pixels()) as f64;
        let (means, deviations) = (0..shape.channels)
            .map(|channel| match images.pixels() {
                Pixels::Bytes(values) => {
                    let mut counts = [0u64; 256];
                    values[channel..]
                        .iter()
                        .step_by(shape.channels)
                        .for_each(|&v| counts[usize::from(v)] += 1);
                    moments((0u8..=255).map(f64::from).zip(counts.map(|count| count as f64)), count)
                }
                Pixels::Floats(values) => {
                    moments(values[channel..].iter().step_by(shape.channels).map(|&v| (v.into(), 1.0)), count)
                }
            })
            .unzip();
        Self { shape, means, deviations, range: Some(images.range()) }
    }

    pub(super) fn unscaled(shape: Shape) -> Self {
        Self { shape, means: vec![0.0; shape.channels], deviations: vec![1.0; shape.channels], range: None }
    }

    pub(super) fn is_consistent(&self) -> bool {
        self.shape.size() > 0 && [self.means.len(), self.deviations.len()] == [self.shape.channels; 2]
    }

    pub(super) fn encode(&self, images: &Images) -> Result<Features> {
        /// No input goes beyond this many deviations, so that its square cannot overflow.
        const FAR: f32 = 1e6;
        if images.shape() != self.shape {
            let (given, wanted) = (Images::describe(images.shape()), Images::describe(self.shape));
            return Err(Error::Data(format!("the images are {given}, but the model takes {wanted}")));
        }
        let unit = self.unit(images)?;
        // Repeated over a whole image, so that the loop below vectorises for any number of channels.
        let (means, deviations) =
            (self.means.repeat(self.shape.pixels()), self.deviations.repeat(self.shape.pixels()));
        let mut inputs = Vec::with_capacity(images.rows() * self.shape.size());
        for row in 0..images.rows() {
            let image = images.image(row);
            let values = image.iter().zip(&means).zip(&deviations);
            inputs.extend(
                values.map(|((value, mean), deviation)| ((value / unit - mean) / deviation).clamp(-FAR, FAR)),
            );
        }
        Features::new(self.shape, inputs)
    }

    /// What to divide the pixels by: 255 for bytes when training had 0 to 1. Other changes of scale are refused.
    fn unit(&self, images: &Images) -> Result<f32> {
        let Some((trained_low, trained_high)) = self.range.filter(|&(_, high)| high > 0.0) else {
            return Ok(1.0);
        };
        let (low, high) = images.range();
        let (too_large, too_small) = match images.pixels() {
            Pixels::Bytes(_) if trained_low >= 0.0 && trained_high <= 1.0 && high > 1.0 => return Ok(255.0),
            Pixels::Bytes(_) => (high > 8.0 * trained_high, high == 1.0),
            Pixels::Floats(_) => {
                (high > 8.0 * trained_high && high <= 255.0 && low >= 0.0, high > 0.0 && high <= 1.0)
            }
        };
        if too_large || (too_small && trained_high >= 8.0) {
            let trained_scale =
                if (64.0..255.0).contains(&trained_high) { 255.0 } else { trained_high.ceil() };
            let factor = if too_large { trained_scale / 255.0 } else { trained_scale };
            return Err(Error::Data(format!(
                "the pixels run from {low} to {high}, but in training from {trained_low} to {trained_high}; \
                 multiply them by {factor} (--pixel-scale {factor})"
            )));
        }
        Ok(1.0)
    }
}

/// The mean and the deviation of weighted values; a constant's deviation counts as 1.
fn moments(values: impl Iterator<Item = (f64, f64)> + Clone, total: f64) -> (f32, f32) {
    let mean = values.clone().map(|(value, weight)| value * weight).sum::<f64>() / total;
    let variance =
        values.map(|(value, weight)| (value - mean) * (value - mean) * weight).sum::<f64>() / total;
    let deviation = variance.sqrt() as f32;
    (mean as f32, if deviation > 1e-6 * mean.abs() as f32 && deviation.is_normal() { deviation } else { 1.0 })
}
