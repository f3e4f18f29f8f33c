//! The rank-one terms that make up G, thinned to a budget.

use rand::RngExt;

use crate::random::stream;
use crate::{Examples, Head, Masks, Pass, Weights, gaussian_scale, softmax};

/// A row's pairs of classes are taken from this many of its likeliest.
const PAIRED_CLASSES: usize = 10;
/// Of more rows than this, an even sample stands for all.
const MOST_ROWS: usize = 200_000;

/// weight · (Jᵀd)(Jᵀd)ᵀ at one row, where d is +1 at `output` and −1 at `against`.
#[derive(Clone, Copy)]
struct Term {
    row: u32,
    output: u32,
    against: Option<u32>,
    weight: f32,
}

/// A weighted sample of terms whose sum is G, on average.
pub struct Terms<'a> {
    inputs: &'a [f32],
    terms: Vec<Term>,
}

impl<'a> Terms<'a> {
    /// About `budget` terms of the loss over `rows`, or all of them if they are fewer.
    ///
    /// A Gaussian head has a term per mean. A softmax has diag p − ppᵀ = Σ pₐp_b (eₐ − e_b)(eₐ − e_b)ᵀ over
    /// pairs of classes, and nearly all of that weight lies in a few pairs of a few rows.
    pub fn sample(
        weights: &Weights,
        head: Head,
        examples: &Examples<'a>,
        rows: &[usize],
        budget: usize,
        seed: u64,
    ) -> Self {
        let network = weights.network();
        let (size, width) = (network.input().size(), network.outputs());
        let step = rows.len().div_ceil(MOST_ROWS).max(1);
        let rows: Vec<usize> = rows.iter().copied().step_by(step).collect();
        let mut pass = Pass::new(network, Pass::comfortable_rows(network));
        let (mut terms, mut probabilities) = (Vec::new(), vec![0.0; width]);
        for rows in rows.chunks(pass.capacity()) {
            let outputs =
                pass.forward(weights, rows.iter().map(|&row| examples.input(row, size)), Masks::Off);
            for (&row, outputs) in rows.iter().zip(outputs.chunks(width)) {
                let (weight, row) = (examples.weight(row) * step as f32, row as u32);
                match head {
                    Head::Gaussian { beta } => {
                        terms.extend(outputs[width / 2..].iter().zip(0..).map(|(&raw, output)| Term {
                            row,
                            output,
                            against: None,
                            weight: weight * Head::mean_curvature(beta, gaussian_scale(raw)),
                        }))
                    }
                    Head::Softmax => {
                        softmax(outputs, &mut probabilities);
                        add_class_pairs(row, weight, &probabilities, &mut terms);
                    }
                }
            }
        }
        thin(&mut terms, budget, seed);
        Self { inputs: examples.inputs, terms }
    }

    /// For each term, the place of its row among the rows that have any.
    pub(super) fn places(&self) -> Vec<usize> {
        let by_row = self.terms.chunk_by(|a, b| a.row == b.row).enumerate();
        by_row.flat_map(|(place, terms)| std::iter::repeat_n(place, terms.len())).collect()
    }

    /// Calls `visit` after each batch's backward pass, in which a row's gradient is √weight · Jᵀd.
    pub(super) fn for_each_batch(
        &self,
        weights: &Weights,
        proceed: &mut dyn FnMut() -> bool,
        visit: &mut dyn FnMut(&mut Pass),
    ) {
        let network = weights.network();
        let (size, width) = (network.input().size(), network.outputs());
        let mut pass = Pass::new(network, Pass::comfortable_rows(network).max(32));
        for terms in self.terms.chunks(pass.capacity()).take_while(|_| proceed()) {
            pass.forward(
                weights,
                terms.iter().map(|term| &self.inputs[term.row as usize * size..][..size]),
                Masks::Off,
            );
            let mut directions = vec![0.0; terms.len() * width];
            for (term, direction) in terms.iter().zip(directions.chunks_mut(width)) {
                direction[term.output as usize] = term.weight.sqrt();
                if let Some(against) = term.against {
                    direction[against as usize] = -term.weight.sqrt();
                }
            }
            pass.backward(weights, &directions, None);
            visit(&mut pass);
        }
    }
}

fn add_class_pairs(row: u32, weight: f32, probabilities: &[f64], terms: &mut Vec<Term>) {
    const NEGLIGIBLE: f64 = 1e-7;
    let mut classes: Vec<(f64, u32)> =
        probabilities.iter().copied().zip(0..).filter(|&(p, _)| p > NEGLIGIBLE).collect();
    classes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let pair_mass = |classes: &[(f64, u32)]| {
        classes.iter().fold((0.0, 0.0), |(pairs, before), &(p, _)| (pairs + p * before, before + p)).0
    };
    let kept = &classes[..classes.len().min(PAIRED_CLASSES)];
    let scale = f64::from(weight) * pair_mass(&classes) / pair_mass(kept);
    for (index, &(first, output)) in kept.iter().enumerate() {
        for &(second, against) in
            kept[index + 1..].iter().take_while(|(second, _)| first * second > NEGLIGIBLE)
        {
            terms.push(Term { row, output, against: Some(against), weight: (scale * first * second) as f32 });
        }
    }
}

/// Keeps each term with chance min(1, weight/threshold), by systematic sampling, and reweights it to match.
fn thin(terms: &mut Vec<Term>, budget: usize, seed: u64) {
    terms.retain(|term| term.weight > 0.0);
    if terms.len() <= budget {
        return;
    }
    let mut threshold = f64::INFINITY;
    for _ in 0..8 {
        let weights = terms.iter().map(|term| f64::from(term.weight));
        let certain = weights.clone().filter(|&weight| weight >= threshold).count();
        threshold = weights.filter(|&weight| weight < threshold).sum::<f64>()
            / budget.saturating_sub(certain).max(1) as f64;
    }
    let mut generator = stream(seed, "curvature terms", 0);
    let (mut position, mut mark) = (0.0, generator.random::<f64>());
    terms.retain_mut(|term| {
        if f64::from(term.weight) >= threshold {
            return true;
        }
        position += f64::from(term.weight) / threshold;
        term.weight = threshold as f32;
        let chosen = position > mark;
        mark += f64::from(u8::from(chosen));
        chosen
    });
}
