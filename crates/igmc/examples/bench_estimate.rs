//! Times an estimate on one thread: `bench_estimate SETTINGS_JSON VALUES REPEATS`.
//!
//! `VALUES` holds little-endian `f64`s. The time runs from those numbers in memory to the summary.

use std::time::Instant;

use igmc_core::Runner;
use igmc_core::estimate::{Sample, estimate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [settings, path, repeats] = &arguments[..] else {
        return Err("usage: bench_estimate SETTINGS_JSON VALUES REPEATS".into());
    };
    let (settings, runner) = (serde_json::from_str(settings)?, Runner::new(Some(1))?);
    let values: Vec<_> = std::fs::read(path)?.as_chunks().0.iter().copied().map(f64::from_le_bytes).collect();

    let (mut seconds, mut summary) = (f64::INFINITY, None);
    for _ in 0..repeats.parse()? {
        let (values, start) = (values.clone(), Instant::now());
        summary = Some(estimate(&Sample::new(values)?, &settings, &runner)?.summary()?);
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    println!("{}", serde_json::json!({"seconds": seconds, "summary": summary}));
    Ok(())
}
