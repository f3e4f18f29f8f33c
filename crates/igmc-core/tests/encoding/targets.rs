use igmc_core::data::Targets;
use igmc_core::encode::{Roles, Task};
use igmc_core::table::Cells;

use crate::{assert_fails, fit, numbers, roles, table, wave, words};

#[test]
fn the_task_follows_the_target_and_an_ambiguous_one_is_noted() {
    let chosen = |y: Cells, task| {
        let (encoder, encoded) = fit(vec![("x", wave(90)), ("y", y)], &Roles { task, ..roles() }).unwrap();
        (encoder.task(), encoded.notes.iter().any(|note| note.contains("--task")))
    };
    let grades = || numbers(90, |row| (row % 6) as f64);
    assert_eq!(chosen(wave(90), None), (Task::Regression, false));
    assert_eq!(chosen(words(90, |row| ["a", "b"][row % 2]), None), (Task::Classification, false));
    assert_eq!(chosen(numbers(90, |row| (row % 2) as f64), None), (Task::Classification, false));
    assert_eq!(chosen(grades(), None), (Task::Classification, true));
    assert_eq!(chosen(numbers(90, |row| (row % 40) as f64), None), (Task::Regression, true));
    assert_eq!(chosen(grades(), Some(Task::Regression)), (Task::Regression, false));
}

#[test]
fn useless_targets_say_what_to_do() {
    let with = |y: Cells, roles: &Roles| fit(vec![("x", wave(30)), ("y", y)], roles);
    assert_fails(with(words(30, |row| ["yes", "Yes"][row % 2]), &roles()), &["only one class"]);
    assert_fails(with(words(30, |_| ""), &roles()), &["no values"]);
    assert_fails(with(words(30, |row| format!("item {row}")), &roles()), &["30 different", "plain numbers"]);
    assert_fails(with(wave(30), &Roles::default()), &["--target", "`x`, `y`"]);
    assert_fails(with(wave(30), &Roles { target: vec!["z".into()], ..roles() }), &["no column `z`"]);
    assert_fails(with(wave(30), &Roles { ignore: vec!["x".into()], ..roles() }), &["no input column"]);
    assert_fails(with(wave(30), &Roles { weight: Some("x".into()), ..roles() }), &["row 5", "0 or more"]);
    let many = fit(vec![("x", wave(30_003)), ("y", words(30_003, |row| format!("c{}", row / 3)))], &roles());
    assert_fails(many, &["10001 classes", "limit"]);
}

#[test]
fn several_targets_are_interleaved_by_row() {
    let columns =
        vec![("a", numbers(3, |row| row as f64)), ("x", wave(3)), ("b", numbers(3, |row| -(row as f64)))];
    let (encoder, encoded) = fit(columns, &Roles { target: vec!["B,a".into()], ..roles() }).unwrap();
    assert_eq!(encoder.targets(), ["b", "a"]);
    assert_eq!(
        encoded.dataset.targets,
        Targets::Values { values: vec![0.0, 0.0, -1.0, 1.0, -2.0, 2.0], columns: 2 }
    );
}

#[test]
fn a_dash_among_numbered_classes_is_no_class() {
    let (encoder, encoded) =
        fit(vec![("x", wave(9)), ("y", words(9, |row| ["0", "1", "-"][row % 3]))], &roles()).unwrap();
    assert_eq!(encoder.classes().unwrap(), ["0", "1"]);
    assert_eq!(encoded.rows, [0, 1, 3, 4, 6, 7]);
}

#[test]
fn later_labels_are_known_unseen_or_missing() {
    let (encoder, _) =
        fit(vec![("x", wave(9)), ("y", words(9, |row| ["dog", "cat"][row % 2]))], &roles()).unwrap();
    let later = table(vec![("x", wave(4)), ("y", Cells::text(["DOG", "emu", "", "cat"]))]);
    let encoded = encoder.labelled(&later.into()).unwrap();
    assert_eq!((encoded.rows, encoded.unseen), (vec![0, 3], vec![1]));
    assert_eq!(encoded.dataset.targets, Targets::Classes { labels: vec![1, 0], count: 2 });
    assert!(encoded.notes[0].contains("row 3"));
    assert_eq!(encoder.class_index("Dog").unwrap(), 1);
}
