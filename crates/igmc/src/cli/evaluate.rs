//! `igmc evaluate`.

use std::path::PathBuf;

use super::Console;
use super::exhibits::{Exhibits, name_of};
use crate::evaluate::Evaluation;
use crate::metrics::MetricSettings;
use crate::read::ReadOptions;
use crate::{Model, Result};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc evaluate model.igmc test.csv --report report.html
  igmc evaluate model.igmc test.csv --by region
  igmc evaluate model.igmc test.csv --level 0.9 --plots plots --plot-format png
  igmc evaluate mnist.igmc t10k-images.gz --labels t10k-labels.gz --ood letters.gz --ood fashion.gz --json")]
pub struct Arguments {
    /// A model that `igmc fit` wrote
    model: PathBuf,
    /// Rows that the model was not trained on, with their targets
    data: PathBuf,
    /// A file with each row's target, if DATA does not hold it
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Rows from elsewhere, which the model should find unfamiliar; they need no targets. Repeatable
    #[arg(long, value_name = "DATA")]
    ood: Vec<PathBuf>,
    /// Give the figures for each value of this column too; many numbers or dates are cut into fifths
    #[arg(long, value_name = "C")]
    by: Option<String>,
    #[command(flatten)]
    settings: MetricSettings,
    #[command(flatten)]
    exhibits: Exhibits,
    /// Accepted for symmetry with other commands; nothing here is random
    #[arg(long, hide = true)]
    seed: Option<u64>,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { model, data: path, labels, ood, by, settings, exhibits, reading, .. } = arguments;
    settings.check()?;
    exhibits.check([&model, &path].into_iter().chain(&labels).chain(&ood))?;
    let (model, runner) = (Model::load(model)?, console.runner());
    let data = console.read_for(&model, &path, labels.as_deref(), &reading)?;
    let mut evaluation = Evaluation::new(&model, &data, &name_of(&path), &settings, runner)?;
    console.notes(evaluation.warnings());
    if let Some(by) = by {
        evaluation.group_by(&by, runner)?;
    }
    for path in &ood {
        let outsiders = console.read_for(&model, path, None, &reading)?;
        evaluation.add_outsiders(&path.display().to_string(), &outsiders, runner)?;
    }
    exhibits.write(console, || evaluation.report(runner), || evaluation.charts(runner))?;
    if console.json {
        return console.print_json(&evaluation.summary());
    }
    console.write_table(&evaluation.table()?, None)?;
    console.notes(evaluation.findings().iter().map(ToString::to_string));
    Ok(())
}
