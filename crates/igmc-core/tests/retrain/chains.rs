use igmc_core::data::Targets;
use igmc_core::random::stream;
use igmc_core::retrain::{
    Chain, Forecast, Learner, Lesson, Outputs, RetrainSettings, Retrained, Run, retrain,
};
use igmc_core::{Error, Result, Runner};
use ndarray::{Array2, Array3, Axis, array};
use proptest::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::runner;

struct Mock<F>(usize, Outputs, F);

impl<F: Fn(&Lesson) -> Result<Forecast> + Sync> Learner for Mock<F> {
    fn queries(&self) -> usize {
        self.0
    }

    fn outputs(&self) -> Outputs {
        self.1
    }

    fn train(&self, lesson: &Lesson, _: &Runner) -> Result<Forecast> {
        self.2(lesson)
    }
}

const MEAN: [f64; 3] = [0.6, 0.3, 0.1];

/// A Pólya urn at each query, whose share is 1/(mass + 1).
fn urns(masses: &[f64]) -> impl Learner + '_ {
    Mock(masses.len(), Outputs::Classes(3), |lesson: &Lesson| {
        let Targets::Classes { labels, .. } = &lesson.targets else { unreachable!() };
        let mut counts =
            Array2::from_shape_fn((masses.len(), 3), |(query, class)| masses[query] * MEAN[class]);
        lesson.added.iter().zip(labels).for_each(|(&query, &label)| counts[[query, label as usize]] += 1.0);
        let counts = counts.select(Axis(0), &Vec::from_iter(lesson.asked.clone()));
        Ok(Forecast::Classes(&counts / &counts.sum_axis(Axis(1)).insert_axis(Axis(1))))
    })
}

/// The posterior mean of a normal with noise 4 and a prior N(10, 4 · leverage), plus noise from the seed.
fn normal_mean(lesson: &Lesson, leverage: f64, seed_deviation: f64) -> f64 {
    let Targets::Values { values, .. } = &lesson.targets else { unreachable!() };
    (10.0 + leverage * values.iter().sum::<f64>()) / (1.0 + leverage * values.len() as f64)
        + seed_deviation * stream(lesson.seed, "mock", 0).sample::<f64, _>(StandardNormal)
}

fn normal(leverage: f64, seed_deviation: f64) -> impl Learner {
    Mock(1, Outputs::Numbers(1), move |lesson: &Lesson| {
        Ok(Forecast::Normal {
            mean: array![[normal_mean(lesson, leverage, seed_deviation)]],
            variance: array![[4.0]],
        })
    })
}

fn settings(chains: usize, depth: usize, together: bool) -> RetrainSettings {
    RetrainSettings { chains, depth, together, seed: 0 }
}

fn shares(result: &Retrained) -> Vec<f64> {
    result.prediction.distribution.epistemic_share().unwrap()
}

#[test]
fn an_urn_gets_its_own_share_at_any_depth() {
    let masses = [0.25, 3.0, 1e9];
    for (depth, together) in [(2, true), (5, false), (20, true)] {
        let result = retrain(&urns(&masses), &settings(2000, depth, together), &runner(2)).unwrap();
        for (query, mass) in masses.iter().enumerate() {
            let (share, error, exact) =
                (shares(&result)[query], result.share_error[[query, 0]], 1.0 / (mass + 1.0));
            assert!(error < 0.03 && (share - exact).abs() < 4.0 * error, "{share} ± {error}, not {exact}");
            // The draws keep the floor.
            let raw = 0.24 * (exact + (1.0 - exact) / depth as f64);
            let found = result.draws.index_axis(Axis(0), query).column(0).var(1.0);
            assert!((found / raw - 1.0).abs() < 0.13, "{found}, not {raw}");
        }
        assert!((result.prediction.distribution.mean()[[1, 1]] - 0.3).abs() < 1e-9);
    }
}

#[test]
fn the_standard_error_is_the_spread_between_runs() {
    let learners: [&dyn Learner; 2] = [&urns(&[1.5]), &normal(0.5, 0.5)];
    for learner in learners {
        let run =
            |seed| retrain(learner, &RetrainSettings { seed, ..settings(40, 6, false) }, &runner(1)).unwrap();
        let results = Vec::from_iter((0..150).map(run));
        let spread = ndarray::Array1::from_iter(results.iter().map(|result| shares(result)[0])).std(1.0);
        let claimed =
            (results.iter().map(|result| result.share_error[[0, 0]].powi(2)).sum::<f64>() / 150.0).sqrt();
        assert!((claimed / spread - 1.0).abs() < 0.2, "{claimed} against {spread}");
    }
}

#[test]
fn the_gain_gives_a_normal_mean_its_posterior_variance() {
    // A leverage of 9 is far past the π²/6 that the spread of the chains could ever show.
    for leverage in [0.0, 0.05, 1.0, 9.0] {
        let result = retrain(&normal(leverage, 0.0), &settings(8, 5, false), &runner(1)).unwrap();
        let moments = result.prediction.distribution.moments();
        assert_eq!((moments.mean[[0, 0]], moments.aleatoric[[0, 0]]), (10.0, 4.0));
        assert!((moments.epistemic.unwrap()[[0, 0]] - 4.0 * leverage).abs() < 1e-6);
    }
    let result = retrain(&normal(0.5, 1.0), &settings(3000, 5, false), &runner(2)).unwrap();
    let (share, error) = (shares(&result)[0], result.share_error[[0, 0]]);
    assert!(error < 0.01 && (share - 3.0 / 7.0).abs() < 4.0 * error, "{share} ± {error}");
    assert!(
        retrain(&normal(1e9, 0.0), &settings(8, 5, false), &runner(1)).unwrap().notes[0]
            .contains("lower bound")
    );
}

#[test]
fn a_learner_may_give_draws() {
    let learner = Mock(1, Outputs::Numbers(1), |lesson: &Lesson| {
        let mean = normal_mean(lesson, 0.5, 0.0);
        Ok(Forecast::Draws(Array3::from_shape_fn((1, 1, 3), |(.., draw)| mean + 2.0 * (draw as f64 - 1.0))))
    });
    let moments =
        retrain(&learner, &settings(20, 5, false), &runner(1)).unwrap().prediction.distribution.moments();
    assert!((moments.aleatoric[[0, 0]] - 4.0).abs() < 1e-9);
    assert!((moments.epistemic.unwrap()[[0, 0]] - 2.0).abs() < 1e-6);
}

#[test]
fn unanimous_labels_leave_the_share_absent() {
    let certain = Mock(1, Outputs::Classes(3), |_: &Lesson| Ok(Forecast::Classes(array![[0.0, 1.0, 0.0]])));
    let result = retrain(&certain, &settings(5, 4, false), &runner(1)).unwrap();
    assert!(shares(&result)[0].is_nan() && result.notes[0].contains("absent"));
    assert_eq!(result.draws.sum_axis(Axis(1)), array![[0.0, 5.0, 0.0]]);
}

#[test]
fn a_query_does_not_depend_on_the_others() {
    let draws = |masses: &[f64]| retrain(&urns(masses), &settings(20, 4, false), &runner(2)).unwrap().draws;
    assert_eq!(draws(&[1.0, 2.0]).index_axis(Axis(0), 1), draws(&[2.0]).index_axis(Axis(0), 0));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn order_threads_and_stops_change_nothing(
        chains in 3..7usize, depth in 2..6usize, together: bool, numbers: bool, seed: u64, stop in 0..6usize,
    ) {
        let learners: [&dyn Learner; 2] = [&urns(&[0.5, 2.0]), &normal(0.5, 0.3)];
        let (learner, settings) = (learners[usize::from(numbers)], RetrainSettings { chains, depth, together, seed });
        let (run, one) = (Run::new(learner.queries(), learner.outputs(), &settings).unwrap(), runner(1));
        // As text, because an absent share is NaN.
        let whole = format!("{:?}", retrain(learner, &settings, &runner(3)).unwrap());

        let sent = |index| serde_json::to_string(&run.chain(index, learner, &one).unwrap()).unwrap();
        let received = (0..run.chain_count()).rev().map(|index| serde_json::from_str(&sent(index)).unwrap());
        prop_assert_eq!(&format!("{:?}", run.summarise(received.collect()).unwrap()), &whole);

        let saved = std::sync::Mutex::new(std::collections::BTreeMap::new());
        let save = |chain: &Chain| {
            let mut saved = saved.lock().unwrap();
            saved.insert(chain.index(), chain.clone());
            if saved.values().map(Chain::steps).sum::<usize>() > stop { Err(Error::Interrupted) } else { Ok(()) }
        };
        prop_assert!(matches!(run.complete(learner, Vec::new(), &save, &runner(2)), Err(Error::Interrupted)));
        let started = saved.into_inner().unwrap().into_values().collect();
        prop_assert_eq!(&format!("{:?}", run.complete(learner, started, &|_| Ok(()), &one).unwrap()), &whole);
    }
}

#[test]
fn a_summary_needs_every_chain_of_its_run_once() {
    let (learner, runner) = (urns(&[1.0]), runner(1));
    let run =
        |seed| Run::new(1, Outputs::Classes(3), &RetrainSettings { seed, ..settings(2, 3, false) }).unwrap();
    let chain = |seed, index| run(seed).chain(index, &learner, &runner).unwrap();
    let refusal = |chains| run(0).summarise(chains).unwrap_err().to_string();
    assert!(refusal(vec![chain(0, 1)]).contains("chain 0 is missing"));
    assert!(refusal(vec![chain(0, 1), chain(0, 1)]).contains("twice"));
    assert!(refusal(vec![chain(0, 0), chain(1, 1)]).contains("other settings"));
    assert!(run(0).chain(2, &learner, &runner).is_err());
}

#[test]
fn unsound_forecasts_and_settings_are_refused() {
    for (outputs, forecast, cause) in [
        (Outputs::Classes(2), Forecast::Classes(array![[2.0, 3.0]]), "sum to 5"),
        (Outputs::Classes(2), Forecast::Classes(array![[1.0]]), "(1, 2)"),
        (Outputs::Classes(2), Forecast::Classes(array![[f64::NAN, 1.0]]), "finite"),
        (Outputs::Numbers(1), Forecast::Classes(array![[1.0]]), "numbers are needed"),
        (
            Outputs::Numbers(1),
            Forecast::Normal { mean: array![[1.0]], variance: array![[0.0]] },
            "variance of 0",
        ),
        (Outputs::Numbers(1), Forecast::Draws(array![[[1.0]]]), "fewer than 2"),
    ] {
        let learner = Mock(1, outputs, |_: &Lesson| Ok(forecast.clone()));
        let message = retrain(&learner, &settings(2, 2, false), &runner(2)).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let run = |chains, depth| Run::new(3, Outputs::Classes(2), &settings(chains, depth, false));
    assert!(matches!((run(1, 5), run(5, 1)), (Err(Error::Setting(_)), Err(Error::Setting(_)))));
    assert!(matches!((run(usize::MAX, 5), run(5, usize::MAX)), (Err(Error::Limit(_)), Err(Error::Limit(_)))));
}
