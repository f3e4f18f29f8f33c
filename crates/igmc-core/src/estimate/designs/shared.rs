//! Groups with clusters in common, such as models that answered the same questions.
//!
//! Such groups are not independent. A cluster's influence on a difference is the difference of its influences.

use super::clusters::distinct;
use super::jackknife::{Column, PseudoValues};
use crate::estimate::sample::Contrast;
use crate::estimate::tails::Limits;
use crate::estimate::{Draws, EstimateSettings, Sample};
use crate::{Error, Result, Runner};

/// The most cells in the table of clusters by groups.
const MOST_CELLS: usize = 50_000_000;

/// Whether some cluster has rows in several samples.
pub(in crate::estimate) fn share_clusters(samples: &[(String, Sample)]) -> bool {
    let Some(each) =
        samples.iter().map(|(_, sample)| sample.clusters().map(distinct)).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let all = each.concat();
    distinct(&all).len() < all.len()
}

/// Joint draws of the `control`'s mean or variance, in its place, and of each other group's less the control's.
pub(in crate::estimate) fn differences_within_clusters(
    samples: &[(String, Sample)],
    control: usize,
    settings: &EstimateSettings,
    runner: &Runner,
) -> Result<Vec<Draws>> {
    let groups =
        samples.iter().map(|(_, sample)| PseudoValues::new(sample, settings)).collect::<Result<Vec<_>>>()?;
    let clusters =
        distinct(&groups.iter().flat_map(|group| group.clusters.iter().copied()).collect::<Vec<_>>());
    if clusters.len() * groups.len() > MOST_CELLS {
        return Err(Error::Limit(format!(
            "{} groups share {} clusters, and their product may be at most {MOST_CELLS}",
            groups.len(),
            clusters.len()
        )));
    }

    let (mut leverages, mut columns) = (vec![0.0; clusters.len()], Vec::new());
    for ((name, sample), group) in samples.iter().zip(&groups) {
        let is_paired = sample.contrast() == Some(Contrast::Difference);
        let own = &group.columns[if is_paired { group.columns.len() - 1 } else { 0 }];
        let mut influences = vec![0.0; clusters.len()];
        for ((cluster, influence), leverage) in
            group.clusters.iter().zip(&own.influences).zip(&group.leverages)
        {
            let place = clusters.partition_point(|known| known < cluster);
            influences[place] = influence * clusters.len() as f64 / group.clusters.len() as f64;
            leverages[place] += leverage / groups.len() as f64;
        }
        columns.push(Column { name: name.clone(), influences, ..*own });
    }
    let difference = |(index, column): (usize, &Column)| {
        let (base, name) = (&columns[control], column.name.clone());
        if index == control {
            return Column { name, influences: base.influences.clone(), ..*base };
        }
        Column {
            name: format!("{name} - {}", base.name),
            centre: column.centre - base.centre,
            influences: column
                .influences
                .iter()
                .zip(&base.influences)
                .map(|(own, base)| own - base)
                .collect(),
            limits: Limits::of_difference(base.limits.range, column.limits.range),
        }
    };
    let columns = columns.iter().enumerate().map(difference).collect();
    Ok(PseudoValues { columns, clusters, leverages, counts: None }.draw(settings, runner)?.1)
}
