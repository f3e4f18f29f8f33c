//! `igmc retrain`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ndarray::{Axis, s};

use super::Console;
use crate::checkpoint::{self, Checkpoint};
use crate::data::{Dataset, Features};
use crate::estimate::deep::Kind;
use crate::plot::{self, Figure, Plot};
use crate::prediction::{ColumnSettings, find_class};
use crate::read::ReadOptions;
use crate::retrain::{Chain, DeepLearner, Learner, NetworkLearner, RetrainSettings, Retrained, Run};
use crate::table::{Cells, Table, counted};
use crate::{Error, Model, Result, write};

const MOST_PANELS: usize = 12;
const MOST_CURVES: usize = 6;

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
        let read = |path, labels| {
            model
                .read(path, labels, &self.reading, console.runner())
                .inspect(|data| console.notes(data.notes()))
        };
        let queries = model.features(&read(&self.queries, None)?)?;
        let data = model.training_set(&read(&self.train, self.labels.as_deref())?)?;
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

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum LearnerName {
    /// The model's own network and training
    #[default]
    Network,
    /// A conditional variational autoencoder, for numbers
    Vae,
    /// A conditional generative adversarial network, for numbers
    Gan,
    /// A conditional diffusion model, for numbers
    Diffusion,
}

fn part(word: &str) -> Result<(usize, usize), &'static str> {
    let parsed = word.split_once('/').and_then(|(part, of)| part.parse().ok().zip(of.parse().ok()));
    parsed.filter(|&(part, of)| (1..=of).contains(&part)).ok_or("give I/N with I from 1 to N, such as 3/16")
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { inputs, settings, learner, checkpoint, part, output, draws, plot, mut columns } =
        arguments;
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
    if let (Some(label), Some(classes)) = (&mut columns.positive, model.encoder().classes()) {
        *label = classes[model.encoder().class_index(label)?].clone();
    }
    // Whatever is wrong with the column settings must show before the trainings, not after them.
    model
        .predictor()
        .predict(&queries.select(&Vec::from_iter(0..queries.rows().min(1))), runner)?
        .columns(names, &columns, runner)?;

    let run = Run::new(queries.rows(), crate::retrain::Outputs::of(&data.targets), &settings)?;
    let open = |folder| {
        Checkpoint::open(folder, checkpoint::identity(&model, &queries, &format!("{learner:?}")), &run)
    };
    let checkpoint = checkpoint.as_deref().map(open).transpose()?;
    let started = checkpoint.as_ref().map_or(Ok(Vec::new()), Checkpoint::chains)?;
    let learner: Box<dyn Learner> = match learner {
        LearnerName::Network => {
            Box::new(NetworkLearner::new(model.predictor(), data, model.settings(), queries, runner)?)
        }
        LearnerName::Vae => Box::new(DeepLearner::new(Kind::Vae, data, queries)?),
        LearnerName::Gan => Box::new(DeepLearner::new(Kind::Gan, data, queries)?),
        LearnerName::Diffusion => Box::new(DeepLearner::new(Kind::Diffusion, data, queries)?),
    };
    let wanted = |index: usize| part.is_none_or(|(part, of)| index % of == part - 1);
    announce(&run, &started, &wanted, &*learner, console)?;
    let save = |chain: &Chain| checkpoint.as_ref().map_or(Ok(()), |checkpoint| checkpoint.save(chain));
    let chains = run.advance(&*learner, started, &wanted, &save, runner)?;
    if let Some((part, of)) = part {
        console.note(format!("part {part} of {of} is saved; run again without --part for the result"));
        return Ok(());
    }

    let result = run.summarise(chains)?;
    console.notes(&result.notes);
    let table = Table::new(write::cells_of(result.columns(names, &columns, runner)?).collect())?;
    if let Some(path) = &draws {
        console.write_table(&draws_table(&result, names)?, Some(path))?;
    }
    if let Some(path) = &plot {
        let positive = columns.positive.as_deref().map(|label| find_class(label, names)).transpose()?;
        figure(&result, names, positive).save(path)?;
    }
    console.write_table(&table, output.as_deref())
}

/// Says how long the run will take.
fn announce(
    run: &Run,
    started: &[Chain],
    wanted: &dyn Fn(usize) -> bool,
    learner: &dyn Learner,
    console: &Console,
) -> Result<()> {
    let done: usize = started.iter().filter(|chain| wanted(chain.index())).map(Chain::steps).sum();
    let chains = (0..run.chain_count()).filter(|&index| wanted(index)).count();
    let left = (chains * run.settings().depth).saturating_sub(done);
    if done > 0 {
        console.note(format!("the checkpoint holds {}", counted(done, "training")));
    }
    if let Some(seconds) = if left > 0 { learner.seconds(console.runner())? } else { None } {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = console.runner().threads().min(cores).min(chains);
        let total = Duration::from_secs_f64((seconds * left as f64 / threads as f64).clamp(1.0, 1e15));
        console.note(format!(
            "expected time: about {}, for {} of {} s each on {}",
            indicatif::HumanDuration(total),
            counted(left, "training"),
            write::readable(seconds),
            counted(threads, "thread"),
        ));
    }
    Ok(())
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

/// A panel for each query, with the classes that its chains drew most; or one for each query and target.
fn figure(result: &Retrained, names: &[String], positive: Option<usize>) -> Figure {
    let (mut panels, classes) = (Vec::new(), result.prediction.distribution.is_classification());
    for (row, draws) in result.draws.outer_iter().enumerate().take(MOST_PANELS) {
        let panel = |x_label: &str| Plot::new(format!("Row {row}"), x_label, "Share of chains at or below");
        let column = |output: usize| draws.slice(s![.., output]).to_vec();
        if classes {
            let totals = draws.sum_axis(Axis(0));
            let mut shown = Vec::from_iter(
                (0..names.len()).filter(|&class| totals[class] > 0.0 || positive == Some(class)),
            );
            shown.sort_by(|&a, &b| {
                (positive == Some(b)).cmp(&(positive == Some(a))).then(totals[b].total_cmp(&totals[a]))
            });
            // In their own order, so that panels with the same classes colour them alike.
            shown.truncate(MOST_CURVES);
            shown.sort_unstable();
            let empty = panel("Frequency of the class").x_range(0.0, 1.0);
            panels.push(shown.iter().fold(empty, |plot, &class| plot.cdf(&names[class], &column(class))));
        } else {
            panels.extend(
                names
                    .iter()
                    .enumerate()
                    .map(|(target, name)| panel(&format!("Mean generated {name}")).cdf("", &column(target))),
            );
        }
    }
    panels.truncate(MOST_PANELS);
    Figure::grid(panels.len().min(if panels.len() == 4 { 2 } else { 3 }), panels)
}
