use std::fs;
use std::process::{Command, Output};

use igmc::table::{Matching, Table};
use tempfile::TempDir;

use crate::read;

/// A folder to run the command in, with `train.csv`, where `y` is about 2·`x` and `side` is the sign of `x`.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let row = |row: i32| {
            let (x, noise) = (f64::from(row * 37 % 120 - 60) / 20.0, 0.2 * f64::from(row * row).sin());
            let (kind, side) = (["a", "b", "c"][row as usize % 3], if x < 0.0 { "left" } else { "right" });
            format!("{:04},{x},{kind},{side},{}\n", row, 2.0 * x + noise)
        };
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("train.csv", &format!("id,x,kind,side,y\n{}", (0..120).map(row).collect::<String>()));
        folder
    }

    /// The same, with `m.igmc` fitted to `y`.
    pub fn with_model() -> Self {
        let folder = Self::new();
        folder.succeed("fit train.csv --target y --ignore side -o m.igmc --net linear --members 2");
        folder
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_igmc"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    #[track_caller]
    pub fn succeed(&self, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        output
    }

    #[track_caller]
    fn table(&self, line: &str) -> Table {
        read(self.succeed(line).stdout).unwrap()
    }
}

fn numbers(table: &Table, name: &str) -> Vec<f64> {
    table.column(name).unwrap().numbers().unwrap().into()
}

#[test]
fn predictions_come_in_order_in_the_targets_units_and_widen_for_the_unknown() {
    let folder = Folder::with_model();
    folder.write("new.csv", "Kind,code,x\na,007,-2\nb,1.10,1\nzebra,3,1\nb,4,\n");
    let table = folder.table("predict m.igmc new.csv --keep code");
    #[rustfmt::skip]
    let contract = [
        "code", "prediction", "lower", "upper", "mean_lower", "mean_upper", "aleatoric_var", "epistemic_var",
        "total_var", "epistemic_share", "novelty",
    ];
    assert!(contract.iter().all(|name| table.column(name).is_ok()), "{:?}", table.names());
    assert_eq!([0, 1].map(|row| table.column("code").unwrap().text(row)), ["007", "1.10"]);
    let (predicted, epistemic) = (numbers(&table, "prediction"), numbers(&table, "epistemic_var"));
    assert!((predicted[0] + 4.0).abs() < 0.3 && (predicted[1] - 2.0).abs() < 0.3, "{predicted:?}");
    assert!(epistemic[2].min(epistemic[3]) > 10.0 * epistemic[1], "{epistemic:?}");
}

#[test]
fn classes_keep_their_labels() {
    let folder = Folder::new();
    let fitted =
        folder.succeed("fit train.csv --target side --ignore y -o m.igmc --net linear --members 2 --json");
    assert!(String::from_utf8_lossy(&fitted.stderr).contains("left out `id`"));
    let about: serde_json::Value =
        serde_json::from_slice(&folder.succeed("info m.igmc --json").stdout).unwrap();
    assert_eq!((&about["classes"], &about["rows"]), (&serde_json::json!(["left", "right"]), &120.into()));
    assert_eq!(about["left_out"][0]["column"], "id");

    folder.write("new.csv", "x,kind\n2.5,a\n-2.5,b\n");
    let table = folder.table("predict m.igmc new.csv --per-class --positive LEFT");
    assert_eq!(table.column("prediction").unwrap().labels(Matching::Exact).codes, [Some(1), Some(0)]);
    assert_eq!(numbers(&table, "probability"), numbers(&table, "p_left"));
}

#[test]
fn long_input_streams_and_top_finds_the_same_rows_as_sorting_it_all() {
    let folder = Folder::with_model();
    let row = |row: u32| format!("{},a,{:40}\n", f64::from(row * 7919 % 50_021) / 5000.0, "padding");
    folder.write("long.csv", &format!("x,kind,extra\n{}", (0..50_000).map(row).collect::<String>()));
    let all = folder.succeed("predict m.igmc long.csv --threads 1").stdout;
    let piped = fs::File::open(folder.0.path().join("long.csv")).unwrap();
    assert!(folder.command("predict m.igmc - --threads 3").stdin(piped).output().unwrap().stdout == all);

    let epistemic = numbers(&read(all).unwrap(), "epistemic_var");
    folder.succeed("predict m.igmc long.csv -o out.parquet");
    assert!(numbers(&read(folder.bytes("out.parquet")).unwrap(), "epistemic_var") == epistemic);
    let mut order: Vec<_> = (0..50_000u32).collect();
    order.sort_by(|&a, &b| epistemic[b as usize].total_cmp(&epistemic[a as usize]));
    let expected: Vec<_> = order[..5].iter().map(|&row| f64::from(row)).collect();
    assert_eq!(numbers(&folder.table("predict m.igmc long.csv --top 5 --sort epistemic"), "row"), expected);
}

#[test]
fn a_file_with_no_rows_gives_a_header() {
    let folder = Folder::with_model();
    folder.write("none.csv", "x,kind\n");
    let table = folder.table("predict m.igmc none.csv");
    assert_eq!((table.rows(), &*table.names()[0]), (0, "prediction"));
}

#[test]
fn mistakes_get_a_status_and_advice_and_change_no_file() {
    let folder = Folder::with_model();
    folder.write("short.csv", "x\n1\n");
    folder.write("stray.csv", "x,kind\n1,a\nlots,b\n2,a\n");
    folder.write("out.csv", "precious");
    let before = ["train.csv", "m.igmc", "out.csv"].map(|name| folder.bytes(name));
    let mistakes = [
        ("fit absent.csv --target y -o m.igmc", 1, "cannot read absent.csv"),
        ("fit train.csv --target z -o m.igmc", 1, "its columns are `id`"),
        ("fit train.csv -o m.igmc", 2, "--target"),
        ("fit train.csv --target y", 2, "--output"),
        ("fit train.csv --target y -o ./train.csv", 2, "also an input"),
        ("fit train.csv --target y -o out.csv", 2, "not a table"),
        ("predict m.igmc short.csv -o out.csv", 1, "no column `kind`"),
        ("predict m.igmc stray.csv -o out.csv", 1, "stray.csv, line 3"),
        ("predict m.igmc train.csv -o train.csv", 2, "also an input"),
        ("predict m.igmc train.csv -o out.xlsx", 2, ".parquet"),
        ("predict m.igmc train.csv --level 95", 2, "0.95"),
        ("predict m.igmc train.csv --threads 0", 2, "threads"),
        ("predict train.csv m.igmc", 1, "not an igmc model"),
    ];
    for (line, status, advice) in mistakes {
        let output = folder.command(line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(status) && message.contains(advice), "{line}: {message}");
        assert!(output.stdout.is_empty(), "{line}");
    }
    assert!(before == ["train.csv", "m.igmc", "out.csv"].map(|name| folder.bytes(name)));
}

#[test]
fn every_subcommand_has_help_with_an_example_and_completions() {
    let folder = Folder::new();
    let text = |line: &str| String::from_utf8(folder.succeed(line).stdout).unwrap();
    let (help, script) = (text("--help"), text("completions bash"));
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = listed
        .filter_map(|line| line[2..].split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect();
    assert!(names.contains(&"predict"));
    for name in names {
        assert!(
            text(&format!("{name} --help")).contains(&format!("  igmc {name}")) && script.contains(name),
            "{name}"
        );
    }
}

#[test]
fn a_long_file_is_read_in_one_order_of_day_and_month() {
    let folder = Folder::new();
    let row = |at: i32| {
        format!("{}/{}/2024,{}\n", at % 28 + 1, at % 12 + 1, f64::from(at % 12) + f64::from(at).sin())
    };
    folder.write("days.csv", &format!("day,y\n{}", (0..120).map(row).collect::<String>()));
    folder.succeed("fit days.csv --target y -o m.igmc --net linear --members 2");
    let (proof, doubtful) = ("01/25/2024\n", "02/11/2024\n".repeat(20_000));

    folder.write("early.csv", &format!("day\n{proof}{doubtful}"));
    let predictions = numbers(&folder.table("predict m.igmc early.csv"), "prediction");
    assert!(predictions[1] < 3.0 && predictions[1] == predictions[20_000]);

    folder.write("late.csv", &format!("day\n{doubtful}{proof}"));
    let refusal = folder.command("predict m.igmc late.csv -o out.csv").output().unwrap();
    assert!(!refusal.status.success() && String::from_utf8_lossy(&refusal.stderr).contains("--dates"));
    folder.succeed("predict m.igmc late.csv --dates mdy -o out.csv");
}

#[test]
fn an_unseen_category_is_novel_however_sure_the_class_is() {
    let folder = Folder::new();
    folder.succeed("fit train.csv --target side --ignore y -o m.igmc");
    folder.write("new.csv", "x,kind\n2,a\n2,z\n");
    let novelty = numbers(&folder.table("predict m.igmc new.csv"), "novelty");
    assert!(novelty[0] < 0.9 && novelty[1] == 1.0, "{novelty:?}");
}
