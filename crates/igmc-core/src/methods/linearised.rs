//! Trained networks with their curvature: how far each one's outputs would move for new data.

use igmc_nn::curvature::{Covariance, Form, Probe, Spectrum, Terms};
use igmc_nn::{Head, Noise, Pass, Recipe, Rule};
use serde::{Deserialize, Serialize};

use super::WeightDraw;
use super::igmc::gain::restrained_precision;
use super::igmc::matching::{Guess, matched_precision};
use crate::random::derive_seed;
use crate::training::{Folds, Members, Problem};
use crate::{Error, Result, Runner};

/// The directions of a sketch: whole vectors, and otherwise prime, so that it lines up with no layer's width.
const SKETCH_SIZE: usize = 16 * 31;
/// The same where the data determines few directions. It costs a fifth as much per row.
const SMALL_SKETCH_SIZE: usize = 16 * 13;
/// A sketch costs a whole gradient per row, which is too slow for larger networks.
const MOST_SKETCHED_PARAMETERS: usize = 100_000;

/// How far training lets the weights move along a direction of curvature λ, per unit of gradient.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Response {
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

impl Response {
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
fn likeliest_precision(weights: &[Vec<f32>], spectra: &[Spectrum]) -> f64 {
    let squared_norm: f64 = spectra.iter().zip(weights).map(|(one, weights)| one.squared_norm(weights)).sum();
    stored_precision(weights, spectra, &|determined| determined / squared_norm)
}

/// The ridge that makes `spectra` act as the whole curvature would under the one `wanted` for d directions.
///
/// A sketch of m directions with the ridge δ acts as the whole curvature would with δ/(1 − d/m), so its
/// own ridge is smaller by that factor. Otherwise a crowded sketch understates the response.
fn stored_precision(weights: &[Vec<f32>], spectra: &[Spectrum], wanted: &dyn Fn(f64) -> f64) -> f64 {
    let eigenvalues: Vec<f64> = spectra.iter().flat_map(Spectrum::eigenvalues).collect();
    let folded = eigenvalues.len() < weights.iter().map(Vec::len).sum();
    let halve = |(low, high): (f64, f64), _| {
        let precision = (low * high).sqrt();
        let determined = determined(&eigenvalues, precision);
        // A full sketch has no room left to tell large responses apart, and would only grow noisy.
        let room = if folded { (1.0 - determined / eigenvalues.len() as f64).max(0.1) } else { 1.0 };
        if precision < wanted(determined) * room { (precision, high) } else { (low, precision) }
    };
    (0..30).fold((1e-4, 1e6), halve).0
}

/// Members, each with g(G) for its own training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linearised {
    /// The networks.
    pub members: Members,
    /// Per member.
    pub covariances: Vec<Covariance>,
    /// The function g.
    pub response: Response,
}

impl Linearised {
    /// Measures each member's curvature. Without a `response`, it is the ridge of greatest marginal likelihood.
    pub fn measure(
        problem: &Problem,
        members: Members,
        folds: &Folds,
        response: Option<Response>,
        runner: &Runner,
    ) -> Result<Self> {
        let spectra = Self::spectra(problem, &members, folds, Form::Factored, runner)?;
        let likeliest = || Response::Ridge { precision: likeliest_precision(members.parameters(), &spectra) };
        let response = response.unwrap_or_else(likeliest);
        Self::filtered(members, &spectra, response, runner)
    }

    /// The same with the response that the members' own training has.
    pub(super) fn as_trained(
        problem: &Problem,
        members: Members,
        folds: &Folds,
        runner: &Runner,
    ) -> Result<Self> {
        let mut spectra = Self::spectra(problem, &members, folds, Form::Factored, runner)?;
        let (plan, weights) = (members.plan(), members.parameters());
        let response = match Response::of_recipe(&plan.recipe) {
            Some(flow) => flow,
            None if plan.head != Head::Softmax => {
                let likeliest = likeliest_precision(weights, &spectra);
                Response::Ridge {
                    precision: restrained_precision(
                        problem,
                        &members,
                        folds,
                        &spectra[0],
                        likeliest,
                        runner,
                    )?,
                }
            }
            None => {
                // Together the members have learned every row, and so has the network of a real chain.
                spectra.iter_mut().for_each(|spectrum| spectrum.scale(folds.learned_share().recip()));
                let guess = match Guess::from_prior(plan, problem.data.rows()) {
                    Some(guess) => Guess {
                        precision: stored_precision(weights, &spectra, &|_| guess.precision),
                        ..guess
                    },
                    None => Guess::loose(likeliest_precision(weights, &spectra)),
                };
                Response::Ridge {
                    precision: matched_precision(problem, &members, folds, &spectra[0], guess, runner)?,
                }
            }
        };
        Self::filtered(members, &spectra, response, runner)
    }

    /// The same for a network that was trained elsewhere on every row, which is taken to be by Adam.
    pub(crate) fn imported(problem: &Problem, members: Members, runner: &Runner) -> Result<Self> {
        let folds = Folds::none(problem.data.rows(), 1);
        let spectra = Self::spectra(problem, &members, &folds, Form::Adaptive, runner)?;
        let precision = likeliest_precision(members.parameters(), &spectra);
        Self::filtered(members, &spectra, Response::Ridge { precision }, runner)
    }

    /// `unsketched` is the form for images and for large networks.
    fn spectra(
        problem: &Problem,
        members: &Members,
        folds: &Folds,
        unsketched: Form,
        runner: &Runner,
    ) -> Result<Vec<Spectrum>> {
        let (plan, count) = (members.plan(), members.parameters().len());
        let parameters = plan.network.parameter_count();
        let sketched = !plan.network.input().is_image() && parameters <= MOST_SKETCHED_PARAMETERS;
        let measure = |member: usize, form: Form| {
            let (weights, rows) = (&members.weights()[member], folds.training_rows(member));
            let (budget, seed) = (
                (rows.len() / 8).clamp(8_000, 50_000),
                derive_seed(problem.settings.seed, "curvature", member as u64),
            );
            let terms = Terms::sample(weights, plan.head, &problem.examples(), &rows, budget, seed);
            Spectrum::measure(weights, &terms, form, seed, &|| runner.check())
        };
        let form = match parameters {
            ..=SKETCH_SIZE => Form::Sketched { size: SKETCH_SIZE },
            _ if sketched => {
                let small = Form::Sketched { size: SMALL_SKETCH_SIZE };
                let pilot = [measure(0, small)?];
                let precision = likeliest_precision(&members.parameters()[..1], &pilot);
                let roomy = 3.0 * determined(&pilot[0].eigenvalues(), precision) < SMALL_SKETCH_SIZE as f64;
                if roomy { small } else { Form::Sketched { size: SKETCH_SIZE } }
            }
            _ => unsketched,
        };
        let job = runner.job("measuring curvature", count as u64);
        runner.map(count, |member| {
            let spectrum = measure(member, form)?;
            job.advance(1).map(|()| spectrum)
        })
    }

    /// The first of `members` alone, whose curvature is `spectrum`, under a ridge that is on trial.
    pub(super) fn first_alone(
        members: &Members,
        spectrum: &Spectrum,
        precision: f64,
        runner: &Runner,
    ) -> Result<Self> {
        let first = Members::new(members.plan().clone(), members.parameters()[..1].to_vec());
        Self::filtered(first, std::slice::from_ref(spectrum), Response::Ridge { precision }, runner)
    }

    pub(super) fn filtered(
        members: Members,
        spectra: &[Spectrum],
        response: Response,
        runner: &Runner,
    ) -> Result<Self> {
        let covariances =
            runner.map(spectra.len(), |member| Ok(spectra[member].filtered(&|value| response.at(value))))?;
        Ok(Self { members, covariances, response })
    }

    /// Of `members` that predict together, every so many give the response. For a table that is most of the work,
    /// and alternate members of eight still leave out each row equally often.
    pub(super) fn responder_spacing(&self, members: usize) -> usize {
        if members >= 8 && !self.members.plan().network.input().is_image() { 2 } else { 1 }
    }

    /// Memory for measuring up to `rows` rows, and how many it takes at a time.
    pub fn probe(&self, rows: usize) -> (Probe, usize) {
        let network = &self.members.plan().network;
        let capacity = Pass::comfortable_rows(network).max(24).min(rows.max(1));
        (Probe::new(network, capacity), capacity)
    }

    /// Members in turn, each with a step drawn from N(0, g(G)).
    pub(super) fn draws(&self, count: usize, seed: u64) -> Vec<WeightDraw> {
        let mut noise = Noise::new(derive_seed(seed, "weight draws", 0));
        let members = self.members.parameters().iter().zip(&self.covariances).cycle().take(count);
        members
            .map(|(parameters, covariance)| WeightDraw {
                parameters: parameters.clone(),
                linear_step: Some(covariance.draw(&mut noise)),
                masks: None,
            })
            .collect()
    }

    /// The members and the response, as names and values to show.
    pub(super) fn facts(&self) -> Vec<(String, String)> {
        let response = match self.response {
            Response::Flow { time } => ("training time of the flow", time),
            Response::Ridge { precision } => ("prior precision", precision),
        };
        [self.members.facts(), vec![(response.0.into(), format!("{:.4}", response.1))]].concat()
    }

    /// Fails if what was read from a file does not fit together.
    pub(super) fn check(&self) -> Result<()> {
        self.members.check()?;
        let network = &self.members.plan().network;
        if self.covariances.len() != self.members.parameters().len()
            || !self.covariances.iter().all(|one| one.fits(network))
        {
            return Err(Error::Data("the curvature does not fit the network".into()));
        }
        Ok(())
    }
}
