use rand::RngExt;

use crate::{Folder, noise, number, parabola};

#[test]
fn a_subgroup_whose_coverage_is_short_is_named_unasked_and_by_gives_its_figures() {
    let folder = Folder::new();
    for (name, rows, western) in [("train.csv", 600, 1.0), ("test.csv", 900, 3.0)] {
        folder.simulate(name, "x,region,y", rows, |generator| {
            let (x, region) = (noise(generator), generator.random_range(0..3));
            let spread = if region == 2 { western } else { 1.0 };
            format!("{x},{},{}", ["east", "north", "west"][region], 3.0 * x + spread * noise(generator))
        });
    }
    folder.output("fit train.csv --target y --net linear -o model.igmc");
    let found = folder.json("evaluate model.igmc test.csv --report report.html");
    assert_eq!(found["short_groups"][0]["name"], "region is west");
    assert!(folder.read("report.html").contains("where region is west"));

    let by = folder.json("evaluate model.igmc test.csv --by region");
    let groups = by["groups"].as_array().unwrap();
    assert_eq!(
        (&groups[2]["name"], &groups[2]["coverage"]),
        (&"west".into(), &found["short_groups"][0]["coverage"])
    );
    let pooled: f64 =
        groups.iter().map(|group| number(&group["rows"]) * number(&group["rmse"]).powi(2)).sum();
    assert!(((pooled / 900.0).sqrt() - number(&found["rmse"])).abs() < 1e-9);
    let fifths = folder.json("evaluate model.igmc test.csv --by x");
    assert!(
        fifths["groups"]
            .as_array()
            .unwrap()
            .iter()
            .all(|group| (number(&group["rows"]) - 180.0).abs() <= 1.0)
    );
    assert!(folder.output("evaluate model.igmc test.csv --by region").contains(",region west,"));
    folder.assert_fails("evaluate model.igmc test.csv --by county", 1, "`county`");
}

#[test]
fn a_model_that_is_no_better_than_the_mean_is_said_to_be() {
    let folder = Folder::new();
    for name in ["train.csv", "test.csv"] {
        folder.simulate(name, "x,claim", 600, |generator| {
            let claim = if generator.random_bool(0.1) { noise(generator).exp() } else { 0.0 };
            format!("{},{claim}", noise(generator))
        });
    }
    folder.output("fit train.csv --target claim --net linear -o model.igmc");
    let found = folder.json("evaluate model.igmc test.csv --report report.html");
    assert_eq!(found["findings"][3]["tone"], "bad");
    assert!(number(&found["baseline"]["rmse"]) < 1.01 * number(&found["rmse"]));
    assert!(folder.read("report.html").contains("single rows are not shown"));
}

#[test]
fn a_warning_comes_first_and_five_rows_answer_no_question() {
    let folder = Folder::new();
    folder.simulate("train.csv", "x,y", 100, parabola(0.0));
    folder.simulate("five.csv", "x,y", 5, parabola(0.0));
    folder.output("fit train.csv --target y --net linear -o model.igmc");
    folder.output("evaluate model.igmc train.csv --report report.html");
    let report = folder.read("report.html");
    assert!(report.find("trained on these rows").unwrap() < report.find("<h2>").unwrap());
    let found = folder.json("evaluate model.igmc five.csv");
    assert!(found["findings"].as_array().unwrap().iter().all(|finding| finding["tone"] == "unknown"));
}

#[test]
fn the_best_method_is_not_praised_without_its_short_coverage() {
    let folder = Folder::new();
    for (name, spread) in [("train.csv", 1.0), ("test.csv", 2.0)] {
        folder.simulate(name, "x,y", 200, |generator| {
            let x = noise(generator);
            format!("{x},{}", x + spread * noise(generator))
        });
    }
    let found =
        folder.json("compare train.csv --target y --test test.csv --methods map --net dense:4 --epochs 50");
    assert!(found["findings"][0]["reason"].as_str().unwrap().contains("95% intervals cover only"));
    assert_eq!(found["findings"][0]["tone"], "mixed");
}
