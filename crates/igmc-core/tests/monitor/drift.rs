use igmc_core::encode::{Encoder, Roles};
use igmc_core::monitor::{Change, Oddity, Reference, Tally};
use igmc_core::random::stream;
use igmc_core::table::{Cells, Data, Table};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::{normal, runner};

const NAMES: [&str; 7] = ["size", "price", "weight", "zeros", "colour", "shop", "y"];

/// The first three go together. `colour` has 4 categories and `shop` a long tail of them. The rows of a `person`
/// share all but `zeros`.
fn columns(seed: u64, people: usize, visits: usize) -> Vec<Vec<f64>> {
    let generator = &mut stream(seed, "rows", 0);
    let mut columns = vec![Vec::new(); 8];
    for person in 0..people {
        let size = 10.0 + normal(generator);
        let (price, weight) = ((size + 0.3 * normal(generator) - 10.0).exp(), size + normal(generator));
        let colour = f64::from(generator.random_range(0..4));
        let shop = (2.0 * normal(generator) + 2.0).exp().floor();
        for _ in 0..visits {
            let zeros = if generator.random_bool(0.02) { normal(generator) } else { 0.0 };
            let row = [size, price, weight, zeros, colour, shop, normal(generator), person as f64];
            columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
        }
    }
    columns
}

fn data(columns: &[Vec<f64>]) -> Data {
    let cells = |(name, values): (&&str, &Vec<f64>)| match *name {
        "colour" | "shop" => (name.to_string(), Cells::text(values.iter().map(|value| format!("c{value}")))),
        _ => (name.to_string(), Cells::Numbers(values.clone())),
    };
    Table::new(NAMES.iter().chain(&["person"]).zip(columns).map(cells).collect()).unwrap().into()
}

struct Trained(Encoder, Reference);

impl Trained {
    fn new(seed: u64, people: usize, visits: usize) -> Self {
        let data = data(&columns(seed, people, visits));
        let (target, categorical) = (vec!["y".into()], vec!["shop".into()]);
        let roles = Roles { target, categorical, group: Some("person".into()), ..Roles::default() };
        let (encoder, encoded) = Encoder::fit(data.clone(), &roles, &runner()).unwrap();
        let reference = Reference::new(&encoder, &data, encoded.dataset.groups(), &runner()).unwrap();
        reference.check(&encoder).unwrap();
        Self(encoder, reference)
    }

    /// The columns that differ, from a batch that arrives in two parts.
    fn changes(&self, batch: &Data, exempt: &[usize]) -> Vec<(&'static str, Change)> {
        let readings = self.1.read(&self.0, batch, &runner()).unwrap();
        let (rows, [mut tally, mut rest]) =
            (Vec::from_iter(0..batch.rows()), [0, 1].map(|_| Tally::new(&self.1)));
        tally.add(&readings, &rows[..rows.len() / 3]);
        rest.add(&readings, &rows[rows.len() / 3..]);
        tally.merge(&rest);
        tally
            .drift(exempt)
            .into_iter()
            .filter_map(|drift| Some((NAMES[drift.column], drift.change?)))
            .collect()
    }
}

#[test]
fn clean_batches_seldom_raise_an_alarm_whatever_their_size_and_grouping() {
    for (trained, people, visits) in [(100, 3000, 1), (2000, 30, 1), (800, 800, 1), (100, 100, 10)] {
        let alarms = (0..100).filter(|&seed| {
            !Trained::new(seed, trained, visits)
                .changes(&data(&columns(seed + 1000, people, visits)), &[])
                .is_empty()
        });
        assert!(alarms.count() <= 3, "{trained} {people} {visits}");
    }
}

#[test]
fn copies_of_clean_rows_raise_no_alarm_but_one_repeated_row_does() {
    let trained = Trained::new(0, 2000, 1);
    let repeated = |seed, distinct| {
        let mut batch =
            data(&columns(seed, distinct, 1)).select(&Vec::from_iter((0..2000).map(|row| row % distinct)));
        batch.table = batch.table.without(&[7]);
        trained.changes(&batch, &[])
    };
    assert!((1..40).filter(|&seed| !repeated(seed, 100).is_empty()).count() <= 1);
    assert!(matches!(repeated(1, 1)[0].1, Change::Stuck { share: 1.0, .. }));
}

#[test]
fn each_fault_names_its_column_alone_and_its_kind() {
    type Case = (usize, fn(usize, f64) -> f64, fn(&Change) -> bool);
    let cases: [Case; 11] = [
        (
            0,
            |row, x| if row % 3 == 0 { 9.5 } else { x },
            |change| matches!(change, Change::Stuck { value, share: 0.25..0.34 } if value == "9.5"),
        ),
        (0, |_, _| 8.0, |change| *change == Change::Stuck { value: "8".into(), share: 1.0 }),
        (4, |_, _| 2.0, |change| *change == Change::Stuck { value: "c2".into(), share: 1.0 }),
        (0, |_, x| 2.54 * x, |change| matches!(change, Change::Rescaled { factor: 2.2..2.9, .. })),
        (1, |_, x| x / 1000.0, |change| matches!(change, Change::Rescaled { .. })),
        (2, |_, x| x + 0.6, |change| matches!(change, Change::Moved { .. }) && change.is_within_experience()),
        (
            1,
            |row, x| if row % 3 == 0 { f64::NAN } else { x },
            |change| matches!(change, Change::Missing { .. }),
        ),
        (
            2,
            |row, x| if row % 20 == 0 { -999.0 } else { x },
            |change| matches!(change, Change::Missing { .. }),
        ),
        (
            2,
            |row, x| if row % 20 == 0 { -750.0 } else { x },
            |change| matches!(change, Change::Outliers { .. }),
        ),
        (5, |_, x| x + 0.5, |change| matches!(change, Change::NewCategories { shares: [..0.1, 1.0], .. })),
        (
            4,
            |_, x| x.max(1.0),
            |change| matches!(change, Change::Mix { gainer: Some((name, _)) } if name == "c1"),
        ),
    ];
    let trained = Trained::new(0, 2000, 1);
    for (seed, (column, spoil, is_right)) in (1..).zip(cases) {
        let mut batch = columns(seed, 500, 1);
        batch[column].iter_mut().enumerate().for_each(|(row, value)| *value = spoil(row, *value));
        let found = trained.changes(&data(&batch), &[]);
        assert!(
            matches!(&found[..], [(name, change)] if *name == NAMES[column] && is_right(change)),
            "{found:?}"
        );
        // A column that is expected to move is tested only for missing values.
        let missing = batch[column][0].is_nan() || batch[column][0] == -999.0;
        assert_eq!(trained.changes(&data(&batch), &[column]).is_empty(), !missing);
    }
}

#[test]
fn of_columns_that_go_together_the_shuffled_one_is_named() {
    let trained = Trained::new(0, 2000, 1);
    for (seed, column) in (1..=12).zip((0..3).cycle()) {
        let mut batch = columns(seed, 500, 1);
        batch[column].shuffle(&mut stream(seed, "shuffle", 0));
        let found = trained.changes(&data(&batch), &[]);
        assert!(
            matches!(&found[..], [(name, Change::Combination { .. })] if *name == NAMES[column]),
            "{found:?}"
        );
    }
}

#[test]
fn a_dependence_that_training_lacked_is_noticed() {
    let mut batch = columns(1, 500, 1);
    batch[4] =
        batch[0].iter().map(|size| [9.33, 10.0, 10.67].partition_point(|cut| cut < size) as f64).collect();
    let found = Trained::new(0, 2000, 1).changes(&data(&batch), &[]);
    assert!(matches!(&found[..], [("colour", Change::Combination { .. })]), "{found:?}");
}

#[test]
fn the_first_reason_is_the_planted_value() {
    let Trained(encoder, reference) = Trained::new(0, 2000, 1);
    let mut batch =
        vec![vec![10.0; 5], vec![1.0; 5], vec![10.0; 5], vec![0.0; 5], vec![1.0; 5], vec![0.0; 5]];
    (batch[2][0], batch[4][1], batch[0][2], batch[0][3], batch[1][3]) = (100.0, 9.0, f64::NAN, 11.2, 0.3);
    let batch = data(&batch);
    let reasons = reference.reasons(&reference.read(&encoder, &batch, &runner()).unwrap(), &[0, 1, 2, 3, 4]);
    let firsts: Vec<_> =
        reasons.iter().flat_map(|own| own.first()).map(|first| (first.column, &first.oddity)).collect();
    assert!(
        matches!(
            firsts[..],
            [(2, Oddity::Outside(_)), (4, Oddity::Rare(0)), (0, Oddity::Missing(0)), (0, Oddity::Beside(1))]
        ),
        "{firsts:?}"
    );
}

#[test]
fn importance_is_each_columns_share_of_the_variance_of_a_sum() {
    let (Trained(encoder, mut reference), rows) = (Trained::new(0, 2000, 1), data(&columns(0, 2000, 1)));
    let predict = |table: Table| {
        let (size, weight) = (table.column("size")?.numbers()?, table.column("weight")?.numbers()?);
        Ok(ndarray::Array2::from_shape_fn((table.rows(), 1), |(row, _)| size[row] + weight[row]))
    };
    reference.weigh(&encoder, &reference.rows_to_weigh(&rows.table), &predict).unwrap();
    // The variances are 1 and 2.
    for (profile, share) in reference.profiles.iter().zip([1.0 / 3.0, 0.0, 2.0 / 3.0, 0.0, 0.0, 0.0]) {
        assert!((profile.importance.unwrap() - share).abs() < 0.07, "{profile:?}");
    }
}
