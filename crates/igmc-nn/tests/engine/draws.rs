use igmc_nn::{Draws, Masks, Pass, Reach, Shape};

use crate::{assert_close, network, normals};

#[test]
fn every_shortcut_gives_the_draws_of_the_whole_network() {
    let (table, image) = (Shape::flat(7), Shape { height: 6, width: 6, channels: 2 });
    let seeds = [3, 1, 4, 15, 9];
    for (shape, hidden, outputs) in [
        (table, "dense:50,dropout:0.3", 2),
        (table, "dense:50,dropout:0.3", 10),
        (table, "dense:20,dropout:0.01,dense:33,dropout:0.5", 2),
        (table, "dropout:0.2,dense:1100,silu,dropout:0.1", 3),
        (table, "dense:1100,dropout:0.97,dense:17,tanh", 1),
        (table, "dense:20,dropout:0.3,dense:3,dense:9", 2),
        (table, "dense:20,silu,dropout:0.3,tanh", 2),
        (table, "dropout:0.1,dense:20,dropout:0.2,dense:30,tanh,dropout:0.3", 4),
        (image, "conv:5,pool,dropout:0.25", 10),
        (image, "conv:12,pool,dropout:0.25", 3),
        (image, "conv:5,dropout:0.25,conv:4,pool,dropout:0.1", 3),
    ] {
        let (network, rows) = (network(shape, hidden, outputs), 81);
        let (parameters, inputs) = (network.initial_parameters(0), normals(rows * shape.size(), 1));
        let found = Draws::new(&network, &parameters, &seeds).unwrap().outputs(&inputs);
        let (weights, mut pass) = (network.weights(&parameters, Reach::Outputs), Pass::new(&network, rows));
        for (draw, &seed) in seeds.iter().enumerate() {
            let one = Vec::from_iter(found[draw..].iter().step_by(seeds.len()).copied());
            assert_close(
                hidden,
                &one,
                pass.forward(&weights, inputs.chunks(shape.size()), Masks::Shared(seed)),
                1e-5,
            );
        }
    }
    let plain = network(table, "dense:5", 2);
    assert!(Draws::new(&plain, &plain.initial_parameters(0), &seeds).is_none());
}
