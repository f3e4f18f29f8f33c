//! The gradients of a convolution behind a max pool.
//!
//! In each window and channel only the winning site has a gradient, and a ReLU silences many of those.
//! Visiting the rest alone skips three quarters of the arithmetic or more, and changes no result.
#![allow(unsafe_code)]

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::{LANES, farthest, load, simd_level, store};

/// For one output channel of one image: the patches that have a gradient, and those gradients.
#[derive(Clone, Default)]
pub(crate) struct Survivors {
    patches: Vec<u32>,
    gradients: Vec<f32>,
}

/// One image's pooled gradient: window w has channels at `gradient[places[w]..]`, whose winning patches
/// start at the offsets in `winners[w * width..]`.
pub(crate) struct Pooled<'a> {
    pub gradient: &'a [f32],
    pub places: &'a [u32],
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

/// Adds to the filters' gradient (from the image) and to the image's gradient (from the filters).
pub(crate) fn backward(
    pooled: &Pooled,
    spans: &[u32],
    to_filters: Option<Flow>,
    to_image: Option<Flow>,
    survivors: &mut Survivors,
) {
    dispatch!(simd_level(), simd => by_channel(simd, pooled, spans, to_filters, to_image, survivors));
}

#[simd]
fn by_channel<S: Simd>(
    simd: S,
    pooled: &Pooled,
    spans: &[u32],
    mut to_filters: Option<Flow>,
    mut to_image: Option<Flow>,
    survivors: &mut Survivors,
) {
    // These checks cover every unchecked access below.
    let windows = pooled.places.len();
    let reach = farthest(&pooled.winners[..windows * pooled.width]) + farthest(spans) + LANES;
    assert!(to_filters.as_ref().is_none_or(|flow| reach <= flow.from.len()));
    assert!(to_image.as_ref().is_none_or(|flow| reach <= flow.into.len()));
    assert!(
        farthest(pooled.places) + pooled.channels <= pooled.gradient.len() && pooled.channels <= pooled.width
    );
    survivors.patches.resize(windows, 0);
    survivors.gradients.resize(windows, 0.0);
    let (patches, gradients) = (&mut survivors.patches[..], &mut survivors.gradients[..]);

    for channel in 0..pooled.channels {
        let mut count = 0;
        for (window, &place) in pooled.places.iter().enumerate() {
            // SAFETY: checked above, and `count <= window`. A branch here would be unpredictable.
            unsafe {
                let gradient = *pooled.gradient.get_unchecked(place as usize + channel);
                *patches.get_unchecked_mut(count) =
                    *pooled.winners.get_unchecked(window * pooled.width + channel);
                *gradients.get_unchecked_mut(count) = gradient;
                count += usize::from(gradient.to_bits() << 1 != 0);
            }
        }
        let live = (&patches[..count], &gradients[..count]);
        let mut done = 0;
        while done < spans.len() {
            let (filter, spans) = ((channel * spans.len() + done) * LANES, &spans[done..]);
            let flows = (&mut to_filters, &mut to_image);
            done += match spans.len() {
                9.. if S::f32s::LEN == LANES => visit::<S, 9>(simd, live, spans, filter, flows),
                3.. => visit::<S, 3>(simd, live, spans, filter, flows),
                _ => visit::<S, 1>(simd, live, spans, filter, flows),
            };
        }
    }
}

/// Handles `VECTORS` vectors of one filter, which stay in registers, and returns their number.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant index loops unroll into registers")]
fn visit<S: Simd, const VECTORS: usize>(
    simd: S,
    (patches, gradients): (&[u32], &[f32]),
    spans: &[u32],
    filter: usize,
    (to_filters, to_image): (&mut Option<Flow>, &mut Option<Flow>),
) -> usize {
    let spans: [usize; VECTORS] = std::array::from_fn(|vector| spans[vector] as usize);
    let mut held = [f32x16::splat(simd, 0.0); VECTORS];
    if let Some(Flow { from: image, into: filters }) = to_filters {
        for (&patch, &gradient) in patches.iter().zip(gradients) {
            for vector in 0..VECTORS {
                // SAFETY: `by_channel` checked the farthest patch plus the farthest span.
                let pixels = unsafe { &*image.as_ptr().add(patch as usize).add(spans[vector]).cast() };
                held[vector] = f32x16::load_array_ref(simd, pixels).mul_add(gradient, held[vector]);
            }
        }
        for vector in 0..VECTORS {
            let at = filter + vector * LANES;
            store(load(simd, filters, at) + held[vector], filters, at);
        }
    }
    if let Some(Flow { from: filters, into: image }) = to_image {
        for vector in 0..VECTORS {
            held[vector] = load(simd, filters, filter + vector * LANES);
        }
        let image = image.as_mut_ptr();
        for (&patch, &gradient) in patches.iter().zip(gradients) {
            for vector in 0..VECTORS {
                // SAFETY: as above.
                let pixels = unsafe { &mut *image.add(patch as usize).add(spans[vector]).cast() };
                held[vector].mul_add(gradient, f32x16::load_array_ref(simd, pixels)).store_array(pixels);
            }
        }
    }
    VECTORS
}
