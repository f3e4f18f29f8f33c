use igmc::Model;
use igmc::encode::Roles;
use igmc::read::{self, ReadOptions};
use igmc::settings::FitSettings;
use igmc::table::{Cells, Data, Images, Pixels, Table};

use crate::{assert_fails, fixture, read, runner};

fn plants() -> Data {
    read::data(&fixture("plants.csv"), None, &ReadOptions::default(), &runner()).unwrap()
}

fn fit(data: Data, target: &str) -> Model {
    let settings = FitSettings { net: Some("dense:4".into()), members: Some(2), ..FitSettings::default() };
    Model::fit(data, &Roles { target: vec![target.into()], ..Roles::default() }, &settings, &runner())
        .unwrap()
}

#[test]
fn a_saved_model_predicts_the_same_and_holds_no_rare_text() {
    for target in ["species", "height,width"] {
        let model = fit(plants(), target);
        let bytes = model.to_bytes();
        let loaded = Model::from_bytes(&bytes).unwrap();
        assert_eq!(
            loaded.predict(&plants(), &runner()).unwrap(),
            model.predict(&plants(), &runner()).unwrap()
        );
        assert_eq!(loaded.facts(), model.facts());
        assert!(
            memchr::memmem::find(&bytes, b"clay").is_some()
                && memchr::memmem::find(&bytes, b"chalk").is_none()
        );
    }
}

#[test]
fn every_truncated_altered_or_newer_file_is_refused() {
    let bytes = fit(plants(), "species").to_bytes();
    for at in 0..bytes.len() {
        assert_fails(Model::from_bytes(&bytes[..at]), &[if at == 0 { "empty" } else { "truncated" }]);
        let mut altered = bytes.clone();
        altered[at] ^= 1 << (at % 8);
        match at {
            ..28 => assert!(Model::from_bytes(&altered).is_err()),
            _ => assert_fails(Model::from_bytes(&altered), &["checksum"]),
        }
    }
    assert_fails(Model::from_bytes(&[&bytes[..], b"\n"].concat()), &["altered"]);
    assert_fails(Model::from_bytes(&[&bytes[..8], &[3], &bytes[9..]].concat()), &["format 3", "upgrade"]);
}

#[test]
fn only_the_training_data_passes_for_it() {
    let model = fit(plants(), "species");
    let text = std::fs::read_to_string(fixture("plants.csv")).unwrap();
    let check = |text: String| model.training_set(&read(text).unwrap().into());
    assert!(check(text.replace(',', ";").replace('.', ",").to_uppercase()).is_ok());
    assert_fails(check(text.replacen("fern", "moss", 1)), &["a.csv is not the data", "values"]);
    assert_fails(model.training_set(&plants().select(&[0, 1])), &["2 usable rows", "40"]);
}

#[test]
fn images_of_another_size_and_colour_are_converted() {
    let flat = |side: usize, channels: usize, shades: &[u8]| {
        let shape = igmc::Shape { height: side, width: side, channels };
        let pixels = shades.iter().flat_map(|&shade| vec![shade; shape.size()]).collect();
        Data::from(Images::new(shape, Pixels::Bytes(pixels)).unwrap())
    };
    let shades: Vec<u8> = (0..40).map(|row| row * 6).collect();
    let labels = Cells::text(shades.iter().map(|&shade| if shade < 120 { "dark" } else { "light" }));
    let labels = Table::new(vec![("tone".into(), labels)]).unwrap();
    let model = fit(flat(4, 1, &shades).with_labels(labels).unwrap(), "tone");
    let predict = |data: Data| model.predict(&data, &runner());
    assert_eq!(predict(flat(9, 3, &[10, 200])).unwrap(), predict(flat(4, 1, &[10, 200])).unwrap());
    assert_fails(predict(plants()), &["fitted on images"]);
}
