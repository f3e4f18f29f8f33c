//! A fitted model: tables or images in, predictions out.

mod given;
mod retraining;
mod room;
mod stream;
mod totals;
mod update;
mod watch;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;
use ndarray::{Array2, ArrayView2};
use xxhash_rust::xxh3::Xxh3;

pub use self::given::Trainer;
pub use self::retraining::{LearnerName, Retraining};
pub use self::stream::PredictSettings;
pub use self::watch::Decider;
use crate::data::{Dataset, Dependence, Features, Targets};
use crate::encode::{Encoded, Encoder, Roles};
pub use crate::format::FORMAT;
pub(crate) use crate::format::MAGIC;
use crate::imported::sign_of_training;
use crate::monitor::Reference;
use crate::prediction::Prediction;
use crate::read::{self, Purpose, ReadOptions};
use crate::settings::FitSettings;
use crate::table::{Data, Images, counted};
use crate::{Error, Predictor, Result, Runner};

/// A fitted method with the encoding of its inputs and targets. It holds no training rows.
#[derive(Clone, Debug)]
pub struct Model {
    /// The version of igmc that fitted it.
    pub(crate) version: String,
    pub(crate) settings: FitSettings,
    pub(crate) encoder: Encoder,
    pub(crate) predictor: Predictor,
    /// Absent for a network that was trained elsewhere.
    pub(crate) training: Option<Fingerprint>,
    /// The rows of the last update, if there was one.
    pub(crate) updated: Option<Fingerprint>,
    /// Absent from format 1.
    pub(crate) reference: Option<Reference>,
    pub(crate) unsaved: Unsaved,
}

/// What a model's file does not hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unsaved {
    pub notes: Vec<String>,
    /// The file of an older format that it was read from, by which its checkpoints know it.
    pub older_file: Option<Arc<[u8]>>,
}

/// What identifies the training data. It is taken after encoding, so the same table has the same fingerprint
/// in any format or spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    pub(crate) rows: usize,
    pub(crate) hash: u64,
    /// Of the inputs and targets alone. Format 1 lacks it.
    pub(crate) rows_hash: Option<u64>,
}

impl Model {
    /// Fits a model to `data`.
    pub fn fit(data: Data, roles: &Roles, settings: &FitSettings, runner: &Runner) -> Result<Self> {
        Self::fit_noting(data, roles, settings, runner, &|_| {})
    }

    /// [`fit`](Self::fit), passing each of the [`notes`](Self::notes) to `note` before training starts.
    pub fn fit_noting(
        data: Data,
        roles: &Roles,
        settings: &FitSettings,
        runner: &Runner,
        note: &dyn Fn(&str),
    ) -> Result<Self> {
        Self::fit_by(data, roles, settings, runner, note, |encoder, dataset, _| match encoder.roles.given[..]
        {
            [] => Predictor::fit(dataset, settings, runner),
            _ => Predictor::given(dataset, settings, runner),
        })
    }

    /// `fit` is given the encoded rows, and their numbers in `data`.
    fn fit_by(
        mut data: Data,
        roles: &Roles,
        settings: &FitSettings,
        runner: &Runner,
        note: &dyn Fn(&str),
        fit: impl FnOnce(&mut Encoder, Dataset, &[usize]) -> Result<Predictor>,
    ) -> Result<Self> {
        let mut notes = settings.unused();
        let (mut encoder, rows) = Encoder::choose(&mut data, roles, runner, &mut notes)?;
        notes.iter().for_each(|text| note(text));
        room::ensure_for_fit(&encoder, data.rows(), settings, runner.threads())?;
        let dataset = encoder.training_set(&data)?;
        let mut reference = Reference::new(&encoder, &data, dataset.groups(), runner)?;
        let few = reference.rows_to_weigh(&data.table);
        drop(data);
        notes.extend(encoder.note_on_copies(&dataset).inspect(|text| note(text)));
        if let Some(sign) = sign_of_training(&dataset) {
            notes.push(format!(
                "the model seems to have been trained on these rows, since {sign}; if so, it will be overconfident"
            ));
            note(&notes[notes.len() - 1]);
        }
        // A given model has not learned from these rows.
        let training = encoder.roles.given.is_empty().then(|| Fingerprint::of(&dataset));
        let predictor = fit(&mut encoder, dataset, &rows)?;
        // Only a model that runs here can be asked about shuffled columns.
        if encoder.roles.given.is_empty() {
            reference.weigh(&encoder, &few, &|rows| {
                predictor.means(&encoder.features(&rows.into())?, &runner.silent())
            })?;
        }
        Ok(Self {
            training,
            reference: Some(reference),
            unsaved: Unsaved { notes, older_file: None },
            ..Self::around(predictor, encoder, settings.clone())
        })
    }

    /// A model of a predictor that already exists, such as one with [`Encoder::unscaled`] inputs.
    pub fn around(predictor: Predictor, encoder: Encoder, settings: FitSettings) -> Self {
        let version = env!("CARGO_PKG_VERSION").into();
        // Images have no columns to summarise.
        let reference = encoder.image_shape().map(|_| Reference::default());
        Self {
            version,
            settings,
            encoder,
            predictor,
            training: None,
            updated: None,
            reference,
            unsaved: Unsaved::default(),
        }
    }

    /// Fails if what was read from a file does not fit together.
    pub(crate) fn check(&self) -> Result<()> {
        let encoder = &self.encoder;
        encoder.check()?;
        self.reference.iter().try_for_each(|reference| reference.check(encoder))?;
        self.predictor.check(&encoder.no_rows()?, encoder.output_names().len(), encoder.classes().is_some())
    }

    /// Reads data to ask this model about, with images at its size.
    pub fn read(
        &self,
        path: &Path,
        labels: Option<&Path>,
        options: &ReadOptions,
        runner: &Runner,
    ) -> Result<Data> {
        let purpose = Purpose { shape: self.encoder.image_shape(), every_row: true, ..Purpose::default() };
        read::data_for(&purpose, path, labels, options, runner)
    }

    /// The distribution of each row's target.
    pub fn predict(&self, data: &Data, runner: &Runner) -> Result<Prediction> {
        self.predictor.predict(&self.features(data)?, runner)
    }

    /// The same for a row × column matrix with the columns that training had, in their order.
    pub fn predict_matrix(&self, matrix: ArrayView2<f64>, runner: &Runner) -> Result<Prediction> {
        self.predictor.predict(&self.matrix_features(matrix)?, runner)
    }

    /// Row × output: the class probabilities or the predictions alone, which cost less than the whole distribution.
    pub fn means(&self, data: &Data, runner: &Runner) -> Result<Array2<f64>> {
        self.predictor.means(&self.features(data)?, runner)
    }

    /// The encoded inputs of such a matrix.
    pub fn matrix_features(&self, matrix: ArrayView2<f64>) -> Result<Features> {
        room::ensure_for_rows(&self.encoder, matrix.nrows())?;
        self.encoder.matrix_features(matrix)
    }

    /// The encoded inputs of `data`.
    pub fn features(&self, data: &Data) -> Result<Features> {
        self.encoder.features(&*self.prepared(data)?)
    }

    /// The encoded inputs and targets of `data`, to score predictions against.
    pub fn labelled(&self, data: &Data) -> Result<Encoded> {
        self.encoder.labelled(&*self.prepared(data)?)
    }

    /// `data` as training saw it. Fails unless it is the data that this model was fitted on.
    pub fn training_set(&self, data: &Data) -> Result<Dataset> {
        let Some(training) = self.training else {
            return Err(Error::Data("the model was trained elsewhere, so its data is unknown".into()));
        };
        let dataset = self.encoder.training_set(&*self.prepared(data)?)?;
        let difference = match Fingerprint::of(&dataset) {
            given if (given.rows, given.hash) == (training.rows, training.hash) => return Ok(dataset),
            given if given.rows == training.rows => "its values or their order differ".into(),
            given => {
                format!("it has {}, and training had {}", counted(given.rows, "usable row"), training.rows)
            }
        };
        let name = data.table.origin.file.as_deref().unwrap_or("this");
        Err(Error::Data(format!("{name} is not the data that the model was fitted on: {difference}")))
    }

    /// Images at this model's size and in its colour mode.
    pub fn conform(&self, images: &Images) -> Result<Images> {
        read::conform(images, self.encoder.image_shape().unwrap_or(images.shape()))
    }

    fn prepared<'a>(&self, data: &'a Data) -> Result<Cow<'a, Data>> {
        room::ensure_for_rows(&self.encoder, data.rows())?;
        match (&data.images, self.encoder.image_shape()) {
            (Some(images), Some(shape)) if images.shape() != shape => {
                let images = Some(self.conform(images)?);
                Ok(Cow::Owned(Data { table: data.table.clone(), images, labels: data.labels.clone() }))
            }
            _ => Ok(Cow::Borrowed(data)),
        }
    }

    /// How inputs and targets become numbers.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// The fitted method, which works on encoded rows.
    pub fn predictor(&self) -> &Predictor {
        &self.predictor
    }

    /// The settings that the fit was given.
    pub fn settings(&self) -> &FitSettings {
        &self.settings
    }

    /// What the fit decided about the data or left out of it. A model that was loaded has none.
    pub fn notes(&self) -> &[String] {
        &self.unsaved.notes
    }

    /// The number of rows that the model was fitted on.
    pub fn rows(&self) -> Option<usize> {
        self.training.map(|training| training.rows)
    }

    /// A hash of the encoded training data, or nothing for a network that was trained elsewhere.
    pub fn data_hash(&self) -> String {
        self.training.map_or_else(String::new, |training| format!("{:016x}", training.hash))
    }

    /// What the model is, as names and values to show.
    pub fn facts(&self) -> Vec<(String, String)> {
        let (encoder, roles) = (&self.encoder, self.encoder.roles());
        let columns = encoder.columns().into_iter().map(|column| match &*column.encoding {
            "number" => column.name,
            encoding => format!("{} ({encoding})", column.name),
        });
        let inputs = match encoder.image_shape() {
            Some(shape) => format!("images, {}", Images::describe(shape)),
            None => some_of(columns),
        };
        let left_out = encoder.left_out().iter().map(|out| format!("{} ({})", out.column, out.reason));
        let ignored = roles.ignore.iter().map(|name| format!("{name} (ignored)"));
        let ours = [
            ("task", name_of(&encoder.task())),
            ("target", some_of(encoder.targets().iter().cloned())),
            ("classes", some_of(encoder.classes().unwrap_or_default().iter().cloned())),
            ("inputs", inputs),
            ("left out", some_of(left_out.chain(ignored))),
            ("group", roles.group.clone().unwrap_or_default()),
            ("time", roles.time.clone().unwrap_or_default()),
            ("weight", roles.weight.clone().unwrap_or_default()),
            ("count", roles.count.clone().unwrap_or_default()),
            ("missing", roles.missing.join(", ")),
            ("rows", self.rows().map_or_else(String::new, |rows| rows.to_string())),
            ("data hash", self.data_hash()),
            ("updated on", self.updated.map_or_else(String::new, |updated| counted(updated.rows, "row"))),
            ("given", some_of(roles.given.iter().filter(|name| !name.starts_with('(')).cloned())),
            ("method", if roles.given.is_empty() { name_of(&self.settings.method) } else { "given".into() }),
            ("preset", self.settings.preset.as_ref().map_or_else(String::new, name_of)),
            ("seed", self.settings.seed.to_string()),
        ];
        let mut facts: Vec<_> = ours.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        facts.retain(|(_, value)| !value.is_empty());
        for fact in self.predictor.facts() {
            if facts.iter().all(|(name, _)| *name != fact.0) {
                facts.push(fact);
            }
        }
        facts.push(("fitted by".into(), format!("igmc {}", self.version)));
        facts
    }
}

fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map_or_else(String::new, |value| value.get_name().into())
}

/// A list, cut short if it is too long to read.
fn some_of(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(30).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Fingerprint {
    fn of(dataset: &Dataset) -> Self {
        fn add<T: Copy, const N: usize>(hash: &mut Xxh3, values: &[T], bytes: fn(T) -> [u8; N]) {
            for part in values.chunks(4096) {
                hash.update(part.iter().map(|&value| bytes(value)).collect::<Vec<_>>().as_flattened());
            }
        }
        let mut hash = Xxh3::new();
        add(&mut hash, dataset.features.values(), f32::to_le_bytes);
        add(&mut hash, &Vec::from_iter(dataset.features.codes()), u32::to_le_bytes);
        match &dataset.targets {
            Targets::Classes { labels, .. } => add(&mut hash, labels, u32::to_le_bytes),
            Targets::Values { values, .. } => add(&mut hash, values, f64::to_le_bytes),
        }
        let rows_hash = Some(hash.digest());
        add(&mut hash, dataset.weights.as_deref().unwrap_or_default(), f32::to_le_bytes);
        match &dataset.dependence {
            Dependence::None => {}
            Dependence::Groups(groups) => add(&mut hash, groups, u32::to_le_bytes),
            Dependence::Time(times) => add(&mut hash, times, f64::to_le_bytes),
        }
        Self { rows: dataset.rows(), hash: hash.digest(), rows_hash }
    }
}
