use igmc_core::prediction::{
    ClassDraws, Column, ColumnSettings, ColumnValues, Dirichlet, Mixture, Prediction, SetCalibration,
};
use ndarray::{Array2, Array3, array};

use crate::{assert_close, runner};

fn columns(
    prediction: &Prediction,
    names: &[&str],
    settings: ColumnSettings,
) -> igmc_core::Result<Vec<Column>> {
    prediction.columns(&names.iter().map(ToString::to_string).collect::<Vec<_>>(), &settings, &runner())
}

fn headings(columns: &[Column]) -> String {
    columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(" ")
}

fn cell(columns: &[Column], name: &str, row: usize) -> String {
    match &columns.iter().find(|column| column.name == name).unwrap().values {
        ColumnValues::Numbers(values) => values[row].to_string(),
        ColumnValues::Labels { codes, names } => names[codes[row] as usize].clone(),
    }
}

fn number(columns: &[Column], name: &str, row: usize) -> f64 {
    cell(columns, name, row).parse().unwrap()
}

#[test]
fn a_dirichlet_gives_every_class_column() {
    let held_out = Array2::from_shape_fn((40, 2), |(row, class)| if row % 2 == class { 0.3 } else { 0.7 });
    let labels: Vec<u32> = (0..40).map(|row| row % 2).collect();
    let mean = array![[0.5, 0.5], [1e-20, 1.0], [0.01, 0.99]];
    let prediction = Prediction {
        novelty: Some(vec![0.1, 0.2, 0.3]),
        set_calibration: Some(SetCalibration::fit(held_out.view(), &labels).unwrap()),
        ..Prediction::new(Dirichlet { mean, share: array![1.0 / 3.0, 0.5, 0.9] })
    };
    let settings =
        ColumnSettings { per_class: true, positive: Some("no".into()), level: 0.9, ..Default::default() };
    let found = columns(&prediction, &["no", "yes"], settings).unwrap();
    assert_eq!(
        headings(&found),
        "prediction probability lower upper aleatoric_var epistemic_var total_var epistemic_share entropy \
         mutual_information novelty set p_no p_yes u_no u_yes"
    );
    // The first row is Beta(1, 1).
    for (name, expected) in [("lower", 0.05), ("upper", 0.95), ("total_var", 0.5), ("u_no", 1.0 / 3.0)] {
        assert_close(number(&found, name, 0), expected, 1e-10);
    }
    assert_eq!([0, 1].map(|row| cell(&found, "set", row)), ["no|yes", "yes"]);
    assert_eq!(cell(&found, "prediction", 1), "yes");
    assert_close(number(&found, "epistemic_var", 1), 1e-20, 1e-30);
    assert_eq!([number(&found, "probability", 2), number(&found, "upper", 2)], [0.01, 0.01]);
}

#[test]
fn a_point_estimate_has_no_epistemic_columns() {
    let classes = Prediction::new(ClassDraws::point(array![[0.2, 0.8]]));
    let found =
        columns(&classes, &["a", "b"], ColumnSettings { per_class: true, ..Default::default() }).unwrap();
    assert_eq!(headings(&found), "prediction probability aleatoric_var total_var entropy p_a p_b");
    let numbers = Prediction::new(Mixture::normal(array![[1.0]], array![[4.0]]));
    for prediction in [numbers.select(&[]), numbers] {
        let found = columns(&prediction, &["y"], ColumnSettings::default()).unwrap();
        assert_eq!(headings(&found), "prediction lower upper aleatoric_var total_var");
    }
}

#[test]
fn several_targets_get_their_own_columns_in_row_order() {
    let shape = (20_000, 2, 1);
    let prediction = Prediction::new(Mixture {
        location: Array3::from_shape_fn(shape, |(row, _, _)| row as f64),
        noise_variance: Array3::from_elem(shape, 4.0),
        mean_variance: Some(Array3::from_elem(shape, 1.0)),
        weights: vec![1.0],
        degrees_of_freedom: vec![None, Some(5.0)],
    });
    let found = columns(&prediction, &["u", "v"], ColumnSettings::default()).unwrap();
    assert_close(number(&found, "upper_u", 19_999), 19_999.0 + 1.959_963_985 * 5_f64.sqrt(), 1e-8);
    assert_close(number(&found, "lower_v", 0), -2.570_581_836 * 3_f64.sqrt(), 1e-8);
    assert_close(number(&found, "mean_upper_u", 0), 1.959_963_985, 1e-8);
    assert_close(number(&found, "mean_upper_v", 0), 2.570_581_836 * 0.6_f64.sqrt(), 1e-8);
    assert_eq!(number(&found, "epistemic_share_v", 9_000), 0.2);
}

#[test]
fn bad_settings_say_what_would_work() {
    let prediction = Prediction::new(ClassDraws::point(array![[0.2, 0.8]]));
    let fault = |settings| columns(&prediction, &["a", "b"], settings).unwrap_err().to_string();
    assert!(fault(ColumnSettings { level: 95.0, ..Default::default() }).contains("such as 0.95"));
    assert!(
        fault(ColumnSettings { positive: Some("c".into()), ..Default::default() }).contains("are `a`, `b`")
    );
}
