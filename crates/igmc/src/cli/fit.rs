//! `igmc fit`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::Console;
use crate::encode::Roles;
use crate::read::ReadOptions;
use crate::settings::FitSettings;
use crate::{Error, Model, Result, write};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc fit penguins.csv --target species -o penguins.igmc
  igmc fit sales.xlsx --target units --time date --ignore comment -o sales.igmc
  igmc fit held-out.csv --target price --given predicted -o price.igmc
  igmc fit photos/ -o photos.igmc
  igmc fit train-images-idx3-ubyte.gz --labels train-labels-idx1-ubyte.gz --preset paper -o mnist.igmc")]
pub struct Arguments {
    /// A table (CSV, TSV, Parquet, xlsx, npy; - for standard input), or images (idx, npy, a folder)
    data: PathBuf,
    /// Where to write the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// A file with each row's target, if DATA does not hold it
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    roles: Roles,
    #[command(flatten)]
    settings: FitSettings,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { data, output, labels, roles, settings, reading } = arguments;
    check_output(&output, [&*data].into_iter().chain(labels.as_deref()))?;
    let started = Instant::now();
    let data = console.read_data(&data, labels.as_deref(), &reading)?;
    let model = Model::fit_noting(data, &roles, &settings, console.runner(), &|note| console.note(note))?;
    console.runner().check()?;
    model.save(&output)?;
    console.note(format!("wrote {} after {:.1} s", output.display(), started.elapsed().as_secs_f64()));
    super::info::describe(&model, console)
}

/// Fails now if a model could not be written to `output`, or should not be.
pub fn check_output<'a>(output: &Path, inputs: impl Iterator<Item = &'a Path>) -> Result<()> {
    write::check_output(output, inputs)?;
    let extension = output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if ["csv", "tsv", "xlsx", "parquet", "npy", "gz"].contains(&&*extension) || output.as_os_str() == "-" {
        let output = output.display();
        return Err(Error::Setting(format!(
            "this writes a model, not a table, so {output} looks wrong; try model.igmc"
        )));
    }
    Ok(())
}
