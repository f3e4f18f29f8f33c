//! One reader for every format. A file is known by its content, not by its name, and `-` is standard input.

mod array;
mod block;
mod delimited;
mod dialect;
mod digits;
mod fields;
mod header;
mod labels;
pub mod limits;
mod options;
mod parquet;
mod pictures;
mod source;
mod workbook;

use std::io::Read;
use std::path::Path;

pub use self::options::ReadOptions;
pub use self::pictures::conform;
pub(crate) use self::pictures::is_picture;
pub(crate) use self::source::unreadable;
use self::source::{Format, Source};
use crate::table::{Data, Images, Kind, Table, quote};
use crate::{Error, Result, Runner, Shape, memory};

/// A format that is read a part at a time.
trait Batches: Send {
    /// The next rows. The first call gives a table even if it has none.
    fn next(&mut self, runner: &Runner) -> Result<Option<Table>>;

    /// The share of the file that has been handed out, if it is known.
    fn fraction(&self) -> Option<f64>;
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
}

/// Reads data in batches, so that a table need not fit in memory.
pub struct Reader {
    name: String,
    content: Content,
}

enum Content {
    Batches(Box<dyn Batches>),
    Whole(Option<Box<Data>>),
}

impl Reader {
    /// Opens a file, a folder of images, or standard input.
    pub fn open(path: &Path, options: &ReadOptions, purpose: &Purpose, runner: &Runner) -> Result<Self> {
        if path.is_dir() {
            let data = pictures::folder(path, options, purpose.shape, runner)?;
            return Self::whole(path.display().to_string(), data, options, purpose);
        }
        Self::of(Source::open(path)?, options, purpose, runner)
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
        let batches = |batches| Ok(Self { name: name.clone(), content: Content::Batches(batches) });
        let data = match source.format()? {
            Format::Delimited => {
                return batches(Box::new(delimited::Delimited::open(source, options, purpose)?));
            }
            Format::Workbook => {
                let sheet = workbook::sheet(source, options, runner)?;
                return batches(Box::new(delimited::Delimited::of_sheet(&name, sheet, options, purpose)?));
            }
            Format::Parquet => return batches(Box::new(parquet::Parquet::open(source, options)?)),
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
        Ok(Self { name, content: Content::Whole(Some(Box::new(data))) })
    }

    /// The next rows. The first call gives a batch even if it has none.
    pub fn next_batch(&mut self, runner: &Runner) -> Result<Option<Data>> {
        runner.check()?;
        match &mut self.content {
            Content::Batches(batches) => Ok(batches.next(runner)?.map(Data::from)),
            Content::Whole(data) => Ok(data.take().map(|data| *data)),
        }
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
