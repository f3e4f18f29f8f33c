//! Free text, as its words and pairs of neighbouring words. Only their hashes are kept.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::data::Targets;
use crate::table::Column;

/// The most terms that a column keeps, the commonest first.
const MOST_TERMS: usize = 30_000;
/// The chance that text which says nothing of the target is taken to say something.
const FALSE_ALARM: f64 = 0.001;

/// The terms of a column that occur in more than one row.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// Sorted.
    pub hashes: Vec<u32>,
    /// Each term's inverse document frequency.
    pub weights: Vec<f32>,
}

/// The words of `text`. In scripts that leave no spaces, each character is one.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let runs =
        text.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '’').filter(|run| !run.is_empty());
    runs.flat_map(|run| run.split_inclusive(|c: char| ('\u{2E80}'..='\u{9FFF}').contains(&c)))
}

/// The distinct terms of `text`, sorted.
fn terms(text: &str) -> Vec<u32> {
    let (mut terms, mut before) = (Vec::new(), None);
    for word in words(&text.to_lowercase().replace('’', "'")) {
        let own = xxh3_64_with_seed(word.as_bytes(), 0);
        terms.extend(
            [Some(own), before.map(|before| xxh3_64_with_seed(word.as_bytes(), before))]
                .into_iter()
                .flatten()
                .map(|hash| hash as u32),
        );
        before = Some(own);
    }
    terms.sort_unstable();
    terms.dedup();
    terms
}

impl Vocabulary {
    /// That of `column`, and whether any term goes with the `targets` more than chance allows.
    pub(super) fn of(column: Column, targets: &Targets) -> (Self, bool) {
        let rows = Vec::from_iter((0..column.cells().len()).map(|row| terms(&column.text(row))));
        let mut counts = HashMap::<u32, usize>::new();
        rows.iter().flatten().for_each(|&term| *counts.entry(term).or_default() += 1);
        let mut kept = Vec::from_iter(counts.into_iter().filter(|(_, count)| *count > 1));
        kept.sort_unstable_by_key(|&(term, count)| (std::cmp::Reverse(count), term));
        kept.truncate(MOST_TERMS);
        kept.sort_unstable();
        let weight = |count: usize| 1.0 + ((1 + rows.len()) as f32 / (1 + count) as f32).ln();
        let (hashes, weights) = kept.iter().map(|&(term, count)| (term, weight(count))).unzip();
        let vocabulary = Self { hashes, weights };
        let tells = vocabulary.tells(&rows, &kept, targets);
        (vocabulary, tells)
    }

    /// A likelihood-ratio test of each term against each class, or against the upper half of each number.
    fn tells(&self, rows: &[Vec<u32>], kept: &[(u32, usize)], targets: &Targets) -> bool {
        let middle = |output: usize| {
            let mut values = Vec::from_iter((0..rows.len()).map(|row| targets.at(row, output)));
            values.sort_unstable_by(f64::total_cmp);
            values[values.len() / 2].min(values[values.len() - 1].next_down())
        };
        let outputs = targets.outputs().min(50);
        let bar = 2.0 * ((kept.len() * outputs) as f64 / FALSE_ALARM).ln();
        let places = Vec::from_iter(rows.iter().map(|terms| {
            Vec::from_iter(terms.iter().filter_map(|term| self.hashes.binary_search(term).ok()))
        }));
        (0..outputs).any(|output| {
            let (middle, mut together, mut high) = (middle(output), vec![0; kept.len()], 0);
            for row in (0..rows.len()).filter(|&row| targets.at(row, output) > middle) {
                high += 1;
                places[row].iter().for_each(|&place| together[place] += 1);
            }
            let term = |count: usize| count as f64 * (count.max(1) as f64).ln();
            let split = |whole: usize, part: usize| term(part) + term(whole - part) - term(whole);
            kept.iter().zip(together).any(|(&(_, count), both)| {
                2.0 * (split(count, both) + split(rows.len() - count, high - both) - split(rows.len(), high))
                    > bar
            })
        })
    }

    /// The known terms of `text`, numbered from `first`, with weights whose squares sum to 1.
    pub(super) fn encode(&self, text: &str, first: usize) -> impl Iterator<Item = (u32, f32)> {
        let places =
            Vec::from_iter(terms(text).iter().filter_map(|term| self.hashes.binary_search(term).ok()));
        let norm = places.iter().map(|&place| self.weights[place].powi(2)).sum::<f32>().sqrt();
        places.into_iter().map(move |place| ((first + place) as u32, self.weights[place] / norm))
    }
}
