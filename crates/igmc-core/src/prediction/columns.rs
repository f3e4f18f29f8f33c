//! A prediction as the named columns that the command prints and Python returns.

use std::collections::HashMap;

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::{Distribution, Prediction, likeliest};
use crate::table::{list, quote};
use crate::{Error, Result, Runner};

/// The level of intervals and sets unless another is asked for.
pub const DEFAULT_LEVEL: f64 = 0.95;

/// Which columns to compute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct ColumnSettings {
    /// The probability that each interval or set should cover
    #[cfg_attr(feature = "cli", arg(long, default_value_t = DEFAULT_LEVEL))]
    pub level: f64,
    /// Add each class's probability `p_CLASS` and uncertainty `u_CLASS` (4 times its epistemic variance)
    #[cfg_attr(feature = "cli", arg(long))]
    pub per_class: bool,
    /// Give `probability`, `lower` and `upper` for this class instead of the predicted one
    #[cfg_attr(feature = "cli", arg(long, value_name = "LABEL", allow_hyphen_values = true))]
    pub positive: Option<String>,
    /// Add these quantiles of the next observation, as `q_0.9` and so on
    #[cfg_attr(feature = "cli", arg(long, value_name = "Q,..", value_delimiter = ','))]
    pub quantiles: Vec<String>,
    /// Add the probability that the next observation is above each of these, as `above_2000` and so on
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "X,..", value_delimiter = ',', allow_hyphen_values = true)
    )]
    pub above: Vec<String>,
}

impl Default for ColumnSettings {
    fn default() -> Self {
        Self {
            level: DEFAULT_LEVEL,
            per_class: false,
            positive: None,
            quantiles: Vec::new(),
            above: Vec::new(),
        }
    }
}

/// Fails unless `level` is strictly between 0 and 1.
pub fn check_level(level: f64) -> Result<()> {
    // The upper quantile is at (1 + level)/2, which must not round to 1.
    if level > 0.0 && level.midpoint(1.0) < 1.0 {
        return Ok(());
    }
    Err(Error::Setting(format!("the level must be between 0 and 1, such as 0.95, not {level}")))
}

/// The probabilities below the two ends of a central interval that holds `level`.
pub fn tail_probabilities(level: f64) -> [f64; 2] {
    [(1.0 - level) / 2.0, (1.0 + level) / 2.0]
}

/// One output column.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its heading.
    pub name: String,
    /// One value a row.
    pub values: ColumnValues,
}

/// The values of a [`Column`].
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnValues {
    /// NaN marks an absent cell: the epistemic share of a row with no variance.
    Numbers(Vec<f64>),
    /// Text that repeats.
    Labels {
        /// Each row's index into `names`.
        codes: Vec<u32>,
        /// The distinct texts, starting with the classes in order.
        names: Vec<String>,
    },
}

impl Column {
    pub(super) fn numbers(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self { name: name.into(), values: ColumnValues::Numbers(values.into_iter().collect()) }
    }

    fn labels(name: &str, codes: Vec<u32>, names: Vec<String>) -> Self {
        Self { name: name.into(), values: ColumnValues::Labels { codes, names } }
    }
}

impl Prediction {
    /// The output columns, given the names of the classes or targets.
    ///
    /// What the method cannot know is left out. With several targets, each has its own columns, whose
    /// names end in `_` and its name.
    pub fn columns(
        &self,
        names: &[String],
        settings: &ColumnSettings,
        runner: &Runner,
    ) -> Result<Vec<Column>> {
        check_level(settings.level)?;
        self.check()?;
        if names.len() != self.distribution.outputs() {
            let (given, needed) = (names.len(), self.distribution.outputs());
            return Err(Error::Data(format!("there are {given} names for {needed} classes or targets")));
        }
        let classes = self.distribution.is_classification();
        let asked = [
            ("--per-class", settings.per_class, true),
            ("--positive", settings.positive.is_some(), true),
            ("--quantiles", !settings.quantiles.is_empty(), false),
            ("--above", !settings.above.is_empty(), false),
        ];
        if let Some((flag, ..)) =
            asked.iter().find(|(_, given, for_classes)| *given && *for_classes != classes)
        {
            let [wanted, found] = if classes { ["numbers", "classes"] } else { ["classes", "numbers"] };
            return Err(Error::Setting(format!("{flag} is for {wanted}, but this model predicts {found}")));
        }
        let quantiles = parsed(&settings.quantiles, "--quantiles", "between 0 and 1, such as 0.9", |p| {
            p > 0.0 && p < 1.0
        })?;
        let thresholds = parsed(&settings.above, "--above", "such as 2000", f64::is_finite)?;
        let positive = settings.positive.as_deref().map(|label| find_class(label, names)).transpose()?;
        let tails = tail_probabilities(settings.level);
        let blocks = self.distribution.map_blocks(runner, |_, block| match classes {
            true => class_columns(block, positive, tails),
            false => regression_columns(block, names, tails, &quantiles, &thresholds),
        })?;
        let mut columns = join(blocks);
        columns.extend(self.novelty.clone().map(|novelty| Column::numbers("novelty", novelty)));
        if classes {
            let mean = self.distribution.mean();
            let predicted: Vec<u32> = mean.outer_iter().map(|row| likeliest(row) as u32).collect();
            if let Some(calibration) = &self.set_calibration {
                columns.push(set_column(calibration.sets(mean.view(), settings.level).view(), names));
            }
            columns.insert(0, Column::labels("prediction", predicted, names.to_vec()));
            if settings.per_class {
                let each_class = |prefix: &str, values: Array2<f64>, factor: f64| -> Vec<Column> {
                    let scaled = values.columns().into_iter().map(|column| &column * factor);
                    names
                        .iter()
                        .zip(scaled)
                        .map(|(name, values)| Column::numbers(prefix.to_owned() + name, values))
                        .collect()
                };
                columns.extend(each_class("p_", mean, 1.0));
                columns.extend(
                    self.distribution
                        .moments()
                        .epistemic
                        .into_iter()
                        .flat_map(|part| each_class("u_", part, 4.0)),
                );
            }
        }
        Ok(columns)
    }
}

/// The index of the class called `label`.
pub fn find_class(label: &str, names: &[String]) -> Result<usize> {
    let unknown =
        || Error::Setting(format!("there is no class {}; the classes are {}", quote(label), list(names)));
    names.iter().position(|name| name == label).ok_or_else(unknown)
}

/// Appends the numbers of each block's columns to those of the first block.
fn join(blocks: Vec<Vec<Column>>) -> Vec<Column> {
    let append = |mut whole: Vec<Column>, block: Vec<Column>| {
        for (column, part) in whole.iter_mut().zip(block) {
            if let (ColumnValues::Numbers(all), ColumnValues::Numbers(more)) =
                (&mut column.values, part.values)
            {
                all.extend(more);
            }
        }
        whole
    };
    blocks.into_iter().reduce(append).unwrap_or_default()
}

/// Each distinct word as it was spelled, with the number that it is.
fn parsed<'a>(
    words: &'a [String],
    flag: &str,
    hint: &str,
    allowed: fn(f64) -> bool,
) -> Result<Vec<(&'a str, f64)>> {
    let distinct = words.iter().enumerate().filter(|(at, word)| !words[..*at].contains(word));
    let parse = |word: &'a str| match word.parse() {
        Ok(number) if allowed(number) => Ok((word, number)),
        _ => Err(Error::Setting(format!("{flag} takes numbers {hint}, not {}", quote(word)))),
    };
    distinct.map(|(_, word)| parse(word.trim())).collect()
}

fn regression_columns(
    block: &Distribution,
    names: &[String],
    tails: [f64; 2],
    quantiles: &[(&str, f64)],
    thresholds: &[(&str, f64)],
) -> Vec<Column> {
    let moments = block.moments();
    let total = moments.total();
    let [lower, upper] = tails.map(|p| block.quantile(p));
    let [mean_lower, mean_upper] = tails.map(|p| block.expectation_quantile(p));
    let above = |x: f64| Some(1.0 - block.cdf(Array2::from_elem(total.dim(), x).view())?);
    let quantiles = quantiles.iter().map(|(word, p)| (format!("q_{word}"), block.quantile(*p)));
    let asked = Vec::from_iter(
        quantiles.chain(thresholds.iter().map(|(word, x)| (format!("above_{word}"), above(*x)))),
    );
    let share =
        moments.epistemic.as_ref().map(|part| part / &total.mapv(|total| total.max(f64::MIN_POSITIVE)));
    let parts = [
        ("prediction", Some(moments.mean)),
        ("lower", lower),
        ("upper", upper),
        ("mean_lower", mean_lower),
        ("mean_upper", mean_upper),
        ("aleatoric_var", Some(moments.aleatoric)),
        ("epistemic_var", moments.epistemic),
        ("total_var", Some(total)),
        ("epistemic_share", share),
    ];
    let parts =
        Vec::from_iter(parts.map(|(name, values)| (name.to_owned(), values)).into_iter().chain(asked));
    let mut columns = Vec::new();
    for (target, name) in names.iter().enumerate() {
        for (part, values) in parts.iter().filter_map(|(part, values)| Some((part, values.as_ref()?))) {
            let heading = if names.len() > 1 { format!("{part}_{name}") } else { part.to_string() };
            columns.push(Column::numbers(heading, values.column(target).to_vec()));
        }
    }
    columns
}

fn class_columns(block: &Distribution, positive: Option<usize>, tails: [f64; 2]) -> Vec<Column> {
    let moments = block.moments();
    let shown: Vec<usize> =
        moments.mean.outer_iter().map(|row| positive.unwrap_or_else(|| likeliest(row))).collect();
    let probability: Vec<f64> =
        shown.iter().enumerate().map(|(row, &class)| moments.mean[[row, class]]).collect();
    // A very skewed posterior can have its mean outside its central interval.
    let stretched = |(row, (&class, &p)): (usize, (&usize, &f64))| {
        block.expectation_quantiles(row, class, tails).map(|[lower, upper]| (lower.min(p), upper.max(p)))
    };
    let credible: Option<(Vec<f64>, Vec<f64>)> = block
        .has_epistemic()
        .then(|| shown.iter().zip(&probability).enumerate().filter_map(stretched).unzip());
    let (lower, upper) = credible.unzip();
    let aleatoric = moments.aleatoric.sum_axis(Axis(1));
    let epistemic = moments.epistemic.map(|part| part.sum_axis(Axis(1)));
    let total = epistemic.as_ref().map_or_else(|| aleatoric.clone(), |part| part + &aleatoric);
    let parts = [
        ("probability", Some(probability)),
        ("lower", lower),
        ("upper", upper),
        ("aleatoric_var", Some(aleatoric.to_vec())),
        ("epistemic_var", epistemic.map(|part| part.to_vec())),
        ("total_var", Some(total.to_vec())),
        ("epistemic_share", block.epistemic_share()),
        ("entropy", block.entropy()),
        ("mutual_information", block.mutual_information()),
    ];
    parts.into_iter().filter_map(|(name, values)| Some(Column::numbers(name, values?))).collect()
}

/// Each set's labels in class order, joined by `|`.
fn set_column(sets: ArrayView2<bool>, classes: &[String]) -> Column {
    // Where a label has a bar of its own, a backslash goes before each bar and backslash within labels.
    let has_bars = classes.iter().any(|label| label.contains('|'));
    let escaped = |label: &String| {
        if has_bars { label.replace('\\', r"\\").replace('|', r"\|") } else { label.clone() }
    };
    let classes = Vec::from_iter(classes.iter().map(escaped));
    let mut names = classes.clone();
    let mut known: HashMap<Vec<usize>, u32> = HashMap::new();
    let mut members = Vec::new();
    let mut codes = Vec::with_capacity(sets.nrows());
    for set in sets.outer_iter() {
        members.clear();
        members.extend((0..set.len()).filter(|&class| set[class]));
        codes.push(if let [only] = members[..] {
            only as u32
        } else if let Some(&code) = known.get(&members) {
            code
        } else {
            known.insert(members.clone(), names.len() as u32);
            names.push(members.iter().map(|&class| classes[class].as_str()).collect::<Vec<_>>().join("|"));
            names.len() as u32 - 1
        });
    }
    Column::labels("set", codes, names)
}
