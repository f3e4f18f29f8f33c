//! The range of an axis and its labelled ticks.

use kuva::render::render_utils::compute_tick_step;

use super::canvas::{Anchor, Canvas, Ink, LINE, shortened, text_width};

/// A range of values. On a logarithmic axis they are already powers of ten.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
}

impl Axis {
    /// A range a little wider than the finite `values`, and never empty.
    pub fn around(values: impl Iterator<Item = f64>, logarithmic: bool) -> Self {
        let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
        let finite = values.filter(|value| value.abs() < 1e300);
        let (low, high) = finite.fold((f64::INFINITY, f64::NEG_INFINITY), widen);
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let (low, high) =
            if logarithmic && high - low < 1.0 { (low.floor(), high.ceil()) } else { (low, high) };
        let padding = match high - low {
            span if span > 1e-12 * high.abs() && span > 1e-290 => 0.04 * span,
            _ if high.abs() > 1e-290 => 0.1 * high.abs(),
            _ => 1.0,
        };
        Self { low: low - padding, high: high + padding, logarithmic }
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Where `value` falls between two positions. Values out of range stop at the ends.
    pub fn position(&self, value: f64, from: f64, to: f64) -> f64 {
        from + (to - from) * ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// About `count` round values, labelled with just enough digits to tell them apart.
    pub fn ticks(&self, count: usize) -> Vec<(f64, String)> {
        let step = compute_tick_step(self.low, self.high, count);
        let step = if self.logarithmic { step.ceil() } else { step };
        let leading = step.log10().floor();
        // A step of 2.5 needs one more digit than one of 2 or 5.
        let last_digit = leading - f64::from((step / 10_f64.powf(leading) - 2.5).abs() < 0.01);
        let label = |value: f64| match value {
            _ if self.logarithmic && value.abs() <= 3.0 => {
                format!("{:.*}", -value as usize, 10_f64.powf(value))
            }
            _ if self.logarithmic => format!("1e{value}"),
            0.0 => "0".into(),
            _ if (-5.0..6.0).contains(&last_digit) => format!("{value:.*}", -last_digit as usize),
            _ => {
                let digits = (value.abs().log10() + 1e-9).floor() - last_digit;
                let (plain, short) =
                    (format!("{value:.*}", -last_digit as usize), format!("{value:.*e}", digits as usize));
                if short.len() < plain.len() { short } else { plain }
            }
        };
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).map(|value| (value, label(value))).collect()
    }

    /// Draws it across a frame: grid lines, tick labels and `label` below. Returns the height reached.
    pub fn draw_across(&self, canvas: &mut Canvas, [left, top, right, bottom]: [f64; 4], label: &str) -> f64 {
        let fits = |ticks: &Vec<(f64, String)>| {
            let widest = ticks.iter().map(|(_, label)| text_width(label)).fold(0.0, f64::max);
            (widest + 10.0) * ticks.len() as f64 <= right - left
        };
        for (value, label) in
            (2..=5).rev().map(|count| self.ticks(count)).find(fits).unwrap_or_else(|| self.ticks(2))
        {
            let x = self.position(value, left, right);
            canvas.line(&[(x, top), (x, bottom)], Ink::Grid, 1.0, false);
            let inside = x.min(canvas.width - text_width(&label) / 2.0 - 2.0);
            canvas.text((inside, bottom + 12.0), &label, Anchor::Middle, Ink::Muted);
        }
        canvas.line(&[(left, bottom), (right, bottom)], Ink::Muted, 1.0, false);
        let label = shortened(label, canvas.width - 2.0 * LINE);
        let middle = left.midpoint(right).min(canvas.width - text_width(&label) / 2.0 - 4.0);
        canvas.text((middle, bottom + 12.0 + LINE), &label, Anchor::Middle, Ink::Text);
        bottom + 12.0 + 2.0 * LINE
    }
}
