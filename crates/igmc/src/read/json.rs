//! JSON with an object for each row: one a line, or all in one array.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Deserializer, Map, Value};

use super::source::{Source, unreadable};
use super::{Batches, ReadOptions, limits, nested_note};
use crate::table::{Cells, Origin, Table};
use crate::{Error, Result, Runner, memory};

type Records = Box<dyn Iterator<Item = Result<Map<String, Value>>> + Send>;

pub(super) struct Json {
    records: Records,
    names: Vec<String>,
    origin: Origin,
    /// The rows in the file, and those handed out, which is `None` before the first batch.
    rows: (usize, Option<usize>),
}

impl Json {
    /// Whether a file that starts with `head` is JSON of objects.
    pub fn starts(head: &[u8]) -> bool {
        let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        let marks = Vec::from_iter(head.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).take(2));
        matches!(marks[..], [b'{', b'"' | b'}'] | [b'[', b'{' | b']'])
    }

    /// Any row may have a key that those before it lack, so the file is read once for its keys.
    pub fn open(source: Source, options: &ReadOptions, runner: &Runner) -> Result<Self> {
        let (name, is_array) =
            (source.name.clone(), source.head().iter().find(|byte| b"[{".contains(byte)) == Some(&b'['));
        let mut file = source.into_file()?;
        if is_array {
            // An array is parsed whole, and a parsed value is many times the size of its text.
            memory::ensure(
                (file.metadata().map_or(0, |about| about.len()) as usize).saturating_mul(16),
                &name,
            )?;
        }
        let (mut keys, mut places, mut rows) = (Vec::new(), HashMap::new(), 0);
        for record in records(&name, file.try_clone().map_err(|cause| unreadable(&name, cause))?) {
            for (key, value) in record? {
                let place = *places.entry(key).or_insert_with_key(|key| {
                    keys.push((key.clone(), false));
                    keys.len() - 1
                });
                keys[place].1 |= value.is_array() || value.is_object();
            }
            rows += 1;
            limits::check_columns(&name, keys.len()).and_then(|()| runner.check())?;
        }
        let with =
            |nested| Vec::from_iter(keys.iter().filter(|key| key.1 == nested).map(|key| key.0.clone()));
        let (names, mut origin) = (with(false), options.origin(&name));
        if names.is_empty() {
            return Err(Error::Data(format!(
                "{name} has no plain values; JSON needs an object for each row"
            )));
        }
        origin.notes.extend(nested_note(&name, &with(true)));
        file.rewind().map_err(|cause| unreadable(&name, cause))?;
        Ok(Self { records: records(&name, file), names, origin, rows: (rows, None) })
    }
}

fn records(name: &str, file: File) -> Records {
    let text: Box<dyn Read + Send> =
        Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file));
    let values = Deserializer::from_reader(BufReader::new(text)).into_iter::<Value>();
    let values = values.flat_map(|value| match value {
        Ok(Value::Array(all)) => all.into_iter().map(Ok).collect(),
        one => vec![one],
    });
    let name = name.to_owned();
    Box::new(values.zip(1u64..).map(move |(value, row)| match value {
        Ok(Value::Object(record)) => Ok(record),
        Ok(_) => Err(Error::Data(format!("{name}, row {row}: JSON needs an object for each row"))),
        Err(cause) => {
            Err(Error::Data(format!("{name} is not sound JSON ({cause}); a missing value is null")))
        }
    }))
}

impl Batches for Json {
    fn next(&mut self, _: &Runner) -> Result<Option<Table>> {
        let records = self.records.by_ref().take((500_000 / self.names.len()).max(16));
        let records = records.collect::<Result<Vec<_>>>()?;
        if records.is_empty() && self.rows.1.is_some() {
            return Ok(None);
        }
        let column = |name: &String| {
            let values = records.iter().map(|record| record.get(name).filter(|value| !value.is_null()));
            (name.clone(), cells(&Vec::from_iter(values)))
        };
        let before = self.rows.1.unwrap_or(0);
        self.rows.1 = Some(before + records.len());
        let table = Table::new(self.names.iter().map(column).collect())?;
        Ok(Some(table.with_origin(super::origin_from_row(&mut self.origin, before))))
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.rows.1.unwrap_or(0) as f64 / self.rows.0.max(1) as f64)
    }
}

fn cells(values: &[Option<&Value>]) -> Cells {
    let whole = |value: &Value| value.as_number()?.as_i128();
    if values.iter().flatten().all(|value| whole(value).is_some()) {
        Cells::integers(values.iter().map(|value| value.and_then(whole)))
    } else if values.iter().flatten().all(|value| value.is_number()) {
        Cells::Numbers(values.iter().map(|value| value.and_then(Value::as_f64).unwrap_or(f64::NAN)).collect())
    } else {
        let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        Cells::text(values.iter().map(|value| value.map(spell).unwrap_or_default()))
    }
}
