//! Format 2.
//!
//! Three kinds of thing describe themselves, and fixtures pin them: the settings and roles, under the names that
//! users give them; the engine's networks and curvature; and each learner's members.

use std::sync::Arc;

use super::schema::{Stored, choices, records, verbatim};
use crate::encode::{self, Roles};
use crate::internal::{self as parts, Members, Trained};
use crate::nn::{Network, curvature::Covariance};
use crate::settings::FitSettings;
use crate::table::{Kind, Matching, Spelling};
use crate::{calibrate, model, monitor, prediction};

verbatim!(FitSettings, Roles, Kind, Matching, Spelling, crate::Shape, Network, Covariance, Members, Trained);

records! {
    Model = model::Model {
        version: String,
        settings: FitSettings,
        encoder: Encoder,
        predictor: Predictor,
        training: Option<Fingerprint>,
        updated: Option<Fingerprint>,
        reference: Option<Summary>,
        ..unsaved
    }
    Fingerprint = model::Fingerprint { rows: usize, hash: u64, #[serde(default)] rows_hash: Option<u64> }
}

// The encoder. What format 1 lacked has a default.
records! {
    Encoder = encode::Encoder { inputs: Inputs, targets: Targets, roles: Roles, left_out: Vec<LeftOut> }
    LeftOut = encode::LeftOut { column: String, reason: String }
    Targets = parts::TargetsEncoder { names: Vec<String>, values: TargetValues, #[serde(default)] no_data: Vec<NoData> }
    NoData = parts::NoData { codes: Vec<f64>, floor: Option<f64>, ceiling: Option<f64> }
    Pixels = parts::PixelsEncoder { shape: crate::Shape, means: Vec<f32>, deviations: Vec<f32>, range: Option<(f32, f32)> }
    Columns = parts::ColumnsEncoder {
        offered: Vec<String>,
        columns: Vec<Column>,
        alarms: usize,
        #[serde(default)] seen: Vec<String>,
        #[serde(default)] no_data: Vec<NoData>,
        #[serde(default)] plausible: Vec<Vec<f64>>,
        #[serde(default)] joins_copies: bool,
    }
    Column = parts::CodedColumn { position: usize, code: Code, has_missing: bool }
    Scale = parts::Scale { warp: Option<Asinh>, centre: f64, spread: f64 }
    Asinh = parts::Asinh { origin: f64, width: f64 }
    Vocabulary = parts::Vocabulary { hashes: Vec<u32>, weights: Vec<f32> }
}

choices! {
    Inputs = parts::Inputs { Columns(columns: Columns), Pixels(pixels: Pixels) }
    TargetValues = parts::TargetValues {
        Classes { names: Vec<String>, keys: Vec<String>, matching: Matching },
        Numbers { spellings: Vec<Spelling> },
    }
    Code = parts::Code {
        Values { kind: Kind, spelling: Spelling, usage: Usage },
        Derived { kind: Kind, spelling: Spelling, part: DerivedPart },
        Categories { keys: Vec<String>, rare: Vec<u64>, matching: Matching, #[serde(default)] counts: Vec<u32> },
        Text { vocabulary: Vocabulary, length: Scale },
        Presence,
    }
    Usage = parts::Usage { Continuous(scale: Scale), TwoValued(scale: Scale), Constant(value: f64) }
    DerivedPart = parts::DerivedPart {
        Cycle { period: f64, phase: f64 },
        Weekday,
        Codes { hashes: Vec<u64>, counts: Vec<u32> },
    }
}

// The methods.
records! {
    Predictor = crate::Predictor { fitted: Fitted, target_scale: TargetScale, shape: crate::Shape, calibrator: Calibrator }
    TargetScale = parts::TargetScale { offsets: Vec<f64>, scales: Vec<f64> }
    Igmc = parts::Igmc { stack: Stack, curvature: Option<Curvature>, response: f64, sharpening: f64 }
    Laplace = parts::Laplace { network: Igmc }
    Stack = parts::Stack { parts: Vec<Part>, members: usize, outputs: usize, classes: bool }
    Part = parts::Part { learner: Trained, weight: f64 }
    Curvature = parts::Curvature { covariances: Vec<Covariance>, filter: Filter, factor: f64 }
    Averaged = parts::Averaged { members: Members, weights: Vec<f64>, masks: Option<Masks>, facts: Vec<(String, String)> }
    Given = parts::Given { source: Source, outputs: usize, classes: bool, scaling: Option<Scaling> }
    Scaling = parts::Scaling { floor: f64, power: f64, slope: f64, offsets: Vec<f64> }
    Masks = parts::MaskDraws { seed: u64, ..prepared }
}

choices! {
    Fitted = parts::Fitted {
        Igmc(method: Box<Igmc>),
        Ensemble(method: Box<Averaged>),
        Dropout(method: Box<Averaged>),
        Vi(method: Box<Averaged>),
        Sgld(method: Box<Averaged>),
        Laplace(method: Box<Laplace>),
        Map(method: Box<Averaged>),
        Given(method: Box<Given>),
    }
    Source = parts::Source {
        Alone,
        Binary,
        Members { count: usize, odds: f64 },
        Network { own_noise: bool, noises: Vec<f64> },
    }
    Filter = parts::Filter { Flow { time: f64 }, Ridge { precision: f64 } }
}

// The calibrator.
records! {
    Calibrator = crate::Calibrator {
        adjustment: Adjustment,
        reference: Option<Reference>,
        remoteness_worth: f64,
        novelty: Option<Ranks>,
        sets: Option<Sets>,
        epistemic_share: Option<f64>,
        more_data: Vec<MoreData>,
        shift: Shift,
        record: Option<TrackRecord>,
    }
    Shift = parts::Shift { offsets: Vec<f64>, scales: Vec<f64> }
    MoreData = calibrate::MoreData { factor: f64, fall: f64, lower: f64, upper: f64 }
    Reference = parts::Reference {
        means: Vec<f32>,
        deviations: Vec<f32>,
        scales: Vec<f32>,
        centres: Vec<f32>,
        shares: Vec<f32>,
        stretches: Vec<Vec<f32>>,
        edge: f64,
    }
    Ranks = parts::Ranks { kept: Vec<(usize, f64)> }
    Sets = prediction::SetCalibration { by_class: Vec<Ranks>, pooled: Ranks, #[serde(default)] cross_fitted: bool, #[serde(default)] fills: bool }
    Split = parts::Split { factor: f64, edge: Option<f64> }
    Confidence = parts::Confidence { sharpness: f64, trusted_strangeness: Option<f64>, split: Split }
    NoiseModel = parts::NoiseModel { gain: f64, floor: f64, degrees_of_freedom: Option<f64> }
    Noise = parts::Noise { model: NoiseModel, split: Split, trusted_leverage: Option<f64>, typical_noise: f64 }
    Number = parts::Number {
        shape: Shape,
        keeps_prediction: bool,
        split: Split,
        usual_odds: [f64; 2],
        odds_power: f64,
        prior_variance: f64,
        narrowing: f64,
        drift: f64,
        within_group: f64,
        mean_error: f64,
    }
    Shape = parts::Shape {
        support: Support,
        warp: Option<Logarithm>,
        noise: NoiseModel,
        noise_range: [f64; 2],
        typical_spread: f64,
        knots: Vec<f64>,
        summary: Vec<[f64; 4]>,
        start: Vec<f64>,
        mover: Option<Mover>,
        tilt: f64,
    }
    Support = prediction::Support { low: Option<f64>, high: Option<f64>, whole: bool }
    Logarithm = parts::Logarithm { origin: f64, bottom: f64, top: f64 }
    Mover = parts::Mover { network: Network, parameters: Vec<f32>, inputs: Vec<[f32; 2]>, ..weights }
}

choices! {
    Adjustment = parts::Adjustment { Classes(confidence: Confidence), Shapes(targets: Vec<Number>), Noises(targets: Vec<Noise>) }
}

// What monitoring and deferral need.
verbatim!([usize; 2], [bool; 3]);
records! {
    Summary = monitor::Reference { profiles: Vec<Profile>, pairs: Vec<Pair>, group_mates: f64, distinct_rows: [bool; 3] }
    Profile = monitor::Profile {
        name: String,
        values: ProfileValues,
        counts: Vec<u64>,
        group_correlation: f64,
        importance: Option<f64>,
    }
    ProfileNumbers = monitor::Numbers { kind: Kind, range: [f64; 2], edges: Vec<f64>, mean: f64, deviation: f64 }
    ProfileCategories = monitor::Categories { hashes: Vec<u32>, rows: Vec<u64> }
    Pair = monitor::Pair { columns: [usize; 2], counts: Vec<u64> }
    TrackRecord = monitor::TrackRecord { rows: usize, figures: Vec<Figure>, bands: Vec<Band>, deferral: Deferral }
    Figure = monitor::Figure { value: f64, standard_error: f64 }
    Band = monitor::Band { doubt: f64, factors: Vec<f64> }
    Deferral = monitor::Deferral { steps: Vec<Step> }
    Step = monitor::Step { doubt: f64, share: f64, stated: f64, bound: f64, joint_bound: f64 }
}

choices! {
    ProfileValues = monitor::Values { Numbers(numbers: ProfileNumbers), Categories(categories: ProfileCategories) }
}

impl Stored<parts::Warp> for Option<Logarithm> {
    fn store(value: &parts::Warp) -> Self {
        Stored::store(&value.0)
    }

    fn restore(self) -> parts::Warp {
        parts::Warp(self.restore())
    }
}

impl Stored<prediction::NoveltyCalibration> for Ranks {
    fn store(value: &prediction::NoveltyCalibration) -> Self {
        Stored::store(&value.0)
    }

    fn restore(self) -> prediction::NoveltyCalibration {
        prediction::NoveltyCalibration(self.restore())
    }
}

impl Stored<Arc<parts::Ranks>> for Ranks {
    fn store(value: &Arc<parts::Ranks>) -> Self {
        Stored::store(&**value)
    }

    fn restore(self) -> Arc<parts::Ranks> {
        Arc::new(self.restore())
    }
}
