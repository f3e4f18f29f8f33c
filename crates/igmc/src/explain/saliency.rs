//! From gradients with respect to encoded inputs to one for each pixel or original column.

use ndarray::{Array1, ArrayView2, Axis, s};

use super::Belief;
use crate::data::Features;
use crate::encode::{Encoder, InputColumn};
use crate::report::clipped;
use crate::special::normal_quantile;
use crate::table::{Cells, Column, Kind, Table};
use crate::write::readable;

/// `gradients` are draw × input. `features` and `table` hold the one row.
pub(super) fn summarise(
    gradients: ArrayView2<f64>,
    encoder: &Encoder,
    features: &Features,
    table: &Table,
    level: f64,
) -> Vec<Belief> {
    let reach = normal_quantile((1.0 + level) / 2.0);
    let belief = |name: String, draws: Array1<f64>| {
        let (mean, sd) = (draws.mean().unwrap_or(0.0), (draws.len() > 1).then(|| draws.std(1.0)));
        Belief {
            name,
            value: None,
            mean,
            sd,
            lower: sd.map(|sd| mean - reach * sd),
            upper: sd.map(|sd| mean + reach * sd),
        }
    };
    if let Some(shape) = encoder.image_shape() {
        let pixel = |pixel: usize| {
            let channels = gradients.slice(s![.., pixel * shape.channels..(pixel + 1) * shape.channels]);
            belief(format!("y={} x={}", pixel / shape.width, pixel % shape.width), channels.sum_axis(Axis(1)))
        };
        return (0..shape.pixels()).map(pixel).collect();
    }
    let column = |column: InputColumn| {
        let mut draws = Array1::zeros(gradients.nrows());
        for (input, weight) in direction(&column, features) {
            draws.scaled_add(weight, &gradients.column(input));
        }
        let written = |cells: Column| match cells.cells() {
            Cells::Numbers(numbers) => readable(numbers[0]),
            _ => clipped(cells.text(0).trim(), 30),
        };
        Belief { value: table.column(&column.name).ok().map(written), ..belief(column.name, draws) }
    };
    encoder.columns().into_iter().map(column).collect()
}

/// The step among the encoded inputs that stands for a change in `column`.
fn direction(column: &InputColumn, features: &Features) -> Vec<(usize, f64)> {
    let raised = |input: &usize| features.row(0)[*input] == 1.0;
    let own = match column.inputs[..] {
        [] => return Vec::new(),
        // A second input says that the number is missing.
        [_, missing] if column.kind != Kind::Text && raised(&missing) => return vec![(missing, 1.0)],
        [value, ..] if column.kind != Kind::Text => return vec![(value, 1.0)],
        _ => column.inputs.iter().position(raised),
    };
    // A category that training never saw raises no indicator, and is set against all the others.
    let others = (column.inputs.len() - usize::from(own.is_some())).max(1) as f64;
    let weight = |place| if Some(place) == own { 1.0 } else { -1.0 / others };
    column.inputs.iter().enumerate().map(|(place, &input)| (input, weight(place))).collect()
}
