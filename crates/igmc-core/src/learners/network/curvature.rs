//! Trained networks with their curvature: how far each one's outputs would move for new data.

use igmc_nn::curvature::{Covariance, Form, Probe, Spectrum, Terms};
use igmc_nn::{Noise, Pass, Recipe, Rule};

use super::Members;
use crate::folds::Folds;
use crate::optimise::positive_root;
use crate::problem::Problem;
use crate::random::derive_seed;
use crate::{Result, Runner};

/// The directions of a sketch: whole vectors, and otherwise prime, so that it lines up with no layer's width.
const SKETCH_SIZE: usize = 16 * 31;
/// The same where the data determines few directions. It costs a fifth as much per row.
const SMALL_SKETCH_SIZE: usize = 16 * 13;
/// A sketch costs a whole gradient per row, which is too slow for larger networks.
const MOST_SKETCHED_PARAMETERS: usize = 100_000;

/// How far training lets the weights move along a direction of curvature λ, per unit of gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    /// Gradient flow that stops at a time T: (1 − e^(−Tλ))/λ.
    Flow {
        /// The sum over epochs of learning rate / (batch × (1 − momentum)).
        time: f64,
    },
    /// Convergence under a Gaussian prior: 1/(λ + precision).
    Ridge {
        /// The prior's precision.
        precision: f64,
    },
}

impl Filter {
    /// The flow of plain SGD. Any other training is taken as a ridge, whose precision is found from the data.
    fn of_recipe(recipe: &Recipe) -> Option<Self> {
        let Rule::Sgd { momentum } = recipe.rule else { return None };
        let mean_factor =
            (0..1000).map(|step| recipe.schedule.factor((step as f32 + 0.5) / 1000.0)).sum::<f32>() / 1000.0;
        let per_epoch = recipe.learning_rate * mean_factor / (recipe.batch as f32 * (1.0 - momentum));
        (recipe.weight_decay == 0.0)
            .then_some(Self::Flow { time: f64::from(per_epoch) * recipe.epochs as f64 })
    }

    fn at(self, eigenvalue: f64) -> f64 {
        match self {
            Self::Flow { time } if time * eigenvalue < 1e-12 => time,
            Self::Flow { time } => -(-time * eigenvalue).exp_m1() / eigenvalue,
            Self::Ridge { precision } => (eigenvalue + precision).recip(),
        }
    }
}

/// The number of directions that the data determines: d = Σ λ/(λ + δ).
fn determined(eigenvalues: &[f64], precision: f64) -> f64 {
    eigenvalues.iter().map(|value| value / (value + precision)).sum()
}

/// The precision of greatest marginal likelihood (MacKay 1992): δ‖θ‖² = d.
///
/// A sketch of m directions with the ridge δ acts as the whole curvature would with δ/(1 − d/m), so its
/// own ridge is smaller by that factor. Otherwise a crowded sketch understates the response.
fn likeliest_precision(weights: &[Vec<f32>], spectra: &[Spectrum]) -> f64 {
    let weights = &weights[..spectra.len()];
    let squared_norm: f64 = spectra.iter().zip(weights).map(|(one, weights)| one.squared_norm(weights)).sum();
    let eigenvalues: Vec<f64> = spectra.iter().flat_map(Spectrum::eigenvalues).collect();
    let folded = eigenvalues.len() < weights.iter().map(Vec::len).sum();
    positive_root([1e-4, 1e6], 30, |precision| {
        let determined = determined(&eigenvalues, precision);
        // A full sketch has no room left to tell large responses apart, and would only grow noisy.
        let room = if folded { (1.0 - determined / eigenvalues.len() as f64).max(0.1) } else { 1.0 };
        precision - determined / squared_norm * room
    })
}

/// g(G) for the first members of a network, each over its own training rows.
#[derive(Clone, Debug)]
pub struct Curvature {
    /// Per member.
    pub covariances: Vec<Covariance>,
    /// The function g.
    pub filter: Filter,
    /// The factor on J g(G) Jᵀ under which it responds as much as the members really do.
    pub factor: f64,
}

/// G for the first members of a network, before g is applied.
pub(crate) struct Spectra {
    each: Vec<Spectrum>,
    filter: Filter,
}

impl Spectra {
    /// Under the training that the members had. For a table it costs more than they do, so only as many are measured
    /// as leave out every row once, and `roughly` if the network has little weight.
    pub fn as_trained(
        problem: &Problem,
        members: &Members,
        folds: &Folds,
        roughly: bool,
        runner: &Runner,
    ) -> Result<Self> {
        let count = if problem.is_image() { members.parameters().len() } else { folds.covering() };
        let each = spectra(problem, members, (folds, count), (Form::Factored, roughly), runner)?;
        Ok(Self::under(Filter::of_recipe(&members.plan().recipe), members, each))
    }

    fn under(filter: Option<Filter>, members: &Members, each: Vec<Spectrum>) -> Self {
        let likeliest = || Filter::Ridge { precision: likeliest_precision(members.parameters(), &each) };
        Self { filter: filter.unwrap_or_else(likeliest), each }
    }

    /// Multiplies the ridge, if that is what g is.
    pub fn stiffen(&mut self, factor: f64) {
        if let Filter::Ridge { precision } = &mut self.filter {
            *precision *= factor;
        }
    }

    pub fn filtered(&self, runner: &Runner) -> Result<Curvature> {
        let Self { each, filter } = self;
        let covariances =
            runner.map(each.len(), |member| Ok(each[member].filtered(&|value| filter.at(value))))?;
        Ok(Curvature { covariances, filter: *filter, factor: 1.0 })
    }
}

impl Curvature {
    /// Under the ridge of greatest marginal likelihood. A network that was trained elsewhere is taken to be by Adam.
    pub(crate) fn likeliest(
        problem: &Problem,
        members: &Members,
        folds: &Folds,
        runner: &Runner,
    ) -> Result<Self> {
        let form = if members.plan().is_imported() { Form::Adaptive } else { Form::Factored };
        let each = spectra(problem, members, (folds, members.parameters().len()), (form, false), runner)?;
        Spectra::under(None, members, each).filtered(runner)
    }

    pub(crate) fn facts(&self) -> Vec<(String, String)> {
        let (name, value) = match self.filter {
            Filter::Flow { time } => ("training time of the flow", time),
            Filter::Ridge { precision } => ("prior precision", precision),
        };
        vec![(name.into(), format!("{value:.4}"))]
    }

    /// Whether what was read from a file belongs to `members`.
    pub(crate) fn suits(&self, members: &Members) -> bool {
        (1..=members.parameters().len()).contains(&self.covariances.len())
            && self.factor > 0.0
            && self.covariances.iter().all(|one| one.fits(&members.plan().network))
    }
}

/// The curvature of the first `count` members. `unsketched` is the form for images and for large networks.
fn spectra(
    problem: &Problem,
    members: &Members,
    (folds, count): (&Folds, usize),
    (unsketched, roughly): (Form, bool),
    runner: &Runner,
) -> Result<Vec<Spectrum>> {
    let (plan, parameters) = (members.plan(), members.plan().network.parameter_count());
    let measure = |form: Form, members_measured: usize| {
        let job = runner.job("measuring curvature", members_measured as u64);
        runner.map(members_measured, |member| {
            let (weights, rows) = (&members.weights()[member], folds.training_rows(member));
            let (budget, seed) = (
                (rows.len() / 8).clamp(8_000, 50_000),
                derive_seed(problem.choices.seed, "curvature", member as u64),
            );
            let terms = Terms::sample(weights, plan.head, &problem.examples(), &rows, budget, seed);
            let spectrum = Spectrum::measure(weights, &terms, form, seed, &|| runner.check())?;
            job.advance(1).map(|()| spectrum)
        })
    };
    let form = match parameters {
        ..=SKETCH_SIZE => Form::Sketched { size: SKETCH_SIZE },
        ..=MOST_SKETCHED_PARAMETERS if !problem.is_image() && roughly => {
            Form::Sketched { size: SMALL_SKETCH_SIZE }
        }
        ..=MOST_SKETCHED_PARAMETERS if !problem.is_image() => {
            let small = Form::Sketched { size: SMALL_SKETCH_SIZE };
            let pilot = measure(small, 1)?;
            let determined =
                determined(&pilot[0].eigenvalues(), likeliest_precision(members.parameters(), &pilot));
            if 3.0 * determined < SMALL_SKETCH_SIZE as f64 {
                small
            } else {
                Form::Sketched { size: SKETCH_SIZE }
            }
        }
        _ => unsketched,
    };
    measure(form, count)
}

/// Networks, taken as linear in their weights.
#[derive(Clone, Copy)]
pub(crate) struct Linearised<'a> {
    pub members: &'a Members,
    pub curvature: &'a Curvature,
}

impl Linearised<'_> {
    /// Those of `who` whose curvature is known.
    pub fn responders(&self, who: &[usize]) -> Vec<usize> {
        who.iter().copied().filter(|&member| member < self.curvature.covariances.len()).collect()
    }

    /// Memory for measuring up to `rows` rows, and how many it takes at a time.
    pub fn probe(&self, rows: usize) -> (Probe, usize) {
        let network = &self.members.plan().network;
        let capacity = Pass::comfortable_rows(network).max(24).min(rows.max(1));
        (Probe::new(network, capacity), capacity)
    }

    /// Members in turn, each with a step drawn from N(0, g(G)).
    pub fn steps(&self, count: usize, seed: u64) -> impl Iterator<Item = (&Vec<f32>, Vec<f32>)> {
        let (mut noise, scale) =
            (Noise::new(derive_seed(seed, "weight draws", 0)), self.curvature.factor.sqrt() as f32);
        let members = self.members.parameters().iter().zip(&self.curvature.covariances).cycle().take(count);
        members.map(move |(parameters, covariance)| {
            (parameters, covariance.draw(&mut noise).iter().map(|x| scale * x).collect())
        })
    }
}
