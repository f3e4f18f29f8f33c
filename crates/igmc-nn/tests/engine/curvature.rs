use std::convert::Infallible;

use igmc_nn::curvature::{Covariance, Form, Probe, Spectrum, Terms};
use igmc_nn::{Examples, Head, Masks, Network, Noise, Pass, Reach, Shape, Truth, Weights, softmax};

use crate::{assert_close, network, normals};

/// A network with the rows that its curvature is measured on.
struct Case {
    network: Network,
    weights: Weights,
    inputs: Vec<f32>,
}

impl Case {
    fn new(shape: Shape, hidden: &str, classes: usize, rows: usize) -> Self {
        let network = network(shape, hidden, classes);
        let weights = network.weights(&network.initial_parameters(0), Reach::Parameters);
        Self { network, weights, inputs: normals(rows * shape.size(), 1) }
    }

    fn spectrum(&self, form: Form, budget: usize) -> Spectrum {
        let rows: Vec<usize> = (0..self.inputs.len() / self.network.input().size()).collect();
        let examples = Examples { inputs: &self.inputs, truth: Truth::Classes(&[]), weights: None };
        let terms = Terms::sample(&self.weights, Head::Softmax, &examples, &rows, budget, 0);
        Spectrum::measure(&self.weights, &terms, form, 0, &|| Ok::<(), Infallible>(())).unwrap()
    }

    /// Jᵀd, and the class probabilities.
    fn gradient(&self, row: &[f32], direction: &[f32]) -> (Vec<f64>, Vec<f64>) {
        let (mut pass, mut probabilities) = (Pass::new(&self.network, 1), vec![0.0; direction.len()]);
        softmax(pass.forward(&self.weights, [row], Masks::Off), &mut probabilities);
        let mut gradient = vec![0.0; self.network.parameter_count()];
        pass.backward(&self.weights, direction, Some(&mut gradient));
        (gradient.into_iter().map(f64::from).collect(), probabilities)
    }

    /// A root of G from another identity than the engine's: diag p − ppᵀ = Σ pₖ(eₖ − p)(eₖ − p)ᵀ.
    fn root(&self) -> Vec<Vec<f64>> {
        let classes = self.network.outputs();
        let rows = self.inputs.chunks(self.network.input().size());
        rows.flat_map(|row| {
            let p = self.gradient(row, &vec![0.0; classes]).1;
            (0..classes).map(move |k| {
                let direction: Vec<f32> =
                    (0..classes).map(|j| (p[k].sqrt() * (f64::from(j == k) - p[j])) as f32).collect();
                self.gradient(row, &direction).0
            })
        })
        .collect()
    }

    fn variance(&self, covariance: &Covariance, row: &[f32], direction: &[f32]) -> f64 {
        let mut probe = Probe::new(&self.network, 1);
        probe.forward(&self.weights, row);
        probe.measure(&self.weights, covariance, direction);
        probe.covariance(0, 0, 0)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// vᵀ(G + I)⁻¹v, by conjugate gradients.
fn exact_variance(root: &[Vec<f64>], vector: &[f64]) -> f64 {
    let (mut residual, mut way, mut variance) = (vector.to_vec(), vector.to_vec(), 0.0);
    while dot(&residual, &residual) > 1e-12 {
        let mut image = way.clone();
        for term in root {
            let along = dot(term, &way);
            image.iter_mut().zip(term).for_each(|(image, term)| *image += along * term);
        }
        let (before, step) = (dot(&residual, &residual), dot(&residual, &residual) / dot(&way, &image));
        variance += step * before;
        residual.iter_mut().zip(&image).for_each(|(residual, image)| *residual -= step * image);
        let carried = dot(&residual, &residual) / before;
        way.iter_mut().zip(&residual).for_each(|(way, residual)| *way = residual + carried * *way);
    }
    variance
}

const RIDGE: &dyn Fn(f64) -> f64 = &|value| 1.0 / (value + 1.0);
const CONTRAST: [f32; 3] = [1.0, 0.0, -1.0];
const IMAGE: Shape = Shape { height: 6, width: 6, channels: 2 };

#[test]
fn a_sketch_is_exact_when_it_is_large_enough_and_close_when_it_is_not() {
    for (hidden, size, tolerance) in
        [("dense:9,tanh", 112, 1e-3), ("periodic:2:2,dense:40,silu,dense:40,silu", 496, 0.25)]
    {
        let case = Case::new(Shape::flat(4), hidden, 3, 60);
        let (root, covariance) = (case.root(), case.spectrum(Form::Sketched { size }, 1000).filtered(RIDGE));
        for query in normals(20, 5).chunks(4) {
            let ratio = case.variance(&covariance, query, &CONTRAST)
                / exact_variance(&root, &case.gradient(query, &CONTRAST).0);
            assert!((ratio - 1.0).abs() < tolerance, "{hidden}: {ratio}");
        }
    }
}

#[test]
fn factors_keep_the_trace_and_their_bases_are_orthonormal() {
    // Few rows give a thin basis, and more give two square ones.
    let [thin, split] = [30, 600].map(|rows| Case::new(Shape::flat(1100), "dense:3,tanh", 3, rows));
    for case in [Case::new(IMAGE, "conv:9,pool,conv:5,tanh,dense:7", 3, 200), thin, split] {
        let trace: f64 = case.root().iter().map(|term| dot(term, term)).sum();
        let spectrum = case.spectrum(Form::Factored, 2000);
        assert_close("trace", &[spectrum.eigenvalues().iter().sum::<f64>() as f32], &[trace as f32], 1e-3);
        let query = normals(case.network.input().size(), 5);
        let gradient = case.gradient(&query, &CONTRAST).0;
        let ratio =
            case.variance(&spectrum.filtered(&|_| 1.0), &query, &CONTRAST) / dot(&gradient, &gradient);
        assert!((ratio - 1.0).abs() < 1e-3, "{ratio}");
    }
}

#[test]
fn factors_are_close_for_one_layer_even_from_a_sample_of_terms() {
    let case = Case::new(Shape::flat(5), "linear", 3, 2000);
    let (root, covariance) = (case.root(), case.spectrum(Form::Factored, 3000).filtered(RIDGE));
    for query in normals(25, 5).chunks(5) {
        let ratio = case.variance(&covariance, query, &CONTRAST)
            / exact_variance(&root, &case.gradient(query, &CONTRAST).0);
        assert!((ratio - 1.0).abs() < 0.15, "{ratio}");
    }
}

#[test]
fn a_thin_basis_is_exact_for_two_classes_inside_and_outside_the_span_of_the_data() {
    let mut case = Case::new(Shape::flat(1100), "linear", 2, 20);
    case.inputs.copy_within(..1100, 1100);
    let (root, covariance) = (case.root(), case.spectrum(Form::Factored, 1000).filtered(RIDGE));
    for query in normals(2200, 5).chunks(1100).chain(case.inputs.chunks(1100).take(4)) {
        let ratio = case.variance(&covariance, query, &[1.0, -1.0])
            / exact_variance(&root, &case.gradient(query, &[1.0, -1.0]).0);
        assert!((ratio - 1.0).abs() < 2e-3, "{ratio}");
    }
}

#[test]
fn adaptive_factors_free_the_weights_of_a_faint_input_as_adam_does() {
    let mut case = Case::new(Shape::flat(5), "linear", 3, 2000);
    case.inputs.iter_mut().step_by(5).for_each(|input| *input *= 0.25);
    let spectrum = case.spectrum(Form::Adaptive, 3000);
    let unit = |input: usize| Vec::from_iter((0..5).map(|at| 100.0 * f32::from(at == input)));
    let [faint, usual] =
        [0, 1].map(|input| case.variance(&spectrum.filtered(&|_| 1.0), &unit(input), &CONTRAST));
    assert!((faint / usual - 4.0).abs() < 0.4, "{faint} and {usual}");
    let norm =
        |input: usize| spectrum.squared_norm(&Vec::from_iter((0..18).map(|at| f32::from(at == 3 * input))));
    assert!((norm(1) / norm(0) / (faint / usual) - 1.0).abs() < 1e-3);
    // Where the data outweighs the ridge, the coordinates make no difference.
    let exact = exact_variance(&case.root(), &case.gradient(&unit(0), &CONTRAST).0);
    let ratio = case.variance(&spectrum.filtered(RIDGE), &unit(0), &CONTRAST) / exact;
    assert!((ratio - 1.0).abs() < 0.15, "{ratio}");
}

#[test]
fn draws_have_the_variance_that_a_probe_reports() {
    const DRAWS: usize = 2000;
    let (image, new) = (Case::new(IMAGE, "conv:4,pool,dense:6", 3, 50), normals(IMAGE.size(), 5));
    let thin = Case::new(Shape::flat(IMAGE.size()), "dense:6", 3, 20);
    let forms = [Form::Factored, Form::Adaptive, Form::Sketched { size: 112 }];
    let cases = forms.map(|form| (&image, form, &new[..])).into_iter();
    let queries = [&new[..], &thin.inputs[..IMAGE.size()]];
    for (case, form, query) in cases.chain(queries.map(|query| (&thin, Form::Factored, query))) {
        let gradient = case.gradient(query, &CONTRAST).0;
        let (covariance, mut noise) = (case.spectrum(form, 1000).filtered(RIDGE), Noise::new(0));
        let moves = (0..DRAWS).map(|_| {
            covariance
                .draw(&mut noise)
                .iter()
                .zip(&gradient)
                .map(|(&step, slope)| f64::from(step) * slope)
                .sum::<f64>()
        });
        let ratio = moves.map(|by| by * by).sum::<f64>()
            / DRAWS as f64
            / case.variance(&covariance, query, &CONTRAST);
        assert!((ratio - 1.0).abs() < 4.0 * (2.0 / DRAWS as f64).sqrt(), "{form:?}: {ratio}");
    }
}
