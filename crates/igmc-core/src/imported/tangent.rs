//! The response of a network that runs elsewhere, from its gradients.
//!
//! Near its trained weights a network is linear in them: f(x) + φ(x)ᵀΔ, where φ is the gradient, or a random
//! sketch of it. With the curvature G = Σ φWφᵀ of the training rows, its response at x is φᵀ(G + δI)⁻¹φ.

use ndarray::{Array1, Array2, ArrayView2, ArrayView3, Axis, s};
use serde::{Deserialize, Serialize};

use crate::learners::network::classes::strangeness;
use crate::learners::network::urn::{Local, MOST_OUTCOMES, softmax, urn_step};
use crate::methods::given::LEAST_NOISE;
use crate::table::counted;
use crate::{Error, Result, Runner};

/// The rows that a thread takes at a time.
const CHUNK: usize = 128;

/// A network's outputs at some rows, with their gradients.
#[derive(Clone, Copy, Debug)]
pub struct Tangents<'a> {
    /// Row × output: the means, or the logits of the leading class's rivals less its own.
    pub outputs: ArrayView2<'a, f64>,
    /// Row × output: the noise's variance, if the network gives it.
    pub variances: Option<ArrayView2<'a, f64>>,
    /// Row × output × direction.
    pub gradients: ArrayView3<'a, f32>,
}

/// What the outputs are.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Likelihood {
    /// Differences of logits.
    Classes,
    /// Means.
    Numbers {
        /// Each target's usual value.
        centres: Vec<f64>,
        /// Each target's usual noise variance.
        noises: Vec<f64>,
    },
}

/// Each target's mean squared error, for row × target `means` on held-out rows where `truth` was observed.
pub(super) fn usual_noises(means: ArrayView2<f64>, truth: ArrayView2<f64>) -> Result<Vec<f64>> {
    if means.dim() != truth.dim() || means.is_empty() {
        let (outputs, targets) = (counted(means.ncols(), "output"), counted(truth.ncols(), "target"));
        return Err(Error::Data(format!("the network has {outputs} for {targets}")));
    }
    // An exact fit still has the rounding of single precision.
    let squares =
        (&means - &truth).pow2() + truth.mapv(|value| (value * f64::from(f32::EPSILON)).powi(2) + 1e-60);
    Ok((squares.sum_axis(Axis(0)) / means.nrows() as f64).to_vec())
}

impl Likelihood {
    /// For row × target `means` on held-out rows, where `truth` was observed.
    pub fn of_numbers(means: ArrayView2<f64>, truth: ArrayView2<f64>) -> Result<Self> {
        let noises = usual_noises(means, truth)?;
        Ok(Self::Numbers { centres: (means.sum_axis(Axis(0)) / means.nrows() as f64).to_vec(), noises })
    }

    fn check(&self, tangents: &Tangents, size: usize) -> Result<()> {
        let Tangents { outputs, variances, gradients } = tangents;
        let fits = match self {
            Self::Classes => (1..MOST_OUTCOMES).contains(&outputs.ncols()),
            Self::Numbers { noises, .. } => noises.len() == outputs.ncols(),
        };
        if !fits
            || gradients.dim() != (outputs.nrows(), outputs.ncols(), size)
            || variances.is_some_and(|variances| variances.dim() != outputs.dim())
        {
            return Err(Error::Data("the gradients do not fit the network's outputs".into()));
        }
        if !outputs.iter().all(|value| value.is_finite()) {
            return Err(Error::Data("the network's outputs are not finite; check its inputs".into()));
        }
        Ok(())
    }
}

/// The outputs of one row as the logits of its outcomes, of which the leading class is the first.
fn local(margins: impl ExactSizeIterator<Item = f64>) -> Local {
    let mut local = Local { outcomes: margins.len() + 1, ..Local::default() };
    local.logits[1..].iter_mut().zip(margins).for_each(|(logit, margin)| *logit = margin);
    local
}

/// G, summed over the training rows so far.
#[derive(Clone, Debug)]
pub struct Curvature {
    likelihood: Likelihood,
    /// Σ w (φ, f)(φ, f)ᵀ: G, with Σ w φf beside it.
    sums: Array2<f64>,
}

impl Curvature {
    /// For gradients of `size` directions.
    pub fn new(likelihood: Likelihood, size: usize) -> Self {
        Self { likelihood, sums: Array2::zeros((size + 1, size + 1)) }
    }

    /// Adds rows that the network learned from.
    pub fn add(&mut self, tangents: Tangents, runner: &Runner) -> Result<()> {
        self.likelihood.check(&tangents, self.sums.nrows() - 1)?;
        let rows = tangents.outputs.nrows();
        let squares = runner.map(rows.div_ceil(CHUNK), |chunk| {
            let each = (chunk * CHUNK..rows).take(CHUNK).flat_map(|row| self.terms(&tangents, row));
            let values = Vec::from_iter(each);
            let shape = (values.len() / self.sums.nrows(), self.sums.nrows());
            let terms = Array2::from_shape_vec(shape, values).expect("the terms are whole");
            Ok(terms.t().dot(&terms))
        })?;
        squares.iter().for_each(|square| self.sums += square);
        match self.sums.iter().all(|sum| sum.is_finite()) {
            true => Ok(()),
            false => Err(Error::Data("the network's gradients are not finite on its training rows".into())),
        }
    }

    /// Term × (φ, f), each times √w.
    fn terms(&self, tangents: &Tangents, row: usize) -> Array2<f64> {
        let (outputs, size) = (tangents.outputs.row(row), self.sums.nrows() - 1);
        // A classifier's first term is its leading class, whose margin and gradient are 0.
        let first = usize::from(matches!(self.likelihood, Likelihood::Classes));
        let mut terms = Array2::zeros((first + outputs.len(), size + 1));
        terms
            .slice_mut(s![first.., ..size])
            .assign(&tangents.gradients.slice(s![row, .., ..]).mapv(f64::from));
        terms.slice_mut(s![first.., size]).assign(&outputs);
        let weights = match &self.likelihood {
            // Jᵀ(diag p − ppᵀ)J is the covariance of J's rows under p.
            Likelihood::Classes => {
                let Local { logits, outcomes, .. } = local(outputs.iter().copied());
                let probabilities = Array1::from(softmax(&logits, outcomes).0[..outcomes].to_vec());
                terms -= &probabilities.dot(&terms);
                probabilities
            }
            Likelihood::Numbers { centres, noises } => {
                terms.column_mut(size).iter_mut().zip(centres).for_each(|(mean, centre)| *mean -= centre);
                let own = |target: usize| tangents.variances.map(|variances| variances[[row, target]]);
                let precision = |(target, &usual): (usize, &f64)| {
                    own(target).map_or(usual, |own| own.max(LEAST_NOISE * usual)).recip()
                };
                noises.iter().enumerate().map(precision).collect()
            }
        };
        terms * weights.sqrt().insert_axis(Axis(1))
    }

    /// Inverts G under the likeliest prior.
    pub fn response(self) -> Result<Response> {
        let size = self.sums.nrows() - 1;
        let eigen = faer::Mat::from_fn(size, size, |row, column| self.sums[[row, column]])
            .self_adjoint_eigen(faer::Side::Lower)
            .map_err(|_| Error::Data("the network's curvature cannot be decomposed".into()))?;
        let values = Array1::from_shape_fn(size, |axis| eigen.S()[axis].max(0.0));
        let axes = Array2::from_shape_fn((size, size), |index| eigen.U()[index]);
        let precision = likeliest_precision(&values, &self.sums.slice(s![size, ..size]).dot(&axes));
        let root = (axes / (values + precision).sqrt()).mapv(|value| value as f32);
        Ok(Response { likelihood: self.likelihood, root })
    }
}

/// MacKay's (1992) δ = Σγ / ‖θ‖², where γ = λ/(λ + δ) says how far the data determines each axis of G.
///
/// The real ‖θ‖² of an unknown architecture says little: it counts embeddings, gains and the targets' offset.
/// So θ is what reproduces the network's outputs, `moments`/λ, and each axis of it counts by its γ.
fn likeliest_precision(values: &Array1<f64>, moments: &Array1<f64>) -> f64 {
    // Gradients in single precision cannot resolve a smaller λ.
    let largest = values.fold(f64::MIN_POSITIVE.sqrt(), |largest, &value| largest.max(value));
    let least = 1e-12 * largest;
    let halve = |(low, high): (f64, f64), _| {
        let precision = (low * high).sqrt();
        let axes = values.iter().zip(moments).filter(|(value, _)| **value > least);
        let excess = axes.map(|(value, moment)| {
            value / (value + precision) * (precision * (moment / value).powi(2) - 1.0)
        });
        if excess.sum::<f64>() < 0.0 { (precision, high) } else { (low, precision) }
    };
    (0..30).fold((least, 1e6 * largest), halve).0
}

/// (G + δI)⁻¹. It holds no training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Response {
    likelihood: Likelihood,
    /// L, with LLᵀ = (G + δI)⁻¹.
    root: Array2<f32>,
}

/// What a network does not know about some rows.
#[derive(Clone, Debug)]
pub struct Doubt {
    /// Row × target: the variance of the mean. For classes, one column: the epistemic share.
    pub epistemic: Array2<f64>,
    /// How weakly the training rows hold each row's prediction.
    pub strangeness: Vec<f64>,
}

impl Response {
    /// The doubt at some rows.
    pub fn doubt(&self, tangents: Tangents, runner: &Runner) -> Result<Doubt> {
        self.likelihood.check(&tangents, self.root.nrows())?;
        let (rows, outputs, size) = tangents.gradients.dim();
        let chunks = runner.map(rows.div_ceil(CHUNK), |chunk| {
            let rows = chunk * CHUNK..rows.min((chunk + 1) * CHUNK);
            let gradients = tangents.gradients.slice(s![rows.clone(), .., ..]);
            let flat = gradients.to_shape((rows.len() * outputs, size)).expect("the sizes agree");
            let whitened = flat.dot(&self.root).mapv(f64::from);
            let each = rows.zip(whitened.axis_chunks_iter(Axis(0), outputs));
            Ok(Vec::from_iter(each.map(|(row, whitened)| self.at_row(&tangents, row, whitened))))
        })?;
        let (epistemic, strangeness): (Vec<_>, _) = chunks.into_iter().flatten().unzip();
        let columns = if matches!(self.likelihood, Likelihood::Classes) { 1 } else { outputs };
        let epistemic =
            Array2::from_shape_vec((rows, columns), epistemic.concat()).expect("the rows are whole");
        Ok(Doubt { epistemic, strangeness })
    }

    fn at_row(&self, tangents: &Tangents, row: usize, whitened: ArrayView2<f64>) -> (Vec<f64>, f64) {
        let response = |a: usize, b: usize| whitened.row(a).dot(&whitened.row(b));
        match &self.likelihood {
            Likelihood::Classes => {
                let mut local = local(tangents.outputs.row(row).iter().copied());
                for (a, b) in (1..local.outcomes).flat_map(|a| (1..=a).map(move |b| (a, b))) {
                    local.response[a][b] = response(a - 1, b - 1);
                    local.response[b][a] = local.response[a][b];
                }
                (vec![urn_step(&[local])], strangeness(&[local]))
            }
            Likelihood::Numbers { noises, .. } => {
                // An overflow means a row unlike anything in the data, and `min` also replaces a NaN.
                let variance = |target: usize| response(target, target).min(1e30 * noises[target]);
                let variances = Vec::from_iter((0..noises.len()).map(variance));
                let leverage = variances.iter().zip(noises).map(|(variance, noise)| variance / noise).sum();
                (variances, leverage)
            }
        }
    }
}
