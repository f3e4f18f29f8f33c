//! The `igmc` command. Each subcommand is a file here, and a line in each of the two lists below.

mod audit;
mod compare;
mod console;
mod demo;
mod estimate;
mod evaluate;
mod exhibits;
mod explain;
mod fit;
mod info;
mod monitor;
mod predict;
mod retrain;
mod update;
mod watcher;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use clap::{CommandFactory, Parser};

use self::console::Console;
use crate::{Error, Result};

/// How sure is a model, and why is it not surer: noise in the data, or too little data?
#[derive(Parser)]
#[command(name = "igmc", bin_name = "igmc", version, max_term_width = 110, after_help = EXAMPLES)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use; results do not depend on it [default: one per core]
    #[arg(long, global = true, value_name = "N", help_heading = GLOBAL)]
    threads: Option<usize>,
    /// Print results as JSON
    #[arg(long, global = true, help_heading = GLOBAL)]
    json: bool,
    /// Print no progress or notes
    #[arg(long, short, global = true, help_heading = GLOBAL)]
    quiet: bool,
}

const GLOBAL: &str = "For every command";

const EXAMPLES: &str = "\
Examples:
  igmc demo
  igmc fit train.csv --target price -o model.igmc
  igmc predict model.igmc new.csv -o predictions.csv

Results go to standard output, and progress and notes to standard error.
Exit status: 0 done, 1 bad data or a failed run, 2 bad usage, 130 interrupted.";

// One is made in a run, so its size is of no account.
#[allow(clippy::large_enum_variant)]
#[derive(clap::Subcommand)]
enum Command {
    /// Fit a model to built-in digits, and see three kinds of answer
    Demo(demo::Arguments),
    /// Give the posterior of a mean, variance or quantile
    Estimate(estimate::Arguments),
    /// Fit a model to a table or to images
    Fit(fit::Arguments),
    /// Predict each row, with intervals and the two kinds of uncertainty
    Predict(predict::Arguments),
    /// Score a model on labelled rows: is its uncertainty to be trusted?
    Evaluate(evaluate::Arguments),
    /// Say how a new batch differs from the training data, and what error to expect; it needs no labels
    Monitor(monitor::Arguments),
    /// Recalibrate a model on recent labelled rows, into a new file
    Update(update::Arguments),
    /// Fit every method to the same rows, and compare quality, time and size
    Compare(compare::Arguments),
    /// Show one row's posterior, and which inputs move it
    Explain(explain::Arguments),
    /// Measure uncertainty by real retraining, as the paper's Algorithm 2 does
    Retrain(retrain::Arguments),
    /// Check a model's predicted response against a few real retrainings
    Audit(audit::Arguments),
    /// Describe a model
    Info(info::Arguments),
    /// Print a script that completes commands and flags in a shell
    #[command(
        after_help = "Example:\n  igmc completions bash > ~/.local/share/bash-completion/completions/igmc"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, console: &Console) -> Result<()> {
        match self {
            Self::Demo(arguments) => demo::run(arguments, console),
            Self::Estimate(arguments) => estimate::run(arguments, console),
            Self::Fit(arguments) => fit::run(arguments, console),
            Self::Predict(arguments) => predict::run(arguments, console),
            Self::Evaluate(arguments) => evaluate::run(arguments, console),
            Self::Monitor(arguments) => monitor::run(arguments, console),
            Self::Update(arguments) => update::run(arguments, console),
            Self::Compare(arguments) => compare::run(arguments, console),
            Self::Explain(arguments) => explain::run(arguments, console),
            Self::Retrain(arguments) => retrain::run(arguments, console),
            Self::Audit(arguments) => audit::run(arguments, console),
            Self::Info(arguments) => info::run(arguments, console),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut CommandLine::command(), "igmc", &mut script);
                console.print(String::from_utf8_lossy(&script).trim_end())
            }
        }
    }
}

/// The `--level` flag.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
struct Level {
    /// The probability that each interval or set should cover
    #[arg(long, default_value_t = crate::prediction::DEFAULT_LEVEL, value_parser = level)]
    level: f64,
}

fn level(word: &str) -> Result<f64, Box<dyn std::error::Error + Send + Sync>> {
    let level = word.parse()?;
    Ok(crate::prediction::check_level(level).map(|()| level)?)
}

/// Runs the command and returns its exit status. `arguments` start with the name of the program.
///
/// It takes over the process's handling of Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    run_words(arguments.into_iter().map(Into::into).collect())
}

fn run_words(words: Vec<OsString>) -> u8 {
    let line = match CommandLine::try_parse_from(words) {
        Ok(line) => line,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let work = || line.command.run(&Console::new(line.threads, line.json, line.quiet)?);
    let error = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(Ok(())) => return 0,
        // Whoever was reading has all that they want.
        Ok(Err(Error::Io { source, .. })) if source.kind() == ErrorKind::BrokenPipe => return 0,
        Ok(Err(error)) => error,
        Err(_) => Error::Diverged("this is a fault in igmc; please report it with the message above".into()),
    };
    let _ = writeln!(std::io::stderr(), "error: {error}");
    match error {
        Error::Setting(_) => 2,
        Error::Interrupted => watcher::INTERRUPTED,
        _ => 1,
    }
}
