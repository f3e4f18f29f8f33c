//! A user's own Φ, and the diagnostic that judges it.

use igmc_core::estimate::{Approach, Chain, Estimate, Properties, Range, Sample, estimate_with};
use igmc_core::random::Generator;
use igmc_core::{Error, Result};
use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::{Value, json};

use crate::{RUNNER, assert_moments, drawn, moments, settings, successes, try_run};

/// Draws by a rule from the running mean and a standard normal score.
#[derive(Clone)]
struct Running {
    mean: f64,
    rows: f64,
    rule: fn(f64, f64) -> Result<f64>,
    properties: Properties,
}

impl Approach for Running {
    fn name(&self) -> String {
        "mine".into()
    }

    fn start(&self, _: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        Ok(Box::new(self.clone()))
    }

    fn properties(&self) -> Properties {
        self.properties.clone()
    }
}

impl Chain for Running {
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        observation[0] = (self.rule)(self.mean, random.sample(StandardNormal))?;
        Ok(())
    }

    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        self.rows += 1.0;
        self.mean += (observation[0] - self.mean) / self.rows;
        Ok(())
    }
}

/// On 100 values with mean 0 and variance 1.
fn under(rule: fn(f64, f64) -> Result<f64>, json: Value) -> Result<Estimate> {
    let values = drawn(StandardNormal, 100, 7);
    let (mean, variance) = moments(&values);
    let sample = Sample::new(values.iter().map(|value| (value - mean) / variance.sqrt()).collect())?;
    let approach = Running { mean: 0.0, rows: 100.0, rule, properties: Properties::default() };
    estimate_with(&approach, &sample, &settings(json), &RUNNER)
}

#[test]
fn a_sound_approach_reaches_its_limit_and_passes() {
    let result = under(|mean, score| Ok(mean + score), json!({"chains": 8000})).unwrap();
    assert_moments(&result.draws, 0.0, 1.0 / 100.5);
    let [drift, spread, response] =
        [result.diagnostic.drift, result.diagnostic.spread, result.diagnostic.response].map(Option::unwrap);
    assert!(
        drift.abs() < 0.05 && (spread - 1.0).abs() < 0.02 && (response - 1.0).abs() < 0.04,
        "{:?}",
        result.diagnostic
    );
    assert_eq!((result.family.as_str(), result.depth, result.notes.len()), ("mine", None, 0));
    for seed in 0..200 {
        under(
            |mean, score| Ok(mean + score),
            json!({"chains": 2 + seed % 10, "depth": 1 + seed % 17, "seed": seed}),
        )
        .unwrap();
    }
}

#[test]
fn an_unsound_approach_fails_with_the_cause() {
    let cause = |rule| under(rule, json!({})).unwrap_err().to_string();
    assert!(cause(|mean, score| Ok(mean + score + 0.2)).starts_with("mine drifts"));
    assert!(cause(|mean, score| Ok(mean + 0.2 * score)).starts_with("mine collapses"));
    assert!(cause(|mean, _| Ok(mean)).starts_with("mine collapses"));
    assert!(cause(|mean, score| Ok(mean + 50.0 * score)).starts_with("mine is wider"));
    assert!(cause(|_, score| Ok(score)).starts_with("mine learns too little"));
    assert!(cause(|_, _| Ok(f64::NAN)).contains("NaN at step 1"));

    let unchecked = under(|mean, score| Ok(mean + score + 0.2), json!({"unchecked": true})).unwrap();
    assert!(unchecked.notes[0].starts_with("mine drifts") && unchecked.diagnostic.drift.unwrap() > 3.0);
}

#[test]
fn its_own_error_is_passed_on() {
    let failure = under(|_, _| Err(Error::External("no model".into())), json!({})).unwrap_err();
    assert!(matches!(failure, Error::External(cause) if cause.to_string() == "no model"));
}

#[test]
fn a_family_too_narrow_for_the_data_fails() {
    let bursts: Vec<_> = successes(50, 100).iter().map(|busy| 40.0 * busy).collect();
    assert!(
        try_run(&bursts, json!({"family": "poisson"}))
            .unwrap_err()
            .to_string()
            .starts_with("poisson collapses")
    );
}

#[test]
fn a_tolerance_chooses_the_depth_of_a_bounded_martingale() {
    let properties = Properties {
        support: Some(Range { low: 0.0, high: 1.0 }),
        martingale: true,
        ..Properties::default()
    };
    let rule = |mean, score| Ok(f64::from(igmc_core::special::normal_cdf(score) < mean));
    let (approach, sample) =
        (Running { mean: 0.4, rows: 10.0, rule, properties }, Sample::new(successes(4, 10)).unwrap());
    let result = estimate_with(&approach, &sample, &settings(json!({"tolerance": 0.05})), &RUNNER).unwrap();
    assert!((0.0499..=0.05).contains(&result.error_bound.unwrap()));
    assert_moments(&result.draws, 0.4, 0.24 / 11.0);
}
