//! Whether chains have mixed: the rank-normalised R-hat and bulk effective sample size of Vehtari, Gelman,
//! Simpson, Carpenter and Bürkner (2021).

use ndarray::{Array2, ArrayView2, Axis, concatenate, s};

use crate::special::normal_quantile;

/// R-hat of one quantity, shaped chain × draw. It is near 1 when the halves of all chains agree in both
/// location and spread.
///
/// It is absent for fewer than 4 draws a chain, and for a quantity that is constant or not finite.
pub fn r_hat(draws: ArrayView2<f64>) -> Option<f64> {
    let halves = split(draws)?;
    let mut sorted: Vec<f64> = halves.iter().copied().collect();
    sorted.sort_by(f64::total_cmp);
    let median = sorted[sorted.len() / 2 - 1].midpoint(sorted[sorted.len() / 2]);
    let ratio = |values: &Array2<f64>| {
        let (within, pooled) = variances(&normal_scores(values));
        (pooled / within).sqrt()
    };
    Some(ratio(&halves).max(ratio(&(&halves - median).abs())))
}

/// How many independent draws would estimate the centre of one quantity, shaped chain × draw, as well.
///
/// It is absent where [`r_hat`] is.
pub fn effective_sample_size(draws: ArrayView2<f64>) -> Option<f64> {
    let mut scores = normal_scores(&split(draws)?);
    let (within, pooled) = variances(&scores);
    for mut chain in scores.rows_mut() {
        chain -= chain.sum() / chain.len() as f64;
    }
    let (length, count) = (scores.ncols(), scores.len() as f64);
    let correlation = |lag: usize| {
        let products =
            scores.rows().into_iter().map(|row| row.slice(s![lag..]).dot(&row.slice(s![..length - lag])));
        if lag == 0 { 1.0 } else { 1.0 - (within - products.sum::<f64>() / count) / pooled }
    };
    // Geyer's rule: sums of neighbouring correlations are positive and falling, so stop where noise breaks that.
    let (mut time, mut ceiling) = (-1.0, f64::INFINITY);
    for pair in
        (0..length / 2).map(|k| correlation(2 * k) + correlation(2 * k + 1)).take_while(|pair| *pair > 0.0)
    {
        ceiling = ceiling.min(pair);
        time += 2.0 * ceiling;
    }
    Some(count / f64::max(time, count.log10().recip()))
}

/// Each half of each chain as a chain of its own, so that a trend shows as disagreement.
fn split(draws: ArrayView2<f64>) -> Option<Array2<f64>> {
    let half = draws.ncols() / 2;
    let halves = [draws.slice(s![.., ..half]), draws.slice(s![.., draws.ncols() - half..])];
    let halves = concatenate(Axis(0), &halves).ok()?;
    let first = *halves.first()?;
    (half >= 2 && halves.iter().all(|x| x.is_finite()) && halves.iter().any(|&x| x != first))
        .then_some(halves)
}

/// The normal quantile of each value's rank. Ties share their mean rank.
fn normal_scores(values: &Array2<f64>) -> Array2<f64> {
    let mut order: Vec<_> = values.indexed_iter().collect();
    order.sort_by(|a, b| a.1.total_cmp(b.1));
    let (mut scores, mut below) = (Array2::zeros(values.dim()), 0.0);
    for ties in order.chunk_by(|a, b| a.1 == b.1) {
        let rank = below + (ties.len() as f64 + 1.0) / 2.0;
        let score = normal_quantile((rank - 0.375) / (values.len() as f64 + 0.25));
        ties.iter().for_each(|&(at, _)| scores[at] = score);
        below += ties.len() as f64;
    }
    scores
}

/// The mean variance within a chain, and the estimate of the variance that also counts their disagreement.
fn variances(chains: &Array2<f64>) -> (f64, f64) {
    let length = chains.ncols() as f64;
    let within = chains.var_axis(Axis(1), 1.0).sum() / chains.nrows() as f64;
    let between = (chains.sum_axis(Axis(1)) / length).var(1.0);
    (within, within * (length - 1.0) / length + between)
}
