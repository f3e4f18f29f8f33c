//! A page of findings, plots and tables: one HTML file with no script, which asks nothing of the network.

mod wording;

use std::path::Path;

use askama::Template;
use serde::Serialize;
pub(crate) use wording::{clipped, percent, with_error};

use crate::plot::{Figure, Format};
use crate::{Error, Result};

/// Whether a finding is welcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// Nothing to act on.
    Good,
    /// Worth knowing.
    Mixed,
    /// The predictions should not be taken at face value.
    Bad,
    /// The data or the method cannot say.
    Unknown,
}

impl Tone {
    fn name(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Mixed => "mixed",
            Self::Bad => "bad",
            Self::Unknown => "unknown",
        }
    }
}

/// A question that a reader has, answered in plain words.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The question.
    pub question: &'static str,
    /// The answer, in a few words.
    pub verdict: &'static str,
    /// The evidence.
    pub reason: String,
    /// Whether the answer is welcome.
    pub tone: Tone,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {} {}", self.question, self.verdict, self.reason)
    }
}

/// One plot of a report.
pub struct Chart {
    /// The name of its file, without the extension.
    pub name: String,
    /// How to read it.
    pub caption: &'static str,
    /// The drawing.
    pub figure: Figure,
}

impl Chart {
    /// Writes each of `charts` to its own file in `folder`, which is created if need be.
    pub fn save_all(charts: &[Self], folder: &Path, format: Format) -> Result<()> {
        create_folder(folder)?;
        charts.iter().try_for_each(|chart| {
            chart.figure.save(&folder.join(&chart.name).with_extension(format.extension()))
        })
    }
}

/// Creates `folder` and its parents, unless they exist.
pub(crate) fn create_folder(folder: &Path) -> Result<()> {
    let context = format!("cannot create the folder {}", folder.display());
    std::fs::create_dir_all(folder).map_err(|source| Error::Io { context, source })
}

pub(crate) struct Thumbnail {
    pub url: String,
    pub title: String,
    pub facts: Vec<(String, String)>,
}

pub(crate) enum Body {
    Charts(Vec<Chart>),
    Table { headings: Vec<String>, rows: Vec<Vec<String>> },
    Thumbnails(Vec<Thumbnail>),
    Facts(Vec<(String, String)>),
}

pub(crate) struct Section {
    title: &'static str,
    note: String,
    body: Body,
}

impl Section {
    pub fn new(title: &'static str, note: impl Into<String>, body: Body) -> Self {
        Self { title, note: note.into(), body }
    }

    /// What a reader needs to repeat the work, cut to a bounded size.
    pub fn record(facts: impl IntoIterator<Item = (String, String)>) -> Self {
        let facts =
            facts.into_iter().take(200).map(|(name, value)| (clipped(&name, 80), clipped(&value, 1500)));
        Self::new("Record", "", Body::Facts(facts.collect()))
    }
}

#[derive(Template)]
#[template(path = "report.html")]
pub(crate) struct Page {
    pub title: String,
    pub subtitle: String,
    pub findings: Vec<Finding>,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
}

impl Page {
    pub fn html(&self) -> Result<String> {
        self.render().map_err(|cause| Error::External(cause.into()))
    }
}
