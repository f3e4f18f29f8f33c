//! The measures, the samplers and the methods built on them.

mod contract;
mod densities;
mod measures;
mod methods;
mod problems;
mod sgld;
mod vi;

/// Fails unless `actual` is within `tolerance` of `expected`.
#[track_caller]
fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

/// Fails unless `result` is an error whose message holds `words`.
#[track_caller]
fn assert_refused<T>(result: igmc_core::Result<T>, words: &str) {
    let message = result.err().expect("this should be refused").to_string();
    assert!(message.contains(words), "{message:?} does not say {words:?}");
}

fn runner() -> igmc_core::Runner {
    igmc_core::Runner::new(Some(2)).unwrap()
}
