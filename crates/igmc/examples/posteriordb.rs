//! Samples two linear regressions of posteriordb through [`LogDensity`], and prints each posterior as JSON.
//!
//! Usage: `posteriordb FOLDER SEED`, where the folder holds `sblrc-blr.csv` and `kidiq-kidscore_momiq.csv`.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use igmc::Runner;
use igmc::bayes::{LogDensity, Sampler, SgldSettings, sgld};
use serde_json::json;

/// y ~ N(xᵀβ, σ²). The parameters are β, then ln σ.
struct Regression {
    /// Each row's inputs, then its target.
    rows: Vec<Vec<f64>>,
    /// The precision of the normal prior on each coefficient; 0 is flat.
    precision: f64,
    /// The log prior of σ, and its slope.
    noise_prior: fn(f64) -> (f64, f64),
}

impl LogDensity for Regression {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn log_likelihood(&self, theta: &[f64], rows: &[usize], gradient: &mut [f64]) -> igmc_core::Result<f64> {
        let last = theta.len() - 1;
        let (sigma, mut total) = (theta[last].exp(), 0.0);
        for row in rows.iter().map(|&row| &self.rows[row]) {
            let fitted: f64 = row[..last].iter().zip(theta).map(|(x, beta)| x * beta).sum();
            let residual = (row[last] - fitted) / sigma;
            gradient.iter_mut().zip(&row[..last]).for_each(|(slope, x)| *slope += residual * x / sigma);
            gradient[last] += residual * residual - 1.0;
            total -= 0.5 * residual * residual + theta[last];
        }
        Ok(total)
    }

    fn log_prior(&self, theta: &[f64], gradient: &mut [f64]) -> igmc_core::Result<f64> {
        let last = theta.len() - 1;
        let (value, slope) = (self.noise_prior)(theta[last].exp());
        gradient.iter_mut().zip(theta).for_each(|(slope, beta)| *slope = -self.precision * beta);
        // ln σ is the log Jacobian of the change from σ.
        gradient[last] = slope * theta[last].exp() + 1.0;
        Ok(value + theta[last] - 0.5 * self.precision * theta[..last].iter().map(|b| b * b).sum::<f64>())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, seed] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: posteriordb FOLDER SEED".into());
    };
    let read = |name: &str| -> csv::Result<Vec<Vec<f64>>> {
        csv::Reader::from_path(Path::new(folder).join(format!("{name}.csv")))?.deserialize().collect()
    };
    let sblrc = Regression {
        rows: read("sblrc-blr")?,
        precision: 0.01,
        noise_prior: |sigma| (-0.005 * sigma * sigma, -0.01 * sigma),
    };
    let kidiq = Regression {
        rows: read("kidiq-kidscore_momiq")?.iter().map(|row| [&[1.0], &row[..]].concat()).collect(),
        precision: 0.0,
        noise_prior: |sigma| (-(6.25 + sigma * sigma).ln(), -2.0 * sigma / (6.25 + sigma * sigma)),
    };
    let (runner, mut results) = (Runner::new(None)?, Vec::new());
    for (name, model) in [("sblrc-blr", sblrc), ("kidiq-kidscore_momiq", kidiq)] {
        for sampler in [Sampler::Corrected, Sampler::Plain, Sampler::Cyclical] {
            let settings = SgldSettings { sampler, seed: seed.parse()?, ..SgldSettings::default() };
            let (start, began) = (vec![0.0; model.rows[0].len()], Instant::now());
            let mut samples = sgld(&model, &start, &settings, &runner)?;
            let seconds = began.elapsed().as_secs_f64();
            samples.draws.slice_mut(ndarray::s![.., .., -1]).mapv_inplace(f64::exp);
            results.push(json!({
                "model": name, "sampler": sampler, "seconds": seconds, "warnings": samples.warnings(),
                "mean": samples.mean().to_vec(), "sd": samples.sd().to_vec(),
                "r_hat": samples.r_hat().to_vec(), "effective": samples.effective_sample_size().to_vec(),
            }));
        }
    }
    println!("{}", json!(results));
    Ok(())
}
