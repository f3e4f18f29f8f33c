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
        // One walk for both would need both images in the nearest cache.
        if let Some(flow) = to_filters {
            walk::<_, false>(simd, survivors, &spans, flow);
        }
        if let Some(flow) = to_image {
            walk::<_, true>(simd, survivors, &spans, flow);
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
fn walk<S: Simd, const TO_IMAGE: bool>(simd: S, survivors: &Survivors, spans: &[u32], mut flow: Flow) {
    let (mut done, roomy) = (0, S::f32s::LEN == LANES);
    while done < spans.len() {
        done += match spans.len() - done {
            9.. if roomy => visit::<S, 9, TO_IMAGE>(simd, survivors, spans, done, &mut flow),
            5.. if S::f32s::LEN >= 8 => visit::<S, 5, TO_IMAGE>(simd, survivors, spans, done, &mut flow),
            4.. if S::f32s::LEN >= 8 => visit::<S, 4, TO_IMAGE>(simd, survivors, spans, done, &mut flow),
            3.. => visit::<S, 3, TO_IMAGE>(simd, survivors, spans, done, &mut flow),
            _ => visit::<S, 1, TO_IMAGE>(simd, survivors, spans, done, &mut flow),
        };
    }
}

/// Handles `VECTORS` vectors of every filter, from number `first` on, and returns their number.
#[inline(always)]
fn visit<S: Simd, const VECTORS: usize, const TO_IMAGE: bool>(
    simd: S,
    survivors: &Survivors,
    spans: &[u32],
    first: usize,
    Flow { from, into }: &mut Flow,
) -> usize {
    let offsets: [usize; VECTORS] = std::array::from_fn(|vector| spans[first + vector] as usize);
    for (channel, &count) in survivors.counts.iter().enumerate() {
        let (filter, start) = ((channel * spans.len() + first) * LANES, channel * survivors.room);
        let live = survivors.patches[start..][..count].iter().zip(&survivors.gradients[start..][..count]);
        let source = &(if TO_IMAGE { &**from } else { &**into })[filter..][..VECTORS * LANES];
        let mut held = [f32x16::splat(simd, 0.0); VECTORS];
        for vector in 0..VECTORS {
            held[vector] = load(simd, source, vector * LANES);
        }
        let (image, image_gradient) = (from.as_ptr(), into.as_mut_ptr());
        for (&patch, &gradient) in live {
            for (vector, &at) in offsets.iter().enumerate() {
                // SAFETY: `backward` checked the farthest patch plus the farthest span.
                unsafe {
                    if TO_IMAGE {
                        let pixels = image_gradient.add(patch as usize);
                        write(held[vector].mul_add(gradient, read(simd, pixels, at)), pixels, at);
                    } else {
                        held[vector] =
                            read(simd, image.add(patch as usize), at).mul_add(gradient, held[vector]);
                    }
                }
            }
        }
        if !TO_IMAGE {
            let sums = &mut into[filter..][..VECTORS * LANES];
            for vector in 0..VECTORS {
                store(held[vector], sums, vector * LANES);
            }
        }
    }
    VECTORS
}
