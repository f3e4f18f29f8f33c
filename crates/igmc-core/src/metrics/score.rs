//! A figure with its standard error.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::special::StudentT;

/// What a figure measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The fraction of rows whose likeliest class is right.
    Accuracy,
    /// The mean negative log probability or density, in nats. Probabilities are floored at 2⁻⁵².
    Nll,
    /// The mean squared error of the class probabilities, summed over classes and halved if there are two.
    Brier,
    /// The expected calibration error of the likeliest class.
    Ece,
    /// The calibration error that chance alone would give a calibrated model on these rows.
    EceByChance,
    /// The fraction of intervals or sets that hold the truth.
    Coverage,
    /// The mean number of labels in a set.
    SetSize,
    /// The root mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The mean continuous ranked probability score.
    Crps,
    /// The mean width of the intervals.
    Width,
    /// The area under the risk–coverage curve.
    Aurc,
    /// The probability that a row of the second of two classes ranks above one of the first, or an outside row
    /// above a familiar one.
    Auroc,
    /// The fraction of familiar rows flagged by the threshold that flags 95% of outside rows.
    Fpr95,
    /// The fraction of a baseline's squared error, or Brier score, that the model removes.
    Skill,
}

impl Metric {
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Accuracy => ("accuracy", "accuracy"),
            Self::Nll => ("nll", "negative log-likelihood"),
            Self::Brier => ("brier", "Brier score"),
            Self::Ece => ("ece", "calibration error"),
            Self::EceByChance => ("ece_by_chance", "calibration error by chance alone"),
            Self::Coverage => ("coverage", "coverage"),
            Self::SetSize => ("set_size", "labels in a set"),
            Self::Rmse => ("rmse", "root mean squared error"),
            Self::Mae => ("mae", "mean absolute error"),
            Self::Crps => ("crps", "CRPS"),
            Self::Width => ("width", "interval width"),
            Self::Aurc => ("aurc", "area under risk–coverage"),
            Self::Auroc => ("auroc", "AUROC"),
            Self::Fpr95 => ("fpr95", "false positives at 95%"),
            Self::Skill => ("skill", "share of the baseline's squared error removed"),
        }
    }

    /// Its name in JSON and in column headings.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// Its name in words.
    pub fn title(self) -> &'static str {
        self.names().1
    }
}

/// A figure measured on a sample of rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The figure.
    pub value: f64,
    /// Its standard error, which a single row does not give.
    pub standard_error: Option<f64>,
    rows: usize,
    /// Per row, up to a constant, the term whose mean the figure is to first order. Empty unless paired.
    terms: Vec<f64>,
}

impl Score {
    pub(crate) fn new(value: f64, standard_error: Option<f64>) -> Self {
        Self { value, standard_error, rows: 0, terms: Vec::new() }
    }

    /// A smooth function of the rows, with the delta method's standard error.
    pub(super) fn linearised(value: f64, terms: Vec<f64>) -> Self {
        Self { value, standard_error: standard_error(&terms), rows: terms.len(), terms }
    }

    /// The mean over all the rows of several means.
    pub(crate) fn join<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let sum = |term: &dyn Fn(&Self, f64) -> f64| -> f64 {
            parts.clone().map(|part| part.rows as f64 * term(part, part.rows as f64)).sum()
        };
        let count = sum(&|_, _| 1.0);
        let value = sum(&|part, _| part.value) / count;
        let squares = sum(&|part, rows| {
            (part.value - value).powi(2) + (rows - 1.0) * part.standard_error.unwrap_or(0.0).powi(2)
        });
        let terms = parts.flat_map(|part| &part.terms).copied().collect();
        Self { value, standard_error: error_from_squares(squares, count), rows: count as usize, terms }
    }

    /// A function of this figure, given its `value` and the size of its `slope` here.
    pub(crate) fn mapped(&self, value: f64, slope: f64) -> Self {
        Self { rows: self.rows, ..Self::new(value, self.standard_error.map(|error| error * slope)) }
    }

    /// The same figure without the terms that pairing and clustering need.
    pub(super) fn unpaired(self) -> Self {
        Self { terms: Vec::new(), ..self }
    }

    pub(super) fn mean(terms: Vec<f64>) -> Self {
        Self::linearised(mean(&terms), terms)
    }

    /// The fraction of `events` that happened.
    pub(super) fn proportion(events: impl Iterator<Item = bool>) -> Self {
        let score = Self::mean(events.map(f64::from).collect());
        let rows = score.rows;
        score.never_exact(rows)
    }

    /// A fraction of 0 or 1 has no spread, but is no certainty: three of these errors make the rule of three.
    pub(super) fn never_exact(mut self, rows: usize) -> Self {
        self.standard_error = self.standard_error.map(|error| error.max(1.0 / (rows as f64 + 2.0)));
        self
    }

    /// The mean of several figures on the same rows.
    fn average(scores: &[&Self]) -> Self {
        let count = scores.len() as f64;
        let term = |row| scores.iter().map(|score| score.terms.get(row).unwrap_or(&0.0)).sum::<f64>() / count;
        let value = scores.iter().map(|score| score.value).sum::<f64>() / count;
        Self::linearised(value, (0..scores[0].terms.len()).map(term).collect())
    }

    /// Sums the centred terms by cluster, so that each cluster counts as one observation.
    pub(super) fn clustered(self, groups: &[u32]) -> Self {
        if self.terms.len() != groups.len() {
            return self;
        }
        let centre = mean(&self.terms);
        let mut sums = BTreeMap::new();
        for (term, group) in self.terms.iter().zip(groups) {
            *sums.entry(group).or_insert(0.0) += term - centre;
        }
        let scale = sums.len() as f64 / groups.len() as f64;
        let terms: Vec<f64> = sums.into_values().map(|sum| sum * scale).collect();
        let standard_error = standard_error(&terms).zip(self.standard_error).map(|(a, b)| a.max(b));
        Self { standard_error, terms, ..self }
    }

    /// For a [`paired`](super::Metrics::paired) mean that is not clustered, each row's own value.
    pub fn terms(&self) -> &[f64] {
        &self.terms
    }

    /// Whether this figure and `other`, measured on the same rows, differ at the 5% level. The test is
    /// a paired t test if both come from [`Metrics::paired`](super::Metrics::paired).
    pub fn differs_from(&self, other: &Self) -> bool {
        if self.terms.is_empty() || self.terms.len() != other.terms.len() {
            let error = self.standard_error.zip(other.standard_error).map(|(own, other)| own.hypot(other));
            return error.is_some_and(|error| (self.value - other.value).abs() > 1.96 * error);
        }
        let differences: Vec<f64> = self.terms.iter().zip(&other.terms).map(|(a, b)| a - b).collect();
        standard_error(&differences).is_some_and(|error| {
            let critical = StudentT::new(differences.len() as f64 - 1.0).quantile(0.975);
            (self.value - other.value).abs() > critical * error
        })
    }
}

fn mean(terms: &[f64]) -> f64 {
    ndarray::aview1(terms).sum() / terms.len() as f64
}

fn standard_error(terms: &[f64]) -> Option<f64> {
    // Separate sums vectorise.
    let (centre, mut sums) = (mean(terms), [0.0; 8]);
    let add = |sums: &mut [f64; 8], chunk: &[f64]| {
        sums.iter_mut().zip(chunk).for_each(|(sum, term)| *sum += (term - centre).powi(2));
    };
    let (chunks, rest) = terms.as_chunks::<8>();
    chunks.iter().for_each(|chunk| add(&mut sums, chunk));
    add(&mut sums, rest);
    error_from_squares(sums.iter().sum(), terms.len() as f64)
}

fn error_from_squares(squares: f64, count: f64) -> Option<f64> {
    (count > 1.0).then(|| (squares / (count * (count - 1.0))).sqrt())
}

/// Figures in the order to show them. One that the method cannot give is listed without a score.
///
/// Each serialises as two numbers, such as `nll` and `nll_se`, or as two nulls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores(pub(super) Vec<(Metric, Option<Score>)>);

impl Scores {
    /// One figure, if it was measured.
    pub fn get(&self, metric: Metric) -> Option<&Score> {
        self.iter().find_map(|(listed, score)| (listed == metric).then_some(score))
    }

    /// The value of one figure, if it was measured.
    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.get(metric).map(|score| score.value)
    }

    /// The figures that were measured.
    pub fn iter(&self) -> impl Iterator<Item = (Metric, &Score)> {
        self.0.iter().filter_map(|(metric, score)| Some((*metric, score.as_ref()?)))
    }

    pub(crate) fn of(scores: impl IntoIterator<Item = (Metric, Score)>) -> Self {
        Self(scores.into_iter().map(|(metric, score)| (metric, Some(score))).collect())
    }

    /// Each figure averaged over `parts`, which were measured on the same rows.
    pub(super) fn average(parts: &[&Self]) -> Self {
        if let [only] = parts {
            return (*only).clone();
        }
        let across = |metric| parts.iter().filter_map(|part| part.get(metric)).collect::<Vec<_>>();
        Self::of(parts[0].iter().map(|(metric, _)| (metric, Score::average(&across(metric)))))
    }

    pub(super) fn update(&mut self, change: impl Fn(Score) -> Score) {
        self.0.iter_mut().for_each(|(_, score)| *score = score.take().map(&change));
    }
}

impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2 * self.0.len()))?;
        for (metric, score) in &self.0 {
            map.serialize_entry(metric.key(), &score.as_ref().map(|score| score.value))?;
            let error = score.as_ref().and_then(|score| score.standard_error);
            map.serialize_entry(&format!("{}_se", metric.key()), &error)?;
        }
        map.end()
    }
}
