use igmc_core::table::DateOrder::{Dmy, Mdy};
use igmc_core::table::Decimal::{Comma, Point};
use igmc_core::table::{
    Cells, Kind, Matching, format_date, format_duration, parse_date, parse_duration, parse_number,
};
use proptest::prelude::*;

use crate::{assert_fails, table, words};

#[test]
fn numbers_are_read_as_people_write_them() {
    #[rustfmt::skip]
    let spellings = [
        ("1,234.5", Point, 1234.5), ("1.234,5", Comma, 1234.5), ("1\u{a0}234,5", Comma, 1234.5),
        ("1'234.5", Point, 1234.5), ("12,34,567", Point, 1_234_567.0), ("−2,5e3", Comma, -2500.0),
        ("１２.５", Point, 12.5), ("$1,200.50", Point, 1200.5), ("-$3", Point, -3.0), ("12,5 €", Comma, 12.5),
        ("(4.25)", Point, -4.25), ("7%", Point, 0.07), (",5", Comma, 0.5), (" 3 ", Point, 3.0),
    ];
    for (cell, decimal, number) in spellings {
        assert_eq!(parse_number(cell, decimal), Some(number), "{cell}");
    }
    for cell in ["", "-", "$", "1,23", "0,123", "1,2345", "1.2.3", "12 kg", "1 2", "NaN", "--1", "e5", "0x10"]
    {
        assert_eq!(parse_number(cell, Point), None, "{cell}");
    }
}

#[test]
fn dates_are_read_in_common_spellings() {
    // 2024-01-31 is day 19,753: 54 years with 13 leap days, and 30 days more.
    #[rustfmt::skip]
    let spellings = [
        "2024-01-31", "2024/1/31", "31/01/2024", "31.01.2024", "31 Jan 2024", "31-JAN-24", "January 31st, 2024",
        "Wed, 31 Jan 2024", "2024-01-31T00:00:00Z", "2024-01-31 01:30+01:30", "31/01/2024 12:00 AM",
        "31jan2024", "31JAN24", "31JAN2024:00:00:00", "31jan2024 00:00:00", "31-JAN-24 12.00.00.000000 AM",
        "2024-01-31-00.00.00.000000", "Jan 31 2024 12:00:00:000AM", "Wed Jan 31 00:00:00 2024", "20240131T000000Z",
        "Tue Jan 30 19:00:00 EST 2024", "2024-01-31 01:00:00 +0100 CET", "2024-01-31T01:00+01:00[Europe/Paris]",
        "2024-01-31 00:00:00,000", "Wed Jan 31 2024 01:00:00 GMT+0100 (Central European Time)", "2024-W05-3",
    ];
    for cell in spellings {
        assert_eq!(parse_date(cell, Dmy), Some(19_753.0), "{cell}");
    }
    #[rustfmt::skip]
    let july = ["Jul-24", "JUL24", "JUL2024", "2024-Jul", "07/2024", "2024m7", "2024M07", "2024q3", "Q3 2024", "2024h2", "2024w27"];
    for cell in july {
        assert_eq!(parse_date(cell, Mdy), parse_date("2024-07-01", Mdy), "{cell}");
    }
    for cell in ["Jan 23", "MARCH10", "SEPT9", "4711m2", "2024q5", "1/2000", "10.0.0.1", "2024m0"] {
        assert_eq!(parse_date(cell, Dmy), None, "{cell}");
    }
    assert_eq!(parse_date("1/31/2024 6:00 pm", Mdy), Some(19_753.75));
    for cell in ["2023-02-29", "1/31/2024", "1.2.3", "2024", "May", "12 13 2024", "25:61", "A/5 21171"] {
        assert_eq!(parse_date(cell, Dmy), None, "{cell}");
    }
}

#[test]
fn durations_are_days_where_nothing_else_can_be_meant() {
    let read = |cells: &[&str]| {
        let table = table(vec![("c", Cells::text(cells))]);
        let column = table.column("c").unwrap();
        (column.kind().unwrap() == Kind::Number)
            .then(|| Vec::from_iter(column.numbers().unwrap().iter().map(|days| (days * 86_400.0).round())))
    };
    for cell in ["1 days 02:03:04", "1 day, 2:03:04", "26:03:04", "P1DT2H3M4S", "1d 2h 3m 4s", "26h3m4s"] {
        assert_eq!(read(&[cell, "00:01:00"]), Some(vec![93_784.0, 60.0]), "{cell}");
    }
    for cell in ["-1 days +23:59:00", "-1 day, 23:59:00", "-00:01:00", "-PT1M"] {
        assert_eq!(read(&[cell, "2 days"]), Some(vec![-60.0, 172_800.0]), "{cell}");
    }
    assert_eq!(read(&["1 year 2 mons 3 days"]), Some(vec![428.25 * 86_400.0]));
    for cells in
        [["5 m", "7 m"], ["3d", "2d"], ["09:30:00", "24:00:00"], ["30 days", "never"], ["P1D", "P2M"]]
    {
        assert_eq!(read(&cells), None, "{cells:?}");
    }
    let slip =
        table(vec![("c", words(40, |row| if row == 7 { "soon".into() } else { format!("{row} days") }))]);
    assert_fails(slip.column("c").unwrap().numbers(), &["row 8", "`soon`"]);
}

#[test]
fn codes_that_a_double_would_merge_are_labels() {
    let kind = |step: usize| {
        table(vec![("c", words(50, |row| ((1 << 60) + step * row).to_string()))]).column("c")?.kind()
    };
    assert_eq!((kind(1).unwrap(), kind(1_000_000).unwrap()), (Kind::Text, Kind::Number));
}

#[test]
fn a_column_settles_its_own_spelling_or_names_the_flag() {
    let column = |cells: &[&str]| table(vec![("c", Cells::text(cells))]);
    assert_eq!(*column(&["1,234", "2,5"]).column("c").unwrap().numbers().unwrap(), [1.234, 2.5]);
    assert_eq!(*column(&["1,234", "2.5"]).column("c").unwrap().numbers().unwrap(), [1234.0, 2.5]);
    assert_fails(column(&["7", "1,234"]).column("c").unwrap().numbers(), &["row 2", "1,234", "--decimal"]);
    assert_fails(column(&["1.5", "2.5", "3,5"]).column("c").unwrap().numbers(), &["row 3", "decimal mark"]);
    assert_eq!(*column(&["01/02/1970", "1/13/1970"]).column("c").unwrap().dates().unwrap(), [1.0, 12.0]);
    assert_fails(
        column(&["01/02/2024"]).column("c").unwrap().dates(),
        &["2024-02-01", "2024-01-02", "--dates"],
    );
    assert_eq!(*column(&["01.02.1970"]).column("c").unwrap().dates().unwrap(), [31.0]);
    assert_eq!(*column(&["01.02.1970", "01.13.1970"]).column("c").unwrap().dates().unwrap(), [1.0, 12.0]);
    assert_fails(column(&["1", "inf"]).column("c").unwrap().numbers(), &["row 2", "not finite"]);
}

#[test]
fn stray_words_are_errors_and_real_levels_are_not() {
    let kind = |cell: &dyn Fn(usize) -> String| table(vec![("c", words(100, cell))]).column("c")?.kind();
    let with = |word: &'static str, every: usize, levels: usize| {
        kind(&|row| if row % every == 7 % every { word.into() } else { (row % levels).to_string() })
    };
    assert_fails(with("about 3", 100, 100), &["row 8", "`about 3`", "not a number"]);
    assert_fails(with("first", 100, 3), &["row 8", "`first`"]);
    assert_fails(with("<LOD", 3, 100), &["`<LOD`"]);
    assert_fails(kind(&|row| format!("{}.5 mm", row % 20)), &["row 1", "the unit `mm`"]);
    assert_eq!(with("3+", 8, 3).unwrap(), Kind::Text);
    for mark in ["?", "NA", "n/a", "-", "#DIV/0!", "None", ".a", ".Z"] {
        assert_eq!(with(mark, 5, 100).unwrap(), Kind::Number, "{mark}");
    }
}

#[test]
fn labels_ignore_case_spacing_and_unicode_form() {
    let cells =
        ["male", " Male", "male", "ｍａｌｅ", "male.", "é", "e\u{301}", "NA", "10", "9.0", "9", "9", "None"];
    let table = table(vec![("c", Cells::text(cells))]);
    let labels = table.column("C ").unwrap().labels(Matching::Loose);
    assert_eq!(labels.names, ["9", "10", "male", "None", "é"]);
    assert_eq!(labels.counts, [3, 1, 5, 1, 2]);
    assert_eq!(labels.codes[7], None);
    assert_eq!(table.column("c").unwrap().labels(Matching::Exact).names.len(), 11);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_number_survives_either_mark(number in proptest::num::f64::NORMAL) {
        for text in [number.to_string(), format!("{number:e}")] {
            prop_assert_eq!(parse_number(&text, Point), Some(number));
            prop_assert_eq!(parse_number(&text.replace('.', ","), Comma), Some(number));
        }
    }

    #[test]
    fn any_duration_survives_being_written(eighths in -20_000_000_000i64..20_000_000_000) {
        let seconds = eighths as f64 / 8.0;
        prop_assert_eq!(parse_duration(&format_duration(seconds)), Some(seconds));
    }

    #[test]
    fn any_second_survives_being_written(seconds in -20_000_000_000i64..20_000_000_000) {
        let days = seconds as f64 / 86_400.0;
        prop_assert_eq!(parse_date(&format_date(days), Mdy), Some(days));
    }
}
