//! `igmc estimate`, run as a user runs it.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const TRIAL: &str = "arm,days,cured\nold,12,no\nold,15,no\nold,11,yes\nold,,no\nold,14,no\nnew,7,yes\nnew,9,yes\nnew,8,no\nnew,6,yes\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.0.path().join("trial.csv"), TRIAL).unwrap();
        folder
    }

    fn run(&self, words: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_igmc"));
        command.current_dir(self.0.path()).arg("estimate").args(words.split(' ')).output().unwrap()
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        let output = self.run(&format!("{words} --json"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn json_has_the_documented_keys() {
    let result = Folder::new().json("trial.csv --column days --level 0.9");
    assert_eq!(
        (&result["family"], &result["rows"], &result["level"]),
        (&"bootstrap".into(), &8.into(), &0.9.into())
    );
    assert_eq!((result.get("depth"), result.get("error_bound")), (Some(&Value::Null), Some(&Value::Null)));
    assert_eq!(result["chains"], 10_000);
    // Student's t gives 10.25 ± 2.19.
    assert!((number(&result["lower"]) - 8.06).abs() < 0.2 && (number(&result["upper"]) - 12.44).abs() < 0.2);
    assert!((number(&result["mean"]) - 10.25).abs() < 0.1 && number(&result["sd"]) > 1.0);
}

#[test]
fn counts_compare_the_second_group_with_the_first() {
    let result = Folder::new().json("--counts A=120/2400,B=150/2450");
    assert_eq!((&result["groups"][1]["name"], &result["groups"][1]["rows"]), (&"B".into(), &2450.into()));
    assert_eq!(result["groups"][0]["error_bound"], 0.005);
    assert!((number(&result["difference"]["mean"]) - 0.0112).abs() < 3e-4);
    assert!((number(&result["difference"]["probability_positive"]) - 0.956).abs() < 0.01);
}

#[test]
fn labels_are_counted_as_the_positive_one() {
    let folder = Folder::new();
    let [yes, no] =
        ["", " --positive NO"].map(|flag| folder.json(&format!("trial.csv --column cured{flag}")));
    assert_eq!((&yes["statistic"], &no["statistic"]), (&"share of yes".into(), &"share of no".into()));
    assert!((number(&yes["mean"]) - 0.45).abs() < 0.01 && (number(&no["mean"]) - 0.55).abs() < 0.01);
}

#[test]
fn a_pipe_gets_csv_and_files_get_the_draws_and_the_plot() {
    let folder = Folder::new();
    let output = folder.run("trial.csv --column days --by arm --chains 50 --draws draws.csv --plot days.svg");
    assert!(
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("1 row with a missing value, starting at trial.csv, line 5")
    );
    let table = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        table.lines().map(|line| line.split(',').next().unwrap()).collect::<Vec<_>>(),
        ["name", "new", "old", "old - new"]
    );

    let draws = folder.read("draws.csv");
    assert_eq!(draws.lines().count(), 51);
    let row: Vec<f64> = draws.lines().nth(1).unwrap().split(',').map(|cell| cell.parse().unwrap()).collect();
    assert!((row[1] - row[0] - row[2]).abs() < 1e-5);
    assert!(folder.read("days.svg").contains("old - new"));
}

#[test]
fn failures_name_their_cause_and_leave_the_data_alone() {
    let folder = Folder::new();
    let cases = [
        ("trial.csv", 2, "--column"),
        ("trial.csv --column days --family bernoulli", 1, "trial.csv, line 2"),
        ("trial.csv --column days --statistic quantile:2", 2, "between 0 and 1"),
        ("trial.csv --column cured --statistic median", 2, "labels have no median"),
        ("trial.csv --column days --plot days.gif", 2, ".svg"),
        ("trial.csv --column days --draws trial.csv", 2, "trial.csv"),
        ("trial.csv --counts 1/2", 2, "cannot be used with"),
        ("--counts A=3/2", 1, "more successes than trials"),
        ("--counts A=1/2 --family normal", 2, "summary counts"),
    ];
    for (words, status, cause) in cases {
        let output = folder.run(words);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && message.contains(cause), "{words}: {message}");
    }
    assert_eq!(folder.read("trial.csv"), TRIAL);
}

#[test]
fn groups_that_were_merged_or_left_out_are_named_and_can_be_kept() {
    let folder = Folder::new();
    let rows = "1.1,0\n1.1,1\n1.10,1\n1.10,0\nNA,0\nNA,1\n".repeat(3);
    fs::write(folder.0.path().join("versions.csv"), format!("version,bought\n{rows}")).unwrap();
    let notes = String::from_utf8(folder.run("versions.csv --by version").stderr).unwrap();
    assert!(notes.contains("`1.10` for `1.1`") && notes.contains("`NA` as missing"), "{notes}");
    let kept = folder.json("versions.csv --by version --exact-labels");
    assert_eq!(kept["groups"].as_array().unwrap().len(), 3);
}

const SHOP: &str = "variant,store,revenue,visits,days\nblue,1,30,4,2\nblue,2,0,3,1\nblue,3,12,2,3\ncontrol,4,8,5,1\n\
                    control,5,0,2,4\ncontrol,6,5,3,0\ncontrol,6,9,3,2\ngreen,7,7,1,1\ngreen,8,20,2,5\ngreen,,3,2,1\n";

fn shop() -> Folder {
    let folder = Folder::new();
    fs::write(folder.0.path().join("shop.csv"), SHOP).unwrap();
    folder
}

#[test]
fn variants_are_compared_with_the_control_in_json_csv_and_the_plot() {
    let (folder, words) =
        (shop(), "shop.csv --ratio revenue,visits --by variant --cluster store --count days");
    let result = folder.json(words);
    assert_eq!((&result["control"], &result["groups"][1]["rows"]), (&"control".into(), &7.into()));
    assert_eq!((&result["groups"][2]["clusters"], result.get("difference")), (&2.into(), None));
    let best =
        |result: &Value| Vec::from_iter((0..3).map(|at| number(&result["groups"][at]["probability_best"])));
    assert!((best(&result).iter().sum::<f64>() - 1.0).abs() < 1e-9 && best(&result)[2] > 0.5);
    assert!(best(&folder.json(&format!("{words} --lower-is-better")))[1] > 0.5);
    let green = &result["comparisons"][1];
    assert_eq!((&green["name"], &green["difference"]["name"]), (&"green".into(), &"green - control".into()));
    assert!(number(&green["difference"]["median"]) > 4.0 && number(&green["expected_loss"]) > 0.0);

    let output = folder.run("--counts A=10/100,B=20/100,C=15/100 --control B --plot rates.svg");
    let table = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    let lift = lines[0].iter().position(|&name| name == "lift_median").unwrap();
    assert!(lines[4][0] == "A - B" && (lines[4][lift].parse::<f64>().unwrap() + 0.5).abs() < 0.02, "{table}");
    assert!(["C - B", "Probability of being"].iter().all(|text| folder.read("rates.svg").contains(text)));
}

#[test]
fn a_pair_of_numbers_or_labels_gives_the_second_less_the_first() {
    let folder = Folder::new();
    let rows = "yes,yes\nno,Yes\nno,yes\nno,no\nyes,no\nno,yes\nyes,\n".repeat(20);
    fs::write(folder.0.path().join("answers.csv"), format!("small,large\n{rows}")).unwrap();
    let result = folder.json("answers.csv --paired");
    assert_eq!((&result["difference"]["name"], &result["rows"]), (&"large - small".into(), &120.into()));
    assert!((number(&result["difference"]["mean"]) - 1.0 / 3.0).abs() < 0.01);
    assert!((number(&result["parts"][1]["mean"]) - 2.0 / 3.0).abs() < 0.01);
    let turned = folder.json("answers.csv --paired --column large --column small");
    assert!(number(&turned["difference"]["probability_positive"]) < 0.01);
}

#[test]
fn flags_that_do_not_fit_together_say_so() {
    let folder = shop();
    let cases = [
        ("shop.csv --ratio revenue", 2, "two columns"),
        ("shop.csv --ratio revenue,visits --paired", 2, "names its own columns"),
        ("shop.csv --paired", 2, "two columns to compare"),
        ("shop.csv --column visits --count visits", 2, "both estimated and --count"),
        ("shop.csv --column visits --control blue", 2, "add --by"),
        ("shop.csv --column visits --by variant --control red", 2, "no group `red`"),
        ("shop.csv --column visits --by variant --cluster variant", 1, "one cluster"),
        ("--counts 1/2 --cluster store", 2, "cannot be used with"),
    ];
    for (words, status, cause) in cases {
        let output = folder.run(words);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && message.contains(cause), "{words}: {message}");
    }
    fs::write(folder.0.path().join("halves.csv"), "x,n\n1,2\n2,0.5\n").unwrap();
    assert!(
        String::from_utf8(folder.run("halves.csv --count n").stderr).unwrap().contains("line 3, column `n`")
    );
}
