//! `igmc update`.

use std::path::PathBuf;

use super::Console;
use crate::read::ReadOptions;
use crate::{Model, Result};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  igmc update model.igmc last-month.csv -o updated.igmc")]
pub struct Arguments {
    /// A model that `igmc fit` wrote
    model: PathBuf,
    /// Recent rows that the model was not trained on, with their targets; 200 or more are best
    data: PathBuf,
    /// Where to write the new model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// A file with each row's target, if DATA does not hold it
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { model, data, output, labels, reading } = arguments;
    super::fit::check_output(&output, [&*model, &*data].into_iter().chain(labels.as_deref()))?;
    let model = Model::load(model)?;
    let data = console.read_for(&model, &data, labels.as_deref(), &reading)?;
    let updated = model.updated(&data, console.runner())?;
    console.notes(updated.notes());
    console.runner().check()?;
    updated.save(&output)?;
    console.note(format!("wrote {}", output.display()));
    super::info::describe(&updated, console)
}
