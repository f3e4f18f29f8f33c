//! Special functions, predictions and metrics, against closed forms and the values in `reference.json`.

mod calibration;
mod columns;
mod distributions;
mod metrics;
mod special;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// One section of what `make_reference.py` wrote.
fn reference(section: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("reference.json")).unwrap()[section].take()
}

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance:e} of {expected}");
}

/// The mean of `values` is within four standard errors of `expected`.
#[track_caller]
fn assert_mean(values: impl IntoIterator<Item = f64>, expected: f64) {
    let values = ndarray::Array1::from_iter(values);
    assert_close(values.mean().unwrap(), expected, 4.0 * (values.var(1.0) / values.len() as f64).sqrt());
}

fn runner() -> igmc_core::Runner {
    igmc_core::Runner::new(Some(2)).unwrap()
}
