//! Files that users hold. `fixtures/format-1/make.py` wrote them with version 0.1, and they never change.

use std::path::PathBuf;

use igmc::Model;
use igmc::model::Retraining;
use igmc::retrain::{AuditSettings, RetrainSettings, audit};
use igmc::table::{Cells, Data, Table};

use crate::{fixture, read, runner};

fn old(name: &str) -> PathBuf {
    fixture("format-1").join(name)
}

fn data(model: &Model, name: &str) -> Data {
    model.read(&old(name), None, &Default::default(), &runner()).unwrap()
}

fn table(columns: Vec<igmc::prediction::Column>) -> Table {
    Table::new(igmc::write::cells_of(columns).collect()).unwrap()
}

/// Compares the columns that start with a name in `tolerances`, in the `rows`: (name, relative, absolute).
#[track_caller]
fn assert_agree(name: &str, then: &Table, now: &Table, rows: &[usize], tolerances: &[(&str, f64, f64)]) {
    assert_eq!(then.names(), now.names(), "{name}");
    for column in then.columns() {
        let Some((_, relative, absolute)) = tolerances.iter().find(|one| column.name().starts_with(one.0))
        else {
            continue;
        };
        let now = now.column(column.name()).unwrap();
        for &row in rows {
            let agree = match (column.cells(), now.cells()) {
                (Cells::Numbers(a), Cells::Numbers(b)) => {
                    (a[row] - b[row]).abs() <= relative * a[row].abs() + absolute
                        || (a[row].is_nan() && b[row].is_nan())
                }
                _ => column.text(row) == now.text(row),
            };
            assert!(
                agree,
                "{name}, {}, row {row}: {} became {}",
                column.name(),
                column.text(row),
                now.text(row)
            );
        }
    }
}

#[test]
fn every_kind_of_model_predicts_as_it_did_and_again_once_saved() {
    let mut count = 0;
    for path in std::fs::read_dir(old("")).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".igmc") else { continue };
        let model = Model::load(&path).unwrap();
        let queries = match name {
            "images" | "paper" => "new.npy",
            _ if name.starts_with("imported") => "inputs.npy",
            _ => "new.csv",
        };
        let prediction = model.predict(&data(&model, queries), &runner()).unwrap();
        let now = table(
            prediction.columns(model.encoder().output_names(), &Default::default(), &runner()).unwrap(),
        );
        let then = read(std::fs::read(old(&format!("{name}.csv"))).unwrap()).unwrap();
        let every = Vec::from_iter(0..then.rows());
        // Another SIMD level rounds differently, which can also move a rank by one.
        let exact = [
            ("prediction", 1e-5, 1e-4),
            ("probability", 0.0, 1e-4),
            ("set", 0.0, 0.0),
            ("novelty", 0.0, 0.05),
        ];
        assert_agree(name, &then, &now, &every, &exact);
        let novelty =
            then.column("novelty").map_or(vec![0.0; 12], |column| column.numbers().unwrap().to_vec());
        let familiar = Vec::from_iter(every.iter().copied().filter(|&row| novelty[row] < 0.9));
        assert_agree(
            name,
            &then,
            &now,
            &familiar,
            &[("total_var", 0.01, 1e-6), ("epistemic_share", 0.01, 1e-6)],
        );
        if name == "paper" {
            assert_agree(name, &then, &now, &every, &[("novelty", 0.0, 0.05), ("", 1e-3, 1e-6)]);
        }
        let saved = model.to_bytes();
        assert_eq!(saved[8], 2);
        assert!(
            Model::from_bytes(&saved).unwrap().predict(&data(&model, queries), &runner()).unwrap()
                == prediction
        );
        count += 1;
    }
    assert_eq!(count, 19);
}

#[test]
fn a_half_finished_checkpoint_goes_on_and_the_model_can_be_audited() {
    for task in ["classes", "numbers"] {
        let (model, folder) =
            (Model::load(old(&format!("igmc-{task}.igmc"))).unwrap(), tempfile::tempdir().unwrap());
        for chain in std::fs::read_dir(old(&format!("chains-{task}"))).unwrap().map(Result::unwrap) {
            std::fs::copy(chain.path(), folder.path().join(chain.file_name())).unwrap();
        }
        let (training, queries) = (
            model.training_set(&data(&model, "train.csv")).unwrap(),
            model.features(&data(&model, "new.csv")).unwrap(),
        );
        let settings = RetrainSettings { chains: 4, depth: 2, together: true, ..Default::default() };
        let (retraining, notes) = (
            Retraining { settings, checkpoint: Some(folder.path()), ..Default::default() },
            std::sync::Mutex::new(Vec::new()),
        );
        let note = |text: &str| notes.lock().unwrap().push(text.to_owned());
        let result = model
            .retrain(training.clone(), queries.clone(), &retraining, &runner(), Some(&note))
            .unwrap()
            .unwrap();
        assert_eq!(notes.lock().unwrap()[0], "the checkpoint holds 4 trainings");
        let now =
            table(result.columns(model.encoder().output_names(), &Default::default(), &runner()).unwrap());
        let then = read(std::fs::read(old(&format!("retrained-{task}.csv"))).unwrap()).unwrap();
        assert_agree(
            task,
            &then,
            &now,
            &Vec::from_iter(0..12),
            &[("prediction", 1e-3, 0.0), ("probability", 0.0, 1e-3)],
        );

        let found = audit(
            model.predictor(),
            training,
            model.settings(),
            &queries,
            &AuditSettings::default(),
            &runner(),
        )
        .unwrap();
        assert!((0.25..4.0).contains(&found.matching_factor), "{task}: {found:?}");
    }
}

#[test]
fn an_old_model_reads_durations_in_the_ticks_that_it_was_fitted_to() {
    let old = Model::load(fixture("waits-format-1.igmc")).unwrap();
    let data = old.read(&fixture("waits.parquet"), None, &Default::default(), &runner()).unwrap();
    for model in [&old, &Model::from_bytes(&old.to_bytes()).unwrap()] {
        assert_eq!(model.training_set(&data).unwrap().rows(), 24);
    }
}
