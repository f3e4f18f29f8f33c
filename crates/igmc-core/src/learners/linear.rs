//! Ridge and logistic regression, on the dense inputs, every category and every word.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{Learner, Trained};
use crate::data::{Features, thinned};
use crate::folds::{Assignment, Folds};
use crate::optimise::{Effort, climb};
use crate::problem::Problem;
use crate::{Result, Runner};

/// More rows than this add little to so simple a model.
const MOST_ROWS: usize = 50_000;
/// The most coefficients of a member. Beyond them, the learner stands aside.
const MOST_COEFFICIENTS: usize = 1_000_000;
/// The factor between the penalties that are tried.
const STRIDE: f64 = 4.0;
/// The held-out rows that are enough to choose a penalty by.
const SCORING_ROWS: usize = 1_000;

/// A step that promises less than this, in nats a row, ends a climb.
const TOLERANCE: f64 = 5e-5;

/// The coefficients of each member, under penalties that they share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linear {
    link: Link,
    /// The prior precision of the dense inputs' coefficients, and that of the others.
    penalties: [f64; 2],
    /// Term × score. The first term is the intercept.
    members: Vec<Vec<f32>>,
}

/// The terms of some rows that are not 0, one row after another.
struct Design {
    terms: Vec<(u32, f32)>,
    ends: Vec<usize>,
}

impl Design {
    /// The intercept and the dense inputs; and all the terms, which go on to the codes and the words.
    fn widths(features: &Features) -> [usize; 2] {
        let (dense, sparse) = (1 + features.informative(), features.sparse());
        [
            dense,
            dense
                + sparse.columns.iter().map(|levels| levels.pooled().len()).sum::<usize>()
                + sparse.vocabulary,
        ]
    }

    fn new(features: &Features, rows: impl Iterator<Item = usize>) -> Self {
        let (mut terms, mut ends, sparse) = (Vec::new(), Vec::new(), features.sparse());
        for row in rows {
            let dense = [1.0].iter().chain(&features.row(row)[..features.informative()]).copied();
            terms.extend((0..).zip(dense).filter(|(_, value)| *value != 0.0));
            let mut first = 1 + features.informative();
            for (levels, &code) in sparse.columns.iter().zip(sparse.codes(row)) {
                let (pooled, code) = (levels.pooled(), code as usize);
                terms.extend(pooled.contains(&code).then(|| ((first + code - pooled.start) as u32, 1.0)));
                first += pooled.len();
            }
            terms.extend(sparse.words(row).iter().map(|&(word, weight)| (first as u32 + word, weight)));
            ends.push(terms.len());
        }
        Self { terms, ends }
    }

    fn rows(&self) -> impl Iterator<Item = &[(u32, f32)]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.terms[start..end])
    }

    /// Row × score.
    fn scores(&self, coefficients: &[f32], width: usize) -> Vec<f32> {
        if width == 1 {
            let score = |terms: &[(u32, f32)]| {
                terms.iter().map(|&(at, value)| value * coefficients[at as usize]).sum()
            };
            return self.rows().map(score).collect();
        }
        let mut scores = vec![0.0; self.ends.len() * width];
        for (terms, scores) in self.rows().zip(scores.chunks_mut(width)) {
            terms.iter().for_each(|&(at, value)| add(scores, value, &coefficients[at as usize * width..]));
        }
        scores
    }
}

#[inline]
fn add(sums: &mut [f32], factor: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Some rows with their truth.
struct Sample {
    link: Link,
    design: Design,
    truth: Vec<f32>,
    weights: Vec<f32>,
}

impl Sample {
    fn new(problem: &Problem, rows: &[usize]) -> Self {
        let (data, link, rows) = (&problem.data, Link::of(&problem.data.targets), thinned(rows, MOST_ROWS));
        let weights = rows.iter().map(|&row| data.weight(row)).collect();
        Self {
            link,
            truth: link.truth(&data.targets, &rows),
            weights,
            design: Design::new(&data.features, rows.into_iter()),
        }
    }

    /// The loss, and row × score means.
    fn loss(&self, coefficients: &[f32]) -> (f64, Vec<f32>) {
        let mut means = self.design.scores(coefficients, self.link.width());
        self.link.invert(&mut means);
        (self.link.loss(&means, &self.truth, &self.weights), means)
    }

    /// The coefficients of least penalised loss, from `start` or else from 0.
    fn solve(
        &self,
        [dense, terms]: [usize; 2],
        penalties: [f64; 2],
        start: &[f32],
        runner: &Runner,
    ) -> Result<Vec<f32>> {
        let width = self.link.width();
        let penalty = |term: usize| if term == 0 { 1e-3 } else { penalties[usize::from(term >= dense)] };
        // A word is in a few rows and an input in all. In these units their curvatures are alike.
        let mut squares = Vec::from_iter((0..terms).map(penalty));
        let typical = f64::from(self.link.curvature((width.max(8) as f32).recip()));
        self.design
            .terms
            .iter()
            .for_each(|&(at, value)| squares[at as usize] += typical * f64::from(value * value));
        let units = Array1::from_shape_fn(terms * width, |at| squares[at / width].sqrt().recip());
        let precisions = Array1::from_shape_fn(terms * width, |at| penalty(at / width));
        let single = |position: &Array1<f64>| {
            Vec::from_iter(position.iter().zip(&units).map(|(x, unit)| (x * unit) as f32))
        };
        let mut objective = |position: &Array1<f64>| {
            runner.check()?;
            let (loss, mut slopes) = self.loss(&single(position));
            add(&mut slopes, -1.0, &self.truth);
            let mut gradient = vec![0.0; terms * width];
            for ((terms, slopes), weight) in self.design.rows().zip(slopes.chunks(width)).zip(&self.weights) {
                match slopes {
                    [slope] => {
                        terms.iter().for_each(|&(at, value)| gradient[at as usize] += weight * value * slope)
                    }
                    _ => terms.iter().for_each(|&(at, value)| {
                        add(&mut gradient[at as usize * width..], weight * value, slopes)
                    }),
                }
            }
            let (coefficients, gradient) = (position * &units, Array1::from(gradient).mapv(f64::from));
            let pull = &coefficients * &precisions;
            Ok((-loss - 0.5 * pull.dot(&coefficients), -(gradient + pull) * &units))
        };
        let position =
            Array1::from_shape_fn(units.len(), |at| start.get(at).map_or(0.0, |&x| f64::from(x) / units[at]));
        // What a nat is worth for numbers depends on the noise, which a first, rough climb shows.
        let effort = |least_gain| Effort { memory: 8, iterations: 150, least_gain };
        let tolerance = (TOLERANCE * self.weights.len() as f64).max(0.05);
        let mut position = climb(&mut objective, position, effort(tolerance))?;
        if let Link::Identity(_) = self.link {
            let noise = 2.0 * self.loss(&single(&position)).0 / self.truth.len() as f64;
            position = climb(&mut objective, position, effort(tolerance * noise))?;
        }
        Ok(single(&position))
    }
}

impl Learner for Linear {
    fn fit(problem: &Problem, folds: &Folds, _: &[Trained], runner: &Runner) -> Result<Option<Self>> {
        let (link, widths) = (Link::of(&problem.data.targets), Design::widths(&problem.data.features));
        if widths[1] * link.width() > MOST_COEFFICIENTS {
            return Ok(None);
        }
        let scorers = folds.scorers(SCORING_ROWS);
        let samples = runner.map(scorers, |member| {
            Ok([folds.training_rows(member), folds.held_out_rows(member)]
                .map(|rows| Sample::new(problem, &rows)))
        })?;
        let attempt = |penalties: [f64; 2], starts: &[Vec<f32>]| -> Result<(f64, Self)> {
            let members =
                runner.map(scorers, |at| samples[at][0].solve(widths, penalties, &starts[at], runner))?;
            let loss = samples.iter().zip(&members).map(|([_, held], member)| held.loss(member).0).sum();
            let rows = samples.iter().map(|[_, held]| held.weights.len()).sum();
            Ok((link.nats(loss, rows), Self { link, penalties, members }))
        };
        // Each penalty walks downhill while a step gains something to speak of.
        let worthwhile =
            (10.0 * TOLERANCE * samples.iter().map(|[_, held]| held.weights.len()).sum::<usize>() as f64)
                .max(0.3);
        let (mut least, mut best) = attempt([4.0; 2], &vec![Vec::new(); scorers])?;
        for kind in (0..1 + usize::from(widths[1] > widths[0])).rev() {
            for factor in [STRIDE, STRIDE.recip()] {
                let start = best.penalties;
                loop {
                    let mut penalties = best.penalties;
                    penalties[kind] *= factor;
                    let (loss, trial) = attempt(penalties, &best.members)?;
                    if !(loss < least - worthwhile && (1e-5..1e6).contains(&penalties[kind])) {
                        break;
                    }
                    (least, best) = (loss, trial);
                }
                if best.penalties != start {
                    break;
                }
            }
        }
        best.train(problem, &folds.assignments(scorers..folds.covering()), runner).map(|()| Some(best))
    }

    fn train(&mut self, problem: &Problem, assignments: &[Assignment], runner: &Runner) -> Result<()> {
        // Each starts from 0, since a climb that ends early would remember what another member had learned.
        let widths = Design::widths(&problem.data.features);
        let solve = |at: usize| {
            Sample::new(problem, &assignments[at].rows).solve(widths, self.penalties, &[], runner)
        };
        let members = runner.map(assignments.len(), solve)?;
        self.members.extend(members);
        Ok(())
    }

    fn untrained(&self) -> Self {
        Self { members: Vec::new(), ..*self }
    }

    fn members(&self) -> usize {
        self.members.len()
    }

    fn predict(&self, who: &[usize], rows: &Features) -> Vec<Array2<f64>> {
        let design = Design::new(rows, 0..rows.rows());
        who.iter()
            .map(|&member| self.link.outputs(&design.scores(&self.members[member], self.link.width())))
            .collect()
    }

    fn facts(&self) -> Vec<(String, String)> {
        vec![("linear penalty".into(), format!("{:.3}", self.penalties[0]))]
    }

    fn suits(&self, rows: &Features, outputs: usize, classes: bool) -> bool {
        let count = Design::widths(rows)[1].saturating_mul(self.link.width());
        self.link == Link::new(outputs, classes) && self.members.iter().all(|member| member.len() == count)
    }
}
