//! The picture of an explanation.

use ndarray::Array1;

use super::{Belief, Explanation};
use crate::Shape;
use crate::plot::{Bar, Bars, Figure, Picture, Plot, Raster};
use crate::report::percent;
use crate::write::readable;

const MOST_CLASSES: usize = 10;
const MOST_COLUMNS: usize = 15;
const WIDTH: f64 = 380.0;

/// The likeliest classes, each with its credible interval.
pub(crate) fn class_bars(posterior: &[Belief], most: usize) -> Bars {
    let mut likeliest: Vec<&Belief> = posterior.iter().collect();
    likeliest.sort_by(|left, right| right.mean.total_cmp(&left.mean));
    let bar = |belief: &Belief| Bar {
        label: belief.name.clone(),
        value: belief.mean,
        ends: belief.lower.zip(belief.upper).map(Into::into),
    };
    let bars = likeliest.into_iter().take(most).map(bar).collect();
    Bars { x_label: "probability".into(), bars, reach: vec![1.0], ..Bars::default() }
}

impl Explanation {
    /// The posterior beside the saliency: maps for an image, and bars for a table.
    pub fn figure(&self) -> Figure {
        let (figure, level) = (Figure::empty(2, WIDTH), percent(self.level));
        let with_posterior =
            |figure: Figure| match (self.distribution.is_classification(), self.distribution.has_epistemic())
            {
                (true, epistemic) => figure.with(Bars {
                    title: format!("Row {}: class probabilities", self.row),
                    note: if epistemic { format!("with {level} credible intervals") } else { String::new() },
                    ..class_bars(&self.posterior, MOST_CLASSES)
                }),
                (false, _) => figure.with(self.distributions()),
            };
        let quantity = format!(
            "the {} of {}",
            if self.distribution.is_classification() { "log-odds" } else { "expectation" },
            self.of
        );
        let Some(shape) = self.shape else { return with_posterior(figure).with(self.column_bars(&quantity)) };
        let raster = Raster::of_image(shape, &self.image);
        let figure = figure.with(Picture {
            title: format!("Image {}", self.row),
            note: String::new(),
            raster,
            side: 280.0,
        });
        self.maps(shape, &quantity).fold(with_posterior(figure), Figure::with)
    }

    /// The distribution functions of the expectation and of the next observation.
    fn distributions(&self) -> Plot {
        let mut plot =
            Plot::new(format!("Row {}: posterior", self.row), &self.of, "probability of at most this");
        let levels = Array1::linspace(0.002, 0.998, 250).to_vec();
        let expectation =
            levels.iter().map(|&p| Some(self.distribution.expectation_quantiles(0, self.output, [p])?[0]));
        if let Some(quantiles) = expectation.collect::<Option<Vec<f64>>>() {
            plot = plot.line("the expectation", &quantiles, &levels);
        }
        let observation = levels.iter().map(|&p| Some(self.distribution.quantile(p)?[[0, self.output]]));
        if let Some(quantiles) = observation.collect::<Option<Vec<f64>>>() {
            plot = plot.line("the next observation", &quantiles, &levels);
        }
        plot
    }

    fn column_bars(&self, quantity: &str) -> Bars {
        let bar = |belief: &Belief| Bar {
            label: match belief.value.as_deref() {
                Some("") => format!("{} (missing)", belief.name),
                Some(value) => format!("{} = {value}", belief.name),
                None => belief.name.clone(),
            },
            value: belief.mean,
            ends: belief.sd.map(|sd| [belief.mean - sd, belief.mean + sd]),
        };
        let spread =
            if self.distribution.has_epistemic() { "Whiskers are one posterior deviation. " } else { "" };
        Bars {
            title: format!("What moves {quantity}"),
            note: format!(
                "{spread}Numbers are per standard deviation; a category is set against the others."
            ),
            x_label: "gradient".into(),
            bars: Belief::largest(&self.saliency, MOST_COLUMNS).into_iter().map(bar).collect(),
            ..Bars::default()
        }
    }

    /// The mean and the deviation of the gradient, on one scale.
    fn maps(&self, shape: Shape, quantity: &str) -> impl Iterator<Item = Picture> {
        let means: Vec<f64> = self.saliency.iter().map(|pixel| pixel.mean).collect();
        let deviations: Option<Vec<f64>> = self.saliency.iter().map(|pixel| pixel.sd).collect();
        let limit =
            means.iter().chain(deviations.iter().flatten()).fold(0.0, |limit, value| value.abs().max(limit));
        let map = |title: &str, note: String, values: &[f64]| Picture {
            title: title.into(),
            note,
            raster: Raster::of_map(shape, values, limit),
            side: 280.0,
        };
        let mean = map(
            "Saliency: mean",
            format!("Brightening a blue pixel raises {quantity}, and an orange one lowers it."),
            &means,
        );
        let note = format!(
            "How much posterior draws disagree. In both maps, full colour is a gradient of {}.",
            readable(limit)
        );
        [mean].into_iter().chain(deviations.map(|values| map("Saliency: deviation", note, &values)))
    }
}
