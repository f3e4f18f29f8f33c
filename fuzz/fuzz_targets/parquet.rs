//! Parquet's types and its Arrow schema, as a model reads them and as they are copied.
#![no_main]

use igmc::read::Purpose;

// The reader turns its library's panics into errors, so only a panic that escapes it is a failure.
libfuzzer_sys::fuzz_target!(init: std::panic::set_hook(Box::new(|_| {})), |bytes: &[u8]| {
    let purpose = Purpose { typed: ["wait", "price", "id", "moment"].map(String::from).into(), ..Purpose::default() };
    let Ok(data) = igmc_fuzz::read(bytes.into(), &Default::default(), &purpose) else { return };
    for column in data.table.columns() {
        let _ = (column.kind(), column.numbers(), column.dates());
        (0..data.rows().min(3)).for_each(|row| drop(column.text(row)));
    }
});
