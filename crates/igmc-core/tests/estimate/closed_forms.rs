//! The parametric families against their known posteriors.

use igmc_core::Result;
use igmc_core::estimate::{
    Approach, Chain, Family, Properties, Sample, estimate, estimate_groups, estimate_with,
};
use igmc_core::random::Generator;
use rand_distr::{Exp, Normal, Poisson};
use serde_json::json;
use statrs::distribution::{Beta, ChiSquared, ContinuousCDF, Gamma, InverseGamma, StudentsT};
use statrs::function::beta::ln_beta;
use statrs::function::factorial::ln_binomial;

use crate::{
    RUNNER, assert_alike, assert_follows, assert_moments, drawn, misfit, moments, run, settings, successes,
};

fn waits() -> Vec<f64> {
    drawn(Exp::new(0.5).unwrap(), 12, 1)
}

#[test]
fn the_bernoulli_limit_is_beta() {
    for (prior, a, b) in [(0.0, 3.0, 6.0), (0.5, 3.5, 6.5), (4.0, 7.0, 10.0)] {
        let beta = Beta::new(a, b).unwrap();
        for depth in [None, Some(20_000)] {
            let result = run(&successes(3, 9), json!({"prior": prior, "depth": depth, "chains": 4000}));
            assert_follows(&result.draws, |draw| beta.cdf(draw));
            assert!((result.conjugate.unwrap().cdf(0.3) - beta.cdf(0.3)).abs() < 1e-9);
        }
    }
}

#[test]
fn a_finite_depth_reaches_its_share_of_the_variance() {
    let cases: [(u64, u64, u64); 5] =
        [(3, 10, 1), (30, 50, 100), (6000, 60_000, 100), (999_000, 1_000_000, 9000), (1 << 30, 1 << 32, 500)];
    for (events, rows, depth) in cases {
        let settings = settings(json!({"prior": 0, "depth": depth}));
        let result = estimate(&Sample::counts(events, rows).unwrap(), &settings, &RUNNER).unwrap();
        let (p, rows, depth) = (events as f64 / rows as f64, rows as f64, depth as f64);
        assert_moments(&result.draws, p, p * (1.0 - p) / (rows + 1.0) * depth / (rows + depth));
    }
}

#[test]
fn no_success_in_twenty_leaves_room_unless_plugged_in() {
    let (_, upper) = run(&successes(0, 20), json!({})).draws.interval(0.95).unwrap();
    assert!((0.10..0.17).contains(&upper), "{upper}");
    for (count, depth) in [(0, None), (0, Some(50)), (20, None), (20, Some(50))] {
        let printed = run(&successes(count, 20), json!({"prior": 0, "depth": depth}));
        assert_eq!((printed.draws.mean(), printed.draws.sd()), (count as f64 / 20.0, 0.0));
        assert!(printed.notes.iter().any(|note| note.contains("never generated")));
    }
}

#[test]
fn the_plug_in_exponential_has_its_moments_and_is_not_bayesian() {
    let (mean, _) = moments(&waits());
    let variance = |depth: u64| {
        mean * mean * ((13..=12 + depth).map(|k| 1.0 + (k as f64).powi(-2)).product::<f64>() - 1.0)
    };
    for (depth, chains) in [(Some(1), 40_000), (Some(30), 40_000), (Some(10_000), 4000), (None, 100_000)] {
        let result =
            run(&waits(), json!({"family": "exponential", "prior": 0, "depth": depth, "chains": chains}));
        assert_moments(&result.draws, mean, variance(depth.unwrap_or(1_000_000)));
        assert!(misfit(&result.draws, |draw| result.conjugate.unwrap().cdf(draw)) > 4.0);
    }
}

#[test]
fn the_predictive_exponential_converges_to_the_inverse_gamma() {
    let posterior = InverseGamma::new(12.0, waits().iter().sum()).unwrap();
    for depth in [None, Some(10_000)] {
        let result = run(&waits(), json!({"family": "exponential", "depth": depth}));
        assert_follows(&result.draws, |draw| posterior.cdf(draw));
        assert!((posterior.cdf(result.conjugate.unwrap().quantile(0.9)) - 0.9).abs() < 1e-6);
    }
    let median = run(&waits(), json!({"family": "exponential", "statistic": "median"}));
    assert_follows(&median.draws, |draw| posterior.cdf(draw / 2f64.ln()));
}

#[test]
fn the_poisson_limits() {
    let counts = [2.0, 0.0, 3.0, 1.0, 1.0];
    let posterior = Gamma::new(7.5, 5.0).unwrap();
    assert_follows(&run(&counts, json!({"family": "poisson"})).draws, |draw| posterior.cdf(draw));

    let trigamma: f64 = (6..2_000_000).map(|k| f64::from(k).powi(-2)).sum();
    let plugged = run(&counts, json!({"family": "poisson", "prior": 0, "chains": 40_000}));
    assert_moments(&plugged.draws, 1.4, 1.4 * trigamma);

    // The median is at most 1 when the mean is under the root of exp(−λ)(1 + λ) = ½.
    let median = run(&counts, json!({"family": "poisson", "statistic": "median"}));
    assert!((median.draws.cdf(1.0) - posterior.cdf(1.678_347)).abs() < 0.02);
}

#[test]
fn the_normal_limits() {
    let values = drawn(Normal::new(1e6, 2.0).unwrap(), 8, 2);
    let (mean, variance) = moments(&values);
    let t = StudentsT::new(mean, (variance / 7.0).sqrt(), 7.0).unwrap();
    assert_follows(&run(&values, json!({"family": "normal"})).draws, |draw| t.cdf(draw));
    let of_variance = run(&values, json!({"family": "normal", "statistic": "variance"}));
    assert_follows(&of_variance.draws, |draw| ChiSquared::new(7.0).unwrap().sf(8.0 * variance / draw));

    // Plugged in, the expected variance after n rows is (1 + 1/n) · 8/9 of the first, and the steps sum to 1/9.
    let plugged = run(&values, json!({"family": "normal", "prior": 0, "chains": 100_000}));
    assert_moments(&plugged.draws, mean, variance / 9.0);
}

/// A family without its shortcuts.
struct Stepwise<'a>(Box<dyn Approach + 'a>);

impl Approach for Stepwise<'_> {
    fn name(&self) -> String {
        self.0.name()
    }

    fn start(&self, random: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        self.0.start(random)
    }

    fn properties(&self) -> Properties {
        self.0.properties()
    }
}

#[test]
fn shortcuts_agree_with_single_steps() {
    let counts = |mean| drawn(Poisson::new(mean).unwrap(), 10, 3);
    let cases = [
        (Family::Bernoulli, successes(7, 10), "mean"),
        (Family::Categorical, counts(2.0), "mean"),
        (Family::Poisson, counts(0.4), "mean"),
        (Family::Poisson, counts(25.0), "mean"),
        (Family::Poisson, counts(200.0), "mean"),
        (Family::Bootstrap, waits(), "mean"),
        (Family::Bootstrap, waits(), "variance"),
        (Family::Exponential, waits(), "mean"),
        (Family::Normal, waits(), "mean"),
        (Family::Normal, waits(), "variance"),
    ];
    for (family, values, statistic) in cases {
        for prior in [0.0, 0.5] {
            let sample = Sample::new(values.clone()).unwrap();
            let settings =
                settings(json!({"family": family, "statistic": statistic, "prior": prior, "depth": 25}));
            let stepwise = Stepwise(family.fit(&sample, &settings, &RUNNER).unwrap());
            let slow = estimate_with(&stepwise, &sample, &settings, &RUNNER).unwrap();
            println!("{family} {statistic} {prior}");
            assert_alike(&estimate(&sample, &settings, &RUNNER).unwrap().draws, &slow.draws);
        }
    }
}

#[test]
fn shares_of_labels_are_dirichlet() {
    let names = ["a", "b", "c"].map(String::from);
    let sample = Sample::labels(&[0, 0, 0, 0, 1, 1, 0], &names, 1).unwrap();
    let result = estimate(&sample, &settings(json!({})), &RUNNER).unwrap();
    assert_eq!((result.family.as_str(), result.statistic.as_str()), ("categorical", "share of b"));
    assert_eq!(result.draws, result.parts[1].1);
    for ((_, draws), count) in result.parts.iter().zip([5.5, 2.5, 0.5]) {
        assert_follows(draws, |draw| Beta::new(count, 8.5 - count).unwrap().cdf(draw));
    }
    assert!((result.parts.iter().map(|(_, draws)| draws.values()[0]).sum::<f64>() - 1.0).abs() < 1e-12);
}

#[test]
fn a_categorical_urn_reaches_its_share_at_any_depth() {
    let values = [1.0, 1.0, 1.0, 2.0, 5.0, 5.0, 9.0];
    let (mean, variance) = moments(&values);
    for (depth, copies) in [(3, 1), (4000, 1), (20_000, 1), (30, 20_000)] {
        let result =
            run(&values.repeat(copies), json!({"family": "categorical", "prior": 0, "depth": depth}));
        let (rows, depth) = (7.0 * copies as f64, f64::from(depth));
        assert_moments(&result.draws, mean, variance / (rows + 1.0) * depth / (rows + depth));
    }
}

#[test]
fn a_categorical_urn_of_two_outcomes_is_beta_binomial() {
    for (ones, rows, depth) in [(2, 5, 200), (700, 1000, 60), (30_000, 100_000, 2000)] {
        let settings = json!({"family": "categorical", "prior": 0, "depth": depth, "chains": 200_000});
        let (a, b) = (ones as f64, (rows - ones) as f64);
        let mass = |drawn: u64| {
            let ways = ln_binomial(depth, drawn) + ln_beta(a + drawn as f64, b + (depth - drawn) as f64);
            (ways - ln_beta(a, b)).exp()
        };
        let mut below = Vec::from_iter((0..=depth).map(mass));
        (1..below.len()).for_each(|drawn| below[drawn] += below[drawn - 1]);
        let draws = run(&successes(ones, rows), settings).draws;
        let counts = draws.values().iter().map(|share| (share * (a + b + depth as f64) - a).round());
        assert_follows(&Vec::from_iter(counts).try_into().unwrap(), |drawn| below[drawn as usize]);
    }
}

#[test]
fn the_bernoulli_limit_is_beta_from_the_smallest_counts_to_the_largest() {
    for (events, trials) in [(1, 2), (1, 40), (7, 9), (3000, 1_000_000)] {
        let chosen = settings(json!({"prior": 0, "chains": 200_000}));
        let draws = estimate(&Sample::counts(events, trials).unwrap(), &chosen, &RUNNER).unwrap().draws;
        let exact = Beta::new(events as f64, (trials - events) as f64).unwrap();
        assert_follows(&draws, |share| exact.cdf(share));
    }
}

#[test]
fn groups_are_independent_and_the_difference_is_second_less_first() {
    let compare = |counts: [u64; 2]| {
        let groups = [("A", counts[0]), ("B", counts[1])]
            .map(|(name, events)| (name.into(), Sample::counts(events, 99).unwrap()));
        estimate_groups(&groups, &settings(json!({})), &RUNNER).unwrap()
    };
    let variance = |p: f64| p * (1.0 - p) / 101.0;
    assert_moments(&compare([20, 20]).difference.unwrap(), 0.0, 2.0 * variance(0.205));
    let apart = compare([20, 30]);
    assert_moments(apart.difference.as_ref().unwrap(), 0.1, variance(0.205) + variance(0.305));

    let (a, b) = (Beta::new(20.5, 79.5).unwrap(), Beta::new(30.5, 69.5).unwrap());
    let exact =
        (0..500).map(|step| a.cdf(b.inverse_cdf((f64::from(step) + 0.5) / 500.0))).sum::<f64>() / 500.0;
    assert!((apart.summary().unwrap().difference.unwrap().probability_positive - exact).abs() < 0.01);
}
