use igmc_nn::{Examples, Head, Masks, Pass, Reach, Recipe, Rule, Schedule, Shape, Trainer, Truth};

use crate::{assert_close, network};

#[derive(serde::Deserialize)]
struct Case {
    hidden: String,
    shape: Shape,
    adam: bool,
    inputs: Vec<f32>,
    truth: Vec<f32>,
    parameters: Vec<f32>,
    outputs: Vec<f32>,
    loss: f32,
    gradient: Vec<f32>,
    input_gradient: Vec<f32>,
    trained: Vec<f32>,
}

#[test]
fn outputs_gradients_and_steps_match() {
    for case in serde_json::from_str::<Vec<Case>>(include_str!("fixtures/pytorch.json")).unwrap() {
        let (size, rows) = (case.shape.size(), case.inputs.len() / case.shape.size());
        let width = case.outputs.len() / rows;
        let network = network(case.shape, &case.hidden, width);
        let labels: Vec<u32> = case.truth.iter().map(|&label| label as u32).collect();
        let (head, truth, rule) = if case.adam {
            (
                Head::Gaussian { beta: 0.5 },
                Truth::Values(&case.truth),
                Rule::AdamW { beta1: 0.9, beta2: 0.95 },
            )
        } else {
            (Head::Softmax, Truth::Classes(&labels), Rule::Sgd { momentum: 0.9 })
        };

        let (weights, mut pass) =
            (network.weights(&case.parameters, Reach::Inputs), Pass::new(&network, rows));
        let outputs = pass.forward(&weights, case.inputs.chunks(size), Masks::Off).to_vec();
        assert_close("outputs", &outputs, &case.outputs, 1e-5);
        let (mut slopes, all_rows) = (outputs.clone(), Vec::from_iter(0..rows));
        let examples = Examples { inputs: &case.inputs, truth, weights: None };
        let loss =
            head.loss(&outputs, &examples, &all_rows, 1.0 / rows as f32, &mut slopes) as f32 / rows as f32;
        assert_close("loss", &[loss], &[case.loss], 1e-5);
        let (mut gradient, mut input_gradient) = (case.parameters.clone(), case.inputs.clone());
        pass.backward(&weights, &slopes, Some(&mut gradient));
        assert_close("gradient", &gradient, &case.gradient, 1e-5);
        input_gradient
            .chunks_mut(size)
            .enumerate()
            .for_each(|(row, slopes)| pass.input_gradient(row, slopes));
        assert_close("input gradient", &input_gradient, &case.input_gradient, 1e-5);

        let schedule = Schedule::Cosine;
        let recipe = Recipe {
            rule,
            learning_rate: 0.05,
            schedule,
            weight_decay: 0.1,
            clip: Some(0.5),
            batch: rows,
            epochs: 4,
            shift: 0,
        };
        let examples = Examples { inputs: &case.inputs, truth, weights: None };
        let mut trainer = Trainer::new(&network, head, recipe, examples, (0..rows).collect(), 0)
            .starting_from(case.parameters);
        while trainer.steps_left() > 0 {
            trainer.step().unwrap();
        }
        assert_close("trained", trainer.parameters(), &case.trained, 1e-4);
    }
}
