//! Lines, bands and points on two axes.

use std::path::Path;

use super::axis::Axis;
use super::canvas::{Anchor, Canvas, Ink, LINE, MARGIN, Point, shortened, text_width};
use super::{Figure, Panel};
use crate::Result;

/// Longer series are thinned evenly, which bounds the size of a file.
const MOST_POINTS: usize = 1500;
const MOST_LEGEND_ENTRIES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Line,
    Dashes,
    /// The points run along the lower edge and back along the upper one.
    Band,
    Points,
    /// The points are in pairs.
    Whiskers,
}

#[derive(Clone)]
struct Series {
    label: String,
    mark: Mark,
    grey: bool,
    points: Vec<Point>,
}

/// A chart, drawn in the order that it is built.
///
/// Series with the same label share a colour and a legend entry; an empty label has no entry. Points that
/// are not finite are left out.
#[derive(Clone)]
pub struct Plot {
    title: String,
    note: String,
    x_label: String,
    y_label: String,
    series: Vec<Series>,
    x_range: Option<Point>,
    y_range: Option<Point>,
    logarithmic: bool,
}

/// At most `MOST_POINTS` indices below `count`, evenly spread and including both ends.
fn thinned(count: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
    let kept = count.min(MOST_POINTS);
    (0..kept).map(move |index| index * (count - 1) / (kept - 1).max(1))
}

fn pairs<'a>(xs: &'a [f64], ys: &'a [f64]) -> impl DoubleEndedIterator<Item = Point> + 'a {
    thinned(xs.len().min(ys.len())).map(|index| (xs[index], ys[index]))
}

impl Plot {
    /// An empty chart.
    pub fn new(title: impl Into<String>, x_label: impl Into<String>, y_label: impl Into<String>) -> Self {
        let (title, x_label, y_label) = (title.into(), x_label.into(), y_label.into());
        let (note, series) = (String::new(), Vec::new());
        Self { title, note, x_label, y_label, series, x_range: None, y_range: None, logarithmic: false }
    }

    /// Adds a line of small text under the title.
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Fixes the range of the horizontal axis.
    pub fn x_range(self, low: f64, high: f64) -> Self {
        Self { x_range: Some((low, high)), ..self }
    }

    /// Fixes the range of the vertical axis.
    pub fn y_range(self, low: f64, high: f64) -> Self {
        Self { y_range: Some((low, high)), ..self }
    }

    /// Makes both axes logarithmic.
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
    }

    fn with(mut self, label: impl Into<String>, mark: Mark, points: impl Iterator<Item = Point>) -> Self {
        self.series.push(Series { label: label.into(), mark, grey: false, points: points.collect() });
        self
    }

    /// Adds a line through the points, in their order.
    pub fn line(self, label: impl Into<String>, xs: &[f64], ys: &[f64]) -> Self {
        self.with(label, Mark::Line, pairs(xs, ys))
    }

    /// Adds a dashed grey line, for reference.
    pub fn guide(self, label: impl Into<String>, xs: &[f64], ys: &[f64]) -> Self {
        self.with(label, Mark::Dashes, pairs(xs, ys)).in_grey()
    }

    /// Draws the series added last in grey.
    pub fn in_grey(mut self) -> Self {
        self.series.last_mut().into_iter().for_each(|series| series.grey = true);
        self
    }

    /// Adds dots.
    pub fn points(self, label: impl Into<String>, xs: &[f64], ys: &[f64]) -> Self {
        self.with(label, Mark::Points, pairs(xs, ys))
    }

    /// Shades the region between two curves.
    pub fn band(self, label: impl Into<String>, xs: &[f64], lower: &[f64], upper: &[f64]) -> Self {
        self.with(label, Mark::Band, pairs(xs, lower).chain(pairs(xs, upper).rev()))
    }

    /// Adds a vertical error bar at each x.
    pub fn whiskers(self, label: impl Into<String>, xs: &[f64], lower: &[f64], upper: &[f64]) -> Self {
        self.with(label, Mark::Whiskers, pairs(xs, lower).zip(pairs(xs, upper)).flat_map(<[Point; 2]>::from))
    }

    /// Adds the empirical distribution function of `draws`, which need not be sorted.
    pub fn cdf(self, label: impl Into<String>, draws: &[f64]) -> Self {
        let mut sorted: Vec<f64> = draws.iter().copied().filter(|draw| draw.is_finite()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        // Each step stands at the middle of the draws that it covers, so far outliers do not set the range.
        let steps = sorted.len().min(MOST_POINTS / 3);
        let corners = |step: usize| {
            let x = sorted[(2 * step + 1) * sorted.len() / (2 * steps)];
            [(x, step as f64 / steps as f64), (x, (step + 1) as f64 / steps as f64)]
        };
        self.with(label, Mark::Line, (0..steps).flat_map(corners))
    }

    /// The chart as an SVG document.
    pub fn svg(&self) -> String {
        Figure::from(self.clone()).svg()
    }

    /// Writes SVG or PNG, as the extension says.
    pub fn save(&self, path: &Path) -> Result<()> {
        Figure::from(self.clone()).save(path)
    }

    fn scaled(&self, (x, y): Point) -> Point {
        if self.logarithmic { (x.log10(), y.log10()) } else { (x, y) }
    }

    fn finite_points(&self, series: &Series) -> Vec<Point> {
        let scaled: Vec<Point> = series.points.iter().map(|&point| self.scaled(point)).collect();
        let groups = scaled.chunks(if series.mark == Mark::Whiskers { 2 } else { 1 });
        groups
            .filter(|group| group.iter().all(|(x, y)| x.is_finite() && y.is_finite()))
            .flatten()
            .copied()
            .collect()
    }

    fn axis(&self, range: Option<Point>, coordinate: fn(Point) -> f64) -> Axis {
        let values: Vec<f64> = match range {
            Some(range) => <[f64; 2]>::from(self.scaled(range)).into(),
            None => {
                self.series.iter().flat_map(|series| self.finite_points(series)).map(coordinate).collect()
            }
        };
        Axis::around(values.into_iter(), self.logarithmic)
    }

    /// The first series with each label, in order.
    fn distinct(&self) -> Vec<&Series> {
        let mut seen = std::collections::HashSet::new();
        self.series.iter().filter(|series| !series.label.is_empty() && seen.insert(&series.label)).collect()
    }

    fn ink(&self, series: &Series) -> Ink {
        let mut coloured = self.distinct().into_iter().filter(|other| !other.grey);
        match series.grey {
            true => Ink::Muted,
            false => Ink::Series(coloured.position(|other| other.label == series.label).unwrap_or(0)),
        }
    }

    /// Draws the legend in rows from `top`, and returns the height reached.
    fn draw_legend(&self, canvas: &mut Canvas, top: f64) -> f64 {
        let (mut x, mut bottom) = (f64::INFINITY, top);
        for entry in self.distinct().into_iter().take(MOST_LEGEND_ENTRIES) {
            let label = shortened(&entry.label, canvas.width - 2.0 * MARGIN - 26.0);
            let width = 26.0 + text_width(&label);
            if x + width > canvas.width - MARGIN {
                (x, bottom) = (MARGIN, bottom + LINE);
            }
            let y = bottom - LINE / 2.0;
            for series in self.series.iter().filter(|series| series.label == entry.label) {
                let sample = match series.mark {
                    Mark::Line | Mark::Dashes => vec![(x, y), (x + 20.0, y)],
                    Mark::Band => vec![(x, y + 6.0), (x + 20.0, y + 6.0), (x + 20.0, y - 6.0), (x, y - 6.0)],
                    Mark::Points => vec![(x + 10.0, y)],
                    Mark::Whiskers => vec![(x + 10.0, y - 7.0), (x + 10.0, y + 7.0)],
                };
                draw_mark(canvas, series.mark, &sample, self.ink(series));
            }
            canvas.text((x + 26.0, y), &label, Anchor::Start, Ink::Text);
            x += width + 14.0;
        }
        bottom + 8.0
    }
}

fn draw_mark(canvas: &mut Canvas, mark: Mark, points: &[Point], ink: Ink) {
    match mark {
        Mark::Line => canvas.line(points, ink, 2.0, false),
        Mark::Dashes => canvas.line(points, ink, 1.2, true),
        Mark::Band => canvas.area(points, ink, 0.22),
        Mark::Points if points.len() <= 30 => canvas.dots(points, ink, 3.5, 1.0),
        Mark::Points => canvas.dots(points, ink, 2.3, if points.len() > 400 { 0.4 } else { 0.65 }),
        Mark::Whiskers => points.chunks(2).for_each(|ends| canvas.line(ends, ink, 1.2, false)),
    }
}

impl Panel for Plot {
    fn draw(&self, canvas: &mut Canvas) -> f64 {
        let (across, up) = (self.axis(self.x_range, |(x, _)| x), self.axis(self.y_range, |(_, y)| y));
        let top = canvas.heading(&self.title, &self.note);
        let top = self.draw_legend(canvas, top);
        let ticks = up.ticks(5);
        let left = MARGIN + LINE + 6.0 + ticks.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max);
        let (right, bottom) = (canvas.width - MARGIN, top + (0.55 * canvas.width).round());
        for (value, label) in ticks {
            let y = up.position(value, bottom, top);
            canvas.line(&[(left, y), (right, y)], Ink::Grid, 1.0, false);
            canvas.text((left - 6.0, y), &label, Anchor::End, Ink::Muted);
        }
        canvas.upright_text(
            (MARGIN + 6.0, top.midpoint(bottom)),
            &shortened(&self.y_label, bottom - top + LINE),
        );
        let height = across.draw_across(canvas, [left, top, right, bottom], &self.x_label);
        for series in &self.series {
            let shown = |&(x, y): &Point| series.mark != Mark::Points || across.contains(x) && up.contains(y);
            let place = |(x, y)| (across.position(x, left, right), up.position(y, bottom, top));
            let points: Vec<Point> =
                self.finite_points(series).into_iter().filter(shown).map(place).collect();
            draw_mark(canvas, series.mark, &points, self.ink(series));
        }
        height
    }
}
