//! Signs that a model has learned the rows that were to be held out from it.
//!
//! Each is one that honest rows all but never show. No test could be sure: a model that has half memorised its noise
//! looks just like one that has half learned a rough truth.

use ndarray::{Array1, ArrayView1, ArrayView2};

use crate::data::{Dataset, Targets};

/// With fewer rows, luck could give any of the signs.
const FEWEST_ROWS: usize = 20;
/// Least squares makes its own residuals sum to 0. Honest ones are this near, in standard errors, once in 5,000.
const BALANCED: f64 = 2.5e-4;
/// The same for a classifier, whose training stops short of its optimum.
const NEARLY_BALANCED: f64 = 0.2;

/// What shows that the model behind the [`given`](crate::data::Features::given) columns has learned from `data`.
pub fn sign_of_training(data: &Dataset) -> Option<&'static str> {
    let said = data.features.given();
    match &data.targets {
        _ if said.ncols() == 0 || data.rows() < FEWEST_ROWS => None,
        Targets::Classes { labels, count } => among_classes(said, labels, *count),
        Targets::Values { .. } => {
            let truth = Array1::from_shape_fn(data.rows(), |row| data.targets.at(row, 0));
            among_numbers(said.column(0), truth.view())
        }
    }
}

/// The sum of `residuals` in standard errors.
fn imbalance(residuals: &Array1<f64>) -> f64 {
    residuals.sum().abs() / residuals.dot(residuals).sqrt()
}

fn among_numbers(said: ArrayView1<f64>, truth: ArrayView1<f64>) -> Option<&'static str> {
    let (residuals, spread) = (&truth - &said, truth.std(0.0));
    let exact = residuals.iter().filter(|residual| residual.abs() <= 1e-6 * spread).count();
    // Whole residuals can cancel by chance.
    let whole = residuals.iter().all(|residual| residual.fract() == 0.0);
    if exact as f64 > 0.98 * residuals.len() as f64 {
        Some("it predicts them exactly")
    } else {
        (!whole && imbalance(&residuals) < BALANCED).then_some("its errors on them sum to 0")
    }
}

fn among_classes(said: ArrayView2<f64>, labels: &[u32], classes: usize) -> Option<&'static str> {
    let probability = |row: usize, class: usize| match said.ncols() {
        1 => (1.0 - class as f64 - said[[row, 0]]).abs(),
        _ => said[[row, class]],
    };
    let (mut errors, mut expected) = (0.0, 0.0);
    for (row, &label) in labels.iter().enumerate() {
        let top = (0..classes).map(|class| probability(row, class)).fold(0.0, f64::max);
        errors += f64::from(probability(row, label as usize) < top);
        expected += 1.0 - top;
    }
    let residuals = |class: usize| {
        Array1::from_shape_fn(labels.len(), |row| {
            f64::from(labels[row] as usize == class) - probability(row, class)
        })
    };
    let balanced = (0..classes).map(|class| imbalance(&residuals(class))).sum::<f64>()
        < NEARLY_BALANCED * classes as f64;
    // An honest forest is timid too, but by less, and does not balance.
    let share = if balanced { 0.5 } else { 0.05 };
    let few = errors < share * expected && expected - errors > 4.0 * expected.sqrt();
    few.then_some("it errs on them far less often than its own probabilities expect")
}
