use std::fs;
use std::io::Write;

use igmc::table::{Cells, Table};
use igmc::write::{self, AtomicFile, Format, TableWriter};

use crate::{assert_fails, meaning, read};

fn sample() -> Table {
    let columns =
        [("n", Cells::Numbers(vec![0.1 + 0.2, f64::NAN, -3.0])), ("t", Cells::text(["a,\"b\"", "é", ""]))];
    Table::new(columns.map(|(name, cells)| (name.into(), cells)).into()).unwrap()
}

fn written(batches: &[Table], format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = TableWriter::new(&mut bytes, "memory", format);
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
    bytes
}

#[test]
fn batches_read_back_exactly_in_every_format() {
    let batches = [sample(), sample().select(&[]), sample()];
    let mut whole = sample();
    whole.append(sample()).unwrap();
    for format in [Format::Csv, Format::Tsv, Format::Parquet] {
        assert_eq!(meaning(&read(written(&batches, format)).unwrap()).unwrap(), meaning(&whole).unwrap());
    }
    let array: Vec<serde_json::Value> = serde_json::from_slice(&written(&batches, Format::Json)).unwrap();
    let lines = String::from_utf8(written(&batches, Format::JsonLines)).unwrap();
    assert_eq!(lines.lines().map(|line| line.parse().unwrap()).collect::<Vec<serde_json::Value>>(), array);
    assert_eq!((array.len(), &array[0]), (6, &serde_json::json!({ "n": 0.1 + 0.2, "t": "a,\"b\"" })));
    assert!(array[1]["n"].is_null());
}

#[test]
fn formulas_stay_text_and_numbers_stay_numbers() {
    let cells = Cells::text(["=1+1", "+cmd", " @SUM(A1)", "-2+3", "-1", "-1|1", "-", "a=b"]);
    let csv = written(&[Table::new(vec![("=name".into(), cells)]).unwrap()], Format::Csv);
    assert_eq!(
        String::from_utf8(csv).unwrap(),
        "'=name\n'=1+1\n'+cmd\n' @SUM(A1)\n'-2+3\n-1\n-1|1\n-\na=b\n"
    );
}

#[test]
fn a_terminal_gets_rounded_columns_that_line_up() {
    let shown = String::from_utf8(written(&[sample()], Format::Aligned)).unwrap();
    assert_eq!(shown, "     n  t\n0.3000  a,\"b\"\n        é\n    -3\n");
}

#[test]
fn a_file_changes_only_when_it_is_committed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    fs::write(&path, "old").unwrap();
    let mut abandoned = AtomicFile::create(&path).unwrap();
    abandoned.write_all(b"half").unwrap();
    drop(abandoned);
    assert_eq!(fs::read(&path).unwrap(), b"old");
    write::atomically(&path, b"new").unwrap();
    assert_eq!((fs::read(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), (b"new".into(), 1));
    assert_fails(write::check_output(&folder.path().join("no/such"), []), &["cannot write", "such"]);
    assert_fails(write::check_output(folder.path(), []), &["cannot write"]);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive_and_an_input_is_known_under_any_name() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let [file, link, twin, fresh] = ["file", "link", "twin", "fresh"].map(|name| folder.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&file, "old").unwrap();
    write::atomically(&fresh, b"").unwrap();
    assert_eq!(mode(&fresh), mode(&file));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    write::atomically(&link, b"new").unwrap();
    assert!(link.is_symlink() && fs::read(&file).unwrap() == b"new" && mode(&file) == 0o600);
    fs::hard_link(&file, &twin).unwrap();
    for name in [&link, &twin, &folder.path().join("./file")] {
        assert_fails(write::check_output(name, [&*file]), &["also an input"]);
    }
}

#[cfg(unix)]
#[test]
fn a_dangling_link_has_its_target_written() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second, circle] = ["first", "second", "circle"].map(|name| folder.path().join(name));
    for (link, target) in [(&first, "second"), (&second, "result"), (&circle, "circle")] {
        std::os::unix::fs::symlink(target, link).unwrap();
    }
    igmc::write::atomically(&first, b"new").unwrap();
    assert!(first.is_symlink() && second.is_symlink());
    assert_eq!(std::fs::read(folder.path().join("result")).unwrap(), b"new");
    crate::assert_fails(igmc::write::atomically(&circle, b"new"), &["circle"]);
}
