//! The text of `--net`.
#![no_main]

use igmc::Shape;
use igmc::nn::{Layer, MOST_PARAMETERS, Network, describe_layers, parse_layers};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(layers) = parse_layers(text, Layer::Relu) else { return };
    assert_eq!(parse_layers(&describe_layers(&layers), Layer::Relu).unwrap(), layers);
    let layers = [layers, parse_layers("dense:2", Layer::Relu).unwrap()[..1].to_vec()].concat();
    for shape in [Shape::flat(5), Shape { height: 9, width: 7, channels: 3 }] {
        if let Ok(network) = Network::new(shape, &layers) {
            assert!(network.parameter_count() <= MOST_PARAMETERS);
        }
    }
});
