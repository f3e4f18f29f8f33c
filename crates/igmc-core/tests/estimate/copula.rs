//! The copula family against the recursion in `f64`.

use igmc_core::estimate::{Family, Sample};
use igmc_core::random::stream;
use rand_distr::{LogNormal, StandardNormal};
use serde_json::json;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::{RUNNER, assert_alike, assert_follows, drawn, moments, run, settings};

#[test]
fn absorbing_follows_the_recursion() {
    // Data this regular would choose a smaller ρ, so it gets the least that is allowed.
    const RHO: f64 = 0.7;
    let normal = Normal::standard();
    let values: Vec<_> = (0..40).map(|row| normal.inverse_cdf((f64::from(row) + 0.5) / 40.0)).collect();
    let sample = Sample::new(values).unwrap();
    let approach = Family::Copula.fit(&sample, &settings(json!({})), &RUNNER).unwrap();
    let mut random = stream(0, "test", 0);
    let mut chain = approach.start(&mut random).unwrap();
    let mut predictive = |chain: &mut dyn igmc_core::estimate::Chain, count: usize| {
        let mut draws = vec![0.0; count];
        draws.chunks_mut(1).for_each(|draw| chain.draw(&mut random, draw).unwrap());
        igmc_core::estimate::Draws::try_from(draws).unwrap()
    };

    let before = predictive(chain.as_mut(), 400_000);
    let added = [1.0, 1.2, -0.3, 1.5, 1.1, 0.9, 1.4, 1.3, 1.0, 1.6];
    added.iter().for_each(|&value| chain.absorb(&[value]).unwrap());

    let update = |cdf: f64, step: usize, score: f64| {
        let (index, s) = (41.0 + step as f64, normal.inverse_cdf(cdf.clamp(1e-9, 1.0 - 1e-9)));
        let weight = (2.0 - 1.0 / index) / (index + 1.0);
        (1.0 - weight) * cdf + weight * normal.cdf((s - RHO * score) / (1.0 - RHO * RHO).sqrt())
    };
    let after = |scores: &[f64], value: f64| {
        scores.iter().enumerate().fold(before.cdf(value), |cdf, (step, &score)| update(cdf, step, score))
    };
    let mut scores = Vec::new();
    for value in added {
        scores.push(normal.inverse_cdf(after(&scores, value)));
    }
    assert_follows(&predictive(chain.as_mut(), 20_000), |value| after(&scores, value));
}

#[test]
fn the_tail_stands_for_the_steps_not_taken() {
    let values = drawn(LogNormal::new(0.0, 0.5).unwrap(), 30, 5);
    for statistic in ["mean", "median"] {
        let at = |depth: Option<u64>| {
            run(&values, json!({"family": "copula", "statistic": statistic, "depth": depth, "chains": 1500}))
        };
        assert_alike(&at(None).draws, &at(Some(2000)).draws);
    }
}

#[test]
fn the_mean_is_neither_biased_nor_overconfident() {
    let mut outlying = drawn(StandardNormal, 300, 6);
    outlying[0] = 15.0;
    let samples = [drawn(StandardNormal, 300, 6), drawn(LogNormal::new(0.0, 1.0).unwrap(), 300, 6), outlying];
    for values in samples {
        let (mean, variance) = moments(&values);
        let (error, draws) =
            ((variance / 300.0).sqrt(), run(&values, json!({"family": "copula", "chains": 500})).draws);
        assert!((draws.mean() - mean).abs() < error, "{} against {mean} ± {error}", draws.mean());
        assert!((0.9..2.3).contains(&(draws.sd() / error)), "{}", draws.sd() / error);
    }
}
