use igmc_core::prediction::{NoveltyCalibration, SetCalibration};
use igmc_core::random::{Generator, stream};
use ndarray::{Array2, array};
use rand::RngExt;

use crate::{assert_close, assert_mean};

/// Two classes, with the given probabilities of class 0.
fn binary(first: &[f64]) -> Array2<f64> {
    Array2::from_shape_fn((first.len(), 2), |(row, class)| [first[row], 1.0 - first[row]][class])
}

#[test]
fn the_conformal_rank_counts_the_new_row() {
    let threshold = |rows: usize, level: f64| {
        let first: Vec<f64> = (1..=rows).map(|rank| rank as f64 / 1000.0).collect();
        SetCalibration::fit(binary(&first).view(), &vec![0; rows]).unwrap().thresholds(level)[0]
    };
    assert_eq!(threshold(8, 0.9), 0.0);
    assert_eq!(threshold(9, 0.9), 0.001);
    assert_eq!(threshold(19, 0.9), 0.002);
    assert_eq!(threshold(99, 0.55), 0.045);
}

#[test]
fn a_rare_class_is_covered_as_often_as_a_common_one() {
    // The model underrates class 1, and never prefers it.
    let sample = |generator: &mut Generator, labels: &[u32]| {
        let least = |label: u32| if label == 0 { 0.8 } else { 0.6 };
        binary(&labels.iter().map(|&label| generator.random_range(least(label)..1.0)).collect::<Vec<_>>())
    };
    let labels: Vec<u32> = (0..190).map(|row| u32::from(row < 19)).collect();
    let covered = (0..3000).map(|trial| {
        let mut generator = stream(0, "sets", trial);
        let calibration = SetCalibration::fit(sample(&mut generator, &labels).view(), &labels).unwrap();
        f64::from(calibration.sets(sample(&mut generator, &[1]).view(), 0.9)[[0, 1]])
    });
    assert_mean(covered, 0.9);
}

#[test]
fn classes_with_almost_no_rows_keep_their_column_and_stay_out_of_most_sets() {
    let mut probabilities = Array2::from_shape_fn((41, 3), |(_, class)| [0.9, 0.06, 0.04][class]);
    probabilities.row_mut(40).assign(&array![1.0, 0.0, 0.0]);
    let labels: Vec<u32> = (0..41).map(|row| u32::from(row == 40)).collect();
    let calibration = SetCalibration::fit(probabilities.view(), &labels).unwrap();
    let sets = calibration.sets(array![[0.9, 0.06, 0.04], [0.3, 0.3, 0.4]].view(), 0.9);
    assert_eq!(sets, array![[true, false, false], [false, false, true]]);
}

#[test]
fn summaries_of_many_rows_are_small_and_accurate() {
    let scores: Vec<f64> = (0..200_000).map(|rank| f64::from(rank) / 200_000.0).collect();
    let novelty = NoveltyCalibration::fit(&scores).unwrap();
    let bytes = rmp_serde::to_vec(&novelty).unwrap();
    assert!(bytes.len() < 20_000);
    assert_eq!(rmp_serde::from_slice::<NoveltyCalibration>(&bytes).unwrap(), novelty);
    let points = [0.0, 0.01, 0.5, 0.99, 0.9999, 1.0];
    points.iter().zip(novelty.novelty(&points)).for_each(|(&point, found)| assert_close(found, point, 1e-5));

    let sets = SetCalibration::fit(binary(&scores).view(), &vec![0; scores.len()]).unwrap();
    assert!((0.0496..=0.05).contains(&sets.thresholds(0.95)[0]));
}

#[test]
fn a_tie_is_not_more_familiar() {
    let novelty = NoveltyCalibration::fit(&[1.0, 2.0, 2.0, 3.0]).unwrap();
    assert_eq!(novelty.novelty(&[0.0, 1.0, 2.0, 2.5, 3.0, f64::INFINITY]), [0.0, 0.0, 0.25, 0.75, 0.75, 1.0]);
}
