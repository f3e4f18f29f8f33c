//! `igmc explain`.

use std::path::PathBuf;

use super::Console;
use crate::explain::{ExplainSettings, Explanation};
use crate::read::ReadOptions;
use crate::{Model, Result, plot, write};

/// A terminal shows only this many inputs.
const MOST_SHOWN: usize = 15;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc explain model.igmc new.csv --row 0
  igmc explain mnist.igmc t10k-images.gz --row 247 --of 4 --plot row247.png")]
pub struct Arguments {
    /// A model that `igmc fit` wrote
    model: PathBuf,
    /// A table or images, as for `igmc predict`
    data: PathBuf,
    #[command(flatten)]
    settings: ExplainSettings,
    /// Draw the posterior and the saliency, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { model, data, settings, plot, reading } = arguments;
    if let Some(path) = &plot {
        plot::check_path(path)?;
        write::check_output(path, [&*model, &*data])?;
    }
    let model = Model::load(model)?;
    let data = console.read_for(&model, &data, None, &reading)?;
    let explanation = Explanation::new(&model, &data, &settings, console.runner())?;
    if let Some(path) = &plot {
        explanation.figure().save(path)?;
        console.note(format!("wrote {}", path.display()));
    }
    if console.json {
        console.print_json(&explanation)
    } else if console.is_terminal() {
        console.print_facts(&explanation.facts())?;
        console.print("")?;
        console.write_table(&explanation.table(MOST_SHOWN)?, None)
    } else {
        console.write_table(&explanation.table(usize::MAX)?, None)
    }
}
