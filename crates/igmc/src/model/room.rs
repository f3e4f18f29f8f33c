//! Estimates of the memory that a fit takes, made before any of it is allocated.

use crate::encode::Encoder;
use crate::methods::Method;
use crate::nn::{Layer, Network, parse_layers};
use crate::settings::FitSettings;
use crate::{Result, memory};

fn encoded_bytes(encoder: &Encoder, rows: usize) -> usize {
    rows.saturating_mul(encoder.shape().size()).saturating_mul(4)
}

pub(super) fn ensure_for_rows(encoder: &Encoder, rows: usize) -> Result<()> {
    memory::ensure(encoded_bytes(encoder, rows), "the encoded rows")
}

pub(super) fn ensure_for_fit(
    encoder: &Encoder,
    rows: usize,
    settings: &FitSettings,
    threads: usize,
) -> Result<()> {
    let outputs = encoder.output_names().len();
    // The default networks are at least this large. A network that is not valid is the fit's to refuse.
    let hidden =
        settings.net.as_deref().unwrap_or(if encoder.shape().is_image() { "linear" } else { "dense:64" });
    let layers =
        [parse_layers(hidden, Layer::Relu).unwrap_or_default(), vec![Layer::Dense { units: outputs }]];
    let weights =
        Network::new(encoder.shape(), &layers.concat()).map_or(0, |network| network.parameter_count());
    let is_single = settings.method == Method::Map || settings.preset.is_some();
    let members = settings.members.unwrap_or(if is_single { 1 } else { 8 }).min(256);
    // Each member keeps its weights and its curvature, and they are copied once more to be saved. One in
    // training also has gradients, the optimiser's moments, and weights laid out for the kernels.
    let networks = weights.saturating_mul(4 * (4 * members + 6 * threads.min(members)));
    let held_out = 16 * rows.min(200_000) * outputs;
    let what = format!(
        "this fit (rows: {rows}, outputs: {outputs}, members: {members}, weights in each: {weights})"
    );
    memory::ensure(encoded_bytes(encoder, rows).saturating_add(networks).saturating_add(held_out), &what)
}
