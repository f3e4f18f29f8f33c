use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use igmc_core::bayes::{
    ChainReport, Estimate, LogDensity, Sampler, Samples, SgldSettings, Target, effective_sample_size, r_hat,
    sample, sgld,
};
use igmc_core::{Error, Observer, Result, Runner};
use ndarray::Array2;

use crate::densities::{Formula, Line, normals, standard_normal};
use crate::{assert_close, assert_refused, runner};

const SAMPLERS: [Sampler; 3] = [Sampler::Plain, Sampler::Corrected, Sampler::Cyclical];

fn settings(sampler: Sampler) -> SgldSettings {
    SgldSettings { sampler, ..SgldSettings::default() }
}

/// Means within 4 Monte Carlo errors, and deviations too, besides the 5% of variance that a finite step adds.
#[track_caller]
fn assert_moments(samples: &Samples, means: &[f64], sds: &[f64]) {
    assert_eq!(samples.warnings(), Vec::<String>::new());
    let exact = matches!(samples.chains[0], ChainReport::Sampled { acceptance: Some(_), .. });
    for (axis, size) in samples.effective_sample_size().iter().enumerate() {
        let error = size.unwrap().sqrt().recip();
        assert_close((samples.mean()[axis] - means[axis]) / sds[axis], 0.0, 4.0 * error);
        assert_close(
            samples.sd()[axis] / sds[axis],
            1.0,
            4.0 * error / 2f64.sqrt() + if exact { 0.0 } else { 0.025 },
        );
    }
}

#[test]
fn every_form_finds_a_badly_scaled_correlated_posterior() {
    // The deviations are below the resolution of single precision at these means.
    let line = Line::simulate(200, 30.0, 1e-7, 10.0);
    for sampler in SAMPLERS {
        let samples = sgld(&line, &[0.0; 2], &settings(sampler), &runner()).unwrap();
        assert_moments(&samples, &line.mean(), &line.sd());
    }
}

#[test]
fn the_prior_enters_once_and_batches_are_scaled_up() {
    let line = Line::simulate(40, 0.5, 2.0, 0.3);
    for (sampler, batch) in [(Sampler::Plain, 7), (Sampler::Cyclical, 10), (Sampler::Corrected, 40)] {
        let settings = SgldSettings { batch: Some(batch), whiten: false, ..settings(sampler) };
        assert_moments(&sgld(&line, &[3.0; 2], &settings, &runner()).unwrap(), &line.mean(), &line.sd());
    }
}

#[test]
fn every_form_finds_a_skewed_posterior() {
    // The logarithm of an exponential variable.
    let density = Formula(|theta: &[f64], gradient: &mut [f64]| {
        gradient[0] = 1.0 - theta[0].exp();
        theta[0] - theta[0].exp()
    });
    for sampler in SAMPLERS {
        let samples = sgld(&density, &[2.0], &settings(sampler), &runner()).unwrap();
        assert_moments(&samples, &[-0.577_215_7], &[std::f64::consts::PI / 6f64.sqrt()]);
    }
}

/// N(0, 1), which turns to NaN after some calls.
struct Failing(usize);

impl Target for Failing {
    fn rows(&self) -> usize {
        1
    }

    fn estimate(&mut self, position: &[f32], _: &[usize], gradient: &mut [f32]) -> Result<Estimate> {
        self.0 = self.0.saturating_sub(1);
        gradient[0] = if self.0 > 0 { -position[0] } else { f32::NAN };
        Ok(Estimate { likelihood: -0.5 * f64::from(gradient[0]).powi(2), prior: 0.0 })
    }
}

#[test]
fn the_noise_has_the_variance_of_step_times_preconditioner() {
    for (step_size, scale) in [(0.05, 1.0), (0.2, 1.0), (0.02, 3.0)] {
        let settings = SgldSettings { step_size: Some(step_size), ..settings(Sampler::Plain) };
        let starts = vec![vec![0.0]; 4];
        let samples = sample(&|| Box::new(Failing(usize::MAX)), &starts, &[scale], &settings, &runner());
        assert_moments(&samples.unwrap(), &[0.0], &[1.0]);
    }
}

#[test]
fn the_correction_removes_the_bias_of_a_large_step() {
    // Uncorrected, this step would double the variance.
    let settings = SgldSettings { step_size: Some(2.0), ..settings(Sampler::Corrected) };
    assert_moments(&sgld(&Formula(standard_normal), &[0.0], &settings, &runner()).unwrap(), &[0.0], &[1.0]);
}

#[test]
fn variance_falls_with_the_data_and_rises_with_the_temperature() {
    for sampler in SAMPLERS {
        for (rows, temperature, variance) in [(25, 1.0, 0.04), (100, 1.0, 0.01), (100, 2.0, 0.02_f64)] {
            // With every x at 0, the intercept is a mean and the slope keeps its prior.
            let line = Line { x: vec![0.0; rows], y: normals(rows, 3), noise: 1.0, prior: 100.0 };
            let settings = SgldSettings { temperature, steps: 20_000, ..settings(sampler) };
            let samples = sgld(&line, &[0.0; 2], &settings, &runner()).unwrap();
            assert_moments(&samples, &line.mean(), &[variance.sqrt(), 100.0 * temperature.sqrt()]);
        }
    }
}

#[test]
fn draws_begin_with_the_langevin_phase_and_weigh_their_steps() {
    let run = |step_size| {
        let settings = SgldSettings { step_size: Some(step_size), ..settings(Sampler::Plain) };
        sgld(&Formula(standard_normal), &[0.0], &settings, &runner())
    };
    let (small, large) = (run(0.1).unwrap(), run(0.7).unwrap());
    assert!(matches!(small.chains[0], ChainReport::Sampled { first_step: 10_000, .. }));
    // α = (ε/4)/(1 − ε/4) reaches 0.1 at ε = 0.364, which is step 21,400. The gauge's noise brings it forward.
    assert!(
        matches!(large.chains[0], ChainReport::Sampled { first_step: 15_000..25_000, .. }),
        "{:?}",
        large.chains
    );
    assert_close(small.weights.sum(), 1.0, 1e-12);
    assert_close(small.weights[[0, 999]] / small.weights[[0, 0]], 9f64.powf(-0.55), 0.005);
    assert_refused(run(3.0), "too large");
    assert_refused(run(50.0), "diverged at step");
}

#[test]
fn a_diverged_chain_is_reported_and_left_out() {
    let made = AtomicUsize::new(0);
    let new_target = || -> Box<dyn Target> {
        Box::new(Failing(if made.fetch_add(1, Ordering::Relaxed) == 0 { 30_000 } else { usize::MAX }))
    };
    let samples =
        sample(&new_target, &vec![vec![0.0]; 4], &[1.0], &settings(Sampler::Plain), &runner()).unwrap();
    assert_eq!(samples.draws.dim().0, 3);
    assert_close(samples.sd()[0], 1.0, 0.1);
    assert!(samples.warnings()[0].contains("diverged at step"));
}

#[test]
fn chains_that_have_not_mixed_are_reported() {
    let settings = SgldSettings { step_size: Some(1e-5), steps: 2000, ..settings(Sampler::Plain) };
    let samples = sgld(&Formula(standard_normal), &[0.0], &settings, &runner()).unwrap();
    assert!(samples.warnings()[0].contains("not mixed"));
}

#[test]
fn a_density_without_a_mode_is_sampled_from_its_start() {
    // Group means around 0 with an unknown spread: the density is unbounded as the spread vanishes.
    let funnel = Formula(|theta: &[f64], gradient: &mut [f64]| {
        let (precision, squares) = ((-2.0 * theta[0]).exp(), theta[1] * theta[1] + theta[2] * theta[2]);
        gradient.copy_from_slice(&[precision * squares - 2.0, -precision * theta[1], -precision * theta[2]]);
        gradient[0] -= theta[0].tanh();
        -0.5 * precision * squares - 2.0 * theta[0] - theta[0].cosh().ln()
    });
    let samples = sgld(&funnel, &[0.0; 3], &settings(Sampler::Corrected), &runner()).unwrap();
    assert!(samples.mean()[0].abs() < 1.0 && samples.sd()[0] > 0.8, "{} ± {}", samples.mean(), samples.sd());
}

#[test]
fn the_seed_alone_decides_the_draws() {
    let line = Line::simulate(100, 1.0, 1.0, 1.0);
    for sampler in SAMPLERS {
        let run = |seed, threads| {
            let settings = SgldSettings { seed, steps: 2000, ..settings(sampler) };
            sgld(&line, &[0.0; 2], &settings, &Runner::new(Some(threads)).unwrap()).unwrap()
        };
        assert_eq!(run(1, 1), run(1, 3));
        assert_ne!(run(1, 1).draws, run(2, 1).draws);
    }
}

#[test]
fn bad_settings_failures_and_interruptions_are_errors() {
    struct Broken;
    impl LogDensity for Broken {
        fn log_likelihood(&self, _: &[f64], _: &[usize], _: &mut [f64]) -> Result<f64> {
            Err(Error::External("the user's own message".into()))
        }
    }
    struct Stop;
    impl Observer for Stop {
        fn cancelled(&self) -> bool {
            true
        }
    }
    let (normal, usual) = (Formula(standard_normal), SgldSettings::default());
    assert_refused(sgld(&Broken, &[0.0], &usual, &runner()), "the user's own message");
    assert_refused(sgld(&normal, &[0.0], &usual, &runner().observed_by(Arc::new(Stop))), "interrupted");
    assert_refused(sgld(&normal, &[], &usual, &runner()), "at least one parameter");
    assert_refused(sgld(&normal, &[f64::NAN], &usual, &runner()), "must be finite");
    assert_refused(sgld(&normal, &vec![0.0; 100_000], &usual, &runner()), "keep fewer");
    assert_refused(sgld(&normal, &[0.0], &SgldSettings { chains: 0, ..usual.clone() }, &runner()), "chains");
    assert_refused(
        sgld(&normal, &[0.0], &SgldSettings { temperature: f64::NAN, ..usual }, &runner()),
        "not NaN",
    );
}

#[test]
fn diagnostics_match_an_autoregression() {
    for correlation in [0.0, 0.8, -0.3_f64] {
        let mut value = 0.0;
        let series = normals(40_000, 4).into_iter().map(|normal| {
            value = correlation * value + normal;
            value
        });
        let draws = Array2::from_shape_vec((4, 10_000), series.collect()).unwrap();
        let expected = 40_000.0 * (1.0 - correlation) / (1.0 + correlation);
        assert_close(effective_sample_size(draws.view()).unwrap() / expected, 1.0, 0.1);
        assert_close(r_hat(draws.view()).unwrap(), 1.0, 0.005);
    }
}

#[test]
fn r_hat_sees_shifts_spreads_and_trends() {
    let noise = normals(4000, 5);
    let r_hat_of = |change: fn(f64, usize, usize) -> f64| {
        r_hat(Array2::from_shape_fn((4, 1000), |(i, t)| change(noise[i * 1000 + t], i, t)).view())
    };
    assert!(r_hat_of(|x, chain, _| if chain == 0 { x + 1.0 } else { x }).unwrap() > 1.08);
    assert!(r_hat_of(|x, chain, _| if chain == 0 { x * 4.0 } else { x }).unwrap() > 1.1);
    assert!(r_hat_of(|x, _, draw| x + draw as f64 / 400.0).unwrap() > 1.1);
    assert_eq!(r_hat_of(|_, _, _| 1.0), None);
    assert_eq!(r_hat(Array2::zeros((0, 0)).view()), None);
}
