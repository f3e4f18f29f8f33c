//! Numbers and names as a reader wants them.

use crate::metrics::Score;
use crate::write::readable;

/// A figure and its standard error, to the second digit of the error.
pub(crate) fn with_error(score: &Score) -> String {
    match score.standard_error {
        Some(error @ 1e-6..1e9) => {
            let decimals = (1.0 - error.log10().floor()).max(0.0) as usize;
            format!("{:.decimals$} ± {error:.decimals$}", score.value)
        }
        Some(error) => format!("{} ± {}", readable(score.value), readable(error)),
        None => readable(score.value),
    }
}

/// A fraction as a percentage with at most one decimal, or more where that would round it to 100%.
pub(crate) fn percent(fraction: f64) -> String {
    let steps = if fraction > 0.9995 { 1e5 } else { 1e3 };
    format!("{}%", (fraction * steps).round() / (steps / 100.0))
}

/// `text`, ending in an ellipsis if it has more than `most` characters.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
