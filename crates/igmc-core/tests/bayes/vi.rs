use std::f64::consts::TAU;

use igmc_core::Result;
use igmc_core::bayes::{LogDensity, ViSettings, vi};

use crate::densities::{Formula, Line, standard_normal};
use crate::{assert_close, assert_refused, runner};

#[test]
fn a_conjugate_model_reaches_its_mean_field_optimum_at_any_batch_size() {
    let line = Line::simulate(30, 2.0, 0.5, 1.0);
    let [aa, _, bb] = line.precision();
    let (mean, rows) = (line.mean(), Vec::from_iter(0..30));
    let peak = line.log_likelihood(&mean, &rows, &mut [0.0; 2]).unwrap()
        + line.log_prior(&mean, &mut [0.0; 2]).unwrap();
    let best_bound = peak + TAU.ln() - 0.5 * (aa * bb).ln();
    for (batch, whiten) in [(1, true), (7, true), (30, true), (7, false)] {
        let settings = ViSettings { batch: Some(batch), steps: 100_000, whiten, ..ViSettings::default() };
        let fit = vi(&line, &[0.0; 2], &settings, &runner()).unwrap();
        for (axis, precision) in [aa, bb].into_iter().enumerate() {
            assert_close((fit.mean[axis] - mean[axis]) / line.sd()[axis], 0.0, 0.1);
            assert_close(fit.sd[axis] * precision.sqrt(), 1.0, 0.05);
        }
        assert_close(fit.elbo.value(), best_bound, 0.3);
        assert!(fit.settled);
    }
}

#[test]
fn the_complexity_cost_sums_over_parameters() {
    /// It tilts a prior of N(0, 1) to N(1, 1).
    struct Tilt;
    impl LogDensity for Tilt {
        fn log_likelihood(&self, theta: &[f64], _: &[usize], gradient: &mut [f64]) -> Result<f64> {
            gradient.fill(1.0);
            Ok(theta.iter().sum())
        }

        fn log_prior(&self, theta: &[f64], gradient: &mut [f64]) -> Result<f64> {
            Ok(standard_normal(theta, gradient))
        }
    }
    let fit = |size: usize| vi(&Tilt, &vec![0.0; size], &ViSettings::default(), &runner()).unwrap().elbo;
    assert_close(fit(10).complexity_cost, 5.0, 0.2);
    assert_close(fit(3).complexity_cost + fit(7).complexity_cost, 5.0, 0.2);
    // q can match this posterior, so the bound is the evidence.
    assert_close(fit(10).value(), 5.0, 0.01);
}

#[test]
fn a_skewed_posterior_gets_the_best_normal_rather_than_the_mode() {
    // For the logarithm of an exponential variable, the bound μ − exp(μ + σ²/2) + ln σ peaks at N(−½, 1).
    let density = Formula(|theta: &[f64], gradient: &mut [f64]| {
        gradient[0] = 1.0 - theta[0].exp();
        theta[0] - theta[0].exp()
    });
    let draws = vi(&density, &[1.0], &ViSettings::default(), &runner()).unwrap().draws(40_000, 0);
    assert_close(draws.mean().unwrap(), -0.5, 0.06);
    assert_close(draws.std(0.0), 1.0, 0.05);
}

#[test]
fn trouble_is_reported() {
    let (normal, usual) = (Formula(standard_normal), ViSettings::default());
    let short = ViSettings { steps: 1000, whiten: false, ..usual };
    assert!(!vi(&normal, &[1000.0], &short, &runner()).unwrap().settled);
    assert_refused(vi(&normal, &[0.0], &ViSettings { batch: Some(0), ..usual }, &runner()), "batch");
    let positive_only = Formula(|theta: &[f64], gradient: &mut [f64]| {
        gradient[0] = theta[0].recip() - 1.0;
        theta[0].ln() - theta[0]
    });
    assert_refused(vi(&positive_only, &[1.0], &usual, &runner()), "finite for every real value");
}
