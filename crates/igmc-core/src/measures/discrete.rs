//! The measures of discrete distributions.

use super::kernels::{BLOCK, add_row_sums, cross_entropy_terms, divergence_terms, non_negative, renormalise};
use crate::{Error, Result};

/// H(p) = −Σ p ln p.
///
/// ```
/// let bits = igmc_core::measures::entropy(&[0.0, 0.5, 0.5])? / 2f64.ln();
/// assert!((bits - 1.0).abs() < 1e-15);
/// # Ok::<(), igmc_core::Error>(())
/// ```
pub fn entropy(p: &[f64]) -> Result<f64> {
    Ok(entropy_rows(p, p.len())?[0])
}

/// H(p, q) = −Σ p ln q. It is infinite where `q` rules out something that `p` allows.
pub fn cross_entropy(p: &[f64], q: &[f64]) -> Result<f64> {
    Ok(cross_entropy_rows(p, q, p.len())?[0])
}

/// KL(p ‖ q) = H(p, q) − H(p). It is infinite where `q` rules out something that `p` allows.
pub fn kl_divergence(p: &[f64], q: &[f64]) -> Result<f64> {
    Ok(kl_divergence_rows(p, q, p.len())?[0])
}

/// The [`entropy`] of each row of `classes` probabilities.
pub fn entropy_rows(p: &[f64], classes: usize) -> Result<Vec<f64>> {
    by_row(p, p, classes, Measure::CrossEntropy)
}

/// The [`cross_entropy`] of each pair of rows of `classes` probabilities.
pub fn cross_entropy_rows(p: &[f64], q: &[f64], classes: usize) -> Result<Vec<f64>> {
    by_row(p, q, classes, Measure::CrossEntropy)
}

/// The [`kl_divergence`] of each pair of rows of `classes` probabilities.
pub fn kl_divergence_rows(p: &[f64], q: &[f64], classes: usize) -> Result<Vec<f64>> {
    by_row(p, q, classes, Measure::Divergence)
}

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    CrossEntropy,
    Divergence,
}

fn by_row(p: &[f64], q: &[f64], classes: usize, measure: Measure) -> Result<Vec<f64>> {
    if classes == 0 {
        return Err(Error::Data("a distribution needs at least one outcome, but there are none".into()));
    }
    if p.len() != q.len() {
        return Err(Error::Data(format!("p has {} values and q has {}; they must match", p.len(), q.len())));
    }
    if !p.len().is_multiple_of(classes) {
        return Err(Error::Data(format!("{} values do not make whole rows of {classes}", p.len())));
    }
    let same = std::ptr::eq(p, q);
    let rows_per_block = (BLOCK / classes).max(1);
    let mut results = vec![0.0; p.len() / classes];
    let mut terms = vec![0.0; BLOCK.min(p.len())];
    let (mut p_sums, mut q_sums) = (Vec::new(), Vec::new());
    let blocks = p.chunks(rows_per_block * classes).zip(q.chunks(rows_per_block * classes));
    for (block, ((p, q), results)) in blocks.zip(results.chunks_mut(rows_per_block)).enumerate() {
        for sums in [&mut p_sums, &mut q_sums] {
            sums.clear();
            sums.resize(results.len(), 0.0);
        }
        let mut signs_hold = true;
        // A piece is either several whole rows or part of one long row.
        for (p, q) in p.chunks(BLOCK).zip(q.chunks(BLOCK)) {
            let terms = &mut terms[..p.len()];
            match measure {
                Measure::CrossEntropy => cross_entropy_terms(p, q, terms),
                Measure::Divergence => divergence_terms(p, q, terms),
            }
            add_row_sums(terms, classes, results);
            add_row_sums(p, classes, &mut p_sums);
            signs_hold &= non_negative(p);
            if !same {
                add_row_sums(q, classes, &mut q_sums);
                signs_hold &= non_negative(q);
            }
        }
        let q_sums = if same { &p_sums } else { &q_sums };
        for (name, values, sums) in [("p", p, &p_sums), ("q", q, q_sums)] {
            if (!signs_hold || !sums.iter().copied().all(near_one))
                && let Some((row, fault)) = first_fault(values, classes)
            {
                return Err(Error::Data(format!(
                    "row {} of {name} {fault}",
                    block * rows_per_block + row + 1
                )));
            }
        }
        renormalise(results, &p_sums, q_sums, measure == Measure::Divergence);
    }
    Ok(results)
}

/// Whether `sum` is close enough to 1 for rounding to explain the difference.
pub(super) fn near_one(sum: f64) -> bool {
    (sum - 1.0).abs() <= 0.01
}

/// The first row that is not a distribution, and what is wrong with it.
pub(super) fn first_fault(values: &[f64], classes: usize) -> Option<(usize, String)> {
    values.chunks(classes).enumerate().find_map(|(index, row)| {
        let sum: f64 = row.iter().sum();
        let fault = match row.iter().find(|value| !value.is_finite() || **value < 0.0) {
            Some(value) if value.is_finite() => {
                format!("holds {value}, but probabilities are not negative; apply softmax to logits first")
            }
            Some(value) => format!("holds {value}, but probabilities must be finite"),
            None if near_one(sum) => return None,
            None => format!("sums to {sum}, not 1; put the classes on the last axis and divide by their sum"),
        };
        Some((index, fault))
    })
}
