//! Times the reading of a table: `bench_files FILE THREADS REPEATS`.

use std::path::Path;
use std::time::Instant;

use igmc::Runner;
use igmc::read::{self, ReadOptions};
use igmc::table::Cells;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<_> = std::env::args().collect();
    let [_, file, threads, repeats] = &words[..] else { return Err("give FILE THREADS REPEATS".into()) };
    let runner = Runner::new(Some(threads.parse()?))?;
    let (mut seconds, mut sum) = (f64::INFINITY, 0.0);
    for _ in 0..repeats.parse()? {
        let started = Instant::now();
        let table = read::table(Path::new(file), &ReadOptions::default(), &runner)?;
        seconds = seconds.min(started.elapsed().as_secs_f64());
        sum = 0.0;
        for column in table.columns() {
            let Cells::Numbers(numbers) = column.cells() else {
                return Err("a column was left as text".into());
            };
            sum += numbers.iter().sum::<f64>();
        }
    }
    println!("{}", serde_json::json!({ "seconds": seconds, "sum": sum }));
    Ok(())
}
