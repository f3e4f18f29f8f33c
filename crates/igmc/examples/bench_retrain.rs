//! What `benchmarks/fidelity.py` cannot get from the command, as JSON.
//!
//! `after MODEL IMAGES LABELS`: each label's probability after it is added 0, 1, 3, 10 and 30 times.
//! `speed MODEL IMAGES LABELS`: the seconds of a bare training, and of a chain's step on one thread and on two.

use std::path::Path;
use std::time::Instant;

use igmc::internal::{Assignment, Plan, Problem};
use igmc::read::ReadOptions;
use igmc::retrain::{ModelLearner, RetrainSettings, probabilities_after, retrain};
use igmc::{Model, Result, Runner};
use serde_json::json;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().collect();
    let [_, job, model, images, labels] = &words[..] else {
        panic!("give a job, a model, images and labels")
    };
    let (model, one, two) = (Model::load(model)?, Runner::new(Some(1))?, Runner::new(Some(2))?);
    let data = model.read(Path::new(images), Some(Path::new(labels)), &ReadOptions::default(), &two)?;
    let data = model.labelled(&data)?.dataset;
    if job == "after" {
        let after = probabilities_after(model.predictor(), &data, &[0.0, 1.0, 3.0, 10.0, 30.0], &two)?;
        println!("{}", json!(Vec::from_iter(after.outer_iter().map(|row| row.to_vec()))));
        return Ok(());
    }
    let (problem, queries) =
        (Problem::new(data.clone(), &model.settings().choices())?, data.features.select(&[0]));
    let (plan, learner) = (
        Plan::paper(&problem)?,
        ModelLearner::new(model.predictor(), data, model.settings(), queries, &two)?,
    );
    let settings = RetrainSettings { chains: 2, depth: 2, ..RetrainSettings::default() };
    let mut best = [f64::INFINITY; 3];
    for _ in 0..3 {
        let bare = |seed| {
            plan.train(
                &problem,
                Assignment { rows: (0..problem.data.rows()).collect(), seed },
                &one.job("", 0),
            )
            .map(drop)
        };
        let jobs: [&dyn Fn() -> Result<()>; 3] = [
            &|| one.install(|| (0..4).try_for_each(bare)),
            &|| retrain(&learner, &settings, &one).map(drop),
            &|| retrain(&learner, &settings, &two).map(drop),
        ];
        for (best, job) in best.iter_mut().zip(jobs) {
            let started = Instant::now();
            job()?;
            *best = best.min(started.elapsed().as_secs_f64() / 4.0);
        }
    }
    println!("{}", json!({ "training": best[0], "step": best[1], "step_on_two": best[2] }));
    Ok(())
}
