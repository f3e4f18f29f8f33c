//! The flags that settle what a file leaves open.

use serde::{Deserialize, Serialize};

use crate::table::{DateOrder, Decimal, Origin, Spelling};

/// How to read files. Whatever is left unset is worked out from the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct ReadOptions {
    /// The character between fields, or `tab` or `space`
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = HEADING)]
    pub separator: Option<char>,
    /// The decimal mark
    #[arg(long, value_enum, value_name = "MARK", help_heading = HEADING)]
    pub decimal: Option<Decimal>,
    /// Whether 01/02/2024 starts with the day or the month
    #[arg(long, value_enum, value_name = "ORDER", help_heading = HEADING)]
    pub dates: Option<DateOrder>,
    /// The text encoding, such as windows-1252 or utf-16le
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub encoding: Option<String>,
    /// The line that holds the column names, or 0 if there is none
    #[arg(long, value_name = "LINE", help_heading = HEADING)]
    pub header: Option<usize>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub sheet: Option<String>,
    /// Swap the rows and columns of each image, as EMNIST's files need
    #[arg(long, help_heading = HEADING)]
    pub transpose: bool,
    /// Multiply every pixel by this
    #[arg(long, value_name = "FACTOR", help_heading = HEADING)]
    pub pixel_scale: Option<f32>,
    /// The size that image files are read at for training, as 32 or 48x32 [default: their own, up to 64]
    #[arg(long, value_name = "WxH", value_parser = image_size, help_heading = HEADING)]
    pub image_size: Option<(u16, u16)>,
}

const HEADING: &str = "Reading files (worked out from the file unless given)";

impl ReadOptions {
    /// The origin of a table that is read from the file `name` with these options.
    pub(super) fn origin(&self, name: &str) -> Origin {
        let stated = Spelling { decimal: self.decimal, dates: self.dates, ..Spelling::default() };
        Origin { file: Some(name.into()), stated, decimal: self.decimal, ..Origin::default() }
    }
}

fn separator(word: &str) -> Result<char, String> {
    match word {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => word.parse().map_err(|_| "give one character, or `tab` or `space`".into()),
    }
}

fn image_size(word: &str) -> Result<(u16, u16), String> {
    let (width, height) = word.split_once(['x', 'X', '×']).unwrap_or((word, word));
    let side = |side: &str| side.parse().ok().filter(|side| (1..=4096).contains(side));
    side(width).zip(side(height)).ok_or_else(|| "give sides from 1 to 4096, as in 32 or 48x32".into())
}
