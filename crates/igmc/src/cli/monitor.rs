//! `igmc monitor`.

use std::path::PathBuf;

use super::Console;
use super::exhibits::{Exhibits, name_of};
use crate::monitoring::{Monitor, MonitorSettings};
use crate::read::{Purpose, ReadOptions, Reader};
use crate::{Model, Result};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc monitor model.igmc today.csv
  igmc monitor model.igmc year.csv --by month --report monitor.html
  zcat feed.csv.gz | igmc monitor model.igmc - --json

The exit status is 0 whatever it finds; with --json, `drifted` says whether the batch differs.")]
pub struct Arguments {
    /// A model that `igmc fit` wrote
    model: PathBuf,
    /// New rows (- for standard input), with or without their targets
    data: PathBuf,
    /// A file with each row's target, if DATA does not hold it
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    settings: MonitorSettings,
    #[command(flatten)]
    exhibits: Exhibits,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { model, data: path, labels, settings, exhibits, reading } = arguments;
    exhibits.check([&model, &path].into_iter().chain(&labels))?;
    let (model, runner) = (Model::load(model)?, console.runner());
    let mut monitor = Monitor::new(&model, &settings)?;
    if labels.is_some() {
        monitor.add(&console.read_for(&model, &path, labels.as_deref(), &reading)?, runner)?;
    } else {
        let purpose = Purpose { shape: model.encoder().image_shape(), ..Purpose::default() };
        monitor.read(Reader::open(&path, &reading, &purpose, runner)?, runner, &|note| console.note(note))?;
    }
    let monitoring = monitor.finish(&name_of(&path))?;
    exhibits.write(console, || monitoring.report(), || Ok(monitoring.charts()))?;
    if console.json {
        return console.print_json(&monitoring);
    }
    console.write_table(&monitoring.table()?, None)?;
    console.notes(monitoring.findings.iter().map(ToString::to_string));
    Ok(())
}
