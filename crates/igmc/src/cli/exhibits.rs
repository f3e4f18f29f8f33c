//! The flags that ask for a report or for its plots.

use std::path::{Path, PathBuf};

use super::Console;
use crate::plot::Format;
use crate::report::{Chart, create_folder};
use crate::{Error, Result, write};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Exhibits {
    /// Write a report: one HTML file that needs no network
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write each plot of the report to its own file in this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// The format of those files
    #[arg(long, value_enum, default_value_t, value_name = "FORMAT", requires = "plots")]
    plot_format: Format,
}

impl Exhibits {
    /// Fails now if the files could not be written after the work.
    pub fn check<'a>(&self, inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        if let Some(report) = &self.report {
            let extension = report.extension().unwrap_or_default();
            if !["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
                let report = report.display();
                return Err(Error::Setting(format!(
                    "a report is a web page, so {report} should end in .html"
                )));
            }
            write::check_output(report, inputs.map(PathBuf::as_path))?;
        }
        self.plots.as_deref().map_or(Ok(()), create_folder)
    }

    /// Makes and writes what was asked for.
    pub fn write(
        &self,
        console: &Console,
        report: impl FnOnce() -> Result<String>,
        charts: impl FnOnce() -> Result<Vec<Chart>>,
    ) -> Result<()> {
        if let Some(path) = &self.report {
            write::atomically(path, report()?.as_bytes())?;
            console.note(format!("wrote {}", path.display()));
        }
        if let Some(folder) = &self.plots {
            let charts = charts()?;
            Chart::save_all(&charts, folder, self.plot_format)?;
            console.note(format!("wrote {} plots in {}", charts.len(), folder.display()));
        }
        Ok(())
    }
}

/// What a report calls a file. It leaves out the folders, since reports are passed around.
pub fn name_of(path: &Path) -> String {
    match path.file_name() {
        Some(name) if name == "-" => "standard input".into(),
        name => name.unwrap_or(path.as_os_str()).to_string_lossy().into(),
    }
}
