//! The model file: a magic number, the format, the length and checksum of the content, and the content.
//!
//! The content is MessagePack with named fields. It is plain data, so loading it runs no code. Each format has a
//! module, which declares its structs and migrates them to the next.

mod schema;
mod v1;
mod v2;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use self::schema::Stored;
use crate::read::unreadable;
use crate::{Error, Model, Result, memory, write};

/// As in PNG, the high bit and the line ends show whether the file has been through a transfer meant for text.
pub(crate) const MAGIC: &[u8; 8] = b"\x89IGMC\r\n\n";
/// The format that is written, and the newest that is read.
pub const FORMAT: u32 = 2;
const HEADER: usize = 28;

impl Model {
    /// The bytes of the model's file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let content = rmp_serde::to_vec_named(&v2::Model::store(self))
            .expect("every part of a model can be written to memory");
        let (length, checksum) = (content.len() as u64, xxh3_64(&content));
        [MAGIC, &FORMAT.to_le_bytes()[..], &length.to_le_bytes(), &checksum.to_le_bytes(), &content].concat()
    }

    /// The model that [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse("the file", bytes)
    }

    /// Writes the model to `path`, all or nothing.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write::atomically(path.as_ref(), &self.to_bytes())
    }

    /// Reads a model from `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let unreadable = |cause| unreadable(&name, cause);
        let (mut file, mut bytes) = (File::open(path.as_ref()).map_err(unreadable)?, Vec::new());
        // The header alone decides whether the rest is worth reading.
        file.by_ref().take(HEADER as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        let Header { length, .. } = header(&name, &bytes)?;
        let size = file.metadata().ok().filter(|about| about.is_file()).map_or(length, |about| about.len());
        memory::ensure((length.min(size) as usize).saturating_mul(3), &name)?;
        file.take(length.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
        Self::parse(&name, &bytes)
    }

    fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        let Header { format, length, checksum } = header(name, bytes)?;
        let content = &bytes[HEADER..];
        if (content.len() as u64) < length {
            return Err(cut_short(name));
        }
        if content.len() as u64 > length || xxh3_64(content) != checksum {
            return Err(Error::Data(format!(
                "{name} has been damaged or altered: its checksum does not match; copy it again, or fit again"
            )));
        }
        let unsound = |cause: &dyn std::fmt::Display| {
            let (cause, version) = (write::printable(&cause.to_string()), env!("CARGO_PKG_VERSION"));
            Error::Data(format!("{name} is not a model that igmc {version} can use ({cause}); fit it again"))
        };
        let stored = match format {
            1 => decode(content).map(v1::Model::migrated),
            _ => decode::<v2::Model>(content),
        };
        let mut model: Self = stored.map_err(|cause| unsound(&cause))?.restore();
        model.check().map_err(|cause| unsound(&cause))?;
        model.unsaved.older_file = (format < FORMAT).then(|| bytes.into());
        Ok(model)
    }
}

fn decode<T: DeserializeOwned>(content: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(content);
    decoder.set_max_depth(64);
    T::deserialize(&mut decoder)
}

struct Header {
    format: u32,
    /// Of the content.
    length: u64,
    checksum: u64,
}

fn header(name: &str, bytes: &[u8]) -> Result<Header> {
    if bytes.is_empty() || !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        let what = if bytes.is_empty() { "is empty" } else { "is not an igmc model" };
        return Err(Error::Data(format!("{name} {what}; a model is what `igmc fit DATA -o MODEL` writes")));
    }
    let field = |at: usize, size: usize| {
        let bytes = bytes.get(at..at + size).ok_or_else(|| cut_short(name))?;
        Ok::<_, Error>(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    };
    match field(8, 4)? as u32 {
        format @ 1..=FORMAT => Ok(Header { format, length: field(12, 8)?, checksum: field(20, 8)? }),
        0 => Err(Error::Data(format!("{name} has been damaged: it gives its format as 0; copy it again"))),
        format => Err(Error::Data(format!(
            "{name} is in format {format}, newer than the format {FORMAT} that this igmc reads; upgrade igmc"
        ))),
    }
}

fn cut_short(name: &str) -> Error {
    Error::Data(format!("{name} is truncated; copy it again, or fit again"))
}
