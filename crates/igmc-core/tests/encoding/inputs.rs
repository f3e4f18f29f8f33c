use igmc_core::data::Dependence;
use igmc_core::encode::{Encoder, Roles};
use igmc_core::table::{Cells, Data, Table};
use ndarray::Array2;

use crate::{assert_fails, fit, numbers, roles, table, wave, words};

fn mixed() -> Vec<(&'static str, Cells)> {
    vec![
        ("colour", words(60, |row| ["red", "green", "blue"][row % 3])),
        ("flag", numbers(60, |row| f64::from(row % 4 == 0))),
        ("size", numbers(60, |row| 100.0 + (row * 7 % 60) as f64)),
        ("fixed", numbers(60, |_| 0.998)),
        ("age", numbers(60, |row| if row % 10 == 0 { f64::NAN } else { (row % 17) as f64 })),
        ("y", wave(60)),
    ]
}

fn encode_row(encoder: &Encoder, cells: &[(&str, &str)]) -> Vec<f32> {
    let row = table(cells.iter().map(|&(name, cell)| (name, Cells::text([cell]))).collect());
    encoder.features(&row.into()).unwrap().row(0).to_vec()
}

fn inputs_of(encoder: &Encoder, name: &str) -> Vec<usize> {
    encoder.columns().into_iter().find(|column| column.name == name).unwrap().inputs
}

#[test]
fn continuous_columns_come_first_and_are_standardised() {
    let (encoder, encoded) = fit(mixed(), &roles()).unwrap();
    let features = encoded.dataset.features;
    assert_eq!(features.continuous(), 2);
    let [size] = inputs_of(&encoder, "size")[..] else { panic!("one input") };
    // The sizes are 100 to 159, once each.
    let deviation = ((60.0f32 * 60.0 - 1.0) / 12.0).sqrt();
    assert!(size < 2 && (features.row(1)[size] - (107.0 - 129.5) / deviation).abs() < 1e-6);
    let widths = ["colour", "flag", "fixed", "age"].map(|name| inputs_of(&encoder, name).len());
    assert_eq!(widths, [3, 1, 0, 2]);
}

#[test]
fn what_training_never_saw_moves_an_input_that_was_always_zero() {
    let (encoder, encoded) = fit(mixed(), &roles()).unwrap();
    let features = encoded.dataset.features;
    let silent: Vec<_> = (0..encoder.shape().size())
        .filter(|&input| (0..60).all(|row| features.row(row)[input] == 0.0))
        .collect();
    let raised = |name: &str, cell: &str| {
        let mut cells =
            [("colour", "Red "), ("flag", "1"), ("size", "120"), ("fixed", "0.998"), ("age", "3")];
        cells.iter_mut().filter(|(column, _)| *column == name).for_each(|(_, old)| *old = cell);
        let row = encode_row(&encoder, &cells);
        silent.iter().map(|&input| row[input]).sum::<f32>()
    };
    assert_eq!(
        [raised("", ""), raised("age", "NA"), raised("fixed", &f64::from(0.998f32).to_string())],
        [0.0; 3]
    );
    for (name, cell) in [("colour", "mauve"), ("colour", ""), ("size", "?"), ("fixed", "1e300"), ("flag", "")]
    {
        assert_eq!(raised(name, cell), 3.0, "{name} = {cell}");
    }
    assert!(silent.len() <= 4);
}

#[test]
fn columns_are_matched_by_name_and_their_order_changes_nothing() {
    let (encoder, encoded) = fit(mixed(), &roles()).unwrap();
    let mut shuffled: Vec<_> = mixed().into_iter().rev().collect();
    assert_eq!(fit(shuffled.clone(), &roles()).unwrap().1.dataset, encoded.dataset);
    shuffled[1].0 = " AGE";
    shuffled.push(("extra", words(60, |_| "anything")));
    assert_eq!(encoder.features(&table(shuffled.clone()).into()).unwrap(), encoded.dataset.features);
    shuffled.remove(3);
    assert_fails(encoder.features(&table(shuffled).into()), &["no column `size`", "`colour`"]);
}

#[test]
fn a_column_is_read_as_it_was_in_training() {
    let code = words(30, |row| ["A", "07", "B"][row % 3]);
    let price = words(30, |row| format!("{row},5"));
    let day = words(30, |row| format!("{}/01/2024", row + 1));
    let (encoder, _) =
        fit(vec![("code", code), ("price", price), ("day", day), ("y", wave(30))], &roles()).unwrap();
    let doubtful = encode_row(&encoder, &[("code", "7"), ("price", "1,500"), ("day", "02/01/2024")]);
    assert_eq!(doubtful, encode_row(&encoder, &[("code", "07"), ("price", "1.5"), ("day", "2024-01-02")]));
    assert!(!doubtful.contains(&3.0));
}

#[test]
fn identifiers_are_left_out_and_sorted_measurements_are_not() {
    let left_out = |name: &str, cells: Cells, roles: &Roles| {
        let (encoder, encoded) =
            fit(vec![(name, cells), ("other", wave(100)), ("y", wave(100))], roles).unwrap();
        assert_eq!(
            encoded.notes.iter().any(|note| note.starts_with("left out")),
            !encoder.left_out().is_empty()
        );
        !encoder.left_out().is_empty()
    };
    let counter = || numbers(100, |row| row as f64 + 1.0);
    for name in ["PassengerId", "Unnamed: 0", "sample", "X"] {
        assert!(left_out(name, counter(), &roles()), "{name}");
    }
    assert!(left_out("customer_id", numbers(100, |row| (row * 7919 % 1009) as f64), &roles()));
    assert!(left_out("name", words(100, |row| format!("Person {}", row % 80)), &roles()));
    assert!(!left_out("day", counter(), &roles()));
    assert!(!left_out("when", numbers(100, |row| 1900.0 + row as f64), &roles()));
    assert!(!left_out("velocity", numbers(100, |row| (row * row) as f64), &roles()));
    assert!(!left_out("acid", numbers(100, |row| (row * 7919 % 1009) as f64), &roles()));
    assert!(!left_out("sample", counter(), &Roles { numeric: vec!["sample".into()], ..roles() }));
}

#[test]
fn rare_categories_share_an_input_with_new_ones() {
    let city =
        words(300, |row| if row < 10 { format!("village {row}") } else { format!("city {}", row % 2) });
    let (encoder, _) = fit(vec![("city", city), ("y", wave(300))], &roles()).unwrap();
    assert_eq!(encode_row(&encoder, &[("city", "village 4")]), [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(encode_row(&encoder, &[("city", "village 40")]), [0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn skewed_columns_are_spread_out_and_extremes_stay_ordered_and_finite() {
    let income =
        numbers(500, |row| (3.0 * igmc_core::special::normal_quantile((row as f64 + 0.5) / 500.0)).exp());
    let huge = numbers(500, |row| 1e308 * (row as f64).sin());
    let (encoder, encoded) =
        fit(vec![("income", income), ("huge", huge), ("y", wave(500))], &roles()).unwrap();
    let input = inputs_of(&encoder, "income")[0];
    // Standardised alone, the middle half of this log-normal would span 0.01.
    assert!(encoded.dataset.features.row(375)[input] - encoded.dataset.features.row(125)[input] > 1.0);

    let (plain, _) = fit(vec![("income", wave(50)), ("y", wave(50))], &roles()).unwrap();
    for (encoder, input) in [(encoder, input), (plain, 0)] {
        let values = ["-1e308", "-1e6", "0", "1e6", "1e12", "1e308"];
        let inputs =
            values.map(|value| encode_row(&encoder, &[("income", value), ("huge", "-1.7e308")])[input]);
        assert!(
            inputs.is_sorted_by(|a, b| a < b) && inputs.iter().all(|input| input.abs() < 1e4),
            "{inputs:?}"
        );
    }
}

#[test]
fn groups_and_weights_are_not_inputs_and_time_is() {
    let columns = || {
        let weight = numbers(6, |row| [1.0, 0.0, 2.0, 3.0, 9.0, 2.0][row]);
        let y = numbers(6, |row| if row == 4 { f64::NAN } else { row as f64 / 7.0 });
        vec![
            ("g", words(6, |row| ["b", "a"][row % 2])),
            ("w", weight),
            ("t", numbers(6, |row| row as f64)),
            ("y", y),
        ]
    };
    let grouped = Roles { group: Some("g".into()), weight: Some("w".into()), ..roles() };
    let (encoder, encoded) = fit(columns(), &grouped).unwrap();
    assert_eq!((encoder.offered(), &encoded.rows[..]), (&["t".to_owned()][..], &[0, 2, 3, 5][..]));
    assert_eq!(encoded.dataset.weights, Some(vec![0.5, 1.0, 1.5, 1.0]));
    assert_eq!(encoded.dataset.dependence, Dependence::Groups(vec![0, 0, 1, 1]));
    assert_eq!(encoded.notes.len(), 2, "{:?}", encoded.notes);
    assert_eq!(encoder.training_set(&table(columns()).into()).unwrap(), encoded.dataset);

    let (encoder, encoded) = fit(columns(), &Roles { time: Some("t".into()), ..roles() }).unwrap();
    assert_eq!(encoded.dataset.dependence, Dependence::Time(vec![0.0, 1.0, 2.0, 3.0, 5.0]));
    assert_eq!(inputs_of(&encoder, "t").len(), 1);
}

#[test]
fn a_matrix_in_either_order_encodes_as_its_table_does() {
    let value = |(row, column): (usize, usize)| {
        if row == column { f64::NAN } else { ((row + 1) * (column + 2) % 11) as f64 }
    };
    let matrix = Array2::from_shape_fn((300, 5), value);
    let data =
        Data::from(Table::from_matrix(matrix.view())).with_labels(table(vec![("y", wave(300))])).unwrap();
    let (encoder, encoded) =
        Encoder::fit(data, &Roles::default(), &igmc_core::Runner::new(Some(2)).unwrap()).unwrap();
    let fortran = matrix.t().as_standard_layout().into_owned().reversed_axes();
    for matrix in [&matrix, &fortran] {
        assert_eq!(encoder.matrix_features(matrix.view()).unwrap(), encoded.dataset.features);
    }
    assert_fails(encoder.matrix_features(Array2::zeros((1, 4)).view()), &["4 columns", "5"]);
    assert_fails(encoder.matrix_features(Array2::from_elem((1, 5), f64::INFINITY).view()), &["not finite"]);
}
