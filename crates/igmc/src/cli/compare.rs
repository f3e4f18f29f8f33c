//! `igmc compare`.

use std::path::PathBuf;

use super::Console;
use super::exhibits::{Exhibits, name_of};
use crate::Result;
use crate::compare::{CompareSettings, Comparison, LEGEND};
use crate::encode::Roles;
use crate::read::ReadOptions;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc compare concrete.csv --target strength
  igmc compare train.csv --target churn --test test.csv --methods igmc,ensemble --report compare.html")]
pub struct Arguments {
    /// A table or images, as for `igmc fit`
    data: PathBuf,
    /// A file with each row's target, if DATA does not hold it
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The rows to score on [default: a fifth of DATA, held out]
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    /// A file with the targets of --test, if it does not hold them
    #[arg(long, value_name = "FILE", requires = "test")]
    test_labels: Option<PathBuf>,
    #[command(flatten)]
    roles: Roles,
    #[command(flatten)]
    settings: CompareSettings,
    #[command(flatten)]
    exhibits: Exhibits,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { data: path, labels, test, test_labels, roles, settings, exhibits, reading } = arguments;
    settings.check()?;
    exhibits.check([&path].into_iter().chain(&labels).chain(&test).chain(&test_labels))?;
    let data = console.read_data(&path, labels.as_deref(), &reading)?;
    let test = test.map(|test| console.read_data(&test, test_labels.as_deref(), &reading)).transpose()?;
    let note = |note: &str| console.note(note);
    let comparison =
        Comparison::new(data, test, &name_of(&path), &roles, &settings, console.runner(), &note)?;
    exhibits.write(console, || comparison.report(), || Ok(comparison.charts()))?;
    if console.json {
        return console.print_json(&comparison);
    }
    if console.is_terminal() {
        console.write_table(&comparison.marked_table()?, None)?;
        console.note(LEGEND);
    } else {
        console.write_table(&comparison.table()?, None)?;
    }
    console.notes(comparison.findings().iter().map(ToString::to_string));
    Ok(())
}
