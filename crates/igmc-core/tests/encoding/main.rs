//! Cells, columns and their encoding.

mod cells;
mod images;
mod inputs;
mod targets;

use igmc_core::encode::{Encoded, Encoder, Roles};
use igmc_core::table::{Cells, Data, Table};
use igmc_core::{Result, Runner};

fn table(columns: Vec<(&str, Cells)>) -> Table {
    Table::new(columns.into_iter().map(|(name, cells)| (name.into(), cells)).collect()).unwrap()
}

fn numbers(rows: usize, value: impl Fn(usize) -> f64) -> Cells {
    Cells::Numbers((0..rows).map(value).collect())
}

fn words<S: AsRef<str>>(rows: usize, value: impl Fn(usize) -> S) -> Cells {
    Cells::text((0..rows).map(value))
}

/// Values that look like a measurement.
fn wave(rows: usize) -> Cells {
    numbers(rows, |row| (row as f64).sin())
}

/// Roles with `y` as the target.
fn roles() -> Roles {
    Roles { target: vec!["y".into()], ..Roles::default() }
}

fn fit(columns: Vec<(&str, Cells)>, roles: &Roles) -> Result<(Encoder, Encoded)> {
    Encoder::fit(Data::from(table(columns)), roles, &Runner::new(Some(1))?)
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
