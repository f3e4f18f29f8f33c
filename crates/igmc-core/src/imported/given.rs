//! The calibrator around predictions that were made elsewhere.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::tangent::usual_noises;
use crate::calibrate::{Adjustment, Calibration, Calibrator, HeldOut};
use crate::data::{Dataset, Features, Targets, thinned};
use crate::methods::given::{Given, Scaling, Source};
use crate::methods::settings::FitSettings;
use crate::methods::{Fit, Fitted, Posterior};
use crate::predictor::{Predictor, RANKED_TRAINING_ROWS};
use crate::problem::{Problem, TargetScale};
use crate::{Error, Result, Runner};

impl Given {
    pub(super) fn new(source: Source, targets: &Targets) -> Self {
        let classes = matches!(targets, Targets::Classes { .. });
        Self { source, outputs: targets.outputs(), classes, scaling: None }
    }

    /// Fits the scaling of class probabilities to what was said of some held-out `rows`.
    pub(super) fn scale(&mut self, said: ArrayView2<f64>, problem: &Problem, rows: &[usize]) -> Result<()> {
        if let Targets::Classes { labels, .. } = problem.data.targets.select(rows) {
            self.scaling = Some(Scaling::fit(said, &labels, &problem.scoring_weights(rows))?);
        }
        Ok(())
    }
}

/// Checked data, whose targets stay in their own units as the given predictions do.
pub(super) fn unscaled(data: Dataset, settings: &FitSettings) -> Result<Problem> {
    let own = FitSettings {
        seed: settings.seed,
        bounds: settings.bounds,
        members: settings.members,
        ..FitSettings::default()
    };
    if *settings != own {
        return Err(Error::Setting(
            "another model predicts here, so --method, --learners, --net, --preset, --epochs and --sampler do not apply".into(),
        ));
    }
    settings.check(&data)?;
    let Problem { data, original, choices, .. } = Problem::new(data, &settings.choices())?;
    Ok(Problem::scaled(Dataset { targets: original, ..data }, &choices, TargetScale::default()))
}

/// Per target, the mean squared slope of row × target `means` between neighbouring `rows`, whose inputs `scales` takes
/// to the unit of distance.
fn squared_slopes(rows: &Features, scales: &[f32], means: &Array2<f64>) -> Array1<f64> {
    /// Every pair of so many rows is compared.
    const MOST_ROWS: usize = 1_000;
    let sample = thinned(&Vec::from_iter(0..rows.rows()), MOST_ROWS);
    let (mut rises, mut runs) = (Array1::zeros(means.ncols()), f64::MIN_POSITIVE);
    for &row in &sample {
        let distance = |other: usize| -> f32 {
            let steps = rows.row(row).iter().zip(rows.row(other)).zip(scales);
            steps.map(|((ours, theirs), scale)| ((ours - theirs) * scale).powi(2)).sum()
        };
        let others = sample.iter().map(|&other| (distance(other), other)).filter(|pair| pair.0 > 0.0);
        if let Some((run, nearest)) = others.min_by(|a, b| a.0.total_cmp(&b.0)) {
            rises += &(&means.row(row) - &means.row(nearest)).pow2();
            runs += f64::from(run);
        }
    }
    rises / runs
}

impl Predictor {
    /// Around a model whose predictions of the held-out `data` are its [`given`](Features::given) columns: a mean for
    /// each target, a probability for each class, or that of the second of two. A number's `prediction` stays the
    /// model's own. There is no epistemic part.
    pub fn given(data: Dataset, settings: &FitSettings, runner: &Runner) -> Result<Self> {
        let problem = unscaled(data, settings)?;
        let (data, mut given) = (&problem.data, Given::new(Source::Alone, &problem.data.targets));
        if given.classes && data.features.given().ncols() == 1 {
            given.source = Source::Binary;
        }
        let said = given.raw(&data.features)?.mean();
        given.scale(said.view(), &problem, &Vec::from_iter(0..data.rows()))?;
        let held_out = HeldOut::new(given.raw(&data.features)?, data.clone());
        Self::around(given, held_out, data, settings, runner)
    }

    /// Around a network that runs elsewhere, and gives with each row its outputs, its noise variances if it has them,
    /// and its [`Doubt`](super::tangent::Doubt). Its predicted classes and numbers stay as they are.
    ///
    /// Without `held_out` rows it is a classifier, and the `training` rows need given columns too.
    pub fn of_running_network(
        training: Features,
        held_out: Option<Dataset>,
        outputs: usize,
        settings: &FitSettings,
        runner: &Runner,
    ) -> Result<Self> {
        let source = Source::Network { own_noise: false, noises: Vec::new() };
        let Some(held_out) = held_out else {
            let given = Given { source, outputs, classes: true, scaling: None };
            let rows = training.select(&thinned(&Vec::from_iter(0..training.rows()), RANKED_TRAINING_ROWS));
            let fit = Fit { posterior: Fitted::Given(Box::new(given)), held_out: None };
            let familiar =
                Dataset::new(rows.clone(), Targets::Classes { labels: vec![0; rows.rows()], count: outputs });
            let mut predictor =
                Self::calibrated(fit, &familiar, TargetScale::default(), &Calibration::default(), runner)?;
            predictor.calibrator = Calibrator::unlabelled(predictor.raw(&rows, runner)?, &familiar)?;
            return Ok(predictor);
        };
        let data = unscaled(held_out, settings)?.data;
        let (mut given, columns) = (Given::new(source, &data.targets), data.features.given());
        if let Targets::Values { values, .. } = &data.targets {
            let truth = ArrayView2::from_shape((data.rows(), given.outputs), values).expect("it was checked");
            let noises =
                usual_noises(columns.slice_axis(Axis(1), (..outputs.min(columns.ncols())).into()), truth)?;
            given.source = Source::Network { own_noise: columns.ncols() > given.width(), noises };
        }
        // The training rows say where the data lies, and only the held-out ones have targets.
        let familiar = Dataset::new(training, data.targets.clone());
        let raw = given.raw(&data.features)?;
        let (means, rows) = (raw.mean(), data.features.clone());
        let mut predictor = Self::around(given, HeldOut::new(raw, data), &familiar, settings, runner)?;
        // Layer norm or a flat stretch can hide from the gradients how far a row is, so the distance must tell: out
        // there the truth may change as steeply as the network found it to among the data.
        let Calibrator { adjustment, reference, .. } = &mut predictor.calibrator;
        if let (Adjustment::Shapes(targets), Some(reference)) = (adjustment, reference) {
            for (target, slope) in targets.iter_mut().zip(squared_slopes(&rows, &reference.scales, &means)) {
                target.prior_variance = target.prior_variance.max(slope);
            }
        }
        Ok(predictor)
    }

    pub(super) fn around(
        given: Given,
        held_out: HeldOut,
        familiar: &Dataset,
        settings: &FitSettings,
        runner: &Runner,
    ) -> Result<Self> {
        let calibration = Calibration {
            bounds: settings.bounds,
            keeps_prediction: !held_out.cross_fitted,
            seed: settings.seed,
        };
        let targets = if given.classes { 0 } else { given.outputs };
        let scale = TargetScale { offsets: vec![0.0; targets], scales: vec![1.0; targets] };
        let fit = Fit { posterior: Fitted::Given(Box::new(given)), held_out: Some(held_out) };
        Self::calibrated(fit, familiar, scale, &calibration, runner)
    }
}
