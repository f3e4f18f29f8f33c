//! `igmc retrain` and `igmc audit`, run as a user runs them.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

const RETRAIN: &str = "retrain m.igmc new.csv --train train.csv --chains 6 --depth 3";

struct Folder(TempDir);

impl Folder {
    /// A model of `kind` or of `y`, and two queries.
    fn new(target: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        let line = |row: i32| {
            let (a, b) = (f64::from(row).sin(), f64::from(3 * row).cos());
            let y = a + b + 0.8 * f64::from(row * row).sin();
            format!(
                "{a:.3},{b:.3},{}\n",
                if target == "y" { format!("{y:.3}") } else { ["low", "high"][usize::from(y > 0.0)].into() }
            )
        };
        folder.write("train.csv", format!("a,b,{target}\n{}", String::from_iter((0..80).map(line))));
        folder.write("new.csv", "a,b\n0,0\n2,-2\n");
        folder.run(&format!("fit train.csv --target {target} --net linear --epochs 300 -o m.igmc"));
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_igmc"));
        command.current_dir(self.0.path()).args(words.split(' '));
        command
    }

    /// What a run that ends with `status` prints on standard output and standard error.
    #[track_caller]
    fn ends(&self, words: &str, status: i32) -> (String, String) {
        let output = self.command(words).output().unwrap();
        let [results, notes] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}: {notes}");
        (results, notes)
    }

    #[track_caller]
    fn run(&self, words: &str) -> String {
        self.ends(words, 0).0
    }
}

#[test]
fn the_columns_are_those_of_predict() {
    for (target, flags, drawn) in [("kind", " --per-class", "p_high,p_low"), ("y", "", "mean_y")] {
        let folder = Folder::new(target);
        let (table, notes) = folder.ends(&format!("{RETRAIN}{flags} --draws d.csv --plot cdf.svg"), 0);
        assert!(notes.contains("expected time") && notes.contains("36 trainings"), "{notes}");
        let predicted = folder.run(&format!("predict m.igmc new.csv{flags}"));
        let heading = predicted.lines().next().unwrap().replace(",novelty", "").replace(",set", "");
        assert_eq!(table.lines().next().unwrap(), heading + ",epistemic_share_se");
        assert_eq!((table.lines().count(), folder.read("d.csv").lines().count()), (3, 13));
        assert!(folder.read("d.csv").starts_with(&format!("row,chain,{drawn}\n")));
        assert!(folder.read("cdf.svg").contains("Row 1"));
    }
}

#[test]
fn a_killed_run_goes_on_to_the_same_answer() {
    let (folder, words) = (Folder::new("y"), RETRAIN.replace("6", "30"));
    let whole = folder.run(&format!("{words} --threads 1"));
    for saved in ["000001", "000020"] {
        let mut command = folder.command(&format!("{words} --checkpoint c"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !folder.0.path().join(format!("c/{saved}.chain")).exists()
            && child.try_wait().unwrap().is_none()
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    let (resumed, notes) = folder.ends(&format!("{words} --checkpoint c"), 0);
    assert!(resumed == whole && notes.contains("the checkpoint holds"), "{notes}");
}

#[test]
fn parts_make_up_the_whole_run() {
    let (folder, words) = (Folder::new("kind"), format!("{RETRAIN} --together"));
    for part in ["2/2", "1/2"] {
        assert_eq!(folder.run(&format!("{words} --checkpoint c --part {part}")), "");
    }
    let (joined, notes) = folder.ends(&format!("{words} --checkpoint c"), 0);
    assert!(joined == folder.run(&words) && !notes.contains("expected time"), "{notes}");
    folder.ends(&format!("{words} --checkpoint c --part 3/2"), 2);
}

#[test]
fn what_belongs_to_another_run_is_refused() {
    let (folder, words) = (Folder::new("kind"), format!("{RETRAIN} --checkpoint c"));
    let refused = |words: &str, cause: &str| {
        let message = folder.ends(words, 1).1;
        assert!(message.contains(cause), "{message}");
    };
    folder.run(&words);
    refused(&format!("{words} --seed 1"), "other settings (6 chains, depth 3, seed 0)");
    folder.write("other.csv", "a,b\n0,0\n2,-1\n");
    refused(&words.replace("new", "other"), "set of queries");
    folder.write("other.csv", folder.read("train.csv").replacen("high", "low", 1));
    refused(&words.replace("train.csv", "other.csv"), "not the data");
    refused("audit m.igmc new.csv --train other.csv", "not the data");
    let mut bytes = fs::read(folder.0.path().join("c/000002.chain")).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    folder.write("c/000002.chain", bytes);
    refused(&words, "000002.chain is damaged");
    folder.run("fit train.csv --target kind --net linear --epochs 30 -o m.igmc");
    fs::remove_file(folder.0.path().join("c/000002.chain")).unwrap();
    refused(&words, "another model");
    for flags in ["-o train.csv", "--learner vae", "--positive none", "--level 2", "--plot cdf.txt"] {
        assert!(!folder.ends(&format!("{RETRAIN} {flags}"), 2).1.contains("expected time"));
    }
}

#[test]
fn the_audit_has_its_keys_and_can_fail() {
    let folder = Folder::new("kind");
    let audit = |flags: &str| -> Value {
        serde_json::from_str(&folder.run(&format!("audit m.igmc new.csv --train train.csv --json{flags}")))
            .unwrap()
    };
    let found = audit("");
    for key in ["predicted_response", "observed_response", "mean_absolute_error"] {
        assert!((0.0..1.0).contains(&found[key].as_f64().unwrap()), "{found}");
    }
    assert_eq!((&found["retrainings"], &found["agrees"]), (&16.into(), &true.into()), "{found}");
    assert_eq!(audit(" --scale 4")["agrees"], false);
    assert!(folder.run("audit m.igmc new.csv --train train.csv --scale 0.25").contains("understates"));
}
