//! Reading and writing files, the model file, and `fit`, `predict` and `info`.

mod binary;
mod command;
#[cfg(unix)]
mod faults;
mod formats;
mod layouts;
mod model;
mod output;
mod tables;
mod text;

use std::io::Cursor;
use std::path::PathBuf;

use igmc::read::{Purpose, ReadOptions, Reader};
use igmc::table::{Data, Kind, Matching, Table};
use igmc::{Result, Runner};

fn runner() -> Runner {
    Runner::new(Some(2)).unwrap()
}

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/files/fixtures", name].iter().collect()
}

fn read_with(bytes: impl Into<Vec<u8>>, options: &ReadOptions) -> Result<Data> {
    Reader::new("a.csv", Cursor::new(bytes.into()), options, &Purpose::default(), &runner())?
        .read_all(&runner())
}

fn read(bytes: impl Into<Vec<u8>>) -> Result<Table> {
    Ok(read_with(bytes, &ReadOptions::default())?.table)
}

/// What each column means, as `name: value|value`.
fn meaning(table: &Table) -> Result<Vec<String>> {
    let column = |column: igmc::table::Column| {
        let cells: Vec<_> = match column.kind()? {
            Kind::Number | Kind::Empty => column.numbers()?.iter().map(f64::to_string).collect(),
            Kind::Date => column.dates()?.iter().map(f64::to_string).collect(),
            Kind::Text => {
                let labels = column.labels(Matching::Loose);
                labels
                    .codes
                    .iter()
                    .map(|code| code.map_or("", |code| &labels.keys[code as usize]).into())
                    .collect()
            }
        };
        Ok(format!("{}: {}", column.name(), cells.join("|")))
    };
    table.columns().map(column).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}
