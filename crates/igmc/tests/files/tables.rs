//! What the default fit makes of categories, codes, dates and text.

use igmc::Model;
use igmc::encode::Roles;
use igmc::random::stream;
use igmc::settings::FitSettings;
use igmc::table::{Cells, Data, Table};
use rand::RngExt;

use crate::runner;

fn noise(count: usize, seed: u64) -> Vec<f64> {
    let mut generator = stream(seed, "noise", 0);
    (0..count).map(|_| (0..12).map(|_| generator.random::<f64>()).sum::<f64>() - 6.0).collect()
}

fn data(columns: Vec<(&str, Cells)>) -> Data {
    Table::new(columns.into_iter().map(|(name, cells)| (name.into(), cells)).collect()).unwrap().into()
}

fn fit(input: Cells, means: &[f64], roles: Roles) -> Model {
    let targets =
        Vec::from_iter(means.iter().zip(noise(means.len(), 1)).map(|(mean, noise)| mean + 0.3 * noise));
    let data = data(vec![("input", input), ("other", noise(means.len(), 2).into()), ("y", targets.into())]);
    let model =
        Model::fit(data, &Roles { target: vec!["y".into()], ..roles }, &FitSettings::default(), &runner())
            .unwrap();
    Model::from_bytes(&model.to_bytes()).unwrap()
}

fn ask(input: Cells) -> Data {
    let rows = input.len();
    data(vec![("input", input), ("other", vec![0.0; rows].into())])
}

fn error(model: &Model, input: Cells, means: &[f64]) -> f64 {
    (model.means(&ask(input), &runner()).unwrap().column(0).to_owned() - ndarray::aview1(means))
        .pow2()
        .mean()
        .unwrap()
        .sqrt()
}

#[test]
fn every_one_of_many_categories_or_codes_is_learned() {
    let effects = noise(400, 0);
    let names = |rows: usize| Cells::text((0..rows).map(|row| format!("shop {}", row % 400)));
    let codes =
        |rows: usize| Cells::Numbers((0..rows).map(|row| (10_000 + 7 * (row % 400)) as f64).collect());
    for input in [&names as &dyn Fn(usize) -> Cells, &codes] {
        // The mean of a shop's 6 rows is out by 0.12.
        let error = error(&fit(input(2400), &effects.repeat(6), Roles::default()), input(400), &effects);
        assert!(error < 0.2, "{error}");
    }
}

#[test]
fn a_rare_category_has_more_doubt_and_a_new_one_is_as_novel_as_those_are_rare() {
    // A fifth of the rows have a shop of their own.
    let shop = |row: usize| if row.is_multiple_of(5) { 100 + row } else { row % 7 };
    let (effects, shops) = (noise(1200, 0), Cells::text((0..1000).map(|row| format!("shop {}", shop(row)))));
    let model = fit(shops, &Vec::from_iter((0..1000).map(|row| effects[shop(row)])), Roles::default());
    let prediction = model.predict(&ask(Cells::text(["shop 1", "shop 105", "new shop"])), &runner()).unwrap();
    let epistemic = prediction.distribution.moments().epistemic.unwrap();
    assert!(epistemic[[1, 0]].min(epistemic[[2, 0]]) > 10.0 * epistemic[[0, 0]], "{epistemic}");
    let novelty = prediction.novelty.unwrap();
    assert!(novelty[0] < 0.9 && (0.75..0.98).contains(&novelty[2]), "{novelty:?}");

    let model =
        fit(Cells::text((0..300).map(|row| ["north", "south"][row % 2])), &[0.0; 300], Roles::default());
    assert_eq!(model.predict(&ask(Cells::text(["nroth"])), &runner()).unwrap().novelty.unwrap(), [1.0]);
}

#[test]
fn a_date_gives_its_weekday_its_season_and_its_hour() {
    let mean = |day: &f64| {
        let season = (std::f64::consts::TAU * day / 365.2425).sin();
        2.0 * f64::from([2, 3].contains(&(day.floor() as i64 % 7))) + season + f64::from(day.fract() > 0.5)
    };
    let days = |seed| {
        Vec::from_iter(
            noise(1500, seed).iter().enumerate().map(|(row, z)| 19_000.0 + (0.61 * row as f64 + z).abs()),
        )
    };
    let [train, test] = [3, 4].map(days);
    let model = fit(Cells::Dates(train.clone()), &Vec::from_iter(train.iter().map(mean)), Roles::default());
    assert_eq!(model.encoder().columns()[0].encoding, "date, hour, season, weekday");
    assert!(error(&model, Cells::Dates(test.clone()), &Vec::from_iter(test.iter().map(mean))) < 0.2);
}

#[test]
fn text_is_used_if_it_tells_or_is_asked_for_and_the_file_holds_none_of_it() {
    let review =
        |row: usize| format!("Item {row} was {} for day {}", ["dreadful", "splendid"][row % 2], row % 13);
    let (reviews, means) =
        (|| Cells::text((0..400).map(review)), Vec::from_iter((0..400).map(|row| f64::from(row % 2))));
    let model = fit(reviews(), &means, Roles::default());
    assert!(
        error(
            &model,
            Cells::text(["Item 9001 was DREADFUL for day 3", "Item 9002 was splendid, for day 4"]),
            &[0.0, 1.0]
        ) < 0.2
    );
    assert!(memchr::memmem::find(&model.to_bytes(), b"splendid").is_none());

    assert_eq!(fit(reviews(), &[0.0; 400], Roles::default()).encoder().left_out()[0].column, "input");
    assert!(
        fit(reviews(), &[0.0; 400], Roles { text: vec!["input".into()], ..Roles::default() })
            .encoder()
            .left_out()
            .is_empty()
    );
}

#[test]
fn a_large_target_that_an_input_explains_is_not_clipped() {
    let mut inputs = Vec::from_iter(noise(300, 0).iter().map(|z| 50.0 + 10.0 * z));
    inputs[7] = 1500.0;
    let model =
        fit(inputs.clone().into(), &Vec::from_iter(inputs.iter().map(|x| 10.0 * x)), Roles::default());
    assert!(error(&model, vec![1500.0].into(), &[15_000.0]) < 0.25 * 15_000.0);
}
