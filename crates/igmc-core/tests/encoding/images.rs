use igmc_core::encode::{Encoder, Roles, Task};
use igmc_core::table::{Data, Images, Pixels};
use igmc_core::{Runner, Shape};

use crate::{assert_fails, numbers, table};

const SHAPE: Shape = Shape { height: 1, width: 2, channels: 2 };
/// The first channel is 0 or 200, and the second is constant.
const BYTES: [u8; 16] = [0, 7, 200, 7, 200, 7, 0, 7, 0, 7, 0, 7, 200, 7, 200, 7];

fn images(pixels: Pixels) -> Data {
    Images::new(SHAPE, pixels).unwrap().into()
}

fn floats(factor: f32) -> Pixels {
    Pixels::Floats(BYTES.iter().map(|&value| f32::from(value) * factor).collect())
}

fn encoder(pixels: Pixels) -> Encoder {
    let data =
        images(pixels).with_labels(table(vec![("label", numbers(4, |row| (row % 2) as f64))])).unwrap();
    Encoder::fit(data, &Roles::default(), &Runner::new(Some(1)).unwrap()).unwrap().0
}

#[test]
fn each_channel_is_standardised() {
    let features = encoder(Pixels::Bytes(BYTES.into())).features(&images(floats(1.0))).unwrap();
    assert_eq!(features.row(0), [-1.0, 0.0, 1.0, 0.0]);
}

#[test]
fn pixels_on_another_scale_are_caught() {
    let (of_bytes, of_fractions) = (encoder(Pixels::Bytes(BYTES.into())), encoder(floats(1.0 / 255.0)));
    assert_fails(of_bytes.features(&images(floats(1.0 / 255.0))), &["0 to 200", "--pixel-scale 255"]);
    assert_fails(of_fractions.features(&images(floats(1.0))), &["0 to 200", "--pixel-scale 0.0039"]);
    let converted = of_fractions.features(&images(Pixels::Bytes(BYTES.into()))).unwrap();
    assert!(converted.row(0).iter().zip([-1.0, 0.0, 1.0, 0.0]).all(|(a, b)| (a - b).abs() < 1e-6));
    assert!(of_bytes.features(&images(floats(0.0))).is_ok());
}

#[test]
fn an_unscaled_encoding_changes_nothing() {
    let encoder = Encoder::unscaled(SHAPE, Task::Regression, vec!["y".into()]);
    assert_eq!(encoder.features(&images(floats(1.0))).unwrap().row(0), [0.0, 7.0, 200.0, 7.0]);
    let flat = Encoder::unscaled(Shape::flat(2), Task::Regression, vec!["y".into()]);
    assert_eq!(flat.matrix_features(ndarray::array![[1e9, -2.0]].view()).unwrap().row(0), [1e9, -2.0]);
    assert_fails(flat.matrix_features(ndarray::array![[1.0, f64::NAN]].view()), &["`x1`", "missing"]);
}
