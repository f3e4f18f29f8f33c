//! The rules that decide whether a column is an input, and with which code.

use std::collections::HashSet;

use super::Roles;
use super::code::{Code, Usage, hash, lengths};
use super::derived::derived;
use super::scale::Scale;
use super::text::{Vocabulary, words as words_of_text};
use crate::Result;
use crate::data::Targets;
use crate::table::{Column, Kind, Spelling, quote, respelling_note};

/// The most categories of a column that get a dense input of their own.
const MOST_INDICATORS: usize = 64;
/// Text with fewer words a cell than this is a name or an identifier.
const FEWEST_WORDS: usize = 3;

/// What to do with a column.
pub(super) enum Choice {
    Use {
        code: Code,
        /// Further ways to read it.
        derived: Vec<Code>,
        has_missing: bool,
        order: [f64; 2],
        note: Option<String>,
    },
    /// The reason follows "it is".
    LeaveOut(&'static str),
    /// The same for a guess, with the flag that overrules it.
    Doubt(&'static str, &'static str),
}

/// Chooses for one of `offered` columns.
pub(super) fn choose(column: Column, roles: &Roles, targets: &Targets, offered: usize) -> Result<Choice> {
    let named_in = |names: &[String]| names.iter().any(|name| name == column.name());
    let (numeric, categorical) = (named_in(&roles.numeric), named_in(&roles.categorical));
    let wanted = numeric || categorical || named_in(roles.time.as_slice());

    if named_in(&roles.text) {
        return Ok(as_text(column, Vocabulary::of(column, targets).0));
    }
    // Remarks beside a table have no name and few rows.
    let filled = || (0..column.cells().len()).filter(|&row| !column.text(row).is_empty()).count();
    if column.name().starts_with("Unnamed: ") && !wanted && 10 * filled() < column.cells().len() {
        return Ok(Choice::LeaveOut(if filled() == 0 { "empty" } else { "unnamed and almost empty" }));
    }
    if column.is_saved_index() && !wanted {
        return Ok(Choice::LeaveOut("a saved index"));
    }
    let kind = match (categorical, numeric) {
        (true, _) => Kind::Text,
        (_, true) => Kind::Number,
        // Other sources give them as 1 and 0.
        _ if column.holds_truths() => Kind::Number,
        // An identifier such as an invoice number often has a letter in a few rows, which is no mistake.
        _ => column
            .kind()
            .or_else(|stray| if has_identifier_name(column) { Ok(Kind::Text) } else { Err(stray) })?,
    };
    if kind == Kind::Text {
        return Ok(choose_for_labels(column, roles, targets, wanted));
    }
    let (values, spelling) = column.values(kind, Spelling::default())?;
    let present: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    let Some(&first) = present.first() else { return Ok(Choice::LeaveOut("empty")) };
    if kind == Kind::Number && !wanted && is_identifier(column, &present, offered) {
        return Ok(Choice::Doubt("an identifier", "--numeric"));
    }
    let (low, high) =
        present.iter().fold((first, first), |(low, high), value| (value.min(low), value.max(high)));
    let usage = if low == high {
        Usage::Constant(first)
    } else if present.iter().all(|&value| value == low || value == high) {
        Usage::TwoValued(Scale::two_valued(&present, low, high))
    } else {
        Usage::Continuous(Scale::for_targets(&values, &present, targets))
    };
    let mean = present.iter().map(|value| value / present.len() as f64).sum();
    let (code, has_missing) = (Code::Values { kind, spelling, usage }, present.len() < values.len());
    let derived = if code.is_continuous() { derived(kind, spelling, &present) } else { Vec::new() };
    Ok(Choice::Use { code, derived, has_missing, order: [mean, high], note: None })
}

fn as_text(column: Column, vocabulary: Vocabulary) -> Choice {
    let lengths = lengths(column);
    let varies = lengths.iter().any(|&length| length != lengths[0]);
    let length = if varies { Scale::standardising(&lengths) } else { Scale::two_valued(&lengths, 0.0, 2.0) };
    let order = [vocabulary.hashes.len() as f64, lengths.iter().sum()];
    Choice::Use {
        code: Code::Text { vocabulary, length },
        derived: Vec::new(),
        has_missing: false,
        order,
        note: None,
    }
}

fn choose_for_labels(column: Column, roles: &Roles, targets: &Targets, wanted: bool) -> Choice {
    let labels = column.labels(roles.matching());
    let (rows, present, distinct) =
        (labels.codes.len(), labels.counts.iter().sum::<usize>(), labels.keys.len());
    if present == 0 {
        return Choice::LeaveOut("empty");
    }
    // An indicator needs a few rows to learn from, and costs an input in every row. The rest still have their codes.
    let (fewest_rows, most_kept) = ((rows / 50).clamp(2, 5), (64_000_000 / rows).clamp(32, MOST_INDICATORS));
    let mut by_count: Vec<_> = (0..distinct).collect();
    by_count.sort_by_key(|&label| std::cmp::Reverse(labels.counts[label]));
    let common =
        by_count.iter().take(most_kept).take_while(|&&label| labels.counts[label] >= fewest_rows).count();
    let (kept, rare) = by_count.split_at(common);

    let has_missing = present < rows;
    let nearly_unique = (distinct >= 10 && 2 * distinct > present) || (distinct == present && present > 2);
    if !wanted && nearly_unique {
        let words: usize = labels.names.iter().map(|text| words_of_text(text).count()).sum();
        let is_prose = words >= FEWEST_WORDS * distinct
            && labels.names.iter().any(|text| text.contains(' ') || !text.is_ascii());
        if is_prose && let (vocabulary, true) = Vocabulary::of(column, targets) {
            return as_text(column, vocabulary);
        }
        if 20 * present.min(rows - present) < rows {
            return Choice::Doubt(
                "an identifier or free text",
                if is_prose { "--text" } else { "--categorical" },
            );
        }
        let note = format!(
            "{} is an identifier or free text, so only whether it is filled in is used",
            quote(column.name())
        );
        return Choice::Use {
            code: Code::Presence,
            derived: Vec::new(),
            has_missing,
            order: [present as f64, 0.0],
            note: Some(note),
        };
    }
    let mut kept =
        Vec::from_iter(kept.iter().map(|&label| (labels.keys[label].clone(), labels.counts[label])));
    let mut rare =
        Vec::from_iter(rare.iter().map(|&label| (hash(&labels.keys[label]), labels.counts[label])));
    kept.sort_unstable();
    rare.sort_unstable();
    let counts = kept.iter().map(|one| one.1).chain(rare.iter().map(|one| one.1)).chain([rows - present]);
    Choice::Use {
        code: Code::Categories {
            counts: counts.map(|count| count as u32).collect(),
            keys: kept.into_iter().map(|one| one.0).collect(),
            rare: rare.into_iter().map(|one| one.0).collect(),
            matching: roles.matching(),
        },
        derived: Vec::new(),
        has_missing,
        order: [distinct as f64, labels.counts[by_count[0]] as f64],
        note: respelling_note(column, &labels),
    }
}

/// Whole numbers identify rows if their name says so and they hardly repeat, or if they count the rows in the
/// first column. Being sorted or distinct is not enough: so are years, days and doses.
fn is_identifier(column: Column, values: &[f64], offered: usize) -> bool {
    #[rustfmt::skip]
    const MEASURES: [&str; 21] = [
        "x", "t", "time", "step", "epoch", "period", "second", "minute", "hour", "day", "week", "month", "quarter",
        "year", "age", "dose", "depth", "level", "size", "trial", "round",
    ];
    if offered == 1 || values.len() < 5 || values.iter().any(|value| value.fract() != 0.0) {
        return false;
    }
    if has_identifier_name(column) {
        return 2 * values.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() > values.len();
    }
    let counts_rows = column.position() == 0
        && (values[0] == 0.0 || values[0] == 1.0)
        && values.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
    let is_measure = |word: &String| MEASURES.contains(&word.trim_end_matches('s'));
    // R calls a saved index `X`.
    counts_rows && (column.name() == "X" || !words(column.name()).iter().any(is_measure))
}

fn has_identifier_name(column: Column) -> bool {
    let words = words(column.name());
    let is_any =
        |word: Option<&String>, names: &[&str]| word.is_some_and(|word| names.contains(&word.as_str()));
    is_any(words.last(), &["id", "uid", "uuid", "identifier"])
        || is_any(words.first(), &["id"])
        || (words.len() == 1 && is_any(words.first(), &["idx", "row", "rowid", "nr", "serial", "unnamed"]))
}

/// The lower-case words of `PassengerId`, `passenger_id` or `Passenger ID`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}
