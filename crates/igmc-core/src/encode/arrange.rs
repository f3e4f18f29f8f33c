//! Which columns of a table become inputs, and in what order.

use super::choose::{Choice, choose};
use super::code::Code;
use super::columns::{CodedColumn, ColumnsEncoder, MOST_ALARMS, NO_INPUTS};
use super::fillings::plausible;
use super::no_data::NoData;
use super::{LeftOut, Roles};
use crate::data::Targets;
use crate::table::{Column, Data, list, quote};
use crate::{Error, Result, Runner};

impl ColumnsEncoder {
    /// Codes of no data are blanked in `data`.
    pub(super) fn fit(
        data: &mut Data,
        roles: &Roles,
        targets: &Targets,
        runner: &Runner,
        left_out: &mut Vec<LeftOut>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (seen, places) = (without(data, roles, &[]), without(data, roles, &roles.ignore));
        let found = runner.map(places.len(), |at| {
            let (column, mut notes) = (Column::new(&data.table, places[at]), Vec::new());
            let is_time = roles.time.as_deref() == Some(column.name());
            let found = if is_time {
                Default::default()
            } else {
                NoData::find(column, roles, Some(targets), &mut notes)
            };
            Ok((found, notes))
        })?;
        let mut no_data = Vec::new();
        for (&place, ((codes, blanked), said)) in places.iter().zip(found) {
            blanked.into_iter().for_each(|cells| data.table.replace(place, cells));
            no_data.push(codes);
            notes.extend(said);
        }
        let offered = Vec::from_iter(places.iter().map(|&place| Column::new(&data.table, place)));
        let choices =
            runner.map(offered.len(), |position| choose(offered[position], roles, targets, offered.len()))?;

        let mut ordered = Vec::new();
        for (position, (choice, column)) in choices.into_iter().zip(&offered).enumerate() {
            match choice {
                Choice::Use { code, derived, has_missing, order, note } => {
                    // Fails now, and not at prediction, if the name does not single the column out.
                    data.table.column(column.name())?;
                    notes.extend(note);
                    ordered.push((order, CodedColumn { position, code, has_missing }));
                    ordered.extend(
                        derived
                            .into_iter()
                            .map(|code| (order, CodedColumn { position, code, has_missing: false })),
                    );
                }
                Choice::LeaveOut("empty") if column.name().starts_with("Unnamed: ") => {}
                Choice::LeaveOut(reason) | Choice::Doubt(reason, _) => {
                    let remedy = if let Choice::Doubt(_, flag) = choice {
                        format!(" ({flag} keeps it)")
                    } else {
                        String::new()
                    };
                    notes.push(format!("left out {}: it is {reason}{remedy}", quote(column.name())));
                    left_out.push(LeftOut { column: column.name().into(), reason: reason.into() });
                }
            }
        }
        if ordered.is_empty() {
            let reasons = left_out.iter().map(|out| format!("; {} is {}", quote(&out.column), out.reason));
            let (targets, reasons) = (list(&roles.target), reasons.take(5).collect::<String>());
            return Err(Error::Data(format!("{NO_INPUTS} to predict {targets} from{reasons}")));
        }
        // Ordered by content, so that neither the order of the columns nor their names change the model.
        ordered.sort_by(|(a, first), (b, second)| {
            let continuous_first = second.code.is_continuous().cmp(&first.code.is_continuous());
            continuous_first.then(a[0].total_cmp(&b[0])).then(a[1].total_cmp(&b[1]))
        });
        let mut codes = vec![None; offered.len()];
        for (_, column) in ordered.iter().filter(|(_, column)| !matches!(column.code, Code::Derived { .. })) {
            codes[column.position] = Some(&column.code);
        }
        let plausible = runner
            .map(offered.len(), |at| codes[at].map_or(Ok(Vec::new()), |code| plausible(code, offered[at])))?;
        let seen = seen.iter().filter(|_| seen.len() > places.len());
        Ok(Self {
            seen: seen.map(|&place| data.table.names()[place].clone()).collect(),
            no_data,
            plausible,
            joins_copies: true,
            offered: offered.iter().map(|column| column.name().into()).collect(),
            alarms: ordered.len().min(MOST_ALARMS),
            columns: ordered.into_iter().map(|(_, column)| column).collect(),
        })
    }
}

/// The places of the table's columns that have no role which bars them from being inputs, and are not `ignored`.
fn without(data: &Data, roles: &Roles, ignored: &[String]) -> Vec<usize> {
    let taken =
        roles.target.iter().chain(ignored).chain(&roles.group).chain(&roles.weight).chain(&roles.count);
    // A table may have a column of the same name as one of the labels, such as `x0`.
    let in_labels = |name| data.labels.as_ref().is_some_and(|labels| labels.names().contains(name));
    let taken = taken.chain(&roles.given);
    let taken: Vec<_> = taken.filter(|name| !(data.table.origin.unnamed && in_labels(name))).collect();
    let names = data.table.names();
    (0..names.len()).filter(|&place| !taken.contains(&&names[place])).collect()
}
