//! A tour that needs no files: one model's answers to a familiar, an ambiguous and a never-seen input.
//!
//! `digits.csv.gz` is the test set of *Optical Recognition of Handwritten Digits* by E. Alpaydin and C. Kaynak
//! (1998), from the UCI Machine Learning Repository, exactly as scikit-learn ships it. Each line has 8 × 8
//! pixels from 0 to 16, and then the digit.

mod show;

use std::path::Path;

use serde::Serialize;

use crate::encode::Roles;
use crate::evaluate::{Evaluation, unfamiliar};
use crate::explain::Belief;
use crate::metrics::{Metric, MetricSettings};
use crate::prediction::{Prediction, SortKey, likeliest};
use crate::read::{Purpose, ReadOptions, Reader};
use crate::settings::FitSettings;
use crate::table::{Cells, Data, Images, Pixels, Table};
use crate::{Model, Result, Runner, Shape, write};

const SIDE: usize = 8;
const SHAPE: Shape = Shape { height: SIDE, width: SIDE, channels: 1 };
const TARGET: &str = "digit";
const FILES: [&str; 3] = ["digits-train.csv", "digits-test.csv", "digits-upside-down.csv"];

/// The demonstration. It serialises as `igmc demo --json` prints it.
#[derive(Serialize)]
pub(crate) struct Demo {
    train_rows: usize,
    test_rows: usize,
    accuracy: Option<f64>,
    /// The fractions of the test digits, and of the upside-down ones, that are called unfamiliar.
    flagged: [f64; 2],
    level: f64,
    examples: [Example; 3],
    #[serde(skip)]
    model: Model,
    /// The data of each of `FILES`.
    #[serde(skip)]
    data: [Data; 3],
}

/// One input and the model's answer.
#[derive(Serialize)]
struct Example {
    kind: &'static str,
    file: &'static str,
    row: usize,
    prediction: String,
    probability: f64,
    aleatoric_var: f64,
    epistemic_var: f64,
    epistemic_share: f64,
    novelty: f64,
    #[serde(skip)]
    posterior: Vec<Belief>,
    #[serde(skip)]
    pixels: Vec<f32>,
}

impl Demo {
    pub fn new(level: f64, seed: u64, runner: &Runner) -> Result<Self> {
        let data = digits(runner)?;
        let [train, test, turned] = &data;
        let roles = Roles { target: vec![TARGET.into()], ..Roles::default() };
        // A network fits these few, clean digits so closely that nearly all its doubt is epistemic. A linear
        // model has both kinds to show.
        let settings = FitSettings { net: Some("linear".into()), seed, ..FitSettings::default() };
        let model = Model::fit(train.clone(), &roles, &settings, runner)?;
        let settings = MetricSettings { level, ..MetricSettings::default() };
        let accuracy = Evaluation::new(&model, test, FILES[1], &settings, runner)?
            .metrics()
            .scores
            .value(Metric::Accuracy);

        let example = |kind, file: usize, prediction: &Prediction, row: usize| -> Result<Example> {
            let own = prediction.select(&[row]);
            let posterior = Belief::of_outputs(&own.distribution, model.encoder().output_names(), level);
            let predicted = &posterior[likeliest(own.distribution.mean().row(0))];
            Ok(Example {
                kind,
                file: FILES[file],
                row,
                prediction: predicted.name.clone(),
                probability: predicted.mean,
                aleatoric_var: own.scores(SortKey::Aleatoric)?[0],
                epistemic_var: own.scores(SortKey::Epistemic)?[0],
                epistemic_share: own.scores(SortKey::Share)?[0],
                novelty: own.novelty.as_ref().map_or(f64::NAN, |novelty| novelty[0]),
                pixels: pictures(&data[file].table.select(&[row]))?.image(0),
                posterior,
            })
        };
        let (seen, unseen) = (model.predict(test, runner)?, model.predict(turned, runner)?);
        let stranger_half = &unseen.ranking(SortKey::Novelty)?[..unseen.rows() / 2];
        let examples = [
            example("familiar", 1, &seen, seen.ranking(SortKey::Novelty)?[seen.rows() / 2])?,
            example("ambiguous", 1, &seen, seen.ranking(SortKey::Aleatoric)?[0])?,
            example(
                "never seen",
                2,
                &unseen,
                stranger_half[unseen.select(stranger_half).ranking(SortKey::Epistemic)?[0]],
            )?,
        ];
        let flagged = [&seen, &unseen].map(|rows| unfamiliar(rows).unwrap_or(f64::NAN));
        Ok(Self {
            train_rows: train.rows(),
            test_rows: test.rows(),
            accuracy,
            flagged,
            level,
            examples,
            model,
            data,
        })
    }

    /// Writes the data, the model, the picture and the report.
    pub fn save(&self, folder: &Path, runner: &Runner) -> Result<()> {
        let [_, test, turned] = &self.data;
        let (settings, pictures) =
            (MetricSettings { level: self.level, ..MetricSettings::default() }, pictures(&test.table)?);
        let mut evaluation =
            Evaluation::new(&self.model, test, FILES[1], &settings, runner)?.with_pictures(&pictures);
        evaluation.add_outsiders(FILES[2], turned, runner)?;
        FILES
            .iter()
            .zip(&self.data)
            .try_for_each(|(file, data)| write::table(&folder.join(file), &data.table))?;
        self.model.save(folder.join("model.igmc"))?;
        self.figure().save(&folder.join("demo.png"))?;
        write::atomically(&folder.join("report.html"), evaluation.report(runner)?.as_bytes())
    }
}

/// Three rows in four to train on, the rest to test on, and its 4s and 7s upside down, when they
/// resemble no digit.
fn digits(runner: &Runner) -> Result<[Data; 3]> {
    let bytes = include_bytes!("digits.csv.gz").as_slice();
    let all = Reader::new("the digits", bytes, &ReadOptions::default(), &Purpose::default(), runner)?
        .read_all(runner)?
        .table;
    let (test, train): (Vec<usize>, Vec<usize>) = (0..all.rows()).partition(|row| row % 4 == 0);
    let part = |rows: &[usize], source: fn(usize) -> usize| -> Result<Data> {
        let names = (0..SHAPE.size()).map(|pixel| format!("pixel_{}_{}", pixel / SIDE, pixel % SIDE));
        let columns: Vec<&Cells> = all.columns().map(|column| column.cells()).collect();
        let cells =
            (0..SHAPE.size()).map(source).chain([SHAPE.size()]).map(|column| columns[column].select(rows));
        Table::new(names.chain([TARGET.into()]).zip(cells).collect()).map(Data::from)
    };
    let digit = all.column(&all.names()[SHAPE.size()])?.numbers()?;
    let lopsided: Vec<usize> = test.iter().copied().filter(|&row| [4.0, 7.0].contains(&digit[row])).collect();
    let turned = part(&lopsided, |pixel| SHAPE.size() - 1 - pixel)?;
    Ok([part(&train, |pixel| pixel)?, part(&test, |pixel| pixel)?, turned])
}

/// The rows of a table of digits, as images.
fn pictures(table: &Table) -> Result<Images> {
    let columns =
        table.columns().take(SHAPE.size()).map(|column| column.numbers()).collect::<Result<Vec<_>>>()?;
    let pixels = (0..table.rows()).flat_map(|row| columns.iter().map(move |column| column[row] as f32));
    Images::new(SHAPE, Pixels::Floats(pixels.collect()))
}
