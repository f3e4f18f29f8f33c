//! The choice of task, and the encoding of what is predicted.

use std::collections::{HashMap, HashSet};

use super::no_data::NoData;
use super::{Roles, Task};
use crate::data::Targets;
use crate::table::{Column, Data, Decimal, Kind, Labels, Matching, Spelling, Token, counted, list, quote};
use crate::{Error, Result};

/// The most classes that a target may have.
pub const MOST_CLASSES: usize = 10_000;

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct TargetsEncoder {
    pub names: Vec<String>,
    pub values: TargetValues,
    /// For each target, its codes of no data. Format 1 has none.
    pub no_data: Vec<NoData>,
}

#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum TargetValues {
    Classes { names: Vec<String>, keys: Vec<String>, matching: Matching },
    Numbers { spellings: Vec<Spelling> },
}

/// The targets of the rows that have usable ones.
pub(super) struct FoundTargets {
    pub targets: Targets,
    pub rows: Vec<usize>,
    pub unseen: Vec<usize>,
}

impl TargetsEncoder {
    /// Codes of no data are blanked in `data`. Labels that are known to be classes have none.
    pub(super) fn fit(data: &mut Data, roles: &Roles, notes: &mut Vec<String>) -> Result<Self> {
        let mut no_data = Vec::new();
        for name in roles.target.iter().filter(|_| roles.task != Some(Task::Classification)) {
            let (codes, blanked) = NoData::find(data.column(name)?, roles, None, notes);
            blanked.map_or(Ok(()), |cells| data.replace(name, cells))?;
            no_data.push(codes);
        }
        let columns = roles.target.iter().map(|name| data.column(name)).collect::<Result<Vec<_>>>()?;
        let task = match (roles.task, &columns[..]) {
            (Some(Task::Classification), [_, _, ..]) => {
                let targets = list(&roles.target);
                return Err(Error::Setting(format!("classification takes one target, not {targets}")));
            }
            (Some(task), _) => task,
            (None, [column]) if roles.categorical.iter().any(|name| name == column.name()) => {
                Task::Classification
            }
            (None, [column]) => choose_task(*column, data.images.is_some(), notes)?,
            (None, _) => Task::Regression,
        };
        let values = match task {
            Task::Classification if !roles.classes.is_empty() => {
                let (names, matching) = (roles.classes.clone(), roles.matching());
                let keys = Vec::from_iter(names.iter().filter_map(|name| matching.key(name, Decimal::Point)));
                if HashSet::<&String>::from_iter(&keys).len() != names.len() {
                    return Err(Error::Setting(format!(
                        "the classes must all differ, unlike {}",
                        list(&names)
                    )));
                }
                TargetValues::Classes { names, keys, matching }
            }
            Task::Classification => {
                let mut labels = columns[0].labels(roles.matching());
                if !roles.exact_labels && columns[0].kind().is_ok_and(|kind| kind == Kind::Number) {
                    // Among numbers, `-` or `unknown` is no class. Numbers sort first.
                    let numbers =
                        labels.names.iter().take_while(|name| Token::of(name) == Token::Number).count();
                    labels.respelled.retain(|&(_, label)| (label as usize) < numbers);
                    labels.names.truncate(numbers);
                    labels.keys.truncate(numbers);
                }
                check_classes(columns[0], &labels, roles.task.is_some())?;
                notes.extend(crate::table::respelling_note(columns[0], &labels));
                notes.extend(rarity_note(&labels));
                TargetValues::Classes { names: labels.names, keys: labels.keys, matching: roles.matching() }
            }
            Task::Regression => {
                let spelling = |column: &Column| Ok(column.values(Kind::Number, Spelling::default())?.1);
                TargetValues::Numbers { spellings: columns.iter().map(spelling).collect::<Result<_>>()? }
            }
        };
        Ok(Self { names: roles.target.clone(), values, no_data })
    }

    pub(super) fn named(task: Task, names: Vec<String>) -> Self {
        match task {
            Task::Classification => Self {
                values: TargetValues::Classes { keys: names.clone(), names, matching: Matching::Exact },
                names: vec!["label".into()],
                no_data: Vec::new(),
            },
            Task::Regression => Self {
                values: TargetValues::Numbers { spellings: vec![Spelling::default(); names.len()] },
                names,
                no_data: Vec::new(),
            },
        }
    }

    pub(super) fn is_consistent(&self) -> bool {
        match &self.values {
            TargetValues::Classes { names, keys, .. } => self.names.len() == 1 && names.len() == keys.len(),
            TargetValues::Numbers { spellings } => {
                !spellings.is_empty() && spellings.len() == self.names.len()
            }
        }
    }

    pub(super) fn classes(&self) -> Option<&[String]> {
        if let TargetValues::Classes { names, .. } = &self.values { Some(names) } else { None }
    }

    pub(super) fn class_index(&self, label: &str) -> Result<usize> {
        let TargetValues::Classes { names, keys, matching } = &self.values else {
            return Err(Error::Setting(format!(
                "the model predicts numbers, so it has no class {}",
                quote(label)
            )));
        };
        let key = matching.key(label, Decimal::Point);
        let index = names.iter().position(|name| name == label);
        let unknown =
            || Error::Setting(format!("there is no class {}; they are {}", quote(label), list(names)));
        index.or_else(|| keys.iter().position(|known| Some(known) == key.as_ref())).ok_or_else(unknown)
    }

    /// The target columns: by name, or else the labels in order, whatever their file calls them.
    pub(super) fn columns<'a>(&self, data: &'a Data) -> Result<Vec<Column<'a>>> {
        let by_name = self.names.iter().map(|name| data.column(name)).collect::<Result<Vec<_>>>();
        match (by_name, &data.labels) {
            (Err(_), Some(labels)) if labels.names().len() == self.names.len() => {
                Ok(labels.columns().collect())
            }
            (Err(_), None) if data.images.is_some() => Err(Error::Data(
                "the images have no labels; pass --labels FILE, or put them in a subfolder for each class"
                    .into(),
            )),
            (by_name, _) => by_name,
        }
    }

    pub(super) fn encode(&self, data: &Data, notes: &mut Vec<String>) -> Result<FoundTargets> {
        let columns = self.columns(data)?;
        let (mut rows, mut unseen, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        let is_gap = |target: usize, value: f64| {
            value.is_nan() || self.no_data.get(target).is_some_and(|codes| codes.covers(value))
        };
        let targets = match &self.values {
            TargetValues::Classes { keys, matching, .. } => {
                let classes: HashMap<_, u32> = keys.iter().zip(0..).collect();
                let found = columns[0].labels(*matching);
                let class_of: Vec<_> = found.keys.iter().map(|key| classes.get(key)).collect();
                let is_no_label = |text: &str| {
                    Token::of(text) == Token::Missing || text.parse().is_ok_and(|value| is_gap(0, value))
                };
                let mut labels = Vec::new();
                for (row, code) in found.codes.iter().enumerate() {
                    match code.map(|code| class_of[code as usize]) {
                        Some(Some(&class)) => {
                            rows.push(row);
                            labels.push(class);
                        }
                        Some(None) if !is_no_label(&columns[0].text(row)) => unseen.push(row),
                        _ => missing.push((row, columns[0])),
                    }
                }
                Targets::Classes { labels, count: keys.len() }
            }
            TargetValues::Numbers { spellings } => {
                let read = |(column, usual): (&Column<'_>, &Spelling)| {
                    Ok(column.values(Kind::Number, *usual)?.0.into_owned())
                };
                let numbers = columns.iter().zip(spellings).map(read).collect::<Result<Vec<_>>>()?;
                let mut values = Vec::new();
                for row in 0..data.rows() {
                    if let Some(target) = (0..numbers.len()).find(|&at| is_gap(at, numbers[at][row])) {
                        missing.push((row, columns[target]));
                    } else {
                        rows.push(row);
                        values.extend(numbers.iter().map(|column| column[row]));
                    }
                }
                Targets::Values { values, columns: columns.len() }
            }
        };
        if let Some(&(row, column)) = missing.first() {
            if missing.len() == data.rows() {
                return Err(Error::Data(format!("no row has a value for {}", list(&self.names))));
            }
            let count = counted(missing.len(), "row");
            notes.push(format!("left out {count} with no target, starting at {}", column.place(row)));
        }
        Ok(FoundTargets { targets, rows, unseen })
    }
}

/// Text and two values are classes, and so are a few whole numbers that each recur. The rest are numbers.
fn choose_task(column: Column, of_images: bool, notes: &mut Vec<String>) -> Result<Task> {
    let name = quote(column.name());
    match column.kind()? {
        Kind::Text | Kind::Empty => return Ok(Task::Classification),
        Kind::Date => {
            return Err(Error::Data(format!(
                "the target {name} holds dates; predict a number of days instead"
            )));
        }
        Kind::Number => {}
    }
    // Images mostly come with class numbers, and with more of them.
    let (most_classes, rows_a_class) = if of_images { (1000, 2) } else { (20, 3) };
    let numbers = column.numbers()?;
    let present = || numbers.iter().filter(|number| !number.is_nan());
    let mut distinct = HashSet::new();
    let few = !present().any(|number| distinct.insert((number + 0.0).to_bits()) && distinct.len() > 1000);
    let (values, whole) = (distinct.len(), present().all(|number| number.fract() == 0.0));
    if values == 1 || (values == 2 && present().count() > 2) {
        if present().any(|&number| number != 0.0 && number != 1.0) && values == 2 {
            notes.push(format!(
                "{name} has two values, so they are classes; --task regression predicts a number"
            ));
        }
        return Ok(Task::Classification);
    }
    if whole && few && values <= most_classes && present().count() >= rows_a_class * values {
        notes.push(format!(
            "{name} has only {values} whole values, so this is classification; --task regression predicts a number"
        ));
        return Ok(Task::Classification);
    }
    if whole && values <= 100 {
        notes.push(format!(
            "{name} has {values} whole values, and this is regression; --task classification takes them as classes"
        ));
    }
    Ok(Task::Regression)
}

fn check_classes(column: Column, labels: &Labels, task_was_stated: bool) -> Result<()> {
    let (name, classes, rows) =
        (quote(column.name()), labels.names.len(), labels.counts.iter().sum::<usize>());
    Err(match &labels.names[..] {
        [] => Error::Data(format!("the target {name} has no values")),
        [only] => Error::Data(format!(
            "the target {name} has only one class, {}; a model needs rows with at least two different values",
            quote(only)
        )),
        _ if classes > MOST_CLASSES => Error::Limit(format!(
            "the target {name} has {classes} classes, and the limit is {MOST_CLASSES}; merge the rare ones"
        )),
        [first, ..] if !task_was_stated && rows >= 20 && 2 * classes > rows => Error::Data(format!(
            "the target {name} is text such as {}, with {classes} different values in {rows} rows; \
             make it plain numbers, or pass --task classification if these really are classes",
            quote(first)
        )),
        _ => return Ok(()),
    })
}

/// Names the classes that have too few rows to calibrate their own place in a 95% set.
fn rarity_note(labels: &Labels) -> Option<String> {
    let rare = Vec::from_iter(
        labels.names.iter().zip(&labels.counts).filter(|(_, count)| **count < 19).map(|(name, _)| name),
    );
    (!rare.is_empty()).then(|| {
        format!("with under 19 rows each, these classes may be missing from `set` too often: {}", list(&rare))
    })
}
