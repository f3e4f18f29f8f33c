//! The law of total variance and its entropy counterpart, over draws of any shape.

use ndarray::{ArrayD, ArrayViewD, Axis, Dimension};

use super::discrete::{first_fault, near_one};
use super::kernels::{
    BLOCK, add_row_sums, cross_entropy_terms, non_negative, update_mean, update_moments, update_split, widen,
};
use crate::{Error, Result, Runner};

/// The law of total variance: V\[y\] = E\[V\[y | θ\]\] + V\[E\[y | θ\]\].
#[derive(Clone, Debug, PartialEq)]
pub struct VarianceDecomposition {
    /// The mean over draws.
    pub mean: ArrayD<f64>,
    /// E\[V\[y | θ\]\]: noise in the data.
    pub aleatoric_var: ArrayD<f64>,
    /// V\[E\[y | θ\]\]: disagreement among the draws.
    pub epistemic_var: ArrayD<f64>,
    /// Their sum.
    pub total_var: ArrayD<f64>,
}

/// Both splits of a classifier's uncertainty. Only the mean keeps the class axis.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassDecomposition {
    /// The variance of the one-hot label, summed over classes.
    pub variance: VarianceDecomposition,
    /// The entropy of the mean: the total.
    pub entropy: ArrayD<f64>,
    /// The mean of the draws' entropies: the aleatoric part.
    pub expected_entropy: ArrayD<f64>,
    /// Their difference: the epistemic part.
    pub mutual_information: ArrayD<f64>,
}

/// Splits the uncertainty of class probabilities shaped draw × … × class, such as per-pixel maps.
///
/// `weights` are the draws' relative weights, equal if absent.
pub fn decompose<T: Copy + Into<f64> + Sync>(
    probabilities: ArrayViewD<T>,
    weights: Option<&[f64]>,
    runner: &Runner,
) -> Result<ClassDecomposition> {
    let &[draws, ref shape @ .., classes @ (2..)] = probabilities.shape() else {
        return Err(Error::Data(format!(
            "probabilities must be shaped draw × … × class, with at least 2 classes, not {:?}; \
             for a binary model, stack 1 − p and p on the last axis",
            probabilities.shape()
        )));
    };
    let shares = running_shares(draws, weights)?;
    let ordered = probabilities.as_standard_layout();
    let values = ordered.as_slice().expect("the layout is standard");
    let positions: usize = shape.iter().product();
    let per_block = (BLOCK / classes).max(1);
    let blocks = runner.map(positions.div_ceil(per_block), |block| {
        let first = block * per_block;
        let mut moments = ClassMoments::new(per_block.min(positions - first), classes);
        let mut draw = vec![0.0; moments.mean.len()];
        for (index, &share) in shares.iter().enumerate() {
            widen(&values[(index * positions + first) * classes..], &mut draw);
            moments.absorb(&mut draw, share).map_err(|(row, fault)| {
                let at = unravel(index * positions + first + row, &probabilities.shape()[..=shape.len()]);
                Error::Data(format!("the distribution at index {at:?} {fault}"))
            })?;
        }
        Ok(moments.finish())
    })?;

    let gather = |shape: &[usize], part: fn(&ClassBlock) -> &[f64]| {
        array(shape, blocks.iter().map(part).collect::<Vec<_>>().concat())
    };
    let (aleatoric_var, epistemic_var) = (gather(shape, |b| &b.aleatoric), gather(shape, |b| &b.epistemic));
    let (entropy, mutual_information) = (gather(shape, |b| &b.entropy), gather(shape, |b| &b.information));
    Ok(ClassDecomposition {
        variance: VarianceDecomposition {
            mean: gather(&probabilities.shape()[1..], |b| &b.mean),
            total_var: &aleatoric_var + &epistemic_var,
            aleatoric_var,
            epistemic_var,
        },
        expected_entropy: &entropy - &mutual_information,
        entropy,
        mutual_information,
    })
}

/// Splits the variance of numeric predictions, given each draw's mean and variance shaped draw × ….
///
/// `weights` are the draws' relative weights, equal if absent.
pub fn decompose_variance<T: Copy + Into<f64>>(
    means: ArrayViewD<T>,
    variances: ArrayViewD<T>,
    weights: Option<&[f64]>,
) -> Result<VarianceDecomposition> {
    if means.shape() != variances.shape() || means.ndim() == 0 {
        let (means, variances) = (means.shape(), variances.shape());
        return Err(Error::Data(format!(
            "means and variances must both be shaped draw × …, not {means:?} and {variances:?}"
        )));
    }
    let shares = running_shares(means.len_of(Axis(0)), weights)?;
    let shape = &means.shape()[1..];
    let size: usize = shape.iter().product();
    let ordered = [means.as_standard_layout(), variances.as_standard_layout()];
    let [all_means, all_variances] = [0, 1].map(|i| ordered[i].as_slice().expect("the layout is standard"));
    let (mut mean, mut aleatoric, mut epistemic) = (vec![0.0; size], vec![0.0; size], vec![0.0; size]);
    let mut valid = true;
    for first in (0..size).step_by(16 * BLOCK) {
        let count = (16 * BLOCK).min(size - first);
        for (index, &share) in shares.iter().enumerate() {
            let draw = [all_means, all_variances].map(|all| &all[index * size + first..][..count]);
            valid &= update_split(
                draw,
                share,
                [&mut mean[first..], &mut epistemic[first..], &mut aleatoric[first..]],
            );
        }
    }
    let (aleatoric_var, epistemic_var) = (array(shape, aleatoric), array(shape, epistemic));
    let total_var = &aleatoric_var + &epistemic_var;
    if valid && total_var.iter().all(|total| total.is_finite()) {
        return Ok(VarianceDecomposition {
            mean: array(shape, mean),
            aleatoric_var,
            epistemic_var,
            total_var,
        });
    }
    let fault = means.indexed_iter().zip(&variances).find_map(|((at, &mean), &variance)| {
        let (at, mean, variance): (_, f64, f64) = (at.slice(), mean.into(), variance.into());
        (!(mean.is_finite() && variance.is_finite() && variance >= 0.0)).then(|| {
            format!(
                "index {at:?} has mean {mean} and variance {variance}; both must be finite, the variance ≥ 0"
            )
        })
    });
    Err(Error::Data(fault.unwrap_or_else(|| "the variance of the means overflows; rescale them".into())))
}

/// Running moments of the draws at a few positions. Everything is position × class.
struct ClassMoments {
    classes: usize,
    mean: Vec<f64>,
    variance: Vec<f64>,
    mean_surprise: Vec<f64>,
    terms: Vec<f64>,
}

/// The results at a few positions.
struct ClassBlock {
    mean: Vec<f64>,
    aleatoric: Vec<f64>,
    epistemic: Vec<f64>,
    entropy: Vec<f64>,
    information: Vec<f64>,
}

impl ClassMoments {
    fn new(positions: usize, classes: usize) -> Self {
        let zeros = || vec![0.0; positions * classes];
        Self { classes, mean: zeros(), variance: zeros(), mean_surprise: zeros(), terms: zeros() }
    }

    fn absorb(&mut self, draw: &mut [f64], share: f64) -> Result<(), (usize, String)> {
        let sums = &mut self.terms[..draw.len() / self.classes];
        sums.fill(0.0);
        add_row_sums(draw, self.classes, sums);
        if !(non_negative(draw) && sums.iter().copied().all(near_one)) {
            first_fault(draw, self.classes).map_or(Ok(()), Err)?;
        }
        for (row, sum) in draw.chunks_mut(self.classes).zip(sums) {
            let scale = sum.recip();
            row.iter_mut().for_each(|value| *value *= scale);
        }
        update_moments(draw, share, &mut self.mean, &mut self.variance);
        cross_entropy_terms(draw, draw, &mut self.terms);
        update_mean(&self.terms, share, &mut self.mean_surprise);
        Ok(())
    }

    fn finish(mut self) -> ClassBlock {
        let sum_classes = |values: &[f64]| {
            let mut sums = vec![0.0; values.len() / self.classes];
            add_row_sums(values, self.classes, &mut sums);
            sums
        };
        cross_entropy_terms(&self.mean, &self.mean, &mut self.terms);
        // Both gaps are non-negative class by class (Jensen), so only rounding is clipped.
        let information: Vec<_> =
            self.terms.iter().zip(&self.mean_surprise).map(|(total, part)| (total - part).max(0.0)).collect();
        let aleatoric: Vec<_> =
            self.mean.iter().zip(&self.variance).map(|(p, part)| (p * (1.0 - p) - part).max(0.0)).collect();
        ClassBlock {
            aleatoric: sum_classes(&aleatoric),
            epistemic: sum_classes(&self.variance),
            entropy: sum_classes(&self.terms),
            information: sum_classes(&information),
            mean: self.mean,
        }
    }
}

/// Each draw's part of the weight of the draws up to it.
fn running_shares(draws: usize, weights: Option<&[f64]>) -> Result<Vec<f64>> {
    let weights = weights.map_or_else(|| vec![1.0; draws], <[f64]>::to_vec);
    if weights.len() != draws {
        return Err(Error::Data(format!("there are {} weights for {draws} draws", weights.len())));
    }
    if !non_negative(&weights) || !weights.iter().sum::<f64>().is_finite() {
        return Err(Error::Data("the weights of draws must be finite and not negative".into()));
    }
    let counted = weights.iter().filter(|&&weight| weight > 0.0).count();
    if counted < 2 {
        return Err(Error::Data(format!(
            "the epistemic part needs at least 2 draws with weight on the first axis, not {counted}"
        )));
    }
    let shares = weights.iter().scan(0.0, |total, &weight| {
        *total += weight;
        Some(if weight > 0.0 { weight / *total } else { 0.0 })
    });
    Ok(shares.collect())
}

fn array(shape: &[usize], values: Vec<f64>) -> ArrayD<f64> {
    ArrayD::from_shape_vec(shape, values).expect("there is one value a position")
}

/// The index along each axis of the element at `offset` in row-major order.
fn unravel(mut offset: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for extent in index.iter_mut().rev() {
        (*extent, offset) = (offset % *extent, offset / *extent);
    }
    index
}
