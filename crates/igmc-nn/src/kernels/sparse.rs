//! The gradients of a convolution behind a max pool.
//!
//! In each window and channel only the winning site has a gradient, and a ReLU silences many of those.
//! Visiting the rest alone skips three quarters of the arithmetic or more, and changes no result.
#![allow(unsafe_code)]
#![allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::reshape::transposed;
use super::unchecked::{read, write};
use super::{LANES, Offsets, load, padded, simd_level, store};

/// One image's pooled gradient. Window w has its channels at `gradient[places[w]..]`, and their winning
/// patches start at `origins[w]` plus the offsets in `winners[w * width..]`.
#[derive(Clone, Copy)]
pub(crate) struct Pooled<'a> {
    pub gradient: &'a [f32],
    pub places: Offsets<'a>,
    pub origins: Offsets<'a>,
    pub winners: &'a [u32],
    pub width: usize,
    pub channels: usize,
}

/// An image and a filter bank, one of which is read while the other receives a gradient.
/// Filters are channel × patch, and vector v of a patch lies `spans[v]` after the patch's start.
#[derive(Default)]
pub(crate) struct Flow<'a> {
    pub from: &'a [f32],
    pub into: &'a mut [f32],
}

/// For each channel of one image: the patches that have a gradient, and those gradients.
#[derive(Clone, Default)]
pub(crate) struct Survivors {
    /// Channel × `room`, of which the first `counts[channel]` are used.
    patches: Vec<u32>,
    gradients: Vec<f32>,
    room: usize,
    counts: Vec<usize>,
}

/// Adds to the filters' gradient (from the image) and to the image's gradient (from the filters).
pub(crate) fn backward(
    pooled: &Pooled,
    spans: Offsets,
    to_filters: Option<Flow>,
    to_image: Option<Flow>,
    survivors: &mut Survivors,
) {
    dispatch!(simd_level(), simd => {
        // These checks cover every unchecked access below.
        let reach = find_survivors(simd, pooled, survivors) + spans.farthest() + LANES;
        assert!(to_filters.as_ref().is_none_or(|flow| reach <= flow.from.len()));
        assert!(to_image.as_ref().is_none_or(|flow| reach <= flow.into.len()));
        match (to_filters, to_image) {
            (Some(filters), Some(image)) => walk::<_, true, true>(simd, survivors, &spans, filters, image),
            (Some(filters), None) => walk::<_, true, false>(simd, survivors, &spans, filters, Flow::default()),
            (None, Some(image)) => walk::<_, false, true>(simd, survivors, &spans, Flow::default(), image),
            (None, None) => {}
        }
    });
}

/// Takes 16 windows by 16 channels at a time, without a branch. Returns a bound on the patches' offsets.
#[inline(never)]
#[simd]
fn find_survivors<S: Simd>(simd: S, pooled: &Pooled, survivors: &mut Survivors) -> usize {
    let Survivors { patches, gradients, room, counts } = survivors;
    *room = padded(pooled.places.len());
    patches.resize(patches.len().max(pooled.width * *room), 0);
    gradients.resize(patches.len(), 0.0);
    counts.clear();
    let (zero, mut farthest) = (f32x16::splat(simd, 0.0), u32x16::splat(simd, 0));
    for channel in (0..pooled.width).step_by(LANES) {
        let mut ends = [0; LANES];
        for first in (0..pooled.places.len()).step_by(LANES) {
            let [mut slopes, mut starts] = [[zero; LANES]; 2];
            for (window, &place) in pooled.places[first..].iter().take(LANES).enumerate() {
                slopes[window] = load(simd, pooled.gradient, place as usize + channel);
                let winners = &pooled.winners[(first + window) * pooled.width + channel..][..LANES];
                let start = u32x16::from_slice(simd, winners) + pooled.origins[first + window];
                (starts[window], farthest) = (start.bitcast(), farthest.max(start));
            }
            let (slopes, starts) = (transposed(slopes), transposed(starts));
            for lane in 0..LANES {
                let (alive, at) = (slopes[lane].simd_ne(0.0), (channel + lane) * *room + ends[lane]);
                store(slopes[lane].compress(alive), gradients, at);
                starts[lane].compress(alive).to_bits().store_slice(&mut patches[at..at + LANES]);
                ends[lane] += alive.to_bitmask().count_ones() as usize;
            }
        }
        counts.extend(ends);
    }
    counts.truncate(pooled.channels);
    farthest.reduce_max() as usize
}

/// Takes the filters a few vectors at a time, which stay in registers while a channel's patches are visited.
#[inline(never)]
#[simd]
fn walk<S: Simd, const FILTERS: bool, const IMAGE: bool>(
    simd: S,
    survivors: &Survivors,
    spans: &[u32],
    mut to_filters: Flow,
    mut to_image: Flow,
) {
    let (mut done, roomy) = (0, S::f32s::LEN == LANES);
    while done < spans.len() {
        let flows = (&mut to_filters, &mut to_image);
        done += match spans.len() - done {
            9.. if roomy => visit::<S, 9, FILTERS, IMAGE>(simd, survivors, spans, done, flows),
            5.. if roomy => visit::<S, 5, FILTERS, IMAGE>(simd, survivors, spans, done, flows),
            3.. => visit::<S, 3, FILTERS, IMAGE>(simd, survivors, spans, done, flows),
            _ => visit::<S, 1, FILTERS, IMAGE>(simd, survivors, spans, done, flows),
        };
    }
}

/// Handles `VECTORS` vectors of every filter, from number `first` on, and returns their number.
#[inline(always)]
fn visit<S: Simd, const VECTORS: usize, const FILTERS: bool, const IMAGE: bool>(
    simd: S,
    survivors: &Survivors,
    spans: &[u32],
    first: usize,
    (to_filters, to_image): (&mut Flow, &mut Flow),
) -> usize {
    let offsets: [usize; VECTORS] = std::array::from_fn(|vector| spans[first + vector] as usize);
    let (image, image_gradient) = (to_filters.from.as_ptr(), to_image.into.as_mut_ptr());
    for (channel, &count) in survivors.counts.iter().enumerate() {
        let (filter, live) = ((channel * spans.len() + first) * LANES, channel * survivors.room);
        let [mut sums, mut weights] = [[f32x16::splat(simd, 0.0); VECTORS]; 2];
        if IMAGE {
            let filter = &to_image.from[filter..][..VECTORS * LANES];
            for vector in 0..VECTORS {
                weights[vector] = load(simd, filter, vector * LANES);
            }
        }
        for (&patch, &gradient) in survivors.patches[live..][..count].iter().zip(&survivors.gradients[live..])
        {
            let (pixels, slopes) =
                (image.wrapping_add(patch as usize), image_gradient.wrapping_add(patch as usize));
            for (vector, &at) in offsets.iter().enumerate() {
                // SAFETY: `backward` checked the farthest patch plus the farthest span.
                unsafe {
                    if FILTERS {
                        sums[vector] = read(simd, pixels, at).mul_add(gradient, sums[vector]);
                    }
                    if IMAGE {
                        write(weights[vector].mul_add(gradient, read(simd, slopes, at)), slopes, at);
                    }
                }
            }
        }
        if FILTERS {
            let filter = &mut to_filters.into[filter..][..VECTORS * LANES];
            for vector in 0..VECTORS {
                store(load(simd, filter, vector * LANES) + sums[vector], filter, vector * LANES);
            }
        }
    }
    VECTORS
}
