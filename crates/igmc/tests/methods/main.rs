//! Every method through the command.

use std::process::Command;

use clap::ValueEnum;
use igmc::methods::Method;
use igmc::settings::FitSettings;
use igmc::{Model, Runner, encode, read};

#[test]
fn a_new_process_reproduces_the_predictions_from_the_file_alone() {
    let (folder, runner) = (tempfile::tempdir().unwrap(), Runner::new(Some(2)).unwrap());
    let (table, file) = (folder.path().join("rows.csv"), folder.path().join("model.igmc"));
    let lines =
        (0..60).map(|row| format!("{},{},{}\n", 1000 + row, ["a", "b"][row % 2], 500 + 3 * row + row % 7));
    std::fs::write(&table, format!("x,kind,y\n{}", String::from_iter(lines))).unwrap();
    let data = read::data(&table, None, &Default::default(), &runner).unwrap();
    let roles = encode::Roles { target: vec!["y".into()], ..Default::default() };
    for &method in Method::value_variants() {
        let settings =
            FitSettings { method, net: Some("dense:8".into()), epochs: Some(20), ..Default::default() };
        let model = Model::fit(data.clone(), &roles, &settings, &runner).unwrap();
        model.save(&file).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_igmc"))
            .arg("predict")
            .args([&file, &table])
            .arg("--json")
            .output();
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        let moments = model.predict(&data, &runner).unwrap().distribution.moments();
        assert_eq!(printed.lines().count(), 60, "{method:?}");
        for (row, line) in printed.lines().enumerate() {
            let found: serde_json::Value = serde_json::from_str(line).unwrap();
            for (name, expected) in [("prediction", &moments.mean), ("aleatoric_var", &moments.aleatoric)] {
                let ratio = found[name].as_f64().unwrap() / expected[[row, 0]];
                assert!((ratio - 1.0).abs() < 1e-6, "{method:?}: {name} of row {row}");
            }
        }
    }
}
