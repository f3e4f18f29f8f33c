//! The posteriors of an estimate, one by one, as tables and plots show them.

use crate::Result;
use crate::estimate::{Comparison, Draws, Estimate, Spread, Standing, Variant};

/// One line of the output: a group, a column or category of one, or a difference.
pub struct Posterior<'a> {
    pub name: String,
    pub draws: &'a Draws,
    /// The run that it came from. For a difference of groups, the control's.
    pub run: &'a Estimate,
    pub role: Role<'a>,
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// What its run estimates, with its standing if there are other groups.
    Main(Option<Standing>),
    /// Another column or category of its run.
    Part,
    /// A group less the control.
    Variant(&'a Variant),
}

impl<'a> Posterior<'a> {
    pub fn all(comparison: &'a Comparison) -> Vec<Self> {
        let join = |group: &str, part: &str| match (group, part) {
            ("", name) | (name, "") => name.to_owned(),
            _ => format!("{group}: {part}"),
        };
        let main_part = |run: &'a Estimate| {
            run.parts.iter().position(|(_, draws)| *draws == run.draws).filter(|_| run.difference.is_none())
        };
        let mut all = Vec::new();
        for ((group, run), &standing) in comparison.groups.iter().zip(&comparison.standings) {
            let (main, main_part) =
                (Role::Main((comparison.groups.len() > 1).then_some(standing)), main_part(run));
            for (index, (part, draws)) in run.parts.iter().enumerate() {
                let role = if Some(index) == main_part { main } else { Role::Part };
                all.push(Self { name: join(group, part), draws, run, role });
            }
            if main_part.is_none() {
                let part =
                    run.difference.as_deref().unwrap_or(if group.is_empty() { &run.statistic } else { "" });
                all.push(Self { name: join(group, part), draws: &run.draws, run, role: main });
            }
        }
        for variant in &comparison.variants {
            let run = &comparison.groups[comparison.control].1;
            let part = main_part(run).map_or("", |part| &run.parts[part].0);
            let name = join(&comparison.difference_name(variant), part);
            all.push(Self { name, draws: &variant.difference, run, role: Role::Variant(variant) });
        }
        all
    }

    pub fn spread(&self) -> Result<Spread> {
        self.draws.spread(self.run.level)
    }

    pub fn variant(&self) -> Option<&'a Variant> {
        if let Role::Variant(variant) = self.role { Some(variant) } else { None }
    }

    pub fn standing(&self) -> Option<Standing> {
        if let Role::Main(standing) = self.role { standing } else { None }
    }

    /// The run, if this is the posterior that its bounds and diagnostic describe.
    pub fn own_run(&self) -> Option<&'a Estimate> {
        matches!(self.role, Role::Main(_)).then_some(self.run)
    }

    /// The observations behind it, unless it compares two groups.
    pub fn rows(&self) -> Option<f64> {
        self.variant().is_none().then_some(self.run.rows as f64)
    }

    /// Whether it is one group less another, or one column of a pair less the other.
    pub fn is_difference(&self) -> bool {
        self.variant().is_some() || self.own_run().is_some_and(|run| run.difference.is_some())
    }

    /// For a difference, the probability that it is above 0.
    pub fn probability_positive(&self) -> Option<f64> {
        match self.variant() {
            Some(variant) => Some(variant.probability_positive),
            None => self.is_difference().then(|| self.draws.probability_above(0.0)),
        }
    }

    /// A group's against the best, or a difference's against the control.
    pub fn expected_loss(&self) -> Option<f64> {
        self.standing()
            .map(|standing| standing.expected_loss)
            .or(self.variant().map(|variant| variant.expected_loss))
    }

    pub fn lift(&self) -> Result<Option<Spread>> {
        self.variant()
            .and_then(|variant| variant.lift.as_ref())
            .map(|lift| lift.spread(self.run.level))
            .transpose()
    }

    /// A probability as text that claims no more than the draws can show.
    pub fn chance(&self, probability: f64) -> String {
        let least = (self.draws.values().len() as f64).recip().max(0.001);
        match probability {
            _ if probability < least => format!("under {least:.3}"),
            _ if probability > 1.0 - least => format!("over {:.3}", 1.0 - least),
            _ => format!("{probability:.3}"),
        }
    }
}
