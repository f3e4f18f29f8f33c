//! Cells that stand for "no data" although they are filled in: those that the user names, and codes such as −999.

use std::collections::HashSet;

use super::Roles;
use crate::data::Targets;
use crate::table::{Cells, Column, Data, Decimal, Kind, Matching, Spelling, counted, quote};

/// In `--missing`, the word that turns off the search for codes.
const NONE: &str = "none";
/// A code is far from the other values if the gap is this many times their range. The largest of a skewed
/// column is seldom so far, and an age of 999 is.
const FAR: f64 = 4.0;
/// Fill values such as 1e20, 9.97e36 and a float's largest are at least this, and no 64-bit integer is.
const HUGE: f64 = 2e19;
/// The years 1 and 9999, by which databases mean "never", end and start on these days.
const NEVER: [f64; 2] = [-718_798.0, 2_932_532.0];

/// The values of one column of numbers or dates that are taken as missing.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(hidden)]
pub struct NoData {
    /// Those that training had.
    pub codes: Vec<f64>,
    /// Training had no real value below this, so −999 and its like below it are missing even if they are new.
    pub floor: Option<f64>,
    /// The same for known fill values of a size above this.
    pub ceiling: Option<f64>,
}

/// Whether a value is, to a few digits, the largest of single precision, which GIS formats fill with, or netCDF's fill.
fn is_known_fill(value: f64) -> bool {
    [f64::from(f32::MAX), 9.969_21e36].iter().any(|fill| (value.abs() / fill - 1.0).abs() < 1e-3)
}

/// Whether a size is the largest that some width of integer holds.
fn is_limit(size: f64) -> bool {
    [15, 16, 31, 32, 63, 64].iter().any(|&bits| [0.0, 1.0].contains(&((1u128 << bits) as f64 - size)))
}

/// Whether a value is written as codes are: 99, −9, 999.9, 9998, −999.25, 8888, or an integer's limit.
fn looks_like_code(value: f64) -> bool {
    let size = value.abs();
    // Hardly any value gets past this, so the digits below cost nothing.
    let last_digits = size as u64 % 100;
    if size < 1e15 && !matches!(last_digits, 9 | 35 | 36 | 47 | 48 | 67 | 68 | 77 | 88 | 95..) {
        return false;
    }
    if is_limit(size) {
        return true;
    }
    let (digits, hundredths) = (size.trunc().to_string(), size.fract() * 100.0);
    let all = |digits: &str, digit| digits.bytes().all(|byte| byte == digit);
    let is_near = |wanted: f64| (hundredths - wanted).abs() < 0.01;
    match digits.len() {
        1 => value == -9.0,
        _ if all(&digits, b'9') => [0.0, 25.0, 90.0, 99.0, 99.9].into_iter().any(is_near),
        _ if hundredths != 0.0 => false,
        2 => value < 0.0 && (all(&digits, b'8') || all(&digits, b'7') || size == 98.0),
        length => {
            all(&digits, b'8') || all(&digits, b'7') || (all(&digits[..length - 1], b'9') && last_digits > 95)
        }
    }
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

impl NoData {
    pub(super) fn covers(&self, value: f64) -> bool {
        self.codes.contains(&value)
            || self.ceiling.is_some_and(|ceiling| value.abs() > ceiling && is_known_fill(value))
            || (self.floor.is_some_and(|floor| value < floor) && looks_like_code(value))
    }

    /// Those among `values`. `could_be_real` is asked of a code that only its distance from the rest gives away.
    fn among(values: &[f64], mut could_be_real: impl FnMut(f64) -> bool) -> Self {
        let is_suspect = |value: &f64| value.abs() >= HUGE || looks_like_code(*value);
        let mut suspects = Vec::from_iter(values.iter().copied().filter(is_suspect));
        suspects.sort_by(|a, b| a.abs().total_cmp(&b.abs()).then(a.total_cmp(b)));
        suspects.dedup();
        let (mut low, mut high) = range(values.iter().copied().filter(|value| !is_suspect(value)));
        // Codes are few. Many huge values are the column's own scale.
        if low >= high || suspects.iter().filter(|value| value.abs() >= HUGE).count() > 4 {
            return Self::default();
        }
        let mut codes = Vec::new();
        for value in suspects {
            let is_far = (low - value).max(value - high) > FAR * (high - low);
            let is_code = match value {
                _ if value.abs() >= HUGE => value.abs() > 1e6 * high.max(-low),
                // A temperature may well be −9 once, where the rest are above 0.
                -9.0 => {
                    low >= 0.0
                        && (high - low < 9.0 || values.iter().filter(|&&other| other == value).count() > 2)
                }
                ..0.0 => low >= 0.0 || is_far,
                _ => is_far && (is_limit(value) || !could_be_real(value)),
            };
            match is_code {
                true => codes.push(value),
                false => (low, high) = (low.min(value), high.max(value)),
            }
        }
        Self { codes, floor: (low >= 0.0).then_some(-10.0), ceiling: Some(HUGE.max(1e6 * high.max(-low))) }
    }

    /// Finds the codes in a column, and notes them. Returns its cells with those blank, if it has any. `targets`
    /// are those of an input's rows.
    pub(super) fn find(
        column: Column,
        roles: &Roles,
        targets: Option<&Targets>,
        notes: &mut Vec<String>,
    ) -> (Self, Option<Cells>) {
        let is_labels = roles.categorical.iter().chain(&roles.text).any(|name| name == column.name());
        let kind = column.kind().unwrap_or(Kind::Text);
        let is_searched =
            matches!(kind, Kind::Number | Kind::Date) && !is_labels && roles.searches_for_codes();
        let Some(Ok((values, _))) = is_searched.then(|| column.values(kind, Spelling::default())) else {
            return (Self::default(), None);
        };
        let first_with = |code: f64| values.iter().position(|&value| value == code).unwrap_or(0);
        let found = match kind {
            Kind::Date => {
                let never = values.iter().copied().filter(|day| *day < NEVER[0] || *day >= NEVER[1]);
                let mut codes = Vec::from_iter(never);
                codes.sort_by(f64::total_cmp);
                codes.dedup();
                Self { codes: if codes.len() <= 4 { codes } else { Vec::new() }, ..Self::default() }
            }
            _ => Self::among(&values, |code| match targets {
                Some(targets) => stands_out(targets, |row| values[row] == code),
                None => {
                    let place = column.place(first_with(code));
                    notes.push(format!("{place}: learned {code} as it is, far from the rest; if it stands for no data, name it in --missing"));
                    true
                }
            }),
        };
        let blank = Vec::from_iter(values.iter().map(|value| found.codes.contains(value)));
        let Some(first) = blank.iter().position(|&blank| blank) else { return (found, None) };
        let (place, cells) =
            (column.place(first), counted(blank.iter().filter(|&&blank| blank).count(), "cell"));
        let code = if values[first].abs() >= HUGE {
            format!("{:e}", values[first])
        } else {
            column.text(first).into()
        };
        notes.push(format!(
            "{place}: took {} for a code of no data, and {cells} as missing; --missing none keeps such values",
            quote(&code)
        ));
        (found, Some(column.cells().blanked(&blank)))
    }
}

/// Whether a target is far from its other values in all the `chosen` rows, so that what marks them is real.
fn stands_out(targets: &Targets, chosen: impl Fn(usize) -> bool) -> bool {
    let Targets::Values { columns, .. } = *targets else { return false };
    (0..columns).any(|target| {
        let of = |wanted: bool| {
            range((0..targets.rows()).filter(|&row| chosen(row) == wanted).map(|row| targets.at(row, target)))
        };
        let ((least, most), (low, high)) = (of(true), of(false));
        (least - high).max(low - most) > 0.5 * (high - low)
    })
}

impl Roles {
    fn searches_for_codes(&self) -> bool {
        !self.missing.iter().any(|word| word == NONE)
    }

    /// Whether `--missing` names any value.
    pub(super) fn names_missing(&self) -> bool {
        self.missing.iter().any(|word| word != NONE)
    }

    /// Blanks the inputs and targets that `--missing` names.
    pub(super) fn blank_named(&self, data: &mut Data) {
        let words = self.missing.iter().filter(|word| *word != NONE);
        let keys: HashSet<_> =
            words.clone().filter_map(|word| Matching::Loose.key(word, Decimal::Point)).collect();
        // A number may have been through single precision.
        let numbers = words.filter_map(|word| word.trim().parse::<f64>().ok());
        let numbers = Vec::from_iter(numbers.flat_map(|number| [number, f64::from(number as f32)]));
        let blanked = |column: Column| {
            let blank = match column.cells() {
                Cells::Numbers(values) => Vec::from_iter(values.iter().map(|value| numbers.contains(value))),
                _ => {
                    let labels = column.labels(Matching::Loose);
                    let named = Vec::from_iter(labels.keys.iter().map(|key| keys.contains(key)));
                    labels.codes.iter().map(|code| code.is_some_and(|code| named[code as usize])).collect()
                }
            };
            let is_wanted = blank.contains(&true) && !self.governing().any(|name| name == column.name());
            is_wanted.then(|| (column.position(), column.cells().blanked(&blank)))
        };
        let tables = [&mut data.table].into_iter().chain(&mut data.labels).filter(|_| self.names_missing());
        for table in tables {
            let changed = Vec::from_iter(table.columns().filter_map(blanked));
            changed.into_iter().for_each(|(position, cells)| table.replace(position, cells));
        }
    }
}
