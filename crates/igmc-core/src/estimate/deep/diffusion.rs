//! A denoising diffusion model (Ho et al.), in continuous time.
//!
//! A target y and noise ε mix as z = y cos φ + ε sin φ. The network learns the expected velocity dz/dφ, and
//! following it from φ = π/2 back to 0 turns noise into a draw.

use std::f32::consts::FRAC_PI_2;

use igmc_nn::{Layer, Noise};

use super::net::{Net, Rows};
use super::{Generative, Stage};
use crate::Result;

const RATE: f32 = 0.01;
const SAMPLING_STEPS: usize = 16;
/// The network sees the time as this many numbers.
const CLOCKS: usize = 2;

#[derive(Clone)]
pub(super) struct Diffusion {
    /// (z, time, input) to the velocity.
    velocity: Net,
    size: usize,
}

/// The angle at a time from 0 to 1. It lingers near the data, where the fine detail is.
fn angle(time: f32) -> f32 {
    FRAC_PI_2 * time * time
}

fn clock(rows: usize, time: impl Fn(usize) -> f32) -> Rows {
    Rows::from_fn(rows, CLOCKS, |row, hand| 4.0 * time(row) * [1.0, time(row)][hand] - 2.0)
}

impl Diffusion {
    pub fn new((inputs, size): (usize, usize), seed: u64) -> Result<Self> {
        Ok(Self {
            velocity: Net::new((size + CLOCKS + inputs, size), Layer::Silu, 0.9, "velocity", seed)?,
            size,
        })
    }
}

impl Generative for Diffusion {
    fn steps(&self) -> usize {
        5000
    }

    fn train(&mut self, inputs: &Rows, targets: &Rows, noise: &mut Noise, stage: Stage) {
        let mut times = vec![0.0; targets.rows];
        noise.fill_uniform(&mut times);
        let turns: Vec<_> = times.iter().map(|&time| angle(time).sin_cos()).collect();
        let scores = Rows::normal(targets.rows, self.size, noise);
        let mixed = targets.like(|row, column| {
            turns[row].1 * targets.at(row, column) + turns[row].0 * scores.at(row, column)
        });

        let predicted = self.velocity.forward(&[&mixed, &clock(targets.rows, |row| times[row]), inputs]);
        let velocity = |row: usize, column| {
            turns[row].1 * scores.at(row, column) - turns[row].0 * targets.at(row, column)
        };
        let errors = predicted.like(|row, column| predicted.at(row, column) - velocity(row, column));
        self.velocity.learn(&errors, RATE * stage.rate);
    }

    fn generate(&mut self, inputs: &Rows, noise: &mut Noise) -> Rows {
        let mut mixed = Rows::normal(inputs.rows, self.size, noise);
        let mut last: Option<(Rows, f32)> = None;
        for step in (1..=SAMPLING_STEPS).rev() {
            let [time, next] = [step, step - 1].map(|step| step as f32 / SAMPLING_STEPS as f32);
            let turn = angle(next) - angle(time);
            let velocity = self.velocity.forward(&[&mixed, &clock(inputs.rows, |_| time), inputs]);
            // Adams–Bashforth: the last velocity makes the step second order at no cost.
            let (earlier, lead) =
                last.as_ref().map_or((&velocity, 0.0), |(earlier, last)| (earlier, turn / last / 2.0));
            for ((value, now), earlier) in mixed.values.iter_mut().zip(&velocity.values).zip(&earlier.values)
            {
                *value += turn * (now + lead * (now - earlier));
            }
            last = Some((velocity, turn));
        }
        mixed
    }

    fn duplicate(&self) -> Box<dyn Generative> {
        Box::new(self.clone())
    }
}
