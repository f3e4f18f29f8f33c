//! The urn over the observed rows, whose limit weights them by Dirichlet(1, …, 1): the Bayesian bootstrap.
//!
//! That alone never draws a value beyond those seen, and is too narrow for a small or a skewed sample. Unless the
//! estimate is plugged in, half the count of each extreme value therefore moves further out, to where
//! [`Tail`] puts the unseen values. Every other value stays as it was observed.

mod balls;
mod moments;
mod ranks;
mod unseen;

use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;

use rand::RngExt;
use rand_distr::Exp1;

use self::moments::Scores;
use self::ranks::Ranks;
use self::unseen::Extreme;
use super::{Family, chi_squared_draw, gamma_draw, gamma_draws};
use crate::estimate::lanes::CHAINS;
use crate::estimate::ordered::Ordered;
use crate::estimate::population::Weighted;
use crate::estimate::tails::{Limits, Tail, heavy_tail_note};
use crate::estimate::{
    Approach, Batch, Chain, EstimateSettings, Prior, Properties, Range, Sample, Shortcut, Statistic,
};
use crate::random::Generator;
use crate::table::quote;
use crate::{Error, Result};

pub(super) struct Bootstrap<'a> {
    sample: &'a Sample,
    /// For each column, the values that no draw leaves.
    supports: Vec<Range>,
    /// For each column, its lower and upper tail. The plain urn has none.
    tails: Vec<[Tail; 2]>,
    extremes: Vec<Extreme>,
    /// Each column in order, at least at its ends.
    columns: Vec<Ordered>,
    is_sorted: bool,
    notes: Vec<String>,
}

/// Refuses a quantile that may well lie beyond every observed value, where no urn can find it.
pub(in crate::estimate) fn check_quantile_in_reach(
    sample: &Sample,
    settings: &EstimateSettings,
) -> Result<()> {
    const RISK: f64 = 0.25;
    let Statistic::Quantile(share) = settings.statistic else { return Ok(()) };
    let likelier_side = share.max(1.0 - share);
    if settings.unchecked || likelier_side.powf(sample.rows() as f64) <= RISK {
        return Ok(());
    }
    Err(Error::Data(format!(
        "the {share} quantile may lie beyond all {} rows; it needs {:.0} rows, or a family with tails such as normal",
        sample.rows(),
        (RISK.ln() / (-share.min(1.0 - share)).ln_1p()).ceil()
    )))
}

impl<'a> Bootstrap<'a> {
    pub fn fit(sample: &'a Sample, settings: &EstimateSettings) -> Result<Self> {
        let each = 0..sample.columns();
        let limits: Vec<_> = each.clone().map(|column| Limits::of(sample, column, settings.range)).collect();
        let is_plain = settings.plugs_in();
        sample.require_spread_unless("bootstrap", 2, |column| !is_plain && limits[column].are_finite())?;
        check_quantile_in_reach(sample, settings)?;
        let is_sorted = matches!(settings.statistic, Statistic::Quantile(_));
        let order = if is_sorted { Ordered::new } else { Ordered::at_the_ends };
        let columns: Vec<_> = each.clone().map(|column| order(sample, column)).collect();

        // Only the limit of the mean is held to the support afterwards. Elsewhere the values themselves must be.
        let holds_mean = matches!(settings.statistic, Statistic::Mean) && settings.depth.is_none();
        let (mut supports, mut tails, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for (column, ordered) in columns.iter().enumerate() {
            if is_plain {
                supports.push(Range { low: ordered.at(0), high: ordered.at(ordered.rows - 1) });
                continue;
            }
            supports.push(limits[column].range);
            let for_tails =
                if holds_mean { limits[column].doubting_the_sign(ordered) } else { limits[column] };
            tails.push(unseen::tails(sample, column, ordered, for_tails));
            // The pseudo-values of bounded data have a long tail only where the clusters' sizes do.
            let is_bounded = !sample.limits().is_empty() && limits[column].are_finite();
            let note = heavy_tail_note(ordered, &settings.statistic).filter(|_| !is_bounded);
            notes.extend(note.map(|note| match columns.len() {
                1 => note,
                _ => format!("in {}, {note}", quote(&sample.names()[column])),
            }));
        }
        let extremes = Extreme::all(sample, &tails);
        Ok(Self { sample, supports, tails, extremes, columns, is_sorted, notes })
    }

    /// A chain's deviation over the sample's, √((M + 1) / χ²(M − 1)), as Student's t allows for an unknown scale.
    fn scale(&self, chi_squared: f64) -> f64 {
        ((self.sample.rows() + 1) as f64 / chi_squared).sqrt()
    }

    /// The halves that move in one chain, as extreme × column.
    fn moved(&self, random: &mut Generator) -> Vec<f64> {
        if self.extremes.is_empty() {
            return Vec::new();
        }
        let scale = self.scale(chi_squared_draw((self.sample.rows() - 1) as f64, random));
        self.extremes.iter().flat_map(|extreme| extreme.moved(self.sample, scale)).collect()
    }

    /// The limit of a built-in statistic.
    fn limit(&self, statistic: &Statistic) -> Shortcut<'_> {
        let scores = Scores::new(self.sample, &self.columns, &self.extremes);
        let quantiles = match *statistic {
            Statistic::Quantile(share) => Some((share, Ranks::new(self.sample, &self.columns, share))),
            _ => None,
        };
        Box::new(move |batch| {
            let halves = gamma_draws((self.sample.rows() - 1) as f64 / 2.0, &mut batch.random);
            let scales: [f64; CHAINS] = halves.map(|half| self.scale(2.0 * half));
            let moments = scores.draw(self.sample, &self.extremes, &scales, &mut batch.random);
            let ranks = quantiles.as_ref().map(|(share, ranks)| (*share, ranks.draw(&mut batch.random)));
            for (chain, &scale) in scales[..batch.chains].iter().enumerate() {
                // M values leave M + 1 gaps, which are equally likely to hold the next (Hill 1968). So a quantile
                // lies in gap number Binomial(M, share), one trial more than the urn's rank.
                let offset = ranks.as_ref().map_or(0.0, |&(share, _)| {
                    batch.random.random::<f64>() - f64::from(!batch.random.random_bool(share))
                });
                for (column, (moments, support)) in moments.iter().zip(&self.supports).enumerate() {
                    let statistic = match &ranks {
                        Some((_, ranks)) => self.quantile(column, ranks[column][chain], offset, scale),
                        None if matches!(batch.statistic, Statistic::Variance) => moments[chain].variance,
                        None => moments[chain].mean.max(support.low).min(support.high),
                    };
                    batch.push(statistic, moments[chain]);
                }
            }
            Ok(())
        })
    }

    fn quantile(&self, column: usize, rank: u64, offset: f64, scale: f64) -> f64 {
        let ordered = &self.columns[column];
        match self.tails.get(column) {
            Some(tails) => ordered.between(rank as f64 + offset, tails.map(|tail| tail.last_quantile(scale))),
            None => ordered.at(rank),
        }
    }

    /// The mean or the variance of one column in the plain urn, at a finite depth.
    fn stepped(&self, depth: u64, batch: &mut Batch<'_>) -> Result<()> {
        let (centre, rows) = (self.sample.moments()[0].mean, self.sample.values().len());
        let mut urn: Vec<_> = self.sample.values().iter().map(|value| value - centre).collect();
        urn.resize(rows + depth as usize, 0.0);
        for _ in 0..batch.chains {
            let sums = balls::fill(&mut urn, rows, batch.random.random());
            let statistic = sums.record_moments(batch, 0, depth, Prior::default());
            batch.outcomes.statistics.push(statistic);
        }
        Ok(())
    }

    /// The limit of any statistic, with a weight drawn for every row.
    fn limit_of_rows(&self, batch: &mut Batch<'_>) -> Result<()> {
        for _ in 0..batch.chains {
            batch.check()?;
            let values = [self.sample.values(), &self.moved(&mut batch.random)].concat();
            let mut weights: Vec<f64> = match self.sample.clusters() {
                Some(clusters) => self.cluster_weights(clusters, &mut batch.random),
                None => (0..self.sample.rows()).map(|_| batch.random.sample(Exp1)).collect(),
            };
            for extreme in &self.extremes {
                // Two half counts share their weight by Beta(½, ½).
                let moves = weights[extreme.row] * (FRAC_PI_2 * batch.random.random::<f64>()).sin().powi(2);
                weights[extreme.row] -= moves;
                weights.push(moves);
            }
            let columns = self.sample.columns();
            batch.record_weighted(&Weighted { values: &values, columns, weights: Some(&weights) })?;
        }
        Ok(())
    }

    /// Each row's weight, which is its cluster's.
    ///
    /// Among G clusters of one size, weights of Gamma(α) give a mean 1 / (Gα + 1) of their variance. Drawing
    /// Gα + 1 from χ²(G − 1) makes that Student's t. Unequal clusters count as fewer.
    fn cluster_weights(&self, clusters: &[u32], random: &mut Generator) -> Vec<f64> {
        const LEAST_TOTAL: f64 = 0.5;
        let mut sizes: HashMap<u32, f64> = HashMap::new();
        clusters.iter().for_each(|&cluster| *sizes.entry(cluster).or_default() += 1.0);
        let effective = (clusters.len() as f64).powi(2) / sizes.values().map(|size| size * size).sum::<f64>();
        let shape = match self.tails[..] {
            [] => 1.0,
            _ => (chi_squared_draw(effective - 1.0, random) - 1.0).max(LEAST_TOTAL) / effective,
        };
        let mut weights = HashMap::new();
        clusters.iter().map(|id| *weights.entry(id).or_insert_with(|| gamma_draw(shape, random))).collect()
    }
}

impl Approach for Bootstrap<'_> {
    fn name(&self) -> String {
        Family::Bootstrap.to_string()
    }

    fn start(&self, random: &mut Generator) -> Result<Box<dyn Chain + '_>> {
        let (moved, rows) = (self.moved(random), self.sample.rows());
        Ok(Box::new(UrnChain { urn: self, moved, generated: Vec::with_capacity(1024), rows }))
    }

    fn properties(&self) -> Properties {
        let join = |a: Range, b: Range| Range { low: a.low.min(b.low), high: a.high.max(b.high) };
        let support = self.supports.iter().copied().reduce(join).filter(|_| self.tails.is_empty());
        Properties { support, notes: self.notes.clone(), ..Properties::closed_form() }
    }

    fn shortcut(&self, statistic: &Statistic, depth: Option<u64>) -> Option<Shortcut<'_>> {
        match (depth, statistic) {
            (Some(depth), _) => {
                let fits = self.sample.columns() == 1
                    && self.sample.row_counts().is_none()
                    && self.sample.rows().saturating_add(depth) <= balls::MOST_BALLS;
                (fits && self.tails.is_empty() && statistic.is_moment())
                    .then(|| Box::new(move |batch: &mut Batch<'_>| self.stepped(depth, batch)) as _)
            }
            (None, Statistic::Mean | Statistic::Variance) => Some(self.limit(statistic)),
            (None, Statistic::Quantile(_)) if self.is_sorted => Some(self.limit(statistic)),
            _ => (self.sample.row_counts().is_none())
                .then(|| Box::new(|batch: &mut Batch<'_>| self.limit_of_rows(batch)) as _),
        }
    }
}

struct UrnChain<'a> {
    urn: &'a Bootstrap<'a>,
    /// Extreme × column.
    moved: Vec<f64>,
    /// Row × column.
    generated: Vec<f64>,
    rows: u64,
}

impl Chain for UrnChain<'_> {
    #[inline]
    fn draw(&mut self, random: &mut Generator, observation: &mut [f64]) -> Result<()> {
        let (observed, columns) = (self.urn.sample.values(), observation.len());
        let row = random.random_range(0..self.rows) as usize;
        let extreme = self.urn.extremes.iter().position(|extreme| extreme.row == row);
        let source = match ((row * columns).checked_sub(observed.len()), extreme) {
            (Some(at), _) => &self.generated[at..],
            (None, Some(extreme)) if random.random() => &self.moved[extreme * columns..],
            (None, _) => &observed[row * columns..],
        };
        observation.iter_mut().zip(source).for_each(|(slot, &value)| *slot = value);
        Ok(())
    }

    #[inline]
    fn absorb(&mut self, observation: &[f64]) -> Result<()> {
        observation.iter().for_each(|&value| self.generated.push(value));
        self.rows += 1;
        Ok(())
    }
}
