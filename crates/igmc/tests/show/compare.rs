use clap::ValueEnum;
use igmc::methods::Method;
use serde_json::Value;

use crate::{Folder, logistic, number, parabola};

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["method"].as_str().or(entry.as_str()).unwrap())
        .collect()
}

#[test]
fn a_network_clearly_beats_the_linear_baseline_on_a_curve() {
    let folder = Folder::new();
    folder.simulate("data.csv", "x,y", 300, parabola(-2.0));
    let found = folder.json("compare data.csv --target y --methods igmc --report report.html");
    assert_eq!(names(&found["methods"]), ["igmc", "linear"]);
    let [network, linear] = [0, 1].map(|index| &found["methods"][index]);
    assert_eq!(number(&found["train_rows"]) + number(&linear["rows"]), 300.0);
    assert!(names(&network["best"]).contains(&"rmse") && !names(&linear["within_noise"]).contains(&"rmse"));
    assert!(number(&linear["bytes"]) < number(&network["bytes"]) && number(&network["fit_seconds"]) > 0.0);
    assert!(folder.read("report.html").contains("Does a network beat a linear model?"));
}

#[test]
fn every_method_is_scored_on_the_given_test_rows() {
    let folder = Folder::new();
    folder.simulate("train.csv", "x,label", 200, logistic);
    folder.simulate("test.csv", "x,label", 70, logistic);
    let found = folder.json("compare train.csv --target label --test test.csv --net dense:8 --epochs 60");
    let entries = found["methods"].as_array().unwrap();
    assert_eq!(entries.len(), Method::value_variants().len() + 1, "{}", found["failures"]);
    assert!(entries.iter().all(|entry| entry["rows"] == 70));
    // The truth is linear, so no method can be told from the baseline by its accuracy.
    let linear = entries.last().unwrap();
    assert!(["best", "within_noise"].iter().any(|key| names(&linear[key]).contains(&"accuracy")));
    folder.assert_fails("compare train.csv --target label --methods magic", 2, "igmc");
    folder.simulate("five.csv", "x,y", 5, parabola(1.0));
    folder.assert_fails("compare five.csv --target y", 1, "1 of the 5 rows held out");
    folder.assert_fails("compare five.csv --target y,y", 2, "named twice");
}
