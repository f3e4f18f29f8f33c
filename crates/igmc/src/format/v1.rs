//! Format 1, and its migration to format 2.
//!
//! Each method carried a calibration of its own, on the standardised scale. That becomes a calibrator with no shape,
//! no level and no reference rows, since those need the data. The other parts are a subset of format 2's.

use serde::Deserialize;

use super::v2::{self, Encoder, Filter, Fingerprint, Masks, NoiseModel, Ranks, Sets, Split, TargetScale};
use crate::internal::{Members, Trained, ring_number};
use crate::nn::{Head, curvature::Covariance};
use crate::settings::FitSettings;

#[derive(Deserialize)]
pub(super) struct Model {
    version: String,
    settings: FitSettings,
    encoder: Encoder,
    predictor: Predictor,
    training: Option<Fingerprint>,
}

#[derive(Deserialize)]
struct Predictor {
    fitted: Fitted,
    target_scale: TargetScale,
    novelty: Option<Ranks>,
    sets: Option<Sets>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fitted {
    Igmc(Igmc),
    Ensemble(Averaged),
    Dropout(Averaged),
    Vi(Averaged),
    Sgld(Averaged),
    Laplace(Laplace),
    Map(Averaged),
}

#[derive(Deserialize)]
struct Igmc {
    linearised: Linearised,
    calibration: Calibration,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Laplace {
    /// With one over the temperature.
    Classes(Linearised, f64),
    Numbers(Igmc),
}

#[derive(Deserialize)]
struct Linearised {
    members: Members,
    covariances: Vec<Covariance>,
    response: Filter,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Calibration {
    Classes { sharpness: f64, trusted_strangeness: Option<f64> },
    Numbers(Vec<TargetNoise>),
}

#[derive(Deserialize)]
struct TargetNoise {
    model: NoiseModel,
    typical_noise: f64,
    trusted_leverage: Option<f64>,
    familiar_leverage: Option<f64>,
}

#[derive(Deserialize)]
struct Averaged {
    members: Members,
    weights: Vec<f64>,
    masks: Option<Masks>,
    /// The factor on each draw's logits.
    sharpness: f64,
    /// Empty to keep the draws' own noise.
    noise: Vec<NoiseModel>,
    facts: Vec<(String, String)>,
}

impl Model {
    pub fn migrated(self) -> v2::Model {
        let Self { version, settings, encoder, predictor, training } = self;
        v2::Model {
            version,
            settings,
            encoder,
            predictor: predictor.migrated(),
            training,
            updated: None,
            reference: None,
        }
    }
}

impl Predictor {
    fn migrated(self) -> v2::Predictor {
        let Self { fitted, target_scale, novelty, sets } = self;
        let linearised = |Igmc { linearised, calibration }, method: fn(v2::Igmc) -> v2::Fitted| {
            (linearised.members.plan().network.input(), method(linearised.migrated()), calibration)
        };
        let averaged = |averaged: Averaged, method: fn(Box<v2::Averaged>) -> v2::Fitted| {
            let (shape, (averaged, calibration)) =
                (averaged.members.plan().network.input(), averaged.migrated());
            (shape, method(averaged.into()), calibration)
        };
        let laplace = |network| v2::Fitted::Laplace(v2::Laplace { network }.into());
        let (shape, fitted, calibration) = match fitted {
            Fitted::Igmc(igmc) => linearised(igmc, |igmc| v2::Fitted::Igmc(igmc.into())),
            Fitted::Laplace(Laplace::Numbers(igmc)) => linearised(igmc, laplace),
            Fitted::Laplace(Laplace::Classes(network, sharpness)) => {
                let calibration = Calibration::Classes { sharpness, trusted_strangeness: None };
                linearised(Igmc { linearised: network, calibration }, laplace)
            }
            Fitted::Ensemble(draws) => averaged(draws, v2::Fitted::Ensemble),
            Fitted::Dropout(draws) => averaged(draws, v2::Fitted::Dropout),
            Fitted::Vi(draws) => averaged(draws, v2::Fitted::Vi),
            Fitted::Sgld(draws) => averaged(draws, v2::Fitted::Sgld),
            Fitted::Map(draws) => averaged(draws, v2::Fitted::Map),
        };
        let calibrator = v2::Calibrator {
            adjustment: calibration.migrated(&target_scale.scales),
            reference: None,
            remoteness_worth: 0.0,
            novelty,
            sets,
            epistemic_share: None,
            more_data: Vec::new(),
            shift: v2::Shift { offsets: Vec::new(), scales: Vec::new() },
            record: None,
        };
        v2::Predictor { fitted, target_scale, shape, calibrator }
    }
}

impl Linearised {
    /// Members go from the order of their folds to that of format 2, in which those that give the response come first.
    fn migrated(self) -> v2::Igmc {
        let Self { members, covariances, response } = self;
        let (plan, count) = (members.plan(), members.parameters().len());
        let (classes, order) =
            (plan.head == Head::Softmax, (0..count).map(|place| ring_number(place, count)));
        // Of eight or more members of a table, only every second one gave the response.
        let responders =
            if count >= 8 && !plan.network.input().is_image() { count.div_ceil(2) } else { count };
        let covariances =
            order.clone().take(responders).map_while(|member| covariances.get(member).cloned()).collect();
        let network =
            Members::new(plan.clone(), order.map(|member| members.parameters()[member].clone()).collect());
        let outputs = plan.network.outputs() / if classes { 1 } else { 2 };
        let parts = vec![v2::Part { learner: Trained::Network(network), weight: 1.0 }];
        v2::Igmc {
            stack: v2::Stack { parts, members: count, outputs, classes },
            curvature: Some(v2::Curvature { covariances, filter: response, factor: 1.0 }),
            response: 0.0,
            sharpening: 1.0,
        }
    }
}

impl Averaged {
    /// The temperature acted on each draw and not on their mean, so it goes into each draw's last layer.
    fn migrated(self) -> (v2::Averaged, Calibration) {
        let Self { members, weights, masks, sharpness, mut noise, facts } = self;
        let (plan, mut parameters) = (members.plan(), members.parameters().to_vec());
        let calibration = if plan.head == Head::Softmax {
            let last = plan.network.blocks().pop().map_or(0, |block| block.range.start);
            parameters
                .iter_mut()
                .flat_map(|draw| draw.iter_mut().skip(last))
                .for_each(|weight| *weight *= sharpness as f32);
            Calibration::Classes { sharpness: 1.0, trusted_strangeness: None }
        } else {
            if noise.is_empty() {
                noise.resize_with(plan.network.outputs() / 2, || NoiseModel {
                    gain: 1.0,
                    floor: 0.0,
                    degrees_of_freedom: None,
                });
            }
            let plain = |model| TargetNoise {
                model,
                typical_noise: 1.0,
                trusted_leverage: None,
                familiar_leverage: None,
            };
            Calibration::Numbers(noise.into_iter().map(plain).collect())
        };
        (v2::Averaged { members: Members::new(plan.clone(), parameters), weights, masks, facts }, calibration)
    }
}

impl Calibration {
    fn migrated(self, scales: &[f64]) -> v2::Adjustment {
        let noise = |(noise, scale): (TargetNoise, &f64)| v2::Noise {
            model: NoiseModel { floor: noise.model.floor * scale * scale, ..noise.model },
            split: Split { factor: 1.0, edge: noise.familiar_leverage },
            trusted_leverage: noise.trusted_leverage,
            typical_noise: noise.typical_noise * scale * scale,
        };
        match self {
            Self::Classes { sharpness, trusted_strangeness } => v2::Adjustment::Classes(v2::Confidence {
                sharpness,
                trusted_strangeness,
                split: Split { factor: 1.0, edge: None },
            }),
            Self::Numbers(targets) => {
                v2::Adjustment::Noises(targets.into_iter().zip(scales).map(noise).collect())
            }
        }
    }
}
