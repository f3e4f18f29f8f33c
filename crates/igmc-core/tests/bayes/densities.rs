//! Models whose posteriors are known exactly.

use std::f64::consts::TAU;

use igmc_core::Result;
use igmc_core::bayes::LogDensity;
use igmc_core::random::stream;
use rand::RngExt;
use rand_distr::StandardNormal;

pub fn normals(count: usize, seed: u64) -> Vec<f64> {
    stream(seed, "normals", 0).sample_iter(StandardNormal).take(count).collect()
}

/// A density without observations, from a function that returns its logarithm and writes its gradient.
pub struct Formula<F>(pub F);

impl<F: Fn(&[f64], &mut [f64]) -> f64 + Sync> LogDensity for Formula<F> {
    fn log_likelihood(&self, parameters: &[f64], _: &[usize], gradient: &mut [f64]) -> Result<f64> {
        Ok(self.0(parameters, gradient))
    }
}

pub fn standard_normal(theta: &[f64], gradient: &mut [f64]) -> f64 {
    gradient.iter_mut().zip(theta).for_each(|(slope, value)| *slope = -value);
    theta.iter().map(|value| -0.5 * (value * value + TAU.ln())).sum()
}

/// y ~ N(a + bx, noise²), with a and b ~ N(0, prior²).
pub struct Line {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub noise: f64,
    pub prior: f64,
}

impl Line {
    /// The farther `centre` is from 0, the more a and b are correlated.
    pub fn simulate(rows: usize, centre: f64, noise: f64, prior: f64) -> Self {
        let x: Vec<f64> = normals(rows, 1).iter().map(|z| centre + z).collect();
        let y = x.iter().zip(normals(rows, 2)).map(|(x, z)| 1.0 - 2.0 * x + noise * z).collect();
        Self { x, y, noise, prior }
    }

    /// The entries aa, ab and bb of the posterior precision.
    pub fn precision(&self) -> [f64; 3] {
        let moment = |power| self.x.iter().map(|x| x.powi(power)).sum::<f64>() / self.noise.powi(2);
        [moment(0) + self.prior.powi(-2), moment(1), moment(2) + self.prior.powi(-2)]
    }

    pub fn determinant(&self) -> f64 {
        let [aa, ab, bb] = self.precision();
        aa * bb - ab * ab
    }

    pub fn mean(&self) -> [f64; 2] {
        let [aa, ab, bb] = self.precision();
        let [a, b] =
            [0, 1].map(|power| self.x.iter().zip(&self.y).map(|(x, y)| x.powi(power) * y).sum::<f64>());
        [bb * a - ab * b, aa * b - ab * a].map(|value| value / self.noise.powi(2) / self.determinant())
    }

    pub fn sd(&self) -> [f64; 2] {
        let [aa, _, bb] = self.precision();
        [bb, aa].map(|value| (value / self.determinant()).sqrt())
    }
}

impl LogDensity for Line {
    fn rows(&self) -> usize {
        self.x.len()
    }

    fn log_likelihood(&self, theta: &[f64], rows: &[usize], gradient: &mut [f64]) -> Result<f64> {
        let mut squares = 0.0;
        for &row in rows {
            let residual = (self.y[row] - theta[0] - theta[1] * self.x[row]) / self.noise;
            gradient[0] += residual / self.noise;
            gradient[1] += residual / self.noise * self.x[row];
            squares += residual * residual;
        }
        Ok(-0.5 * squares - rows.len() as f64 * (self.noise * TAU.sqrt()).ln())
    }

    fn log_prior(&self, theta: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let value = standard_normal(&[theta[0] / self.prior, theta[1] / self.prior], gradient);
        gradient.iter_mut().for_each(|slope| *slope /= self.prior);
        Ok(value - 2.0 * self.prior.ln())
    }
}
