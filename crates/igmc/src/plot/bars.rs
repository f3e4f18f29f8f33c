//! Named values with error bars, one to a line.

use super::Panel;
use super::axis::Axis;
use super::canvas::{Anchor, Canvas, Ink, MARGIN, shortened, text_width};

const SPACING: f64 = 22.0;

/// One named value and the ends of its error bar.
pub(crate) struct Bar {
    pub label: String,
    pub value: f64,
    pub ends: Option<[f64; 2]>,
}

/// Horizontal bars from zero, or dots where zero means nothing.
#[derive(Default)]
pub(crate) struct Bars {
    pub title: String,
    pub note: String,
    pub x_label: String,
    pub bars: Vec<Bar>,
    pub dots: bool,
    /// Values that the axis must reach, whatever the bars are.
    pub reach: Vec<f64>,
    /// Where to draw a dashed line.
    pub guide: Option<f64>,
}

impl Panel for Bars {
    fn draw(&self, canvas: &mut Canvas) -> f64 {
        let values = self.bars.iter().flat_map(|bar| bar.ends.into_iter().flatten().chain([bar.value]));
        let fixed = self.reach.iter().copied().chain(self.guide).chain((!self.dots).then_some(0.0));
        let axis = Axis::around(values.chain(fixed), false);
        let room = 0.4 * canvas.width;
        let widest = self.bars.iter().map(|bar| text_width(&bar.label)).fold(0.0, f64::max);
        let (left, right) = (MARGIN + widest.min(room) + 8.0, canvas.width - MARGIN);
        let top = canvas.heading(&self.title, &self.note) + 4.0;
        let bottom = top + SPACING * self.bars.len() as f64 + 4.0;
        let height = axis.draw_across(canvas, [left, top, right, bottom], &self.x_label);
        let x = |value| axis.position(value, left, right);
        if let Some(guide) = self.guide {
            canvas.line(&[(x(guide), top), (x(guide), bottom)], Ink::Muted, 1.2, true);
        }
        for (index, bar) in self.bars.iter().enumerate() {
            let y = top + 2.0 + SPACING * (index as f64 + 0.5);
            // Of `name = value`, the name gives way first.
            let short = bar.label.rfind(" = ").filter(|&at| 2.0 * text_width(&bar.label[at..]) < room);
            let (name, value) = bar.label.split_at(short.unwrap_or(bar.label.len()));
            let label = shortened(name, room + 1e-6 - text_width(value)) + value;
            canvas.text((left - 8.0, y), &label, Anchor::End, Ink::Text);
            if !self.dots {
                let ink = Ink::Series(usize::from(bar.value < 0.0));
                canvas.rectangle((x(0.0), y - 7.0), (x(bar.value), y + 7.0), ink, 0.6);
            }
            if let Some([low, high]) = bar.ends.map(|ends| ends.map(x)) {
                canvas.line(&[(low, y), (high, y)], Ink::Text, 1.2, false);
                for end in [low, high] {
                    canvas.line(&[(end, y - 3.5), (end, y + 3.5)], Ink::Text, 1.2, false);
                }
            }
            if self.dots {
                canvas.dots(&[(x(bar.value), y)], Ink::Series(0), 4.0, 1.0);
            }
        }
        height
    }
}
