//! Sums that vectorise.

/// Σᵢ Πₖ factors\[k\]\[i\], in lanes so that it vectorises.
#[inline(always)]
pub(super) fn sum_of_products<const K: usize>(factors: [&[f32]; K]) -> f32 {
    const LANES: usize = 32;
    let parts = factors.map(<[f32]>::as_chunks::<LANES>);
    let mut sums = [0.0; LANES];
    for group in 0..parts[0].0.len() {
        let groups = parts.map(|(groups, _)| &groups[group]);
        sums =
            std::array::from_fn(|lane| sums[lane] + groups.iter().map(|group| group[lane]).product::<f32>());
    }
    let rest = (0..parts[0].1.len()).map(|at| parts.iter().map(|(_, rest)| rest[at]).product::<f32>());
    sums.iter().sum::<f32>() + rest.sum::<f32>()
}
