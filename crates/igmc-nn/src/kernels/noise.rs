//! Random numbers in bulk: sixteen xoshiro128+ generators (Blackman and Vigna 2021) side by side.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use rand::{RngExt, SeedableRng};

use super::{LANES, math, simd_level};
use crate::random::Generator;

/// A fast source of `f32` noise.
#[derive(Clone, Debug)]
pub struct Noise([[u32; LANES]; 4]);

impl Noise {
    /// The stream of a seed, such as one from [`derive_seed`](crate::random::derive_seed).
    pub fn new(seed: u64) -> Self {
        Self(Generator::seed_from_u64(seed).random())
    }

    /// Fills `values` with draws from the uniform distribution on (0, 1).
    pub fn fill_uniform(&mut self, values: &mut [f32]) {
        dispatch!(simd_level(), simd => fill::<_, false>(simd, self, values));
    }

    /// Fills `values` with standard normal draws.
    pub fn fill_normal(&mut self, values: &mut [f32]) {
        dispatch!(simd_level(), simd => fill::<_, true>(simd, self, values));
    }

    /// Continues from where a kernel stopped drawing.
    #[inline(always)]
    pub fn resume<S: Simd>(&mut self, lanes: NoiseLanes<S>) {
        self.0 = lanes.0.map(u32x16::to_array);
    }

    /// The rest of the stream, for a kernel that draws as it goes.
    #[inline(always)]
    pub fn lanes<S: Simd>(&self, simd: S) -> NoiseLanes<S> {
        NoiseLanes(self.0.map(|words| u32x16::load_array(simd, words)))
    }
}

#[simd]
fn fill<S: Simd, const NORMAL: bool>(simd: S, noise: &mut Noise, values: &mut [f32]) {
    let mut lanes = noise.lanes(simd);
    let (pairs, rest) = values.as_chunks_mut::<{ 2 * LANES }>();
    let mut spare = [[0.0; 2 * LANES]];
    let pairs = pairs.iter_mut().chain(&mut spare[..usize::from(!rest.is_empty())]);
    if NORMAL {
        lanes.with_normal_pairs(pairs, store_pair);
    } else {
        for pair in pairs {
            store_pair(pair, [lanes.uniform(), lanes.uniform()]);
        }
    }
    let count = rest.len();
    rest.copy_from_slice(&spare[0][..count]);
    noise.resume(lanes);
}

#[inline(always)]
fn store_pair<S: Simd>(place: &mut [f32; 2 * LANES], [first, second]: [f32x16<S>; 2]) {
    first.store_slice(&mut place[..LANES]);
    second.store_slice(&mut place[LANES..]);
}

/// [`Noise`] held in registers.
pub struct NoiseLanes<S: Simd>([u32x16<S>; 4]);

impl<S: Simd> NoiseLanes<S> {
    /// Random words. Their highest bits are the best.
    #[inline(always)]
    pub fn word(&mut self) -> u32x16<S> {
        let [a, b, c, d] = &mut self.0;
        let (word, shifted) = (*a + *d, *b << 9);
        *c ^= *a;
        *d ^= *b;
        *b ^= *c;
        *a ^= *d;
        *c ^= shifted;
        *d = (*d << 11) | (*d >> 21);
        word
    }

    /// Draws from the uniform distribution on (0, 1).
    #[inline(always)]
    pub fn uniform(&mut self) -> f32x16<S> {
        // An odd 24-bit integer is exact in an f32, and gives neither 0 nor 1.
        let odd: i32x16<S> = ((self.word() >> 8) | 1).bitcast();
        odd.to_float::<f32x16<S>>() * (1.0 / (1 << 24) as f32)
    }

    /// Two vectors of standard normal draws, by Box and Muller (1958).
    #[inline(always)]
    pub fn normal_pair(&mut self) -> [f32x16<S>; 2] {
        cartesian(self.polar())
    }

    /// Calls `visit` with each of `items` and its [`normal_pair`](Self::normal_pair).
    ///
    /// Each pair is begun while the last is finished, since one alone is too long a chain to keep the core busy.
    #[inline(always)]
    pub fn with_normal_pairs<T>(
        &mut self,
        mut items: impl Iterator<Item = T>,
        mut visit: impl FnMut(T, [f32x16<S>; 2]),
    ) {
        let Some(mut item) = items.next() else { return };
        let mut begun = self.polar();
        for next in items {
            let pair = cartesian(std::mem::replace(&mut begun, self.polar()));
            visit(std::mem::replace(&mut item, next), pair);
        }
        visit(item, cartesian(begun));
    }

    /// A squared radius, and an angle in turns.
    #[inline(always)]
    fn polar(&mut self) -> (f32x16<S>, f32x16<S>) {
        (math::ln(self.uniform()) * -2.0, self.uniform())
    }
}

#[inline(always)]
fn cartesian<S: Simd>((square, turns): (f32x16<S>, f32x16<S>)) -> [f32x16<S>; 2] {
    let (radius, (sine, cosine)) = (square.sqrt(), math::sin_cos(turns));
    [radius * sine, radius * cosine]
}
