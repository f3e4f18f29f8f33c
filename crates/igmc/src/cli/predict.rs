//! `igmc predict`.

use std::path::PathBuf;

use super::Console;
use crate::read::{Purpose, ReadOptions, Reader};
use crate::write::{self, Format};
use crate::{Model, PredictSettings, Result};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc predict model.igmc new.csv
  igmc predict model.igmc new.csv --keep id --per-class -o predictions.parquet
  igmc predict model.igmc unlabelled.csv --top 20
  igmc predict model.igmc new.csv --quantiles 0.5,0.9 --above 2000
  igmc predict model.igmc new.csv --total --by region
  igmc predict model.igmc new.csv --max-error 0.02 --why
  zcat huge.csv.gz | igmc predict model.igmc - --level 0.9 > predictions.csv")]
pub struct Arguments {
    /// A model that `igmc fit` wrote
    model: PathBuf,
    /// A table with the model's columns in any order (- for standard input), or images
    data: PathBuf,
    /// Where to write: .csv, .tsv, .jsonl, .json or .parquet [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    settings: PredictSettings,
    #[command(flatten)]
    reading: ReadOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { model, data, output, settings, reading } = arguments;
    let format = console.format(output.as_deref())?;
    if let Some(output) = output.as_ref().filter(|path| path.as_os_str() != "-") {
        write::check_output(output, [&*model, &*data])?;
    }
    let model = Model::load(model)?;
    let mut purpose = Purpose { shape: model.encoder().image_shape(), every_row: true, ..Purpose::default() };
    let names = settings.keep.iter().flat_map(|names| names.split(',').chain([names.as_str()]));
    // Text is copied as it was written; formats that have types get the types that the columns had.
    match format {
        Format::Csv | Format::Tsv | Format::Aligned => purpose.verbatim.extend(names.map(String::from)),
        _ => purpose.typed.extend(names.map(String::from)),
    }
    // A bar would be drawn through a table on the same terminal.
    let runner = if format == Format::Aligned { &console.runner().silent() } else { console.runner() };
    let reader = Reader::open(&data, &reading, &purpose, runner)?;
    console.write_table_with(output.as_deref(), |writer| {
        model.predict_stream(reader, &settings, runner, &|note| console.note(note), &mut |rows| {
            writer.write(rows)
        })
    })
}
