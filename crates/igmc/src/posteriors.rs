//! The posteriors of an estimate, one by one, as tables and plots show them.

use crate::Result;
use crate::estimate::{Comparison, Draws, Estimate, Spread};

/// One line of the output: a group, a column or category of one, or the difference of two groups.
pub struct Posterior<'a> {
    pub name: String,
    pub draws: &'a Draws,
    /// The run that it came from. For a difference, the first group's.
    pub run: &'a Estimate,
    pub is_difference: bool,
}

impl<'a> Posterior<'a> {
    pub fn all(comparison: &'a Comparison) -> Vec<Self> {
        let join = |group: &str, part: &str| match (group, part) {
            ("", name) | (name, "") => name.to_owned(),
            _ => format!("{group}: {part}"),
        };
        let mut all = Vec::new();
        for (group, run) in &comparison.groups {
            let whole = run
                .parts
                .is_empty()
                .then(|| (if group.is_empty() { &run.statistic } else { "" }, &run.draws));
            let parts = run.parts.iter().map(|(part, draws)| (part.as_str(), draws)).chain(whole);
            all.extend(parts.map(|(part, draws)| Self {
                name: join(group, part),
                draws,
                run,
                is_difference: false,
            }));
        }
        if let (Some(draws), [(from, run), (to, _)]) = (&comparison.difference, &comparison.groups[..]) {
            let part = run.parts.iter().find(|(_, draws)| *draws == run.draws).map_or("", |(part, _)| part);
            all.push(Self { name: join(&format!("{to} - {from}"), part), draws, run, is_difference: true });
        }
        all
    }

    pub fn spread(&self) -> Result<Spread> {
        self.draws.spread(self.run.level)
    }

    /// The probability of a positive value, as text that claims no more than the draws can show.
    pub fn chance_of_positive(&self) -> String {
        let least = (self.draws.values().len() as f64).recip().max(0.001);
        match self.draws.probability_above(0.0) {
            probability if probability < least => format!("under {least:.3}"),
            probability if probability > 1.0 - least => format!("over {:.3}", 1.0 - least),
            probability => format!("{probability:.3}"),
        }
    }

    /// The run, if this is the posterior that its bounds and diagnostic describe.
    pub fn own_run(&self) -> Option<&'a Estimate> {
        (!self.is_difference && *self.draws == self.run.draws).then_some(self.run)
    }
}
