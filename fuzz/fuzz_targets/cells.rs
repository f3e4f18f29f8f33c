//! The values of cells.
#![no_main]

use igmc::table::{
    Cells, DateOrder, Decimal, Matching, format_date, format_duration, parse_date, parse_duration,
    parse_number,
};

libfuzzer_sys::fuzz_target!(|cell: &str| {
    for decimal in [Decimal::Point, Decimal::Comma] {
        assert!(!parse_number(cell, decimal).is_some_and(f64::is_nan));
        Matching::Loose.key(cell, decimal);
    }
    for days in [DateOrder::Dmy, DateOrder::Mdy].into_iter().filter_map(|order| parse_date(cell, order)) {
        assert!(days.is_finite() && !format_date(days).is_empty());
    }
    if let Some(seconds) = parse_duration(cell) {
        assert!(seconds.is_finite() && !format_duration(seconds).is_empty());
    }
    // The reader's own parser of plain numbers must agree with the standard library.
    if !cell.contains([',', '\n', '\r', '"']) {
        let text = format!("a,b\n{cell},1\n0.5,2\n0.5,3\n");
        let options = igmc::read::ReadOptions {
            separator: Some(','),
            header: Some(1),
            encoding: Some("utf-8".into()),
            ..Default::default()
        };
        let Ok(data) = igmc_fuzz::read(text.into(), &options, &Default::default()) else { return };
        if let Cells::Numbers(numbers) = data.table.column("a").unwrap().cells() {
            assert!(
                numbers[0].is_nan() || cell.trim().parse() == Ok(numbers[0]),
                "{cell:?} is not {}",
                numbers[0]
            );
        }
    }
});
