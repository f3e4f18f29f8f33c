use igmc_core::data::{Dataset, Dependence};
use igmc_core::internal::Folds;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{normals, regression};

fn rows_of(values: &[f32], dependence: Dependence) -> Dataset {
    Dataset { dependence, ..regression(values, values.iter().copied()) }
}

/// Every member learns from some rows and leaves some out, and treats rows with one key alike.
fn assert_unparted(data: &Dataset, members: usize, seed: u64, key: impl Fn(usize) -> usize) {
    let folds = Folds::new(data, members, seed).unwrap();
    for member in 0..members {
        let (learned, held) = (folds.training_rows(member), folds.held_out_rows(member));
        assert!(!learned.is_empty() && !held.is_empty() && learned.len() + held.len() == data.rows());
        assert!(held.iter().all(|&out| learned.iter().all(|&row| key(row) != key(out))));
    }
    if members >= 6 {
        assert_eq!(
            folds.held_out_sets(members, usize::MAX).iter().map(|set| set.rows.len()).sum::<usize>(),
            data.rows()
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn copies_groups_and_times_stay_together(units in 2..60_usize, copies in 1..4_usize, members in 1..12_usize, seed in 0..100_u64) {
        let (rows, key) = (units * copies, |row: usize| row % units);
        assert_unparted(&rows_of(&normals(units, seed).repeat(copies), Dependence::None), members, seed, key);
        let groups = Dependence::Groups((0..rows).map(|row| key(row) as u32).collect());
        assert_unparted(&rows_of(&normals(rows, seed), groups), members, seed, key);
        let times = Dependence::Time((0..rows).map(|row| key(row) as f64).collect());
        assert_unparted(&rows_of(&normals(rows, seed), times), members, seed, key);
    }
}

#[test]
fn many_copies_stay_together_even_across_groups() {
    assert_unparted(&rows_of(&normals(40, 0).repeat(10), Dependence::None), 8, 0, |row| row % 40);
    let groups = Dependence::Groups((0..200).map(|row| row / 5).collect());
    assert_unparted(&rows_of(&normals(100, 0).repeat(2), groups), 8, 0, |row| row % 100 / 5);
}

#[test]
fn the_latest_rows_are_the_test() {
    let data = rows_of(&normals(100, 0), Dependence::Time((0..100).rev().map(f64::from).collect()));
    assert_eq!(Folds::train_and_test(&data, 0).unwrap().1, (0..20).collect::<Vec<_>>());
}

#[test]
fn one_group_is_refused() {
    let error = Folds::new(&rows_of(&normals(20, 0), Dependence::Groups(vec![3; 20])), 8, 0).unwrap_err();
    assert!(error.to_string().contains("same group"));
}
