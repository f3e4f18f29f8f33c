use igmc_core::random::stream;
use igmc_core::special::{Beta, Gamma, StudentT, dirichlet_draw, ln_gamma_draw, normal_cdf, normal_quantile};
use rand::RngExt;

use crate::{assert_close, assert_mean, parse, reference};

/// `functions` gives the quantile at a level and the CDF at a point, for some shapes.
fn assert_matches_scipy(family: &str, functions: impl Fn(&[f64], f64, f64) -> (f64, f64)) {
    for row in parse::<Vec<Vec<f64>>>(&reference(family)) {
        let (shapes, &[level, x, cdf]) = row.split_last_chunk().unwrap();
        let (quantile, found) = functions(shapes, level, x);
        assert!((quantile - x).abs() <= 1e-8 * x.abs() + 1e-300, "{family} {row:?}: quantile {quantile}");
        assert!((found - cdf).abs() <= 1e-10 + 1e-9 * cdf, "{family} {row:?}: CDF {found}");
    }
}

#[test]
fn cdfs_and_quantiles_match_scipy_at_every_scale_of_shape() {
    assert_matches_scipy("normal", |_, p, x| (normal_quantile(p), normal_cdf(x)));
    assert_matches_scipy("gamma", |s, p, x| (Gamma::new(s[0]).quantile(p), Gamma::new(s[0]).cdf(x)));
    assert_matches_scipy("student", |s, p, x| (StudentT::new(s[0]).quantile(p), StudentT::new(s[0]).cdf(x)));
    assert_matches_scipy("beta", |s, p, x| (Beta::new(s[0], s[1]).quantile(p), Beta::new(s[0], s[1]).cdf(x)));
}

#[test]
fn beta_quantiles_invert_the_cdf_for_random_shapes() {
    let mut generator = stream(0, "shapes", 0);
    for case in 0..40_000 {
        let exponents = if case % 2 == 0 { -30.0..12.0 } else { -2.0..3.0 };
        let [a, b] = [(); 2].map(|()| 10_f64.powf(generator.random_range(exponents.clone())));
        let tail = 10_f64.powf(generator.random_range(-8.0..0.0));
        let p = if case % 4 < 2 { tail } else { 1.0 - tail };
        let beta = Beta::new(a, b);
        let x = beta.quantile(p);
        let slack = 1e-9 * x.min(1.0 - x) + 4.0 * f64::EPSILON * x + 1e-300;
        let (below, above) = (beta.cdf(x - slack), beta.cdf(x + slack));
        assert!(
            below <= p + 1e-9 && p - 1e-9 <= above,
            "Beta({a}, {b}) at {p}: {x} has CDF {below} to {above}"
        );
    }
}

#[test]
fn the_ends_of_the_support_are_exact() {
    let (beta, gamma, student) = (Beta::new(2.0, 3.0), Gamma::new(2.0), StudentT::new(4.0));
    assert_eq!([beta.quantile(0.0), beta.quantile(1.0), beta.cdf(-1.0), beta.cdf(2.0)], [0.0, 1.0, 0.0, 1.0]);
    assert_eq!([Beta::new(0.0, 5.0).quantile(0.99), Beta::new(5.0, 0.0).quantile(0.01)], [0.0, 1.0]);
    assert_eq!([gamma.cdf(0.0), gamma.cdf(f64::INFINITY), gamma.quantile(1.0)], [0.0, 1.0, f64::INFINITY]);
    assert_eq!([student.cdf(f64::NEG_INFINITY), student.cdf(0.0), student.cdf(1e200)], [0.0, 0.5, 1.0]);
    assert_eq!([student.quantile(0.5), student.quantile(0.0)], [0.0, f64::NEG_INFINITY]);
    assert_close(StudentT::new(f64::INFINITY).quantile(0.975), normal_quantile(0.975), 1e-9);
}

#[test]
fn log_gamma_draws_have_the_right_moments_where_plain_draws_underflow() {
    let mut generator = stream(1, "gamma", 0);
    // As the shape vanishes, −shape · ln G tends to a unit exponential.
    let tiny: Vec<f64> = (0..20_000).map(|_| -1e-30 * ln_gamma_draw(1e-30, &mut generator)).collect();
    assert_mean(tiny.iter().copied(), 1.0);
    assert_mean(tiny.iter().map(|x| (x - 1.0).powi(2)), 1.0);
    for shape in [0.3, 1.0, 7.0, 1e9] {
        let draws: Vec<f64> = (0..20_000).map(|_| ln_gamma_draw(shape, &mut generator).exp()).collect();
        assert_mean(draws.iter().copied(), shape);
        assert_mean(draws.iter().map(|x| (x - shape).powi(2)), shape);
    }
}

#[test]
fn dirichlet_draws_have_the_right_moments_at_any_concentration() {
    let mut generator = stream(2, "dirichlet", 0);
    for total in [1e-30, 0.5, 1e9] {
        let draws = (0..20_000).map(|_| {
            let mut draw = [0.0; 3];
            dirichlet_draw(&[0.3 * total, 0.0, 0.7 * total], &mut generator, &mut draw);
            assert_eq!(draw[1], 0.0);
            draw[0]
        });
        let draws: Vec<f64> = draws.collect();
        assert_mean(draws.iter().copied(), 0.3);
        assert_mean(draws.iter().map(|p| (p - 0.3).powi(2)), 0.21 / (total + 1.0));
    }
}
