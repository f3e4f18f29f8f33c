//! Randomness keyed by seed, purpose and draw, so that no result depends on which thread ran it.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The generator behind every draw. Its output is fixed across releases of `rand`.
pub type Generator = rand::rngs::Xoshiro256PlusPlus;

/// The seed of draw number `index` for `purpose`, independent of every other pair.
pub fn derive_seed(seed: u64, purpose: &str, index: u64) -> u64 {
    xxh3_64_with_seed(&index.to_le_bytes(), xxh3_64_with_seed(purpose.as_bytes(), seed))
}

/// The generator of draw number `index` for `purpose`.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Generator {
    Generator::seed_from_u64(derive_seed(seed, purpose, index))
}
