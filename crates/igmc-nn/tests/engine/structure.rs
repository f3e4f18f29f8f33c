use igmc_nn::{
    Batches, Examples, Head, Layer, Network, NetworkError, Recipe, Rule, Schedule, Shape, Trainer, Truth,
};
use igmc_nn::{describe_layers, parse_layers};

use crate::{network, normals};

const IMAGE: Shape = Shape { height: 28, width: 28, channels: 1 };

#[test]
fn the_papers_network_has_its_weights() {
    assert_eq!(network(IMAGE, "conv:16,pool,conv:16,pool", 10).parameter_count(), 10_330);
}

#[test]
fn layers_survive_being_written_out() {
    let layers =
        parse_layers("conv:8:5:2, Pool, conv:4,avgpool:3:1,tanh,dropout:0.1,dense:7", Layer::Silu).unwrap();
    assert_eq!(
        describe_layers(&layers),
        "conv:8:5:2:2,silu,pool,conv:4,avgpool:3:1,tanh,dropout:0.1,dense:7,silu"
    );
    assert_eq!(parse_layers(&describe_layers(&layers), Layer::Relu).unwrap(), layers);
}

#[test]
fn bad_layers_are_refused_with_the_cause() {
    for (shape, text, cause) in [
        (IMAGE, "dence:3", "not a layer"),
        (IMAGE, "dense:0", "no outputs"),
        (IMAGE, "pool,pool,pool,pool:5", "3×3 image"),
        (IMAGE, "conv:4:3:0", "stride"),
        (IMAGE, "dropout:1", "rate"),
        (IMAGE, "dense:18446744073709551615", "more than"),
        (IMAGE, "conv:100000:1", "more than"),
        (Shape::flat(4), "conv:4", "needs an image"),
    ] {
        let message = parse_layers(text, Layer::Relu)
            .and_then(|layers| Network::new(shape, &layers))
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{text}: {message}");
    }
}

#[test]
fn an_epoch_has_every_row_once_and_an_added_row_moves_one_other() {
    let epoch = |rows: usize| {
        let mut batches = Batches::new((0..rows).collect(), 16, 3);
        (0..7).flat_map(|_| batches.next_batch().to_vec()).collect::<Vec<_>>()
    };
    let mut order = epoch(100);
    assert!(order.iter().zip(epoch(101)).filter(|(before, after)| *before != after).count() <= 1);
    order.sort_unstable();
    assert_eq!(order, (0..100).collect::<Vec<_>>());
}

#[test]
fn divergence_is_an_error() {
    let (inputs, values) = (normals(64, 0), normals(32, 1));
    let examples = Examples { inputs: &inputs, truth: Truth::Values(&values), weights: None };
    let (rule, schedule) = (Rule::Sgd { momentum: 0.9 }, Schedule::Constant);
    let recipe = Recipe {
        rule,
        learning_rate: 1e6,
        schedule,
        weight_decay: 0.0,
        clip: None,
        batch: 8,
        epochs: 50,
        shift: 0,
    };
    let network = network(Shape::flat(2), "dense:8", 2);
    let mut trainer =
        Trainer::new(&network, Head::Gaussian { beta: 0.5 }, recipe, examples, (0..32).collect(), 0);
    assert!(matches!(
        (0..200).try_for_each(|_| trainer.step().map(drop)),
        Err(NetworkError::Diverged { .. })
    ));
}

/// It has enough weights for the sum of the gradients and the optimiser to be shared among threads too.
#[test]
fn a_large_network_trains_alike_at_any_thread_count() {
    let network = network(Shape::flat(400), "dense:250,dropout:0.1", 3);
    let (inputs, labels) = (normals(200 * 400, 0), Vec::from_iter((0..200).map(|row| row % 3)));
    let examples = Examples { inputs: &inputs, truth: Truth::Classes(&labels), weights: None };
    let (rule, schedule) = (Rule::AdamW { beta1: 0.9, beta2: 0.95 }, Schedule::Cosine);
    let recipe = Recipe {
        rule,
        learning_rate: 0.01,
        schedule,
        weight_decay: 0.1,
        clip: Some(0.1),
        batch: 100,
        epochs: 2,
        shift: 0,
    };
    let trained = |threads: usize| {
        let mut trainer = Trainer::new(&network, Head::Softmax, recipe, examples, (0..200).collect(), 0);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let losses = pool.install(|| [(); 4].map(|()| trainer.step().unwrap()));
        (losses, trainer.into_parameters())
    };
    let alone = trained(1);
    assert!(alone.0[3] < alone.0[0] && alone == trained(2) && alone == trained(5));
}
