//! From tables and images to the numbers that methods learn from, the same way in training and after it.

mod arrange;
mod choose;
mod code;
mod columns;
mod copies;
mod counts;
mod derived;
mod fillings;
mod given;
mod inputs;
mod no_data;
mod pixels;
mod roles;
mod scale;
mod targets;
mod text;

pub(crate) mod parts {
    pub use super::Inputs;
    pub use super::code::{Code, Part as DerivedPart, Usage};
    pub use super::columns::{CodedColumn, ColumnsEncoder};
    pub use super::no_data::NoData;
    pub use super::pixels::PixelsEncoder;
    pub use super::scale::{Asinh, Scale};
    pub use super::targets::{TargetValues, TargetsEncoder};
    pub use super::text::Vocabulary;
}

use std::borrow::Cow;

use igmc_nn::Shape;
use ndarray::{Array2, ArrayView2, Axis};
use serde::Serialize;

use self::columns::ColumnsEncoder;
pub use self::columns::InputColumn;
pub use self::counts::MOST_COUNTED;
pub(crate) use self::inputs::Source;
use self::pixels::PixelsEncoder;
pub use self::roles::{Roles, Task};
pub use self::targets::MOST_CLASSES;
use self::targets::{FoundTargets, TargetsEncoder};
use crate::data::{Dataset, Dependence, Features};
use crate::table::{Data, Images, Pixels, Spelling, Table, counted};
use crate::{Error, Result, Runner};

/// A column that is not an input although no role said so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// The column's name.
    pub column: String,
    /// Why, as words that follow "it is".
    pub reason: String,
}

/// Labelled data, encoded.
#[derive(Clone, Debug)]
pub struct Encoded {
    /// The rows whose targets are present and known.
    pub dataset: Dataset,
    /// For each row of `dataset`, its row in the data.
    pub rows: Vec<usize>,
    /// The rows of the data whose class training never saw.
    pub unseen: Vec<usize>,
    /// What was decided or left out.
    pub notes: Vec<String>,
}

/// How a model's inputs and targets become numbers.
#[derive(Clone, Debug)]
pub struct Encoder {
    #[doc(hidden)]
    pub inputs: Inputs,
    #[doc(hidden)]
    pub targets: TargetsEncoder,
    #[doc(hidden)]
    pub roles: Roles,
    #[doc(hidden)]
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Inputs {
    Columns(ColumnsEncoder),
    Pixels(PixelsEncoder),
}

impl Encoder {
    /// Chooses an encoding for `data` and applies it. Rows with no target or no weight are left out.
    pub fn fit(mut data: Data, roles: &Roles, runner: &Runner) -> Result<(Self, Encoded)> {
        let mut notes = Vec::new();
        let (encoder, rows) = Self::choose(&mut data, roles, runner, &mut notes)?;
        let dataset = encoder.training_set(&data)?;
        notes.extend(encoder.note_on_copies(&dataset));
        Ok((encoder, Encoded { dataset, rows, unseen: Vec::new(), notes }))
    }

    /// The first half of [`fit`](Self::fit): chooses the encoding, and keeps in `data` only the rows to train on.
    /// Returns which rows those were.
    pub fn choose(
        data: &mut Data,
        roles: &Roles,
        runner: &Runner,
        notes: &mut Vec<String>,
    ) -> Result<(Self, Vec<usize>)> {
        if data.rows() == 0 {
            let name = data.table.origin.file.as_deref().unwrap_or("the data");
            return Err(Error::Data(format!("{name} has no rows to learn from")));
        }
        let mut roles = roles.resolve(data)?;
        roles.blank_named(data);
        roles.settle_given(data, notes)?;
        let counted = roles.spell_out_counts(data)?;
        let weighted = roles.weighted_rows(data, notes)?;
        let weighted = weighted.inspect(|rows| data.retain(rows));
        let targets = TargetsEncoder::fit(data, &roles, notes)?;
        let FoundTargets { mut rows, targets: truth, unseen } = targets.encode(data, notes)?;
        roles.allow_unseen(data, &unseen, notes)?;
        if rows.len() < data.rows() {
            data.retain(&rows);
        }
        for earlier in [weighted, counted].into_iter().flatten() {
            rows.iter_mut().for_each(|row| *row = earlier[*row]);
        }
        let mut left_out = Vec::new();
        let inputs = match &data.images {
            Some(images) => Inputs::Pixels(PixelsEncoder::fit(images)),
            None => Inputs::Columns(
                roles
                    .inputs(|roles| ColumnsEncoder::fit(data, roles, &truth, runner, &mut left_out, notes))?,
            ),
        };
        Ok((Self { inputs, targets, roles, left_out }, rows))
    }

    /// An encoding that passes inputs on unchanged, for a network that was trained elsewhere.
    /// `names` are the classes or the targets.
    pub fn unscaled(shape: Shape, task: Task, names: Vec<String>) -> Self {
        let inputs = match shape.is_image() {
            true => Inputs::Pixels(PixelsEncoder::unscaled(shape)),
            false => Inputs::Columns(ColumnsEncoder::unscaled(shape.size())),
        };
        let targets = TargetsEncoder::named(task, names);
        let roles = Roles { target: targets.names.clone(), ..Roles::default() };
        Self { inputs, targets, roles, left_out: Vec::new() }
    }

    /// Fails if the parts of an encoding that was read from a file do not fit together.
    pub fn check(&self) -> Result<()> {
        let inputs_agree = match &self.inputs {
            Inputs::Columns(columns) => columns.is_consistent(),
            Inputs::Pixels(pixels) => pixels.is_consistent(),
        };
        match inputs_agree && self.targets.is_consistent() {
            true => Ok(()),
            false => Err(Error::Data("the parts of the encoding do not fit together".into())),
        }
    }

    /// No rows, laid out as any would be.
    pub fn no_rows(&self) -> Result<Features> {
        let rows = match &self.inputs {
            Inputs::Columns(columns) => columns.no_rows(),
            Inputs::Pixels(pixels) => Features::new(pixels.shape, Vec::new()),
        };
        rows?.with_given(Array2::zeros((0, self.roles.given.len())))
    }

    /// The inputs of `data`. Columns are matched by name; images must have the shape of those in training.
    pub fn features(&self, data: &Data) -> Result<Features> {
        self.further_features(data, &mut Vec::new())
    }

    /// The same for the next rows of a file. `earlier` starts empty, and keeps how each column has been spelled.
    pub fn further_features(&self, data: &Data, earlier: &mut Vec<Spelling>) -> Result<Features> {
        let data = &*self.blanked(data);
        self.inputs_of(data, earlier)?.with_given(self.given(data)?)
    }

    fn inputs_of(&self, data: &Data, earlier: &mut Vec<Spelling>) -> Result<Features> {
        match (&self.inputs, &data.images) {
            (Inputs::Columns(columns), None) => columns.encode(&data.table, earlier),
            (Inputs::Pixels(pixels), Some(images)) => pixels.encode(images),
            (Inputs::Columns(_), Some(_)) => {
                Err(Error::Data("the model was fitted on a table, but these are images".into()))
            }
            (Inputs::Pixels(pixels), None) => Err(Error::Data(format!(
                "the model was fitted on images ({}), but this is a table; an array of images needs 3 or 4 dimensions",
                Images::describe(pixels.shape)
            ))),
        }
    }

    /// The inputs of a row × column matrix whose columns are those of [`offered`](Self::offered), in order, or
    /// whose rows are flattened images. Any [`given`](Roles::given) columns come after those.
    pub fn matrix_features(&self, matrix: ArrayView2<f64>) -> Result<Features> {
        let inputs = self.image_shape().map_or(self.offered().len(), Shape::size);
        let width = inputs + self.roles.given.len();
        if matrix.ncols() != width {
            let given = counted(matrix.ncols(), "column");
            return Err(Error::Data(format!("the matrix has {given}, but the model was fitted on {width}")));
        }
        let (matrix, given) = matrix.split_at(Axis(1), inputs);
        let features = match &self.inputs {
            Inputs::Columns(_) if self.roles.names_missing() => {
                self.features(&Table::from_matrix(matrix).into())
            }
            Inputs::Columns(columns) => columns.encode_matrix(matrix),
            Inputs::Pixels(pixels) => {
                let values = matrix.iter().map(|&value| value as f32).collect();
                pixels.encode(&Images::new(pixels.shape, Pixels::Floats(values))?)
            }
        };
        features?.with_given(given.to_owned())
    }

    /// `data` with the values that `--missing` names blank.
    fn blanked<'a>(&self, data: &'a Data) -> Cow<'a, Data> {
        let mut data = Cow::Borrowed(data);
        if self.roles.names_missing() {
            self.roles.blank_named(data.to_mut());
        }
        data
    }

    /// The inputs and targets of `data`, as independent rows of equal weight. A row with a count is repeated.
    pub fn labelled(&self, data: &Data) -> Result<Encoded> {
        let mut notes = Vec::new();
        let mut found = self.targets.encode(&self.blanked(data), &mut notes)?;
        if let Some(rows) = self.roles.repeated(data, &found.rows)? {
            let places = rows.iter().map(|row| found.rows.partition_point(|other| other < row));
            found.targets = found.targets.select(&Vec::from_iter(places));
            (found.rows, found.unseen) =
                (rows, self.roles.repeated(data, &found.unseen)?.unwrap_or_default());
        }
        let mut features = self.features(data)?;
        if !found.rows.iter().copied().eq(0..features.rows()) {
            features = features.select(&found.rows);
        }
        let dataset = Dataset::new(features, found.targets);
        Ok(Encoded { dataset, rows: found.rows, unseen: found.unseen, notes })
    }

    /// `data` as training sees it, with its weights and its groups or times. Without those, near copies of a row
    /// are a group.
    pub fn training_set(&self, data: &Data) -> Result<Dataset> {
        if let Some(rows) = self.roles.weighted_rows(data, &mut Vec::new())? {
            return self.training_set(&data.select(&rows));
        }
        let Encoded { dataset, rows, .. } = self.labelled(data)?;
        let (weights, dependence) = (self.roles.weights(data, &rows)?, self.roles.dependence(data, &rows)?);
        let dependence = match (dependence, &self.inputs) {
            (Dependence::None, Inputs::Columns(columns)) if columns.joins_copies => {
                let copies = copies::near_copies(&columns.comparable(&dataset.features), &dataset.targets);
                copies.map_or(Dependence::None, Dependence::Groups)
            }
            (dependence, _) => dependence,
        };
        Ok(Dataset { weights, dependence, ..dataset })
    }

    /// Says so if the groups of a [`training_set`](Self::training_set) are near copies.
    pub fn note_on_copies(&self, dataset: &Dataset) -> Option<String> {
        let (Dependence::Groups(groups), None) = (&dataset.dependence, &self.roles.group) else {
            return None;
        };
        Some(format!(
            "the {} rows are near copies of {}, so copies are held out together; if they are repeated measurements, \
             name the column of their subjects in --group",
            groups.len(),
            groups.iter().max()? + 1
        ))
    }

    /// Whether the targets are classes or numbers.
    pub fn task(&self) -> Task {
        if self.classes().is_some() { Task::Classification } else { Task::Regression }
    }

    /// The names of the target columns.
    pub fn targets(&self) -> &[String] {
        &self.targets.names
    }

    /// The names of the classes, in the order of their probabilities.
    pub fn classes(&self) -> Option<&[String]> {
        self.targets.classes()
    }

    /// The classes, or else the targets: a name for each output of a prediction.
    pub fn output_names(&self) -> &[String] {
        self.classes().unwrap_or(self.targets())
    }

    /// The place of a class among [`classes`](Self::classes), matched as labels were in training.
    pub fn class_index(&self, label: &str) -> Result<usize> {
        self.targets.class_index(label)
    }

    /// The roles that columns had in training, with names as the table spelled them.
    pub fn roles(&self) -> &Roles {
        &self.roles
    }

    /// The shape of one encoded row.
    pub fn shape(&self) -> Shape {
        match &self.inputs {
            Inputs::Columns(columns) => Shape::flat(columns.width()),
            Inputs::Pixels(pixels) => pixels.shape,
        }
    }

    /// The shape of one image, if the inputs are images.
    pub fn image_shape(&self) -> Option<Shape> {
        if let Inputs::Pixels(pixels) = &self.inputs { Some(pixels.shape) } else { None }
    }

    /// The columns that training had to choose inputs from, in order, with those that it left out.
    pub fn offered(&self) -> &[String] {
        if let Inputs::Columns(columns) = &self.inputs { &columns.offered } else { &[] }
    }

    /// Those with the columns that it was told to ignore. A model of format 1 did not record their places.
    pub fn seen(&self) -> &[String] {
        match &self.inputs {
            Inputs::Columns(columns) if !columns.seen.is_empty() => &columns.seen,
            _ => self.offered(),
        }
    }

    /// The columns that are inputs, in the table's order, each with the encoded inputs that it feeds.
    pub fn columns(&self) -> Vec<InputColumn> {
        if let Inputs::Columns(columns) = &self.inputs { columns.describe() } else { Vec::new() }
    }

    /// The columns that training left out, and why.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }
}
