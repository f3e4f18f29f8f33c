//! One reader for every format. A file is known by its content, not by its name, and `-` is standard input.

mod array;
mod block;
mod delimited;
mod dialect;
mod digits;
mod fields;
mod header;
mod json;
mod kept;
mod labels;
pub mod limits;
mod options;
mod parquet;
mod parts;
mod pictures;
mod serial;
mod source;
mod workbook;

use std::any::Any;
use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use self::kept::Holds;
pub use self::options::ReadOptions;
pub(crate) use self::parts::is_part;
pub use self::pictures::conform;
pub(crate) use self::pictures::is_picture;
pub(crate) use self::source::unreadable;
use self::source::{Format, Source};
use crate::table::{Cells, Data, Images, Kind, Origin, Table, list, quote};
use crate::{Error, Result, Runner, Shape, memory};

/// A format that is read a part at a time.
trait Batches: Send {
    /// The next rows. The first call gives a table even if it has none.
    fn next(&mut self, runner: &Runner) -> Result<Option<Table>>;

    /// The share of the file that has been handed out, if it is known.
    fn fraction(&self) -> Option<f64>;

    /// A column of the latest batch as the file stores it, if it has a type and is to be copied.
    fn stored(&self, _name: &str) -> Option<&Cells> {
        None
    }
}

/// The origin of the batch that follows so many rows of a file with no lines. It takes the notes so far.
fn origin_from_row(origin: &mut Origin, rows_before: usize) -> Origin {
    let notes = std::mem::take(&mut origin.notes);
    Origin { notes, lines: vec![(0, rows_before + 1)], counts_rows: true, ..origin.clone() }
}

fn nested_note(file: &str, columns: &[impl AsRef<str>]) -> Option<String> {
    (!columns.is_empty())
        .then(|| format!("{file}: skipped {}, as lists and structures are not read", list(columns)))
}

/// Enough batches to keep the threads evenly busy, and few enough to take little memory.
fn batches_at_once(runner: &Runner) -> usize {
    (4 * runner.threads()).min(16)
}

/// What the data is wanted for, which settles what a file leaves open.
#[derive(Clone, Debug, Default)]
pub struct Purpose {
    /// The shape to convert images to. Without it they keep their own.
    pub shape: Option<Shape>,
    /// Columns whose text must be kept as written, even if it spells numbers.
    pub verbatim: Vec<String>,
    /// Columns that will be [copied](Reader::copy) to a format that has types.
    pub typed: Vec<String>,
    /// Whether a row with no values is still a row, so that results can be pasted beside the file.
    pub every_row: bool,
}

/// Reads data in batches, so that a table need not fit in memory.
pub struct Reader {
    name: String,
    content: Content,
    /// What the columns to copy hold, where the format does not say.
    holds: Vec<(String, Holds)>,
    /// The type that each column was first copied with.
    types: HashMap<String, Arc<dyn Any + Send + Sync>>,
}

enum Content {
    Batches(Box<dyn Batches>),
    Whole(Option<Box<Data>>),
}

impl Reader {
    /// Opens a file, a folder of images or of a table's parts, or standard input.
    pub fn open(path: &Path, options: &ReadOptions, purpose: &Purpose, runner: &Runner) -> Result<Self> {
        let can_reread = path != Path::new("-") && (path.is_file() || path.is_dir());
        if purpose.typed.is_empty() || purpose.shape.is_some() || !can_reread {
            return Self::at(path, options, purpose, runner);
        }
        let holds = Self::at(path, options, purpose, runner)?.survey(&purpose.typed, runner)?;
        let mut purpose = purpose.clone();
        let text = holds.iter().filter(|(_, holds)| *holds == Holds::Text);
        purpose.verbatim.extend(text.map(|(name, _)| name.clone()));
        Ok(Self { holds, ..Self::at(path, options, &purpose, runner)? })
    }

    fn at(path: &Path, options: &ReadOptions, purpose: &Purpose, runner: &Runner) -> Result<Self> {
        if !path.is_dir() {
            return Self::of(Source::open(path)?, options, purpose, runner);
        }
        let (name, files) = (path.display().to_string(), pictures::files_in(path)?);
        match parts::Parts::open(path, &files, options, purpose, runner)? {
            Some(parts) => Ok(Self::with(name, Content::Batches(Box::new(parts)))),
            None => Self::whole(
                name,
                pictures::folder(path, files, options, purpose.shape, runner)?,
                options,
                purpose,
            ),
        }
    }

    fn with(name: String, content: Content) -> Self {
        Self { name, content, holds: Vec::new(), types: HashMap::new() }
    }

    /// Reads the bytes of a file from anywhere. `name` is for messages.
    pub fn new(
        name: &str,
        bytes: impl Read + Send + 'static,
        options: &ReadOptions,
        purpose: &Purpose,
        runner: &Runner,
    ) -> Result<Self> {
        Self::of(Source::new(name.into(), Box::new(bytes), None)?, options, purpose, runner)
    }

    fn of(source: Source, options: &ReadOptions, purpose: &Purpose, runner: &Runner) -> Result<Self> {
        let name = source.name.clone();
        let batches = |batches| Ok(Self::with(name.clone(), Content::Batches(batches)));
        let data = match source.format()? {
            Format::Delimited => {
                return batches(Box::new(delimited::Delimited::open(source, options, purpose)?));
            }
            Format::Workbook => {
                let sheet = workbook::sheet(source, options, runner)?;
                return batches(Box::new(delimited::Delimited::of_sheet(&name, sheet, options, purpose)?));
            }
            Format::Parquet => return batches(Box::new(parquet::Parquet::open(source, options, purpose)?)),
            Format::Json => return batches(Box::new(json::Json::open(source, options, runner)?)),
            Format::Idx => array::idx(source, options, purpose.shape)?,
            Format::Npy => array::npy(source, options, purpose.shape)?,
            Format::Picture => pictures::single(source, options, purpose.shape)?,
        };
        Self::whole(name, data, options, purpose)
    }

    fn whole(name: String, mut data: Data, options: &ReadOptions, purpose: &Purpose) -> Result<Self> {
        if let Some(factor) = options.pixel_scale {
            data.images = data.images.map(|images| pictures::scaled(&images, factor)).transpose()?;
        }
        if let (Some(images), Some(shape)) = (&mut data.images, purpose.shape)
            && images.shape() != shape
        {
            let (from, to) = (Images::describe(images.shape()), Images::describe(shape));
            *images = conform(images, shape)?;
            data.table.origin.notes.push(format!("{name}: converted the images from {from} to {to}"));
        }
        Ok(Self::with(name, Content::Whole(Some(Box::new(data)))))
    }

    /// The next rows. The first call gives a batch even if it has none.
    pub fn next_batch(&mut self, runner: &Runner) -> Result<Option<Data>> {
        runner.check()?;
        match &mut self.content {
            Content::Batches(batches) => Ok(batches.next(runner)?.map(Data::from)),
            Content::Whole(data) => Ok(data.take().map(|data| *data)),
        }
    }

    fn stored(&self, name: &str) -> Option<&Cells> {
        if let Content::Batches(batches) = &self.content { batches.stored(name) } else { None }
    }

    fn several_batches(&mut self, runner: &Runner) -> Result<Vec<Data>> {
        std::iter::from_fn(|| self.next_batch(runner).transpose()).take(batches_at_once(runner)).collect()
    }

    /// The share of the file that has been handed out, if it is known.
    pub fn fraction(&self) -> Option<f64> {
        match &self.content {
            Content::Batches(batches) => batches.fraction(),
            Content::Whole(data) => Some(f64::from(data.is_none())),
        }
    }

    /// Every row.
    pub fn read_all(mut self, runner: &Runner) -> Result<Data> {
        const STEPS: u64 = 1000;
        let job = runner.job("reading", STEPS);
        let mut data = self.next_batch(runner)?.unwrap_or_else(|| Table::default().into());
        let (mut reported, mut checked) = (0, 0);
        let mut waiting = self.several_batches(runner)?;
        while !waiting.is_empty() {
            let fraction = self.fraction();
            // Joining batches waits on fresh memory, so the next ones are parsed meanwhile.
            let join = || waiting.into_iter().try_for_each(|batch| data.table.append(batch.table));
            let (next, joined) = runner.install(|| rayon::join(|| self.several_batches(runner), join));
            waiting = joined.and(next)?;
            let held = data.table.bytes();
            limits::check_rows(&self.name, data.rows())?;
            if held > checked + checked / 4 {
                // The rest of the file is taken to be like its start, so that a refusal comes early.
                let rest = fraction.map_or(0.0, |fraction| held as f64 * (1.0 / fraction - 1.0));
                memory::ensure((rest as usize).max(held / 2), &format!("the rest of {}", self.name))?;
                checked = held;
            }
            let done = (fraction.unwrap_or(0.0) * STEPS as f64) as u64;
            job.advance(done.saturating_sub(std::mem::replace(&mut reported, done)))?;
        }
        data.table.shrink_to_fit();

        Ok(data)
    }
}

/// A table or some images, with the labels in another file if there is one.
pub fn data(path: &Path, labels: Option<&Path>, options: &ReadOptions, runner: &Runner) -> Result<Data> {
    data_for(&Purpose::default(), path, labels, options, runner)
}

/// [`data`], for a purpose.
pub fn data_for(
    purpose: &Purpose,
    path: &Path,
    labels: Option<&Path>,
    options: &ReadOptions,
    runner: &Runner,
) -> Result<Data> {
    let data = Reader::open(path, options, purpose, runner)?.read_all(runner)?;
    match labels {
        Some(labels) => labels::attach(data, labels, options, runner),
        None => Ok(data),
    }
}

/// A table, [without its index](without_index).
pub fn table(path: &Path, options: &ReadOptions, runner: &Runner) -> Result<Table> {
    table_for(&Purpose::default(), path, options, runner)
}

/// [`table`], for a purpose.
pub(crate) fn table_for(
    purpose: &Purpose,
    path: &Path,
    options: &ReadOptions,
    runner: &Runner,
) -> Result<Table> {
    let Data { table, images: None, .. } = data_for(purpose, path, None, options, runner)? else {
        return Err(Error::Data(format!("{} holds images, and a table is needed here", path.display())));
    };
    Ok(without_index(table))
}

/// The table without a saved index, or columns that have neither a name nor a value.
pub fn without_index(mut table: Table) -> Table {
    let (mut dropped, mut notes) = (Vec::new(), Vec::new());
    for column in table.columns() {
        if column.name().starts_with("Unnamed: ") && column.kind().is_ok_and(|kind| kind == Kind::Empty) {
            dropped.push(column.position());
        } else if column.is_saved_index() {
            dropped.push(column.position());
            notes.push(format!("left out {}: it is a saved index", quote(column.name())));
        }
    }
    table.origin.notes.extend(notes);
    table.without(&dropped)
}
