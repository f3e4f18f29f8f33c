//! Taking the rows of a distribution apart, and putting them together.

use std::ops::Range;

use ndarray::{Array, Axis, RemoveAxis};

use super::{ClassDraws, Dirichlet, Distribution, Mixture, Samples, Shaped};
use crate::{Error, Result, Runner};

impl Distribution {
    /// A copy of the given rows, in that order.
    pub fn select(&self, rows: &[usize]) -> Self {
        match self {
            Self::Dirichlet(form) => {
                Dirichlet { mean: select(&form.mean, rows), share: select(&form.share, rows) }.into()
            }
            Self::ClassDraws(form) => {
                ClassDraws { probabilities: select(&form.probabilities, rows), weights: form.weights.clone() }
                    .into()
            }
            Self::Mixture(form) => Self::Mixture(Mixture {
                location: select(&form.location, rows),
                noise_variance: select(&form.noise_variance, rows),
                mean_variance: form.mean_variance.as_ref().map(|variance| select(variance, rows)),
                weights: form.weights.clone(),
                degrees_of_freedom: form.degrees_of_freedom.clone(),
            }),
            Self::Shaped(form) => {
                Shaped { cells: select(&form.cells, rows), scales: form.scales.clone(), ..*form }.into()
            }
            Self::Samples(form) => Samples { sorted: select(&form.sorted, rows) }.into(),
        }
    }

    /// The rows of predictions by one model, one after another.
    pub fn concatenate(parts: Vec<Self>) -> Result<Self> {
        let mut parts = parts.into_iter();
        let mut whole = parts.next().ok_or_else(|| Error::Data("there are no predictions to join".into()))?;
        if parts.all(|part| whole.append(&part)) {
            return Ok(whole);
        }
        Err(Error::Data(
            "only predictions of one form, with the same outputs and draws, can be joined".into(),
        ))
    }

    /// Whether `more` had the same form, so that its rows were added.
    fn append(&mut self, more: &Self) -> bool {
        fn grow<T: Copy, D: RemoveAxis>(rows: &mut Array<T, D>, more: &Array<T, D>) -> bool {
            rows.append(Axis(0), more.view()).is_ok()
        }
        match (self, more) {
            (Self::Dirichlet(form), Self::Dirichlet(more)) => {
                grow(&mut form.mean, &more.mean) && grow(&mut form.share, &more.share)
            }
            (Self::ClassDraws(form), Self::ClassDraws(more)) => {
                form.weights == more.weights && grow(&mut form.probabilities, &more.probabilities)
            }
            (Self::Mixture(form), Self::Mixture(more)) => {
                (&form.weights, &form.degrees_of_freedom) == (&more.weights, &more.degrees_of_freedom)
                    && grow(&mut form.location, &more.location)
                    && grow(&mut form.noise_variance, &more.noise_variance)
                    && match (&mut form.mean_variance, &more.mean_variance) {
                        (Some(variance), Some(more)) => grow(variance, more),
                        (own, more) => own.is_none() && more.is_none(),
                    }
            }
            (Self::Shaped(form), Self::Shaped(more)) => {
                form.scales == more.scales && grow(&mut form.cells, &more.cells)
            }
            (Self::Samples(form), Self::Samples(more)) => grow(&mut form.sorted, &more.sorted),
            _ => false,
        }
    }

    /// Runs `work` in parallel on blocks of rows that fit in cache, in order. There is always one block.
    pub(crate) fn map_blocks<T: Send>(
        &self,
        runner: &Runner,
        work: impl Fn(Range<usize>, &Self) -> T + Sync,
    ) -> Result<Vec<T>> {
        let (rows, outputs, draws) = self.shape();
        let size = (16_384 / (outputs * draws).max(1)).max(1);
        runner.map(rows.div_ceil(size).max(1), |block| {
            let range = block * size..rows.min((block + 1) * size);
            Ok(work(range.clone(), &self.select(&range.collect::<Vec<_>>())))
        })
    }
}

/// The given rows of `values`, in standard layout.
pub(super) fn select<T: Copy, D: RemoveAxis>(values: &Array<T, D>, rows: &[usize]) -> Array<T, D> {
    // ndarray's own `select` costs about 100 ns a row, more than most of what is then computed from one.
    let Some(flat) = values.as_slice() else { return values.select(Axis(0), rows) };
    let mut shape = values.raw_dim();
    let width = flat.len() / shape[0].max(1);
    shape[0] = rows.len();
    let mut selected = Vec::with_capacity(rows.len() * width);
    rows.iter().for_each(|row| selected.extend(flat[row * width..][..width].iter().copied()));
    Array::from_shape_vec(shape, selected).expect("each row has `width` values")
}
