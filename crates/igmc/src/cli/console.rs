//! What every subcommand reads and prints through.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::watcher::Watcher;
use crate::read::{self, Purpose, ReadOptions};
use crate::table::{Data, Table};
use crate::write::{self, Format, TableWriter, printable, unwritable};
use crate::{Model, Result, Runner};

const STDOUT: &str = "to standard output";

/// The terminal, and the flags that every command shares.
pub struct Console {
    /// Whether results are to be JSON.
    pub json: bool,
    quiet: bool,
    watcher: Arc<Watcher>,
    runner: Runner,
}

impl Console {
    pub fn new(threads: Option<usize>, json: bool, quiet: bool) -> Result<Self> {
        let watcher = Arc::new(Watcher::new(quiet));
        Ok(Self { json, quiet, runner: Runner::new(threads)?.observed_by(watcher.clone()), watcher })
    }

    /// A runner that shows progress and stops at Ctrl-C.
    pub fn runner(&self) -> &Runner {
        &self.runner
    }

    /// Whether a person is reading the results.
    pub fn is_terminal(&self) -> bool {
        io::stdout().is_terminal()
    }

    /// Tells the user something that is not a result.
    pub fn note(&self, text: impl AsRef<str>) {
        if !self.quiet {
            // A note that cannot be shown is no reason to stop.
            let _ = self.watcher.around(|| writeln!(io::stderr(), "note: {}", printable(text.as_ref())));
        }
    }

    pub fn notes(&self, notes: impl IntoIterator<Item = impl AsRef<str>>) {
        notes.into_iter().for_each(|note| self.note(note));
    }

    /// Prints a result, and a line end unless it has one.
    pub fn print(&self, text: &str) -> Result<()> {
        let text = text.strip_suffix('\n').unwrap_or(text);
        self.watcher.around(|| writeln!(io::stdout(), "{text}")).map_err(|cause| unwritable(STDOUT, cause))
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.print(&serde_json::to_string_pretty(value).map_err(|cause| unwritable(STDOUT, cause.into()))?)
    }

    /// Prints names and values in two columns.
    pub fn print_facts(&self, facts: &[(String, String)]) -> Result<()> {
        let width = facts.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let line = |(name, value): &(String, String)| printable(&format!("{name:width$}  {value}")) + "\n";
        self.print(&facts.iter().map(line).collect::<String>())
    }

    /// The format of a table that goes to `output`, or else to standard output.
    pub fn format(&self, output: Option<&Path>) -> Result<Format> {
        let plain = if self.json { Format::JsonLines } else { Format::Csv };
        match output.filter(|path| *path != Path::new("-")) {
            Some(path) => Format::of(path, plain),
            None if output.is_none() && !self.json && self.is_terminal() => Ok(Format::Aligned),
            None => Ok(plain),
        }
    }

    /// Lets `fill` write a table to `output`, or else to standard output.
    pub fn write_table_with(
        &self,
        output: Option<&Path>,
        fill: impl FnOnce(&mut TableWriter) -> Result<()>,
    ) -> Result<()> {
        let format = self.format(output)?;
        if let Some(path) = output.filter(|path| *path != Path::new("-")) {
            return write::table_with(path, format, |writer| fill(writer).and_then(|()| self.runner.check()));
        }
        let mut stdout = io::stdout();
        let mut writer = TableWriter::new(&mut stdout, STDOUT, format);
        fill(&mut writer)?;
        writer.finish()
    }

    pub fn write_table(&self, table: &Table, output: Option<&Path>) -> Result<()> {
        self.write_table_with(output, |writer| writer.write(table))
    }

    /// Reads a table, and shows what the reader decided.
    pub fn read_table(&self, purpose: &Purpose, path: &Path, options: &ReadOptions) -> Result<Table> {
        read::table_for(purpose, path, options, &self.runner).inspect(|table| self.notes(table.notes()))
    }

    /// Reads a table or images, and shows what the reader decided.
    pub fn read_data(&self, path: &Path, labels: Option<&Path>, options: &ReadOptions) -> Result<Data> {
        read::data(path, labels, options, &self.runner).inspect(|data| self.notes(data.notes()))
    }

    /// The same for data to ask `model` about.
    pub fn read_for(
        &self,
        model: &Model,
        path: &Path,
        labels: Option<&Path>,
        options: &ReadOptions,
    ) -> Result<Data> {
        model.read(path, labels, options, &self.runner).inspect(|data| self.notes(data.notes()))
    }
}
