//! A generative adversarial network (Goodfellow et al.), with the non-saturating loss.

use igmc_nn::{Layer, Noise};

use super::net::{Net, Rows};
use super::{Generative, Stage};
use crate::Result;

/// The critic learns faster than the generator, so that it stays near its best reply.
const GENERATOR_RATE: f32 = 0.001;
const CRITIC_RATE: f32 = 0.006;
/// Codes have this many more numbers than the targets.
const SPARE_CODES: usize = 2;

#[derive(Clone)]
pub(super) struct Gan {
    /// (code, input) to what is added to the start of the code.
    generator: Net,
    /// (target, input) to the log odds that the row is real.
    critic: Net,
    size: usize,
}

fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit.clamp(-30.0, 30.0)).exp()).recip()
}

impl Gan {
    pub fn new((inputs, size): (usize, usize), seed: u64) -> Result<Self> {
        Ok(Self {
            generator: Net::new((size + SPARE_CODES + inputs, size), Layer::Relu, 0.5, "generator", seed)?,
            critic: Net::new((size + inputs, 1), Layer::Silu, 0.5, "critic", seed)?,
            size,
        })
    }
}

impl Generative for Gan {
    fn steps(&self) -> usize {
        4000
    }

    fn train(&mut self, inputs: &Rows, targets: &Rows, noise: &mut Noise, stage: Stage) {
        // Blurring both sides alike lets the critic see a mode that the generator has missed.
        let blur = 0.05 + 0.5 * (1.0 - 2.0 * stage.progress).max(0.0);
        let (fakes, jitter) = (self.generate(inputs, noise), Rows::normal(targets.rows, self.size, noise));
        let blurred =
            |rows: &Rows| rows.like(|row, column| rows.at(row, column) + blur * jitter.at(row, column));

        let is_real = |row: usize| row.is_multiple_of(2);
        let mixed = targets.like(|row, column| if is_real(row) { targets } else { &fakes }.at(row, column));
        let verdicts = self.critic.forward(&[&blurred(&mixed), inputs]);
        let errors = verdicts.like(|row, _| sigmoid(verdicts.at(row, 0)) - f32::from(is_real(row)));
        self.critic.learn(&errors, CRITIC_RATE * stage.rate);

        let verdicts = self.critic.forward(&[&blurred(&fakes), inputs]);
        self.critic.pass_back(&verdicts.like(|row, _| sigmoid(verdicts.at(row, 0)) - 1.0));
        self.generator.learn(&self.critic.input_slopes(&fakes), GENERATOR_RATE * stage.rate);
    }

    fn generate(&mut self, inputs: &Rows, noise: &mut Noise) -> Rows {
        // Adding the code starts the generator at the data's spread, and not collapsed.
        let codes = Rows::normal(inputs.rows, self.size + SPARE_CODES, noise);
        let changes = self.generator.forward(&[&codes, inputs]);
        changes.like(|row, column| codes.at(row, column) + changes.at(row, column))
    }

    fn duplicate(&self) -> Box<dyn Generative> {
        Box::new(self.clone())
    }
}
