//! Columns that hold another tool's predictions.

use ndarray::Array2;

use super::columns::{ColumnsEncoder, NO_INPUTS};
use super::{Encoder, Roles, Task};
use crate::table::{Column, Data, Decimal, Kind, counted, list, quote};
use crate::{Error, Result};

/// Probabilities that were written with two decimals may miss a sum of 1 by this much, for each class.
const ROUNDING: f64 = 0.0051;

impl Encoder {
    /// Row × column: the numbers in the given columns, of which there may be none.
    pub(super) fn given(&self, data: &Data) -> Result<Array2<f64>> {
        let names = &self.roles.given;
        let mut given = Array2::zeros((data.rows(), names.len()));
        for (name, mut values) in names.iter().zip(given.columns_mut()) {
            let column = data.column(name)?;
            let numbers = column.numbers()?;
            if let Some(row) = numbers.iter().position(|number| !number.is_finite()) {
                let place = column.place(row);
                return Err(Error::Data(format!(
                    "{place}: the model's prediction is missing; every row needs one"
                )));
            }
            values.assign(&ndarray::aview1(&numbers));
        }
        if !self.roles.classes.is_empty() {
            check_probabilities(data, names, &given)?;
        }
        Ok(given)
    }
}

/// Fails unless each row of `given` holds the probabilities of the classes, or that of the second of two.
fn check_probabilities(data: &Data, names: &[String], given: &Array2<f64>) -> Result<()> {
    for (row, values) in given.outer_iter().enumerate() {
        let fault = match values.iter().position(|p| !(0.0..=1.0 + ROUNDING).contains(p)) {
            Some(at) => Some((at, format!("a probability must be from 0 to 1, not {}", values[at]))),
            None if values.len() > 1
                && (values.sum() - 1.0).abs() > (ROUNDING * values.len() as f64).min(0.2) =>
            {
                Some((
                    0,
                    format!("the probabilities sum to {:.3}; give a column for every class", values.sum()),
                ))
            }
            None => None,
        };
        if let Some((at, fault)) = fault {
            return Err(Error::Data(format!("{}: {fault}", data.column(&names[at])?.place(row))));
        }
    }
    Ok(())
}

impl Roles {
    /// Settles what the `given` columns predict: the task, and for classes which column is which.
    pub(super) fn settle_given(&mut self, data: &Data, notes: &mut Vec<String>) -> Result<()> {
        let (columns, target) = (self.given.len(), data.column(&self.target[0])?);
        if columns == 0 {
            return Ok(());
        }
        if let Some(name) = self.given.iter().find(|name| self.target.contains(name)) {
            return Err(Error::Setting(format!(
                "{} cannot be both the target and its prediction",
                quote(name)
            )));
        }
        let labels = || target.labels(self.matching());
        let classifies = match self.task {
            Some(task) => task == Task::Classification,
            None if self.target.len() > 1 => false,
            None if columns > 1 || !self.classes.is_empty() => true,
            None => target.kind()? == Kind::Text || labels().names.len() == 2,
        };
        if classifies && self.classes.is_empty() {
            self.classes = self.classes_of_columns(target, notes)?;
        }
        self.task = Some(if classifies { Task::Classification } else { Task::Regression });
        let (count, what) =
            if classifies { (self.classes.len(), "class") } else { (self.target.len(), "target") };
        if columns != count && !(classifies && (columns, count) == (1, 2)) {
            let given = counted(columns, "column");
            return Err(Error::Setting(format!(
                "--given needs a column for each {what}, and there are {count}, but it has {given}"
            )));
        }
        Ok(())
    }

    /// Notes the rows whose class the given model lacks, and fails if they are most.
    pub(super) fn allow_unseen(&self, data: &Data, unseen: &[usize], notes: &mut Vec<String>) -> Result<()> {
        let (Some(&first), target) = (unseen.first(), data.column(&self.target[0])?) else { return Ok(()) };
        let (rows, label) = (counted(unseen.len(), "row"), quote(&target.text(first)));
        let fault = format!("{rows} with a class that the model lacks, such as {label}");
        if 2 * unseen.len() >= data.rows() {
            return Err(Error::Data(format!("there are {fault}; its own are {}", list(&self.classes))));
        }
        notes.push(format!("left out {fault}"));
        Ok(())
    }

    /// The inputs that `choose` finds under these roles. With nothing else to go by, the predictions are the inputs.
    pub(super) fn inputs(
        &self,
        mut choose: impl FnMut(&Self) -> Result<ColumnsEncoder>,
    ) -> Result<ColumnsEncoder> {
        match choose(self) {
            Err(Error::Data(fault)) if !self.given.is_empty() && fault.starts_with(NO_INPUTS) => {
                let numeric = [&self.numeric[..], &self.given].concat();
                choose(&Self { given: Vec::new(), numeric, ..self.clone() })
            }
            chosen => chosen,
        }
    }

    /// The class that each column is named for, as in `p_cat`. Without such names the columns follow the classes in
    /// their sorted order. One column is the probability of the last of two classes.
    fn classes_of_columns(&self, target: Column, notes: &mut Vec<String>) -> Result<Vec<String>> {
        let labels = target.labels(self.matching());
        let class_of = |name: &str| {
            let key = self.matching().key(name, Decimal::Point)?;
            labels.keys.iter().position(|known| *known == key)
        };
        let first = &self.given[0];
        // The names may share a start, which ends at a mark or a digit: `p_cat`, `prob.cat`, `p0`.
        let starts = (0..first.len()).filter(|&end| first.is_char_boundary(end)).map(|end| &first[..end]);
        let whole = |start: &&str| {
            !start.ends_with(char::is_alphanumeric)
                || (start.ends_with(char::is_alphabetic)
                    && first[start.len()..].starts_with(char::is_numeric))
        };
        for start in starts.filter(whole) {
            let rests: Option<Vec<_>> = self.given.iter().map(|name| name.strip_prefix(start)).collect();
            let Some(rests) = rests else { break };
            let places = Vec::from_iter(rests.iter().map(|rest| class_of(rest)));
            if let ([Some(place)], 2) = (&places[..], labels.names.len()) {
                return Ok(vec![labels.names[1 - place].clone(), labels.names[*place].clone()]);
            }
            if (0..labels.names.len()).all(|class| places.contains(&Some(class))) {
                let name = |(rest, place): (&&str, Option<usize>)| {
                    place.map_or(*rest, |at| &labels.names[at]).into()
                };
                return Ok(rests.iter().zip(places).map(name).collect());
            }
        }
        let shown = &labels.names[labels.names.len().saturating_sub(self.given.len())..];
        notes.push(format!(
            "took {} for the probability of {}; --classes gives another order",
            list(&self.given),
            list(shown)
        ));
        Ok(labels.names)
    }
}
