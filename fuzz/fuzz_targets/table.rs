//! Delimited text and JSON, through to the encoded rows.
#![no_main]

use igmc::encode::{Encoder, Roles};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Other formats are their libraries' to parse.
    if [&b"PAR1"[..], b"PK", b"\x89PNG", b"\xff\xd8", b"\x93NUMPY", b"\x1f\x8b"]
        .iter()
        .any(|magic| bytes.starts_with(magic))
    {
        return;
    }
    let purpose = igmc::read::Purpose { every_row: bytes.len() % 2 == 0, ..Default::default() };
    let Ok(data) = igmc_fuzz::read(bytes.into(), &Default::default(), &purpose) else { return };
    let roles =
        Roles { target: data.table.names().last().cloned().into_iter().collect(), ..Roles::default() };
    let runner = &*igmc_fuzz::RUNNER;
    if let Ok((encoder, encoded)) = runner.install(|| Encoder::fit(data.clone(), &roles, runner)) {
        encoder.check().unwrap();
        assert_eq!(encoder.training_set(&data.select(&encoded.rows)).unwrap(), encoded.dataset);
    }
});
