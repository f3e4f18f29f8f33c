//! `igmc info`.

use std::path::PathBuf;

use serde_json::json;

use super::Console;
use crate::{Model, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  igmc info model.igmc\n  igmc info model.igmc --json")]
pub struct Arguments {
    /// A model that `igmc fit` wrote
    model: PathBuf,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    describe(&Model::load(arguments.model)?, console)
}

pub fn describe(model: &Model, console: &Console) -> Result<()> {
    if !console.json {
        return console.print_facts(&model.facts());
    }
    let encoder = model.encoder();
    let column = |column: crate::encode::InputColumn| json!({ "name": column.name, "kind": column.kind, "encoding": column.encoding });
    let facts = model.predictor().facts().into_iter().map(|(name, value)| (name, value.into()));
    console.print_json(&json!({
        "format": crate::model::FORMAT,
        "task": encoder.task(),
        "method": model.settings().method,
        "targets": encoder.targets(),
        "classes": encoder.classes(),
        "columns": encoder.columns().into_iter().map(column).collect::<Vec<_>>(),
        "image": encoder.image_shape(),
        "left_out": encoder.left_out(),
        "rows": model.rows(),
        "data_hash": model.data_hash(),
        "roles": encoder.roles(),
        "settings": model.settings(),
        "learners": Vec::from_iter(model.predictor().learners().iter().map(|(name, weight)| json!({ "name": name, "weight": weight }))),
        "support": model.predictor().calibrator.supports(),
        "epistemic_share": model.predictor().calibrator.epistemic_share,
        "more_data": model.predictor().calibrator.more_data,
        "fit": facts.collect::<serde_json::Map<_, _>>(),
    }))
}
