//! `igmc estimate`.

mod output;
mod sketch;
mod terminal;

use std::path::PathBuf;

use super::Console;
use crate::estimate::{Comparison, Counts, EstimateSettings, Selection, estimate, estimate_groups};
use crate::posteriors::Posterior;
use crate::read::{Purpose, ReadOptions};
use crate::table::quote;
use crate::{Error, Result, plot, write};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc estimate waits.csv
  igmc estimate penguins.csv --column body_mass_g --by sex --statistic median --plot mass.svg
  igmc estimate --counts A=120/2400,B=150/2450
  igmc estimate shop.csv --ratio revenue,visits --by variant --control old --plot variants.svg
  igmc estimate answers.csv --paired --column small --column large --cluster passage
  igmc estimate flips.csv --prior 0 --chains 100 --depth 100 --draws draws.csv")]
pub struct Arguments {
    /// A table (- for standard input)
    #[arg(required_unless_present = "counts")]
    data: Option<PathBuf>,
    /// Successes and trials in place of a table, such as A=120/2400,B=150/2450
    #[arg(long, conflicts_with_all = ["data", "column", "by", "positive", "cluster", "paired", "ratio", "count"])]
    counts: Option<Counts>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    settings: EstimateSettings,
    /// Write every chain's draw: .csv, .tsv, .jsonl, .json or .parquet
    #[arg(long, value_name = "FILE")]
    draws: Option<PathBuf>,
    /// Plot the posteriors, and groups side by side: .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Arguments {
    /// Refuses what would otherwise fail only after the work.
    fn check(&self) -> Result<()> {
        self.settings.check()?;
        if let Some(path) = &self.draws {
            if self.plot.as_ref() == Some(path) || path.as_os_str() == "-" {
                return Err(Error::Setting("--draws needs a file of its own".into()));
            }
            write::Format::of(path, write::Format::Csv)?;
        }
        self.plot.as_deref().map(plot::check_path).transpose()?;
        self.draws
            .iter()
            .chain(&self.plot)
            .try_for_each(|path| write::check_output(path, self.data.as_deref()))
    }

    /// The posteriors, and whether they are of groups. Without groups there is one, with no name.
    fn estimate(&self, console: &Console) -> Result<(Comparison, bool)> {
        let samples = match &self.data {
            Some(path) => {
                // The groups or clusters 1.1 and 1.10 would be one as numbers.
                let verbatim = self.selection.by.iter().chain(&self.selection.cluster).cloned().collect();
                let purpose = Purpose { verbatim, ..Purpose::default() };
                let selected = self.selection.apply(&console.read_table(&purpose, path, &self.reading)?)?;
                console.notes(&selected.notes);
                selected.samples
            }
            None => self.counts.clone().map(|Counts(groups)| groups).unwrap_or_default(),
        };
        if let ([(_, sample)], None) = (&samples[..], &self.selection.by) {
            return Ok((Comparison::from(estimate(sample, &self.settings, console.runner())?), false));
        }
        Ok((estimate_groups(&samples, &self.settings, console.runner())?, true))
    }
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    arguments.check()?;
    let (comparison, grouped) = arguments.estimate(console)?;
    console.notes(&comparison.notes);
    for (name, result) in &comparison.groups {
        let group = if grouped { format!("in the group {}, ", quote(name)) } else { String::new() };
        console.notes(result.notes.iter().map(|note| format!("{group}{note}")));
    }

    let posteriors = Posterior::all(&comparison);
    if let Some(path) = &arguments.draws {
        write::table(path, &output::draws_table(&posteriors)?)?;
    }
    if let Some(path) = &arguments.plot {
        plot::Figure::of_estimates(&comparison)?.save(path)?;
    }
    match (console.json, grouped) {
        (true, true) => console.print_json(&comparison.summary()?),
        (true, false) => console.print_json(&comparison.groups[0].1.summary()?),
        _ if console.is_terminal() => terminal::show(&posteriors, console),
        _ => console.write_table(&output::summary_table(&posteriors)?, None),
    }
}
