//! Text as other programs write it.

use std::io::Cursor;

use igmc::read::{Purpose, ReadOptions, Reader};

use crate::{assert_fails, meaning, read, read_with, runner};

#[track_caller]
fn assert_means(cases: &[(&str, &[&str])]) {
    for (text, expected) in cases {
        let found =
            read(*text).and_then(|table| meaning(&table)).unwrap_or_else(|error| vec![error.to_string()]);
        assert_eq!(found, *expected, "{text}");
    }
}

#[test]
fn a_header_may_start_with_a_hash() {
    let plain: &[&str] = &["x: 1|3", "y: 2.5|4"];
    assert_means(&[
        ("# of rooms,y\n1,2.5\n3,4\n", &["# of rooms: 1|3", "y: 2.5|4"]),
        ("# beds,# baths\n1,2.5\n3,4\n", &["# beds: 1|3", "# baths: 2.5|4"]),
        ("#,y\n1,2.5\n3,4\n", &["#: 1|3", "y: 2.5|4"]),
        ("# x y\n1 2.5\n3 4\n", plain),
        ("# x,y\n1,2.5\n3,4\n", plain),
        ("# x y\n1\t2.5\n3\t4\n", plain),
        ("# Run 7 of the trial\n# x y\n1 2.5\n3 4\n# the end of it\n", plain),
        ("# made, today\nx,y\n1,2.5\n3,4\n", plain),
        ("# x\n1\n3\n", &["x: 1|3"]),
        ("# a note of five words\n1 2.5\n3 4\n", &["x0: 1|3", "x1: 2.5|4"]),
    ]);
    let table = read("# rooms,y\n1,2.5\n3,4\n").unwrap();
    assert_eq!(["rooms", "# rooms", "x1"].map(|name| table.column(name).unwrap().position()), [0, 0, 1]);
}

#[test]
fn blanks_and_tabs_may_part_the_fields_of_one_file() {
    assert_means(&[
        (
            "18.0   8  1\t\"ford torino\"\n15.5   ?  2\t\"fiat 128\"\n",
            &["x0: 18|15.5", "x1: 8|NaN", "x2: 1|2", "x3: ford torino|fiat 128"],
        ),
        ("1  5 \"Lee, A\"\n3  7 \"Kay, B\"\n", &["x0: 1|3", "x1: 5|7", "x2: lee, a|kay, b"]),
        ("1.5\t2\t3\n4\t\t5\t6\n7\t8\t9\n", &["x0: 1.5|4|7", "x1: 2|5|8", "x2: 3|6|9"]),
        ("place\tn\n1.5 2.5\t3\n4 5\t6\n", &["place: 1.5 2.5|4 5", "n: 3|6"]),
        ("full name\tn\nAnn Lee\t3\nBo Kay\t6\n", &["full name: ann lee|bo kay", "n: 3|6"]),
    ]);
}

#[test]
fn a_quote_may_follow_a_backslash() {
    let cases = [
        (r#""a \"b\", c""#, r#"a "b", c"#),
        (r#""5\"""#, r#"5""#),
        (r#""5\", 6\" \\ 7""#, r#"5", 6" \ 7"#),
        (r#""C:\dir\""#, r"C:\dir\"),
        (r#""a\""b""#, r#"a\"b"#),
    ];
    for (field, expected) in cases {
        let table = read(format!("n,note,other\n1,{field},\"x\"\n2,{field},y\n")).unwrap();
        assert_eq!([0, 1].map(|row| table.column("note").unwrap().text(row)), [expected; 2]);
    }
}

#[test]
fn json_has_an_object_for_each_row() {
    let expected: &[&str] = &["n: 1|NaN|2.5", "kind: a||b", "late: NaN|NaN|7"];
    let rows = [
        r#"{"n": 1, "kind": "a", "tags": []}"#,
        r#"{"kind": null}"#,
        r#"{"late": 7, "kind": "b", "n": 2.5}"#,
    ];
    let (lines, array) = (rows.join("\r\n"), format!("\u{feff}[\n  {}\n]", rows.join(",\n  ")));
    assert_means(&[(&lines, expected), (&array, expected)]);
    assert!(read(lines).unwrap().notes()[0].contains("`tags`"));
    assert_eq!(read("{\"id\": 9007199254740993}").unwrap().column("id").unwrap().text(0), "9007199254740993");
    assert_fails(read("{\"n\": 1}\n{\"n\": NaN}\n"), &["line 2", "null"]);
    assert_fails(read(r#"{"n": {"0": 1}}"#), &["an object for each row"]);
}

#[test]
fn a_guessed_encoding_is_named() {
    let bytes = b"price,plan\n1,caf\xe9 cr\xe8me\n";
    let notes = read(bytes).unwrap().notes().join("\n");
    assert!(notes.contains("windows-1252") && notes.contains("--encoding"), "{notes}");
    let stated = ReadOptions { encoding: Some("windows-1252".into()), ..Default::default() };
    assert_eq!(read_with(bytes, &stated).unwrap().notes().count(), 0);
    assert!(read("price,plan\n1,café\n").unwrap().notes().is_empty());
}

#[test]
fn rows_with_no_values_are_kept_on_request() {
    let rows = |text: &str| {
        let (purpose, bytes) =
            (Purpose { every_row: true, ..Purpose::default() }, Cursor::new(text.to_owned()));
        let reader = Reader::new("a.csv", bytes, &ReadOptions::default(), &purpose, &runner()).unwrap();
        meaning(&reader.read_all(&runner()).unwrap().table).unwrap()
    };
    assert_eq!(rows("x,g\n,\n1,a\n\n\"\",\"\"\n2,b\n,\n\n"), ["x: NaN|1|NaN|2|NaN", "g: |a||b|"]);
    assert_eq!(rows("x,g\n1,a\n2,\r\n,\r\n,\r\n"), ["x: 1|2", "g: a|"]);
    assert_eq!(rows("x\n1\n\n2\n\n"), ["x: 1|NaN|2"]);
    assert_eq!(rows(",\n5,7\n"), ["x0: NaN|5", "x1: NaN|7"]);
}
