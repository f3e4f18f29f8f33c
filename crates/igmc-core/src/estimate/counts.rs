//! Samples from summary counts.

use std::str::FromStr;

use super::Sample;
use super::variants::check_group_count;
use crate::table::quote;
use crate::{Error, Result};

/// Summary counts, written `A=120/2400,B=150/2450`. A single pair needs no name.
#[derive(Clone, Debug)]
pub struct Counts(pub Vec<(String, Sample)>);

impl FromStr for Counts {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut groups: Vec<(String, Sample)> = Vec::new();
        for (index, item) in text.split(',').enumerate() {
            let (name, pair) = item.rsplit_once('=').unwrap_or(("", item));
            let name = if name.trim().is_empty() { (index + 1).to_string() } else { name.trim().into() };
            let whole = |text: &str| text.trim().parse().ok();
            let Some((events, trials)) =
                pair.split_once('/').and_then(|(events, trials)| whole(events).zip(whole(trials)))
            else {
                let item = quote(item);
                return Err(Error::Setting(format!(
                    "{item} is not a pair of whole numbers such as A=120/2400"
                )));
            };
            if groups.iter().any(|(known, _)| *known == name) {
                return Err(Error::Setting(format!("two groups are called {}", quote(&name))));
            }
            groups.push((name, Sample::counts(events, trials)?));
            check_group_count(groups.len())?;
        }
        Ok(Self(groups))
    }
}
