//! Shapes and text at a panel's own coordinates, collected for kuva to write as SVG or PNG.

use kuva::render::color::Color;
pub(super) use kuva::render::render::TextAnchor as Anchor;
use kuva::render::render::{PathData, Primitive, Scene};
use kuva::render::render_utils::wrap_text;

/// The space around a panel's contents.
pub(super) const MARGIN: f64 = 12.0;
/// The distance between lines of text.
pub(super) const LINE: f64 = 18.0;
const FONT_SIZE: u32 = 12;
const TITLE_SIZE: u32 = 14;

/// Okabe and Ito's colours, which people with any common colour blindness can tell apart, with purple for their
/// yellow. A page has the same in its style sheet, and others for dark mode.
const SERIES: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#999999", "#6b4c9a"];

/// Where a figure will be seen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Medium {
    File,
    Page,
}

/// A colour, by its role.
#[derive(Clone, Copy)]
pub(super) enum Ink {
    Text,
    Muted,
    Grid,
    Series(usize),
}

pub(super) type Point = (f64, f64);

/// What panels draw on.
pub(crate) struct Canvas {
    scene: Scene,
    medium: Medium,
    /// The top left corner of the panel being drawn.
    pub(super) origin: Point,
    /// The width of a panel.
    pub(super) width: f64,
}

/// Enough room for `text` in the widest font that may show it.
pub(super) fn text_width(text: &str) -> f64 {
    let ems = |letter: char| match letter {
        'i' | 'j' | 'l' | 't' | 'f' | 'r' | ' ' | '.' | ',' | ':' | '(' | ')' => 0.38,
        'm' | 'w' | 'M' | 'W' | '%' | '\u{2e80}'.. => 1.0,
        'A'..='Z' => 0.74,
        _ => 0.64,
    };
    f64::from(FONT_SIZE) * text.chars().map(ems).sum::<f64>()
}

/// `text`, ending in an ellipsis if it would not fit in `width`.
pub(super) fn shortened(text: &str, width: f64) -> String {
    if text_width(text) <= width {
        return text.into();
    }
    let ends = text.char_indices().map(|(end, _)| end);
    let end = ends.take_while(|&end| text_width(&text[..end]) + text_width("M") <= width).last();
    format!("{}…", &text[..end.unwrap_or(0)])
}

impl Canvas {
    pub(super) fn new(medium: Medium, width: f64) -> Self {
        Self { scene: Scene::new(0.0, 0.0), medium, origin: (0.0, 0.0), width }
    }

    pub(super) fn finish(self, width: f64, height: f64) -> Scene {
        let file = |value: &str| (self.medium == Medium::File).then(|| value.to_owned());
        let font_family = file("DejaVu Sans, Verdana, sans-serif");
        Scene { width, height, background_color: file("white"), font_family, ..self.scene }
    }

    fn colour(&self, ink: Ink) -> Color {
        let (role, fixed) = match ink {
            Ink::Text => ("text".into(), "#1b1f24"),
            Ink::Muted => ("muted".into(), "#59636e"),
            Ink::Grid => ("grid".into(), "#e1e4e8"),
            Ink::Series(index) => (format!("series-{}", index % SERIES.len()), SERIES[index % SERIES.len()]),
        };
        if self.medium == Medium::Page { format!("var(--{role})").into() } else { fixed.into() }
    }

    fn place(&self, (x, y): Point) -> Point {
        (x + self.origin.0, y + self.origin.1)
    }

    fn write(&mut self, at: Point, text: &str, anchor: Anchor, ink: Ink, bold: bool, rotate: Option<f64>) {
        // kuva reads `$…$` as mathematics, and XML cannot hold control characters.
        let content = text.replace('$', "\\$").replace(char::is_control, " ");
        let ((x, y), color) = (self.place(at), Some(self.colour(ink)));
        let size = if bold { TITLE_SIZE } else { FONT_SIZE };
        self.scene.add(Primitive::Text { x, y, content, size, anchor, rotate, bold, color });
    }

    /// Text whose middle is at the height of `at`.
    pub(super) fn text(&mut self, at: Point, text: &str, anchor: Anchor, ink: Ink) {
        self.write((at.0, at.1 + 4.0), text, anchor, ink, false, None);
    }

    /// Text that reads upwards, centred on `at`.
    pub(super) fn upright_text(&mut self, at: Point, text: &str) {
        self.write((at.0 + 4.0, at.1), text, Anchor::Middle, Ink::Text, false, Some(-90.0));
    }

    /// A panel's title and the note under it, each wrapped to at most three lines. Returns the height used.
    pub(super) fn heading(&mut self, title: &str, note: &str) -> f64 {
        let mut bottom = MARGIN;
        for (text, ink, bold) in [(title, Ink::Text, true), (note, Ink::Muted, false)] {
            let room = (self.width - 2.0 * MARGIN) / if bold { 1.3 } else { 1.0 };
            let letters = text.chars().count() as f64 * room / text_width(text).max(1.0);
            for line in wrap_text(text, letters as usize).iter().filter(|line| !line.is_empty()).take(3) {
                bottom += LINE;
                self.write(
                    (MARGIN, bottom - 5.0),
                    &shortened(line, room + MARGIN),
                    Anchor::Start,
                    ink,
                    bold,
                    None,
                );
            }
        }
        bottom + 4.0
    }

    pub(super) fn line(&mut self, points: &[Point], ink: Ink, stroke_width: f64, dashed: bool) {
        if points.len() > 1 {
            let points = points.iter().map(|&point| self.place(point)).collect();
            let (stroke, stroke_dasharray) = (self.colour(ink), dashed.then(|| "5 4".into()));
            self.scene.add(Primitive::PolyLine { points, stroke, stroke_width, stroke_dasharray });
        }
    }

    pub(super) fn area(&mut self, outline: &[Point], ink: Ink, opacity: f64) {
        if outline.len() > 2 {
            let corner = |&point: &Point| format!("{:.1} {:.1}", self.place(point).0, self.place(point).1);
            let d = format!("M {} Z", outline.iter().map(corner).collect::<Vec<_>>().join(" L "));
            let (fill, stroke, opacity) = (Some(self.colour(ink)), Color::None, Some(opacity));
            let path = PathData { d, fill, stroke, stroke_width: 0.0, opacity, stroke_dasharray: None };
            self.scene.add(Primitive::Path(Box::new(path)));
        }
    }

    pub(super) fn rectangle(&mut self, (left, top): Point, (right, bottom): Point, ink: Ink, opacity: f64) {
        self.area(&[(left, top), (right, top), (right, bottom), (left, bottom)], ink, opacity);
    }

    pub(super) fn dots(&mut self, points: &[Point], ink: Ink, r: f64, opacity: f64) {
        let (cx, cy) = points.iter().map(|&point| self.place(point)).unzip();
        let (fill, fill_opacity) = (self.colour(ink), Some(opacity));
        self.scene.add(Primitive::CircleBatch {
            cx,
            cy,
            r,
            fill,
            fill_opacity,
            stroke: None,
            stroke_width: None,
        });
    }

    /// Square cells of side `size`, `columns` to a row, starting at `corner`.
    pub(super) fn cells(&mut self, corner: Point, size: f64, columns: usize, colours: &[[u8; 3]]) {
        let (left, top) = self.place(corner);
        let place = |index| (left + (index % columns) as f64 * size, top + (index / columns) as f64 * size);
        let (x, y) = (0..colours.len()).map(place).unzip();
        // Cells overlap a little, or smoothing would show the background between them.
        let sides = vec![size + 0.5; colours.len()];
        let fills = colours.iter().map(|&[red, green, blue]| Color::Rgb(red, green, blue)).collect();
        self.scene.add(Primitive::RectBatch { x, y, w: sides.clone(), h: sides, fills });
    }
}
