//! Elementary functions on vectors, good to a few units in the last place of an `f32`.

use std::f32::consts::{LN_2, LOG2_E, TAU};

use fearless_simd::{f32x16, i32x16, prelude::*};

/// Horner's rule, from the highest power down.
#[inline(always)]
pub fn polynomial<S: Simd, const TERMS: usize>(x: f32x16<S>, coefficients: [f32; TERMS]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// eˣ, with x clamped to ±80 so that the result is neither infinite nor subnormal.
#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // ln 2 in two parts, the first of which has an exact product with any exponent.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
    // Adding 1.5 × 2²³ rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.max(-80.0).min(80.0);
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let exponent = shifted - ROUNDER;
    let rest = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, x));
    let series = polynomial(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    f32x16::from_bits(series.to_bits() + (shifted.to_bits() << 23))
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // x = 2ᵉm with m in [√½, √2), and ln m = 2 atanh((m − 1)/(m + 1)).
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: f32x16<S> = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(ratio * ratio, [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0]);
    exponent.to_float::<f32x16<S>>().mul_add(LN_2, ratio * series)
}

/// 1/(1 + e⁻ˣ).
#[inline(always)]
pub fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // Stopping at e⁻⁴⁰ keeps later products clear of the subnormal range, which is slow.
    (exp((-x).min(40.0)) + 1.0).recip()
}

/// The sine and cosine of an angle given in whole turns.
#[inline(always)]
pub fn sin_cos<S: Simd>(turns: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    // Reflect into the half turn around 0, which keeps the sine and negates the cosine.
    let near = turns - turns.round_ties_even();
    let reflected = near.abs().simd_gt(0.25);
    let angle = reflected.select(f32x16::splat(turns.simd, 0.5).copysign(near) - near, near) * TAU;
    let square = angle * angle;
    let sine = polynomial(
        square,
        [-1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0],
    );
    let cosine =
        polynomial(square, [-1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0]);
    (sine * angle, reflected.select(-cosine, cosine))
}
