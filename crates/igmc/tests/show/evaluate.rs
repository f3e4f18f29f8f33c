use std::sync::LazyLock;

use rand::RngExt;
use serde_json::Value;

use crate::{Folder, logistic, noise, number, parabola};

static CURVE: LazyLock<Vec<u8>> = LazyLock::new(|| fitted("x,y", "y", parabola(-2.0)));
static CLASSES: LazyLock<Vec<u8>> = LazyLock::new(|| fitted("x,label", "label", logistic));

fn fitted(header: &str, target: &str, line: impl Fn(&mut igmc::random::Generator) -> String) -> Vec<u8> {
    let folder = Folder::new();
    folder.simulate("train.csv", header, 500, line);
    folder.output(&format!("fit train.csv --target {target} -o model.igmc"));
    std::fs::read(folder.path("model.igmc")).unwrap()
}

fn beside(model: &[u8]) -> Folder {
    let folder = Folder::new();
    std::fs::write(folder.path("model.igmc"), model).unwrap();
    folder
}

fn tones(found: &Value) -> Vec<&str> {
    found["findings"].as_array().unwrap().iter().map(|finding| finding["tone"].as_str().unwrap()).collect()
}

#[test]
fn the_figures_are_those_of_the_predicted_columns() {
    let folder = beside(&CURVE);
    folder.simulate("test.csv", "x,y", 200, parabola(-2.0));
    let found = folder.json("evaluate model.igmc test.csv --level 0.8");
    let rows = folder.output("predict model.igmc test.csv --level 0.8 --keep y --json");
    let rows: Vec<Value> = rows.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mean = |term: fn([f64; 4]) -> f64| {
        rows.iter()
            .map(|row| term(["y", "prediction", "lower", "upper"].map(|key| number(&row[key]))))
            .sum::<f64>()
            / 200.0
    };
    let expected = [
        ("rmse", mean(|[y, prediction, ..]| (y - prediction).powi(2)).sqrt()),
        ("coverage", mean(|[y, _, lower, upper]| f64::from(lower <= y && y <= upper))),
        ("width", mean(|[.., lower, upper]| upper - lower)),
    ];
    for (key, value) in expected {
        assert!((number(&found[key]) - value).abs() < 1e-9, "{key}");
        assert!(number(&found[format!("{key}_se")]) > 0.0);
    }
    assert_eq!((&found["rows"], &found["ood"]), (&200.into(), &Value::Array(Vec::new())));
    assert!(
        folder
            .output("evaluate model.igmc test.csv")
            .starts_with("metric,value,standard_error,of,rows\nrmse,")
    );
}

#[test]
fn the_findings_tell_good_data_from_noisier_and_from_shifted_data() {
    let folder = beside(&CURVE);
    folder.simulate("test.csv", "x,y", 200, parabola(-2.0));
    folder.simulate("shifted.csv", "x,y", 200, parabola(3.0));
    folder.simulate("noisier.csv", "x,y", 200, |generator| {
        let x: f64 = generator.random_range(-2.0..2.0);
        format!("{x},{}", x * x + noise(generator))
    });
    let same = folder.json("evaluate model.igmc test.csv --ood shifted.csv --ood noisier.csv");
    assert_eq!(tones(&same), ["good"; 5]);
    assert_eq!(same["ood"][0]["data"], "shifted.csv");
    assert!(number(&same["ood"][0]["auroc"]) > 0.95);
    assert!((number(&same["ood"][1]["auroc"]) - 0.5).abs() < 4.0 * number(&same["ood"][1]["auroc_se"]));
    let noisier = folder.json("evaluate model.igmc noisier.csv");
    assert_eq!(noisier["findings"][0]["verdict"], "No, its intervals are too narrow.");
    assert_eq!(tones(&folder.json("evaluate model.igmc shifted.csv"))[1..3], ["mixed", "bad"]);
}

#[test]
fn a_classifier_is_called_overconfident_on_random_labels() {
    let folder = beside(&CLASSES);
    folder.simulate("test.csv", "x,label", 300, logistic);
    folder.simulate("random.csv", "x,label", 300, |generator| {
        format!("{},{}", noise(generator), ["no", "yes"][generator.random_range(0..2)])
    });
    let found = folder.json("evaluate model.igmc test.csv");
    assert_eq!(tones(&found)[0], "good");
    assert!(
        ["nll", "accuracy", "brier", "ece", "coverage", "set_size"]
            .iter()
            .all(|key| number(&found[key]) > 0.0)
    );
    assert_eq!(found["classes"][1]["name"], "yes");
    assert_eq!(tones(&folder.json("evaluate model.igmc random.csv"))[0], "bad");
}

#[test]
fn awkward_test_data_gets_a_stated_result_or_a_clear_error() {
    let folder = beside(&CLASSES);
    let run = |rows: &str| {
        std::fs::write(folder.path("test.csv"), rows).unwrap();
        folder.run("evaluate model.igmc test.csv --report report.html")
    };
    for (rows, note) in [
        ("x,label\n3,yes\n3,maybe\n", "never saw the label of 1 row"),
        ("x,label\n3,yes\n3,\n", "no target"),
        ("x,label\n3,yes\n2,yes\n", "Too few rows"),
    ] {
        let (status, output, notes) = run(rows);
        assert!(status == 0 && notes.contains(note), "{notes}");
        assert!(!output.contains("NaN") && !folder.read("report.html").contains("NaN"));
    }
    for (rows, message) in
        [("x,label\n3,maybe\n", "--ood"), ("x,label\n", "no rows"), ("x\n3\n", "label"), ("", "test.csv")]
    {
        let (status, _, errors) = run(rows);
        assert!(status != 0 && errors.contains(message), "{errors}");
    }
    folder.assert_fails("evaluate model.igmc test.csv --report test.csv", 2, ".html");
    folder.assert_fails("evaluate model.igmc test.csv --level 95", 2, "0.95");
}

#[test]
fn scoring_the_training_rows_is_called_out() {
    let folder = beside(&CLASSES);
    folder.simulate("train.csv", "x,label", 500, logistic);
    assert!(folder.run("evaluate model.igmc train.csv").2.contains("trained on these rows"));
}

#[test]
fn a_report_does_not_grow_with_the_rows_and_its_plots_can_be_saved() {
    let folder = beside(&CURVE);
    let size = |rows| {
        folder.simulate("test.csv", "x,y", rows, parabola(-2.0));
        folder.output("evaluate model.igmc test.csv --report report.html --plots plots");
        folder.read("report.html").len() as f64
    };
    assert!(size(20_000) < 1.05 * size(2_000));
    for name in ["reliability", "uncertainty", "risk-coverage", "band", "observed", "novelty"] {
        assert!(folder.read(&format!("plots/{name}.svg")).starts_with("<svg"));
    }
    let hash = folder.json("info model.igmc").to_string();
    let report = folder.read("report.html");
    let (_, after) = report.split_once("<dt>data hash</dt><dd>").unwrap();
    assert!(hash.contains(&after[..16]));
}
