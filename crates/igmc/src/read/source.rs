//! The bytes of a file, decompressed, and the format that they are in.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;

use super::limits;
use crate::{Error, Result, memory};

type Bytes = Box<dyn Read + Send>;

/// How much of a file its format and its text encoding are judged by.
const HEAD: u64 = 4 << 20;

pub(super) enum Format {
    Delimited,
    Idx,
    Json,
    Npy,
    Parquet,
    Picture,
    Workbook,
}

pub(super) struct Source {
    pub name: String,
    head: Cursor<Vec<u8>>,
    rest: Bytes,
    pub progress: Progress,
    /// The file itself, if it is a plain one that is not compressed.
    file: Option<File>,
}

/// How far into its file a source has read.
#[derive(Clone)]
pub(super) struct Progress {
    read: Arc<AtomicU64>,
    size: Option<u64>,
}

impl Progress {
    pub fn fraction(&self) -> Option<f64> {
        self.size.map(|size| self.read.load(Ordering::Relaxed) as f64 / size.max(1) as f64)
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new("standard input".into(), Box::new(io::stdin()), None);
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| unreadable(&name, cause))?;
        let size = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        let handle = size.and_then(|_| file.try_clone().ok());
        Self::new(name, Box::new(file), size.zip(handle))
    }

    /// `file` is the size of the plain file that the bytes come from, and a handle to it.
    pub fn new(name: String, bytes: Bytes, file: Option<(u64, File)>) -> Result<Self> {
        let (size, file) = file.unzip();
        let progress = Progress { read: Arc::default(), size };
        let read = progress.read.clone();
        let mut rest: Bytes = Box::new(Watched(bytes, move |count| {
            read.fetch_add(count, Ordering::Relaxed);
            Ok(())
        }));
        let start = |rest: &mut Bytes, count| {
            let mut head = Vec::new();
            rest.take(count).read_to_end(&mut head).map_err(|cause| unreadable(&name, cause))?;
            Ok::<_, Error>(head)
        };
        let magic = start(&mut rest, 2)?;
        let gzipped = magic == [0x1f, 0x8b];
        rest = Box::new(Cursor::new(magic).chain(rest));
        if gzipped {
            let (read, mut expanded) = (progress.read.clone(), 0);
            rest = Box::new(Watched(MultiGzDecoder::new(rest), move |count| {
                expanded += count;
                limits::check_expansion(read.load(Ordering::Relaxed), expanded)
            }));
        }
        let head = Cursor::new(start(&mut rest, HEAD)?);
        Ok(Self { name, head, rest, progress, file: file.filter(|_| !gzipped) })
    }

    /// The first few megabytes.
    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    pub fn head_is_all(&self) -> bool {
        (self.head().len() as u64) < HEAD
    }

    pub fn format(&self) -> Result<Format> {
        let starts = |magic: &[u8]| self.head().starts_with(magic);
        let refusal = match self.head() {
            [] => "is empty",
            [0, 0, 0x08..=0x0e, 1..=8, ..] => return Ok(Format::Idx),
            _ if starts(b"\x93NUMPY") => return Ok(Format::Npy),
            _ if starts(b"PAR1") && !self.head()[4..].first().is_some_and(u8::is_ascii_graphic) => {
                return Ok(Format::Parquet);
            }
            _ if starts(b"PK\x03\x04") => return Ok(Format::Workbook),
            _ if starts(b"\x89PNG") || starts(b"\xff\xd8\xff") => return Ok(Format::Picture),
            _ if starts(crate::model::MAGIC) => "is a model, where data is needed; the model comes first",
            _ if starts(b"\xd0\xcf\x11\xe0") => {
                "is an old or encrypted Excel file; save it as plain xlsx or CSV"
            }
            [b'G', b'I', b'F', b'8', ..] | [b'I', b'I', b'*', 0, ..] | [b'M', b'M', 0, b'*', ..] => {
                "is a GIF or TIFF image; save it as PNG"
            }
            _ if starts(b"ARROW1") => "is an Arrow file; save it as Parquet",
            [0x80, 2..=5, ..] => "is a pickle, which could run code; save it as CSV, Parquet or npy",
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..]
            | [0xfd, b'7', b'z', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                "is compressed, and not with gzip; decompress it, or pipe it in as -"
            }
            head if super::json::Json::starts(head) => return Ok(Format::Json),
            _ if starts(b"[\n") || starts(b"[[") => "is JSON of lists; it needs an object for each row",
            _ => return Ok(Format::Delimited),
        };
        Err(Error::Data(format!("{} {refusal}", self.name)))
    }

    /// All the bytes in a file, for formats that are read from the end. A stream is copied to a nameless one.
    pub fn into_file(mut self) -> Result<File> {
        let copy = |source: &mut Self| {
            let mut copy = tempfile::tempfile()?;
            io::copy(source, &mut copy).map(|_| copy)
        };
        let file = self.file.take().map_or_else(|| copy(&mut self), Ok);
        file.and_then(|mut file| file.rewind().map(|()| file)).map_err(|cause| unreadable(&self.name, cause))
    }

    /// The next `count` bytes, or as many as there are. Memory is taken only as they arrive.
    pub fn up_to(&mut self, count: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        loop {
            let step = (bytes.len() as u64).max(HEAD).min(count - bytes.len() as u64);
            memory::ensure(step as usize, &self.name)?;
            bytes.reserve_exact(step as usize);
            let got = self.by_ref().take(step).read_to_end(&mut bytes);
            if got.map_err(|cause| unreadable(&self.name, cause))? as u64 != step
                || bytes.len() as u64 == count
            {
                return Ok(bytes);
            }
        }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.head.read(buffer)? {
            0 if !self.head_is_all() => self.rest.read(buffer),
            count => Ok(count),
        }
    }
}

/// A reader that reports the size of each read to a function, which may refuse it.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        (self.1)(count as u64).map(|()| count)
    }
}

pub(crate) fn unreadable(name: &str, source: io::Error) -> Error {
    let context = match source.kind() {
        io::ErrorKind::UnexpectedEof => format!("{name} is cut short; copy or download it again"),
        _ => format!("cannot read {name}"),
    };
    Error::Io { context, source }
}
