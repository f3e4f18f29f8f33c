use std::sync::LazyLock;

use igmc::random::Generator;
use rand::RngExt;
use serde_json::Value;

use crate::{Folder, logistic, noise, number};

const HEADER: &str = "hour,heat,site,idle,y";

/// `y` is noisier at later hours, and owes nothing to `idle`.
fn cells(generator: &mut Generator) -> Vec<String> {
    let (hour, heat) = (f64::from(generator.random_range(0..24)), 20.0 + 5.0 * noise(generator));
    let site = ["north", "south"][generator.random_range(0..2)];
    let y = 2.0 * hour + heat + (0.5 + hour / 4.0) * noise(generator);
    vec![
        hour.to_string(),
        format!("{heat:.2}"),
        site.into(),
        format!("{:.3}", noise(generator)),
        y.to_string(),
    ]
}

/// Lines whose cells have been through `change`.
fn rows(change: impl Fn(&mut Vec<String>, &mut Generator)) -> impl Fn(&mut Generator) -> String {
    move |generator| {
        let mut cells = cells(generator);
        change(&mut cells, generator);
        cells.join(",")
    }
}

fn beside_model() -> Folder {
    static MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let folder = Folder::new();
        folder.simulate("train.csv", HEADER, 2000, rows(|_, _| ()));
        folder.output("fit train.csv --target y --net dense:16 --epochs 30 -o model.igmc");
        std::fs::read(folder.path("model.igmc")).unwrap()
    });
    let folder = Folder::new();
    std::fs::write(folder.path("model.igmc"), &*MODEL).unwrap();
    folder
}

fn records(folder: &Folder, line: &str) -> Vec<Value> {
    folder.output(&format!("{line} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_clean_batch_passes_and_its_expected_figures_are_the_real_ones() {
    let folder = beside_model();
    // More rows than are predicted at once.
    folder.simulate("batch.csv", HEADER, 20_000, rows(|_, _| ()));
    let (found, scored) =
        (folder.json("monitor model.igmc batch.csv"), folder.json("evaluate model.igmc batch.csv"));
    assert_eq!(
        (&found["drifted"], &found["trusted"], &found["rows"]),
        (&false.into(), &true.into(), &20_000.into())
    );
    for key in ["rmse", "mae", "nll", "crps", "coverage"] {
        let (expected, real) = (&found["expected"], number(&scored[key]));
        assert!((number(&found["observed"][key]) - real).abs() < 1e-3, "{key}");
        assert!(
            (number(&expected[key]) - real).abs() < 4.0 * number(&expected[format!("{key}_se")]),
            "{key}"
        );
    }
    assert_eq!(
        folder.output("monitor model.igmc batch.csv --threads 1 --json"),
        folder.output("monitor model.igmc batch.csv --threads 3 --json")
    );
}

#[test]
fn a_stuck_column_is_named_by_the_monitor_and_by_the_report() {
    let folder = beside_model();
    folder.simulate("stuck.csv", HEADER, 300, rows(|cells, _| cells[0] = "8".into()));
    folder.simulate(
        "idle.csv",
        "hour,heat,site,idle",
        300,
        rows(|cells, _| drop(cells.splice(3.., ["0".into()]))),
    );
    let found = folder.json("monitor model.igmc stuck.csv --report report.html");
    let first = &found["columns"][0];
    assert_eq!((&first["name"], &first["description"]), (&"hour".into(), &"is stuck at `8`".into()));
    assert!(found["drifted"] == true && found["trusted"] == false && number(&first["importance"]) > 0.7);
    assert!(folder.read("report.html").contains("cannot be trusted"));
    let familiar = &folder.json("evaluate model.igmc stuck.csv")["findings"][2];
    assert!(familiar["tone"] == "bad" && familiar["reason"].as_str().unwrap().contains("`hour` is stuck"));
    // A column that does not matter raises the alarm, and leaves the estimate standing.
    let idle = folder.json("monitor model.igmc idle.csv");
    assert!(idle["drifted"] == true && idle["trusted"] == true && idle["observed"].is_null(), "{idle}");
    assert!(folder.output("monitor model.igmc idle.csv").contains("\nidle,yes,stuck,"));
}

#[test]
fn by_follows_batches_in_order_and_joins_too_many_days_into_months() {
    let folder = beside_model();
    let dated = rows(|cells, generator| {
        let (year, month) = (generator.random_range(2023..2025), generator.random_range(1..=12));
        if (year, month) == (2024, 11) {
            cells[2] = "sud".into();
        }
        cells.push(format!("{year}-{month:02}-{:02}", generator.random_range(1..=28)));
    });
    folder.simulate("years.csv", &format!("{HEADER},day"), 4800, dated);
    let found = folder.json("monitor model.igmc years.csv --by day --report report.html");
    let batches = found["batches"].as_array().unwrap();
    let drifted: Vec<_> = batches.iter().filter(|batch| batch["drifted"] == true).collect();
    assert_eq!((batches.len(), &batches[0]["name"], drifted.len()), (24, &"2023-01".into(), 1));
    assert_eq!((&drifted[0]["name"], &drifted[0]["columns"][0]["name"]), (&"2024-11".into(), &"site".into()));
    assert_eq!(batches.iter().map(|batch| number(&batch["observed"]["rows"])).sum::<f64>(), 4800.0);
    // Within a batch of one hour, the hour is not stuck, and later hours are expected to do worse.
    let by_hour = folder.json("monitor model.igmc years.csv --by hour");
    let [first, last] = [0, 23].map(|hour| &by_hour["batches"][hour]);
    assert!(!first["columns"].to_string().contains("hour"));
    assert!(number(&last["expected"]["rmse"]) > 2.0 * number(&first["expected"]["rmse"]));
    folder.assert_fails("monitor model.igmc years.csv --by y", 1, "more than 400");
    std::fs::write(folder.path("empty.csv"), HEADER).unwrap();
    folder.assert_fails("monitor model.igmc empty.csv", 1, "no rows");
}

#[test]
fn time_moving_on_is_no_alarm() {
    let folder = Folder::new();
    for (name, start) in [("train.csv", 0.0), ("later.csv", 1000.0)] {
        folder.simulate(name, "t,x,label", 500, |generator| {
            format!("{},{}", start + generator.random_range(0.0..900.0), logistic(generator))
        });
    }
    for (flag, drifted) in [(" --time t", false), ("", true)] {
        folder.output(&format!("fit train.csv --target label --net linear -o model.igmc{flag}"));
        assert_eq!(folder.json("monitor model.igmc later.csv")["drifted"], drifted);
    }
}

#[test]
fn accepted_rows_keep_the_error_and_an_impossible_one_is_refused() {
    let folder = beside_model();
    folder.simulate("batch.csv", HEADER, 3000, rows(|_, _| ()));
    let all = records(&folder, "predict model.igmc batch.csv --max-error 1.8 --keep y");
    let accepted = all.iter().filter(|row| row["decision"] == "accept");
    let errors: Vec<f64> =
        accepted.map(|row| (number(&row["y"]) - number(&row["prediction"])).abs()).collect();
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    assert!(errors.len() > 900 && (1.4..1.85).contains(&mean), "{} {mean}", errors.len());
    let (status, output, notes) = folder.run("predict model.igmc batch.csv --max-error 0.01");
    assert!(
        status == 0 && notes.contains("no threshold can promise") && !output.contains("accept"),
        "{notes}"
    );
    folder.assert_fails("predict model.igmc batch.csv --max-error 0", 2, "above 0");
}

#[test]
fn why_names_the_odd_value_and_is_empty_for_an_ordinary_row() {
    let folder = beside_model();
    let lines = "hour,heat,site,idle\n12,20,north,0\n12,215,north,0\n12,20,nrth,0\n12,,south,0\n";
    std::fs::write(folder.path("new.csv"), lines).unwrap();
    let found = records(&folder, "predict model.igmc new.csv --why");
    let why: Vec<&str> = found.iter().map(|row| row["why"].as_str().unwrap_or_default()).collect();
    assert!(why[0].is_empty() && why[1].starts_with("heat = 215 (training had "), "{why:?}");
    assert_eq!(why[2..], ["site = nrth (never in training)", "heat is missing (never in training)"]);
}

#[test]
fn update_restores_coverage_after_a_shift_and_leaves_the_old_file() {
    let folder = beside_model();
    let shifted = || {
        rows(|cells, generator| {
            cells[4] = (cells[4].parse::<f64>().unwrap() + 8.0 + 3.0 * noise(generator)).to_string()
        })
    };
    folder.simulate("recent.csv", HEADER, 200, shifted());
    folder.simulate("later.csv", HEADER, 3000, shifted());
    let before = folder.json("monitor model.igmc later.csv");
    assert!(
        before["drifted"] == false
            && before["trusted"] == false
            && number(&before["observed"]["coverage"]) < 0.6
    );
    folder.output("update model.igmc recent.csv -o new.igmc");
    let after = folder.json("monitor new.igmc later.csv");
    assert!(
        (number(&after["observed"]["coverage"]) - 0.95).abs() < 0.035 && after["trusted"] == true,
        "{after}"
    );
    assert!(folder.run("evaluate new.igmc recent.csv").2.contains("these rows"));
    folder.assert_fails("update model.igmc recent.csv -o model.igmc", 2, "model.igmc");
    folder.simulate("few.csv", HEADER, 5, shifted());
    folder.assert_fails("update model.igmc few.csv -o new.igmc", 1, "5 rows");
}

#[test]
fn a_model_of_the_first_format_says_what_it_lacks_and_can_be_updated() {
    let (folder, fixtures) = (
        Folder::new(),
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/fixtures/format-1"),
    );
    std::fs::copy(fixtures.join("igmc-numbers.igmc"), folder.path("old.igmc")).unwrap();
    let lines = std::fs::read_to_string(fixtures.join("train.csv")).unwrap();
    std::fs::write(folder.path("rows.csv"), lines.lines().take(50).collect::<Vec<_>>().join("\n")).unwrap();
    for line in [
        "monitor old.igmc rows.csv",
        "predict old.igmc rows.csv --why",
        "predict old.igmc rows.csv --max-error 1",
    ] {
        folder.assert_fails(line, 1, "igmc 0.1");
    }
    folder.output("evaluate old.igmc rows.csv --report report.html");
    folder.output("update old.igmc rows.csv -o new.igmc");
    assert!(folder.output("predict new.igmc rows.csv --max-error 1000").contains("accept"));
}

#[test]
fn the_held_out_error_is_honest_where_the_shape_does_the_learning() {
    let folder = Folder::new();
    let header = (0..30).map(|column| format!("x{column},")).collect::<String>() + "y";
    for (name, rows) in [("train.csv", 2000), ("test.csv", 4000)] {
        folder.simulate(name, &header, rows, |generator| {
            let mut cells: Vec<f64> = (0..30).map(|_| noise(generator)).collect();
            cells.push(2.0 * cells[0].abs() + cells[1] * cells[2] + 0.5 * noise(generator));
            cells.iter().map(|cell| format!("{cell:.3}")).collect::<Vec<_>>().join(",")
        });
    }
    assert!(
        folder.output("fit train.csv --target y --learners linear -o model.igmc").contains("and the inputs")
    );
    let found = folder.json("monitor model.igmc test.csv");
    assert!(number(&found["observed"]["mae"]) < 1.05 * number(&found["held_out"]["mae"]), "{found}");
}
