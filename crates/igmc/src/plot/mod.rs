//! Plots, as SVG or PNG.
//!
//! ```
//! let svg = igmc::plot::Plot::new("Posterior", "mean", "CDF").cdf("draws", &[0.2, 0.5, 0.4]).svg();
//! assert!(svg.starts_with("<svg"));
//! ```

mod axis;
mod bars;
mod canvas;
mod chart;
pub(crate) mod estimates;
mod picture;
mod retrained;

use std::path::Path;

pub(crate) use bars::{Bar, Bars};
use canvas::{Canvas, Medium};
pub use chart::Plot;
use kuva::backend::raster::RasterBackend;
use kuva::backend::svg::SvgBackend;
use kuva::render::render::Scene;
pub(crate) use picture::{Picture, Raster};

use crate::{Error, Result, write};

/// The width of a panel beside others or in a report. Text stays legible when a phone shrinks it.
const PANEL_WIDTH: f64 = 400.0;
/// The width of a panel that has a file to itself.
const SOLO_WIDTH: f64 = 600.0;

/// A kind of image file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Scalable Vector Graphics
    #[default]
    Svg,
    /// Portable Network Graphics, at twice the nominal size
    Png,
}

impl Format {
    /// The format that a file's extension asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default();
        let named = |format: &Self| extension.eq_ignore_ascii_case(format.extension());
        [Self::Svg, Self::Png].into_iter().find(named).ok_or_else(|| {
            Error::Setting(format!("cannot save a plot as {}; end the name in .svg or .png", path.display()))
        })
    }

    /// The extension of its files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Svg => "svg",
            Self::Png => "png",
        }
    }
}

/// Fails unless `path` ends in `.svg` or `.png`. Call it before long work.
pub fn check_path(path: &Path) -> Result<()> {
    Format::of(path).map(drop)
}

/// Something that can be drawn in a column of a [`Figure`].
pub(crate) trait Panel: Send + Sync {
    /// Draws from the canvas's origin downwards, and returns the height used.
    fn draw(&self, canvas: &mut Canvas) -> f64;
}

/// Panels in a grid, filled row by row.
pub struct Figure {
    panels: Vec<Box<dyn Panel>>,
    columns: usize,
    panel_width: f64,
}

impl From<Plot> for Figure {
    fn from(plot: Plot) -> Self {
        Self::single(plot)
    }
}

impl Figure {
    /// Plots side by side, `columns` to a row.
    pub fn grid(columns: usize, plots: impl IntoIterator<Item = Plot>) -> Self {
        plots.into_iter().fold(Self::empty(columns, PANEL_WIDTH), Self::with)
    }

    pub(crate) fn empty(columns: usize, panel_width: f64) -> Self {
        Self { panels: Vec::new(), columns: columns.max(1), panel_width }
    }

    pub(crate) fn single(panel: impl Panel + 'static) -> Self {
        Self::empty(1, SOLO_WIDTH).with(panel)
    }

    pub(crate) fn with(mut self, panel: impl Panel + 'static) -> Self {
        self.panels.push(Box::new(panel));
        self
    }

    /// The figure as an SVG document.
    pub fn svg(&self) -> String {
        to_svg(&self.scene(Medium::File, self.panel_width))
    }

    /// The figure as a PNG file's bytes.
    pub fn png(&self) -> Result<Vec<u8>> {
        let scene = self.scene(Medium::File, self.panel_width);
        let bytes = RasterBackend::new().with_scale(2.0).render_scene(&scene);
        bytes.map_err(|cause| Error::Limit(format!("could not draw the plot as PNG ({cause}); try SVG")))
    }

    /// Writes SVG or PNG, as the extension says.
    pub fn save(&self, path: &Path) -> Result<()> {
        match Format::of(path)? {
            Format::Svg => write::atomically(path, self.svg().as_bytes()),
            Format::Png => write::atomically(path, &self.png()?),
        }
    }

    /// SVG for a page whose style sheet supplies the colours, so that it follows dark mode.
    pub(crate) fn inline_svg(&self) -> String {
        to_svg(&self.scene(Medium::Page, PANEL_WIDTH))
    }

    fn scene(&self, medium: Medium, panel_width: f64) -> Scene {
        let mut canvas = Canvas::new(medium, panel_width);
        let mut top = 0.0;
        for row in self.panels.chunks(self.columns) {
            let draw = |column: usize| {
                canvas.origin = (column as f64 * panel_width, top);
                row[column].draw(&mut canvas)
            };
            top += (0..row.len()).map(draw).fold(0.0, f64::max);
        }
        canvas.finish(self.columns.min(self.panels.len()).max(1) as f64 * panel_width, top.ceil().max(1.0))
    }
}

fn to_svg(scene: &Scene) -> String {
    // Without a view box the drawing would be cropped, not scaled, by whatever shows it.
    let opening = format!("<svg viewBox=\"0 0 {} {}\"", scene.width, scene.height);
    SvgBackend::new().render_scene(scene).replacen("<svg", &opening, 1)
}
