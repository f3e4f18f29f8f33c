//! The demonstration as text and as a picture.

use std::fmt;

use super::{Demo, Example, SHAPE, SIDE};
use crate::evaluate::UNFAMILIAR;
use crate::explain::class_bars;
use crate::plot::{Bars, Figure, Picture, Raster};
use crate::report::percent;

const SHADES: [&str; 5] = ["  ", "░░", "▒▒", "▓▓", "██"];

/// For each example, its title and how it was chosen.
const CAPTIONS: [(&str, &str); 3] = [
    ("Familiar", "a typical test digit"),
    ("Ambiguous", "the most ambiguous one"),
    ("Never seen", "a digit upside down"),
];

impl fmt::Display for Demo {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let accuracy = percent(self.accuracy.unwrap_or(0.0));
        writeln!(
            out,
            "A linear model, fitted to {} handwritten digits, is right on {accuracy} of {} others.\n",
            self.train_rows, self.test_rows
        )?;
        let mut line = |name: &str, cell: &dyn Fn(&Example) -> String| {
            let cells = self.examples.iter().map(|example| format!("{:22}", cell(example)));
            writeln!(out, "{}", format!("{name:17}{}", cells.collect::<String>()).trim_end())
        };
        line("", &|example| example.kind.to_uppercase())?;
        for y in 0..SIDE {
            let shade = |pixel: &f32| SHADES[(pixel / 4.0).round() as usize];
            line("", &|example| example.pixels[y * SIDE..][..SIDE].iter().map(shade).collect())?;
        }
        line("prediction", &|example| example.prediction.clone())?;
        line("probability", &|example| format!("{:.3}", example.probability))?;
        line("aleatoric_var", &|example| format!("{:.3}", example.aleatoric_var))?;
        line("epistemic_var", &|example| format!("{:.3}", example.epistemic_var))?;
        line("epistemic_share", &|example| format!("{:.2}", example.epistemic_share))?;
        line("novelty", &|example| format!("{:.2}", example.novelty))?;
        let [ordinary, turned] = self.flagged.map(percent);
        writeln!(
            out,
            "\nAleatoric variance is ambiguity in the input; epistemic variance is what more data would remove.\n\
             The share divides one by their sum, so a sure answer can have a high share of almost nothing.\n\
             Novelty is the fraction of ordinary digits that the model finds more familiar.\n\
             Shown: a typical test digit, the most ambiguous one, and a clear case among upside-down 4s and 7s.\n\
             Novelty is above {UNFAMILIAR} for {ordinary} of the test digits and {turned} of the upside-down ones.\n\
             Data: E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository, by way of scikit-learn."
        )
    }
}

impl Demo {
    /// Each input above its likeliest classes.
    pub(super) fn figure(&self) -> Figure {
        let pictures = self.examples.iter().zip(CAPTIONS).map(|(example, (title, note))| Picture {
            title: title.into(),
            note: note.into(),
            raster: Raster::of_image(SHAPE, &example.pixels),
            side: 128.0,
        });
        let bars = self.examples.iter().map(|example| Bars {
            note: format!(
                "aleatoric {:.2}, epistemic {:.2}\nnovelty {:.2}",
                example.aleatoric_var, example.epistemic_var, example.novelty
            ),
            x_label: format!("probability, with {} interval", percent(self.level)),
            ..class_bars(&example.posterior, 4)
        });
        bars.fold(pictures.fold(Figure::empty(3, 280.0), Figure::with), Figure::with)
    }
}
