//! The model file, as it is and with its checksum put right, so that the content is reached and used.
#![no_main]

use igmc::Model;
use igmc::prediction::ColumnSettings;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Model::from_bytes(bytes);
    let Some(content) = bytes.get(28..) else { return };
    let (length, checksum) = (content.len() as u64, xxhash_rust::xxh3::xxh3_64(content));
    let sealed = [&bytes[..12], &length.to_le_bytes(), &checksum.to_le_bytes(), content].concat();
    let Ok(model) = Model::from_bytes(&sealed) else { return };
    model.facts();
    let (encoder, runner) = (model.encoder(), &*igmc_fuzz::RUNNER);
    let width = encoder.image_shape().map_or(encoder.offered().len(), |shape| shape.size());
    let rows = ndarray::Array2::from_elem((2, width.min(1 << 16)), 0.5);
    let _ = runner.install(|| {
        model.predict_matrix(rows.view(), runner)?.columns(
            encoder.output_names(),
            &ColumnSettings::default(),
            runner,
        )
    });
});
