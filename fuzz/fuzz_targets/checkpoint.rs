//! A saved chain, as it is and with its checksum put right, so that its checks are reached.
#![no_main]

use std::sync::LazyLock;

use igmc::checkpoint::{parse, to_bytes};
use igmc::retrain::{Chain, Run};

const SEED: &[u8] = include_bytes!("../seed.chain");

static RUN: LazyLock<Run> = LazyLock::new(|| *rmp_serde::from_slice::<Chain>(&SEED[24..]).unwrap().run());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = parse("input", bytes, 0, &RUN);
    let Some(chain) = bytes.get(24..) else { return };
    let content = [&[0; 8], chain].concat();
    let sealed = [&SEED[..8], &xxhash_rust::xxh3::xxh3_64(&content).to_le_bytes(), &content].concat();
    if let Ok(chain) = parse("input", &sealed, 0, &RUN) {
        parse("input", &to_bytes(&chain, 0), 0, &RUN).unwrap();
    }
});
