use igmc::read::ReadOptions;
use igmc::table::{Cells, Decimal};
use proptest::prelude::*;

use crate::{assert_fails, gzip, meaning, read, read_with};

const CLEAN: &str = "city,mass,rate\n\"Orléans, FR\",3750,0.5\nBesançon,,1.25\nOrange,4200,-2\n";

#[test]
fn untidy_files_mean_what_the_clean_one_does() {
    let expected = ["city: orléans, fr|besançon|orange", "mass: 3750|NaN|4200", "rate: 0.5|1.25|-2"];
    let utf16 = [0xfeff].into_iter().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; _] = [
        CLEAN.into(),
        gzip(CLEAN.as_bytes()),
        utf16,
        encoding_rs::WINDOWS_1252.encode(CLEAN).0.into(),
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', ",\n").into(),
        CLEAN.replace('\n', "\n \n,,\n").into(),
        format!("Survey, spring 2024\nRows:,3\n\n{CLEAN}").into(),
        format!("Survey,,\n,,\n,Measured,Measured\n{CLEAN}").into(),
        format!("```csv\n{CLEAN}```\n").into(),
        format!("{CLEAN}Total,7950,-0.25\n").into(),
        CLEAN.replace("rate\n", "rate\n,g,1/s\n").into(),
        CLEAN.replace("rate\n", "rate\n,-,-\n").into(),
        "city , mass , rate\n \"Orléans, FR\" , 3750 , 0.5\nBesançon, NA, 1.25\nORANGE , 4200, -2\n".into(),
        "city,mass,rate\n\"Orléans, FR\",\"3,750\",50%\nBesançon,?,125%\nOrange,\"4,200\",-200%\n".into(),
        "city;mass;rate\nOrléans, FR;3.750;0,5\nBesançon;-;1,25\nOrange;4.200;-2\n".into(),
        "sep=|\ncity|mass|rate\nOrléans, FR|3750|0.5\nBesançon||1.25\nOrange|4200|-2\n".into(),
        "city\tmass\trate\nOrléans, FR\t3 750\t5e-1\nBesançon\t\t1.25\nOrange\t4 200\t-2\n".into(),
        "city  mass  rate\n\"Orléans, FR\" 3750 0.5\n  Besançon NA\t1.25 \nOrange 4200 -2\n".into(),
    ];
    for bytes in variants {
        let found = read(&*bytes).and_then(|table| meaning(&table)).map_err(|error| error.to_string());
        assert_eq!(found, Ok(expected.map(String::from).into()), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn headers_are_told_from_data() {
    let cases: [(&str, &[&str]); _] = [
        ("1.5,2\n3,4\n", &["x0: 1.5|3", "x1: 2|4"]),
        ("5.1,setosa\n4.9,setosa\n", &["x0: 5.1|4.9", "x1: setosa|setosa"]),
        ("0,1\n7,8\n", &["0: 7", "1: 8"]),
        ("land,2019,2020\na,1,2\nb,3,4\n", &["land: a|b", "2019: 1|3", "2020: 2|4"]),
        ("a,b\nyes,no\nno,no\n", &["a: yes|no", "b: no|no"]),
        ("a,b\n", &["a: ", "b: "]),
        ("speed\n9,5\n10\n11,25\n", &["speed: 9.5|10|11.25"]),
        ("day\n31 Jan 1970\n1 Feb 1970\n", &["day: 30|31"]),
        ("group\nGroup 1\nGroup 2\n", &["group: group 1|group 2"]),
        ("x\n1\n\"\"\n3\n", &["x: 1|NaN|3"]),
        ("\"a\" \"b\"\n\"1\" 5 6\n\"2\" 7 8\n", &["Unnamed: 0: 1|2", "a: 5|7", "b: 6|8"]),
        (",a\n0,5\n1,7\n", &["Unnamed: 0: 0|1", "a: 5|7"]),
        (",a,b\n0,x,y\n1,z,w\n", &["Unnamed: 0: 0|1", "a: x|z", "b: y|w"]),
        ("Ann,25,500\nBo,31,700\n", &["x0: ann|bo", "x1: 25|31", "x2: 500|700"]),
        ("a,b,\n1,2,\n3,4\n", &["a: 1|3", "b: 2|4"]),
        ("a,b,c,d,e\n1,,,,\n1,2,3,4,5\n", &["a: 1|1", "b: NaN|2", "c: NaN|3", "d: NaN|4", "e: NaN|5"]),
        ("1,,,,\n1,2,3,4,5\n", &["x0: 1|1", "x1: NaN|2", "x2: NaN|3", "x3: NaN|4", "x4: NaN|5"]),
    ];
    for (text, expected) in cases {
        assert_eq!(meaning(&read(text).unwrap()).unwrap(), expected, "{text}");
    }
    let stated = read_with("400,402\n1,2\n", &ReadOptions { header: Some(1), ..Default::default() }).unwrap();
    assert_eq!(stated.table.names(), ["400", "402"]);
}

#[test]
fn faults_name_their_line_and_their_cure() {
    let fault = |bytes: &[u8]| read(bytes).and_then(|table| meaning(&table));
    assert_fails(fault(b""), &["a.csv is empty"]);
    assert_fails(fault(b"a,b\n1,2\n3,4\n5\n6,7\n"), &["line 4", "1 field,", "has 2"]);
    assert_fails(fault(b"a,b\n1,2\n3,4,5\n6,7\n"), &["line 3", "3 fields"]);
    assert_fails(fault(b"a,b\n1,x\n2,\"y\n3,z\n4,\"w\"\n"), &["line 3", "quote"]);
    assert_fails(fault(b"a,b\n\"x\ny\",1\n\nz,2\nz,3\nz,four\nz,5\n"), &["line 7", "`b`", "`four`"]);
    assert_fails(fault(b"a,b\nx,one\ny,2\nz,3\nw,4\n"), &["line 2", "`one`"]);
    assert_fails(fault(b"a;b\n1.234;1\n2.500;2\n"), &["line 2", "1.234", "--decimal"]);
    assert_fails(fault(b"a\0,\0b\0\n\x001\0,\x002\0\n\0"), &["--encoding"]);
    assert_fails(fault(&gzip(CLEAN.as_bytes())[..30]), &["cut short"]);
    assert_fails(read("a,a\n1,2\n").unwrap().column("a"), &["columns 1 and 2"]);
    let settled =
        read_with("a;b\n1.234;1\n", &ReadOptions { decimal: Some(Decimal::Comma), ..Default::default() });
    assert_eq!(meaning(&settled.unwrap().table).unwrap()[0], "a: 1234");
}

#[test]
fn rows_that_are_skipped_are_mentioned() {
    let notes = read("Title\n\na,b\n1,2\n,\n3,4\n5,6\nTotal,12\n").unwrap().notes().join("\n");
    assert!(
        ["line 3", "1 row with no data, starting at line 5", "`Total`"]
            .iter()
            .all(|part| notes.contains(part))
    );
}

#[test]
fn codes_keep_their_digits() {
    let table = read("zip,card\n00501,1234567890123456789\n10001,1\n").unwrap();
    let cells: Vec<_> = table.columns().map(|column| column.cells().clone()).collect();
    assert_eq!(cells, [Cells::text(["00501", "10001"]), Cells::text(["1234567890123456789", "1"])]);
}

#[test]
fn nothing_is_lost_between_blocks() {
    const ROWS: usize = 120_000;
    for end in ["\n", "\r\n", "\r"] {
        let row = |row| format!("{row},\"two{end}lines, \"\"{row}\"\"\",{row}.5{end}");
        let text = format!("n,text,late{end}{}{ROWS},last,oops{end}", (0..ROWS).map(row).collect::<String>());
        let table = read(text).unwrap();
        let counting: Vec<_> = (0..=ROWS).map(|row| row as f64).collect();
        assert!(*table.column("n").unwrap().numbers().unwrap() == counting);
        assert_eq!(table.column("text").unwrap().text(99_999), format!("two{end}lines, \"99999\""));
        assert_fails(table.column("late").unwrap().kind(), &[&format!("line {}", 2 * ROWS + 2), "`oops`"]);
    }
}

#[test]
fn limits_are_refused() {
    assert_fails(read(vec![b'a'; 18 << 20]), &["limit of 16 MiB"]);
    assert_fails(read("1,".repeat(100_001) + "1\n"), &["columns", "limit is 100000"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// The standard library is the independent implementation.
#[test]
fn numbers_of_every_length_are_rounded_correctly(
    cells in prop::collection::vec((any::<bool>(), any::<u64>(), 0..11u32, 0..11usize, -12..4i32), 60),
    comma in any::<bool>(),
) {
    let spell = |&(negative, digits, whole, fraction, exponent): &(bool, u64, u32, usize, i32)| {
        let (sign, exponent) = (if negative { "-" } else { "" }, if exponent > 0 { format!("E{exponent}") } else { String::new() });
        let fraction = format!(".{:010}", digits / 7 % 10u64.pow(10))[..fraction + usize::from(fraction > 0)].to_owned();
        format!("{sign}{}{fraction}{exponent}", digits % 10u64.pow(whole))
    };
    let cells: Vec<_> = cells.iter().map(spell).collect();
    let text = format!("a;b\n{}", cells.chunks(2).map(|pair| pair.join(";") + "\n").collect::<String>());
    let table = read(if comma { text.replace('.', ",") } else { text })?;
    let expected: Vec<f64> = cells.iter().step_by(2).map(|cell| cell.parse().unwrap()).collect();
    prop_assert_eq!(table.column("a")?.cells(), &Cells::Numbers(expected));
}

/// The `csv` crate is the independent implementation.
    #[test]
    fn whatever_the_csv_crate_writes_is_read_back(
        rows in prop::collection::vec((prop::collection::vec(0..9usize, 0..6), -1e9..1e9f64), 1..20),
        separator in prop::sample::select(b",;\t|".to_vec()),
    ) {
        let text = |parts: &[usize]| {
            format!("<{}>", parts.iter().map(|&at| [",", ";", "\t", "|", "\"", "\n", "\r", " ", "é"][at]).collect::<String>())
        };
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["text", "number"]).unwrap();
        rows.iter().for_each(|(parts, number)| writer.write_record([text(parts), number.to_string()]).unwrap());
        let table = read(writer.into_inner().unwrap()).unwrap();
        prop_assert_eq!(table.column("text")?.cells(), &Cells::text(rows.iter().map(|(parts, _)| text(parts))));
        prop_assert_eq!(table.column("number")?.numbers()?.to_vec(), rows.iter().map(|row| row.1).collect::<Vec<_>>());
    }
}
