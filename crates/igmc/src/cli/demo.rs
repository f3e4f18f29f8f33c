//! `igmc demo`.

use std::path::PathBuf;

use super::{Console, Level};
use crate::Result;
use crate::demo::Demo;
use crate::report::create_folder;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  igmc demo
  igmc demo --out demo
  igmc predict demo/model.igmc demo/digits-test.csv")]
pub struct Arguments {
    /// Write the data, the model, a picture and a report to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    level: Level,
    /// The same seed gives the same model at any thread count
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<()> {
    let Arguments { out, level: Level { level }, seed } = arguments;
    out.as_deref().map_or(Ok(()), create_folder)?;
    let demo = Demo::new(level, seed, console.runner())?;
    if let Some(folder) = &out {
        demo.save(folder, console.runner())?;
    }
    if console.json {
        console.print_json(&demo)?
    } else {
        console.print(&demo.to_string())?
    }
    console.note(match out {
        Some(folder) => {
            format!("wrote the data, the model, demo.png and report.html in {}", folder.display())
        }
        None => "for a report, and files to try the other commands on, run: igmc demo --out demo".into(),
    });
    Ok(())
}
