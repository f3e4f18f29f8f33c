//! Which group is best, and what choosing another would cost.

use serde::{Deserialize, Serialize};

use crate::estimate::Conjugate;

/// How a group stands against all the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The probability that its statistic is the best. A tie is shared.
    pub probability_best: f64,
    /// How far its statistic is expected to fall short of the best group's.
    pub expected_loss: f64,
}

/// Each group's standing, from joint draws. `sign` is −1 where lower is better.
pub(super) fn standings(groups: &[&[f64]], sign: f64) -> Vec<Standing> {
    let mut best = vec![f64::NEG_INFINITY; groups[0].len()];
    for draws in groups {
        best.iter_mut().zip(*draws).for_each(|(best, draw)| *best = best.max(sign * draw));
    }
    let mut winners = vec![0.0; best.len()];
    for draws in groups {
        for ((winners, best), draw) in winners.iter_mut().zip(&best).zip(*draws) {
            *winners += f64::from(sign * draw == *best);
        }
    }
    let standing = |draws: &&[f64]| {
        let (mut wins, mut losses) = (0.0, 0.0);
        for ((winners, best), draw) in winners.iter().zip(&best).zip(*draws) {
            wins += f64::from(sign * draw == *best) / winners;
            losses += best - sign * draw;
        }
        Standing { probability_best: wins / best.len() as f64, expected_loss: losses / best.len() as f64 }
    };
    groups.iter().map(standing).collect()
}

/// Each group's probability of being best, for independent posteriors in closed form. Counting 10,000 draws
/// would be off by 0.005 or more a third of the time.
///
/// The best value has the CDF G = ∏F. Group k's share of each rise in G is d ln Fₖ / d ln G, which changes
/// slowly. So G is cut into cells, each of which is halved until it holds little of G.
/// There is no answer if a posterior is too narrow for that, as under a prior near 0.
pub(super) fn probabilities_best(groups: &[Conjugate], sign: f64) -> Option<Vec<f64>> {
    const LARGEST_CELL: f64 = 1.0 / 128.0;
    const MOST_HALVINGS: u32 = 100;
    const OUTSIDE: f64 = 1e-7;
    let edge = |at: f64| {
        let below = |posterior: &Conjugate| {
            let share = posterior.cdf(sign * at);
            (if sign > 0.0 { share } else { 1.0 - share }).max(f64::MIN_POSITIVE).ln()
        };
        let logs: Vec<_> = groups.iter().map(below).collect();
        Edge { at, total: logs.iter().sum(), logs }
    };
    // Between these two edges lies all but a trace of G.
    let furthest = |share: f64| {
        let quantile =
            |posterior: &Conjugate| sign * posterior.quantile(if sign > 0.0 { share } else { 1.0 - share });
        edge(groups.iter().map(quantile).fold(f64::MIN, f64::max))
    };
    let (mut last, mut ahead) = (furthest(OUTSIDE), vec![(furthest(1.0 - OUTSIDE), 0)]);
    let mut probabilities = vec![0.0; groups.len()];
    while let Some((next, halvings)) = ahead.pop() {
        let rise = next.total.exp() - last.total.exp();
        if rise > LARGEST_CELL && halvings < MOST_HALVINGS {
            let middle = edge(last.at.midpoint(next.at));
            ahead.extend([(next, halvings + 1), (middle, halvings + 1)]);
            continue;
        }
        if rise > 0.0 && rise <= LARGEST_CELL {
            for ((probability, to), from) in probabilities.iter_mut().zip(&next.logs).zip(&last.logs) {
                *probability += rise * ((to - from) / (next.total - last.total)).clamp(0.0, 1.0);
            }
        }
        last = next;
    }
    let total: f64 = probabilities.iter().sum();
    (total > 0.999).then(|| probabilities.iter().map(|probability| probability / total).collect())
}

/// A value, with each group's ln F there and their sum.
struct Edge {
    at: f64,
    logs: Vec<f64>,
    total: f64,
}
