use std::f64::consts::TAU;

use igmc_core::Result;
use igmc_core::bayes::{LogDensity, SgldSettings, ViSettings, sgld, vi};

use crate::densities::{Formula, Line, normals, standard_normal};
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

/// Logistic regression, with a prior of the given precision on each coefficient.
fn logistic(rows: Vec<([f64; 3], bool)>, precision: f64) -> impl LogDensity {
    Formula(move |theta: &[f64], gradient: &mut [f64]| {
        let mut value = -0.5 * precision * theta.iter().map(|value| value * value).sum::<f64>();
        (0..3).for_each(|at| gradient[at] = -precision * theta[at]);
        for (x, label) in &rows {
            let sign = if *label { 1.0 } else { -1.0 };
            let margin = sign * (0..3).map(|at| x[at] * theta[at]).sum::<f64>();
            value -= (-margin).max(0.0) + (-margin.abs()).exp().ln_1p();
            (0..3).for_each(|at| gradient[at] += sign * x[at] / (1.0 + margin.exp()));
        }
        value
    })
}

#[test]
fn an_improper_posterior_is_told_from_a_wide_one() {
    let says_improper = |density: &dyn LogDensity, size: usize, whiten: bool| {
        let settings = ViSettings { steps: 200, whiten, ..ViSettings::default() };
        let fit = vi(density, &vec![0.3; size], &settings, &runner()).unwrap();
        assert_eq!(fit.improper, fit.warning().is_some_and(|text| text.contains("improper")));
        fit.improper
    };
    // Only the sum of the first two is known, but for the prior.
    let ridge = |prior: f64| {
        Formula(move |theta: &[f64], gradient: &mut [f64]| {
            let (sum, rest) = (theta[0] + theta[1], standard_normal(&theta[2..], &mut gradient[2..]));
            (0..2).for_each(|at| gradient[at] = -sum - prior * theta[at]);
            rest - 0.5 * (sum * sum + prior * (theta[0].powi(2) + theta[1].powi(2)))
        })
    };
    for (size, whiten) in [(2, true), (2, false), (20, true), (300, true)] {
        assert!(says_improper(&ridge(0.0), size, whiten), "{size}");
        assert!(!says_improper(&ridge(1e-8), size, whiten), "{size}");
    }
    let unused =
        Formula(|theta: &[f64], gradient: &mut [f64]| standard_normal(&theta[1..], &mut gradient[1..]));
    assert!(says_improper(&unused, 3, true));

    let (x, z, noise) = (normals(40, 1), normals(40, 2), normals(40, 3));
    let collinear = Vec::from_iter((0..40).map(|at| ([1.0, x[at], 3.0 * x[at] - 1.0], x[at] > noise[at])));
    let separable = Vec::from_iter((0..40).map(|at| ([1.0, x[at], z[at]], x[at] > z[at])));
    for rows in [collinear, separable] {
        assert!(says_improper(&logistic(rows.clone(), 0.0), 3, true));
        assert!(!says_improper(&logistic(rows, 1e-4), 3, true));
    }
    let cauchy = Formula(|theta: &[f64], gradient: &mut [f64]| {
        gradient[0] = -2.0 * theta[0] / (1.0 + theta[0].powi(2));
        -theta[0].powi(2).ln_1p()
    });
    assert!(!says_improper(&cauchy, 1, true));
    let settings = SgldSettings { steps: 1000, ..SgldSettings::default() };
    assert!(sgld(&ridge(0.0), &[0.0; 2], &settings, &runner()).unwrap().warnings()[0].contains("improper"));
}
