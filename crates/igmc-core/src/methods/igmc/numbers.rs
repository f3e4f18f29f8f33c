//! Regression. One observation added at x moves a member's mean by h/(1 + h) of its residual, where
//! h = w · J g(G) Jᵀ and w is the loss's curvature there. A chain that draws from the posterior predictive then
//! ends at N(f(x), σ²h), and the members' disagreement is added to that.

use igmc_nn::{Head, gaussian_scale};
use ndarray::Array3;
use serde::{Deserialize, Serialize};

use crate::calibration::{NoiseModel, Opinion};
use crate::data::{Dependence, Targets};
use crate::methods::Linearised;
use crate::prediction::{Mixture, Prediction};
use crate::training::{Folds, Problem};
use crate::{Result, Runner};

/// Row × target × member: each member's (mean, σ², h). One that gives no response shares the σ²h of the last that does.
pub(super) fn leverages(linearised: &Linearised, who: &[usize], inputs: &[f32]) -> Vec<(f64, f64, f64)> {
    let plan = linearised.members.plan();
    let (size, targets) = (plan.network.input().size(), plan.network.outputs() / 2);
    let beta = if let Head::Gaussian { beta } = plan.head { beta } else { 0.0 };
    let mut said = vec![(0.0, 0.0, 0.0); inputs.len() / size * targets * who.len()];
    let (mut probe, capacity) = linearised.probe(inputs.len() / size);
    for (place, &member) in who.iter().enumerate() {
        let (weights, responds) =
            (&linearised.members.weights()[member], place % linearised.responder_spacing(who.len()) == 0);
        for (inputs, said) in
            inputs.chunks(capacity * size).zip(said.chunks_mut(capacity * targets * who.len()))
        {
            let outputs = probe.forward(weights, inputs).to_vec();
            for target in 0..targets {
                if responds {
                    let direction =
                        Vec::from_iter((0..outputs.len()).map(|at| f32::from(at % (2 * targets) == target)));
                    probe.measure(weights, &linearised.covariances[member], &direction);
                }
                for (row, outputs) in outputs.chunks(2 * targets).enumerate() {
                    let (scale, at) = (
                        gaussian_scale(outputs[targets + target]),
                        (row * targets + target) * who.len() + place,
                    );
                    let noise = f64::from(scale).powi(2);
                    let leverage = match responds {
                        true => f64::from(Head::mean_curvature(beta, scale)) * probe.covariance(row, 0, 0),
                        false => said[at - 1].1 * said[at - 1].2 / noise,
                    };
                    said[at] = (f64::from(outputs[target]), noise, leverage.min(1e30));
                }
            }
        }
    }
    said
}

/// Row × target: what the members in `who` say together.
pub(super) fn opinions(linearised: &Linearised, who: &[usize], inputs: &[f32]) -> Vec<Opinion> {
    let pool = |members: &[(f64, f64, f64)]| {
        Opinion::pool(members.iter().map(|&(mean, noise, leverage)| (mean, noise, noise * leverage)))
    };
    leverages(linearised, who, inputs).chunks(who.len()).map(pool).collect()
}

/// Calibrates each target on the rows that members left out, and predicts those rows in order.
pub(super) fn calibrate(
    problem: &Problem,
    linearised: &Linearised,
    folds: &Folds,
    runner: &Runner,
) -> Result<(Vec<TargetNoise>, Prediction)> {
    let Targets::Values { values, columns } = &problem.data.targets else {
        unreachable!("the targets are numbers")
    };
    // Row × target: (opinion, observed value, weight).
    let judge = |(who, rows): &(Vec<usize>, Vec<usize>)| -> Vec<(Opinion, f64, f64)> {
        let opinions = opinions(linearised, who, problem.data.features.select(rows).values());
        let cells =
            rows.iter().flat_map(|&row| (0..*columns).map(move |target| (row, row * columns + target)));
        cells
            .zip(opinions)
            .map(|((row, cell), opinion)| (opinion, values[cell], problem.judging_weight(row)))
            .collect()
    };
    let sets = folds.held_out_sets(folds.members());
    let judged = runner.map(sets.len(), |set| Ok(judge(&sets[set])))?.concat();
    // The first member leaves out the latest rows.
    let ahead = matches!(problem.data.dependence, Dependence::Time(_))
        .then(|| judge(&(vec![0], folds.held_out_rows(0))));
    let linear = problem.given_layers()?.is_some_and(|hidden| hidden.is_empty());
    let noises = runner.map(*columns, |target| {
        let column =
            |cells: &[(Opinion, f64, f64)]| Vec::from_iter(cells[target..].iter().step_by(*columns).copied());
        let mut noise = TargetNoise::fit(&column(&judged), sets[0].0.len(), folds.members());
        // A linear model learns no features that could be wrong in a gap.
        noise.familiar_leverage.take_if(|_| linear);
        // A few rows have also chosen the plan that flatters them. This restores coverage in simulations.
        noise.model.scale(1.0 + (14.0 / problem.data.rows() as f64).powi(2).min(3.0));
        if let Some(ahead) = &ahead {
            noise.allow_for_drift(&column(&judged), &column(ahead));
        }
        Ok(noise)
    })?;
    let prediction = prediction(&Vec::from_iter(judged.iter().map(|cell| cell.0)), &noises);
    Ok((noises, prediction))
}

/// The calibration of one target.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct TargetNoise {
    model: NoiseModel,
    /// The upper quartile of σ² on held-out rows.
    typical_noise: f64,
    /// The leverage past which the network's own σ is an extrapolation, and gives way to the typical one.
    trusted_leverage: Option<f64>,
    /// The leverage past which a row lies in a gap that no held-out row vouches for.
    familiar_leverage: Option<f64>,
}

impl TargetNoise {
    pub const UNCHANGED: Self = Self {
        model: NoiseModel::UNCHANGED,
        typical_noise: 1.0,
        trusted_leverage: None,
        familiar_leverage: None,
    };

    /// Fits held-out (opinion, observed value, weight), where each opinion is that of `judges` of the `members`.
    pub fn fit(rows: &[(Opinion, f64, f64)], judges: usize, members: usize) -> Self {
        let quantile = |part: fn(&Opinion) -> f64, share: f64| {
            let mut values: Vec<f64> = rows.iter().map(|row| part(&row.0)).collect();
            *values.select_nth_unstable_by((share * rows.len() as f64) as usize, f64::total_cmp).1
        };
        let usual_leverage = quantile(|opinion| opinion.leverage, 0.9);
        let mut fitted = Self {
            model: NoiseModel::UNCHANGED,
            typical_noise: quantile(|opinion| opinion.noise, 0.75),
            trusted_leverage: Some(4.0 * usual_leverage.max(0.25)),
            familiar_leverage: Some(2.5 * usual_leverage).filter(|&leverage| leverage > 0.0),
        };
        let rows: Vec<_> =
            rows.iter().map(|&(opinion, value, weight)| (fitted.tempered(opinion), value, weight)).collect();
        fitted.model = NoiseModel::fit(&rows, 0.02).0;

        // The mean of all the members errs less than that of the judges, by spread · (1/judges − 1/members).
        // Most members have also learned the fold that every judge lacks, which saves up to one spread more.
        let shares = rows.iter().map(|(opinion, ..)| {
            let (aleatoric, epistemic) = fitted.model.variances(opinion);
            opinion.spread / (aleatoric + epistemic)
        });
        let spreads = 1.0 / judges as f64 - 1.0 / members as f64 + (1.0 - judges as f64 / members as f64);
        let saved = spreads * shares.sum::<f64>() / rows.len() as f64;
        fitted.model.scale((1.0 - saved).max(0.5));
        fitted
    }

    /// Widens the noise if `ahead`, rows later than any that their judge learned from, are missed by more than
    /// held-out rows are in general. Most held-out blocks have data on both sides, which new rows will not.
    /// Their mean miss is a drift, which is taken to go on as far again.
    fn allow_for_drift(&mut self, general: &[(Opinion, f64, f64)], ahead: &[(Opinion, f64, f64)]) {
        let mean_miss = |rows: &[(Opinion, f64, f64)], size: fn(f64) -> f64| {
            let misses = rows.iter().map(|&(opinion, value, _)| {
                let (aleatoric, epistemic) = self.model.variances(&self.tempered(opinion));
                size((value - opinion.mean) / (aleatoric + epistemic).sqrt())
            });
            misses.sum::<f64>() / rows.len() as f64
        };
        let growth = mean_miss(ahead, f64::abs) / mean_miss(general, f64::abs);
        self.model.scale(growth.powi(2).max(1.0) + mean_miss(ahead, |miss| miss).powi(2));
    }

    /// An opinion corrected for what a linearised network cannot know away from its data.
    fn tempered(&self, mut opinion: Opinion) -> Opinion {
        // Far from the data a network's σ may collapse or explode, and would take the epistemic part with it.
        if let Some(trusted) = self.trusted_leverage {
            // The leverage is inversely proportional to σ, so one that has exploded hides how far the row is.
            let reach = opinion.leverage * (opinion.noise / self.typical_noise).sqrt().max(1.0);
            let doubt = 1.0 - 1.0 / (1.0 + (reach / trusted).powi(2));
            let ratio = (self.typical_noise / opinion.noise).powf(doubt);
            (opinion.noise, opinion.leverage) = (opinion.noise * ratio, opinion.leverage / ratio.sqrt());
        }
        // Much data pins down the learned features even inside a gap, where the truth may need others. So a row
        // there gets more variance, up to that of the noise, which is what could hide from the rows around it.
        if let Some(familiar) = self.familiar_leverage {
            let unlearned = 16.0 * (opinion.leverage - familiar).max(0.0);
            opinion.leverage += unlearned / (1.0 + unlearned);
        }
        opinion
    }

    pub fn describe(&self) -> String {
        self.model
            .degrees_of_freedom
            .map_or("normal".into(), |freedom| format!("Student-t, {freedom:.1} degrees of freedom"))
    }
}

/// The prediction for row × target `opinions`. A row is strange by its epistemic variance against the noise.
pub(super) fn prediction(opinions: &[Opinion], noises: &[TargetNoise]) -> Prediction {
    let variances: Vec<(f64, f64)> = opinions
        .iter()
        .zip(noises.iter().cycle())
        .map(|(&opinion, noise)| noise.model.variances(&noise.tempered(opinion)))
        .collect();
    let targets = noises.len();
    let array = |value: &dyn Fn(usize) -> f64| {
        Array3::from_shape_fn((opinions.len() / targets, targets, 1), |(row, target, _)| {
            value(row * targets + target)
        })
    };
    let mixture = Mixture {
        location: array(&|at| opinions[at].mean),
        noise_variance: array(&|at| variances[at].0),
        mean_variance: Some(array(&|at| variances[at].1)),
        weights: vec![1.0],
        degrees_of_freedom: noises.iter().map(|noise| noise.model.degrees_of_freedom).collect(),
    };
    // The members' spread is left out: that of two judges is too noisy to rank the spread of all against.
    let strangeness = opinions
        .chunks(targets)
        .map(|row| row.iter().zip(noises).map(|(&opinion, noise)| noise.tempered(opinion).leverage).sum());
    Prediction::new(mixture).with_strangeness(strangeness.collect())
}
