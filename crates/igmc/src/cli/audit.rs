//! `igmc audit`.

use super::Console;
use super::retrain::Inputs;
use crate::Result;
use crate::retrain::{AuditSettings, Verdict, audit};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc audit model.igmc new.csv --train train.csv
  igmc audit model.igmc new.csv --train train.csv --scale 4
  igmc audit mnist.igmc letters.npy --train images.gz --labels labels.gz --retrainings 8 --json

The exit status is 0 whatever the verdict; scripts can read `agrees` from --json.")]
pub struct Arguments {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    settings: AuditSettings,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let (model, data, queries) = arguments.inputs.read(console)?;
    let found =
        audit(model.predictor(), data, model.settings(), &queries, &arguments.settings, console.runner())?;
    if console.json {
        return console.print_json(&found);
    }
    let verdict = match found.verdict {
        Verdict::Agrees => "agrees: retraining responds as the model predicts, within a factor of 2",
        Verdict::Disagrees if found.matching_factor > 1.0 => {
            "disagrees: the model understates its epistemic part here; use `igmc retrain` for these rows"
        }
        Verdict::Disagrees => {
            "disagrees: the model overstates its epistemic part here; use `igmc retrain` for these rows"
        }
        Verdict::Inconclusive => {
            "inconclusive: give more --retrainings, or queries that the model is less sure of"
        }
    };
    let facts = [
        ("predicted response", format!("{:.3}", found.predicted_response)),
        ("observed response", format!("{:.3}", found.observed_response)),
        ("standard error", found.standard_error.map_or("unknown".into(), |error| format!("{error:.3}"))),
        ("mean absolute error", format!("{:.3}", found.mean_absolute_error)),
        ("matching factor", format!("{:.2}", found.matching_factor)),
        ("trials", found.trials.len().to_string()),
        ("retrainings", found.retrainings.to_string()),
        ("verdict", verdict.into()),
    ];
    console.print_facts(&facts.map(|(name, value)| (name.to_owned(), value)))
}
