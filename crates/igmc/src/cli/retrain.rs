//! `igmc retrain`.

use std::path::{Path, PathBuf};

use ndarray::Axis;

use super::Console;
use crate::data::{Dataset, Features};
use crate::model::{LearnerName, Retraining};
use crate::plot::{self, Figure};
use crate::prediction::{ColumnSettings, find_class};
use crate::read::ReadOptions;
use crate::retrain::{RetrainSettings, Retrained};
use crate::table::{Cells, Table};
use crate::{Error, Model, Result, write};

/// What `retrain` and `audit` both read.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Inputs {
    /// A model that `igmc fit` wrote
    model: PathBuf,
    /// The rows or images to ask about
    queries: PathBuf,
    /// The data that the model was fitted on
    #[arg(long, value_name = "DATA")]
    train: PathBuf,
    /// The training data's targets, if DATA does not hold them
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadOptions,
}

impl Inputs {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        [&*self.model, &*self.queries, &*self.train].into_iter().chain(self.labels.as_deref())
    }

    /// The model, its training data, and the queries.
    pub fn read(&self, console: &Console) -> Result<(Model, Dataset, Features)> {
        let model = Model::load(&self.model)?;
        let queries = model.features(&console.read_for(&model, &self.queries, None, &self.reading)?)?;
        let train = console.read_for(&model, &self.train, self.labels.as_deref(), &self.reading)?;
        let data = model.training_set(&train)?;
        Ok((model, data, queries))
    }
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc retrain model.igmc doubtful.csv --train train.csv --chains 50 --depth 10 --together
  igmc retrain mnist.igmc letters.npy --train images.gz --labels labels.gz --checkpoint chains --plot cdf.svg
  igmc retrain model.igmc doubtful.csv --train train.csv --checkpoint shared/chains --part 3/16")]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    settings: RetrainSettings,
    /// What is trained at every step
    #[arg(long, value_enum, default_value_t)]
    learner: LearnerName,
    /// Save the chains in this folder as they grow, and go on from those already there
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Run only part I of N of the chains, into the checkpoint; a run without --part gives the result
    #[arg(long, value_name = "I/N", value_parser = part, requires = "checkpoint")]
    #[arg(conflicts_with_all = ["output", "draws", "plot"])]
    part: Option<(usize, usize)>,
    /// Where to write: .csv, .tsv, .jsonl, .json or .parquet [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write each chain's class frequencies or mean generated target to this table
    #[arg(long, value_name = "FILE")]
    draws: Option<PathBuf>,
    /// Plot the CDFs of those draws for the first 12 queries, as .svg or .png
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnSettings,
}

fn part(word: &str) -> Result<(usize, usize), &'static str> {
    let parsed = word.split_once('/').and_then(|(part, of)| part.parse().ok().zip(of.parse().ok()));
    parsed.filter(|&(part, of)| (1..=of).contains(&part)).ok_or("give I/N with I from 1 to N, such as 3/16")
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { inputs, settings, learner, checkpoint, part, output, draws, plot, columns } = arguments;
    let runner = console.runner();
    console.format(output.as_deref())?;
    console.format(draws.as_deref())?;
    plot.as_deref().map(plot::check_path).transpose()?;
    let outputs = Vec::from_iter([&output, &draws, &plot].into_iter().flatten());
    for (place, path) in outputs.iter().enumerate().filter(|(_, path)| path.as_os_str() != "-") {
        write::check_output(path, inputs.paths())?;
        if outputs[..place].contains(path) {
            return Err(Error::Setting(format!("{} is given for two outputs", path.display())));
        }
    }
    let (model, data, queries) = inputs.read(console)?;
    let names = model.encoder().output_names();
    let columns = model.column_settings(&columns)?;
    // Whatever is wrong with the column settings must show before the trainings, not after them.
    model
        .predictor()
        .predict(&queries.select(&Vec::from_iter(0..queries.rows().min(1))), runner)?
        .columns(names, &columns, runner)?;

    let retraining = Retraining { settings, learner, checkpoint: checkpoint.as_deref(), part };
    let Some(result) = model.retrain(data, queries, &retraining, runner, Some(&|note| console.note(note)))?
    else {
        let (part, of) = part.unwrap_or_default();
        console.note(format!("part {part} of {of} is saved; run again without --part for the result"));
        return Ok(());
    };
    console.notes(&result.notes);
    let table = Table::new(write::cells_of(result.columns(names, &columns, runner)?).collect())?;
    if let Some(path) = &draws {
        console.write_table(&draws_table(&result, names)?, Some(path))?;
    }
    if let Some(path) = &plot {
        let positive = columns.positive.as_deref().map(|label| find_class(label, names)).transpose()?;
        Figure::of_retraining(&result, names, positive).save(path)?;
    }
    console.write_table(&table, output.as_deref())
}

/// A line for each query and chain.
fn draws_table(result: &Retrained, names: &[String]) -> Result<Table> {
    let (queries, chains, _) = result.draws.dim();
    let numbering = |number: &dyn Fn(usize) -> usize| {
        Cells::from(Vec::from_iter((0..queries * chains).map(|line| number(line) as f64)))
    };
    let prefix = if result.prediction.distribution.is_classification() { "p" } else { "mean" };
    let mut columns = vec![
        ("row".into(), numbering(&|line| line / chains)),
        ("chain".into(), numbering(&|line| line % chains)),
    ];
    for (name, draws) in names.iter().zip(result.draws.axis_iter(Axis(2))) {
        columns.push((format!("{prefix}_{name}"), Vec::from_iter(draws.iter().copied()).into()));
    }
    Table::new(columns)
}
