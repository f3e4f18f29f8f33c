//! Plots, reports, and the commands `demo`, `evaluate`, `compare` and `explain`.

mod compare;
mod demo;
mod evaluate;
mod explain;
mod monitor;
mod plots;
mod report;

use std::path::PathBuf;
use std::process::Command;

use igmc::random::{Generator, stream};
use rand::RngExt;
use serde_json::Value;

/// A temporary folder to run the command in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a CSV file whose lines are drawn by `line`, from a stream of its own.
    fn simulate(&self, name: &str, header: &str, rows: usize, line: impl Fn(&mut Generator) -> String) {
        let mut generator = stream(0, name, 0);
        let lines: String = (0..rows).map(|_| line(&mut generator) + "\n").collect();
        std::fs::write(self.path(name), format!("{header}\n{lines}")).unwrap();
    }

    /// The exit status, standard output and standard error of a command line, split at its spaces.
    fn run(&self, line: &str) -> (i32, String, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_igmc"))
            .args(line.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    fn output(&self, line: &str) -> String {
        let (status, output, errors) = self.run(line);
        assert_eq!(status, 0, "{errors}");
        output
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, status: i32, message: &str) {
        let (found, _, errors) = self.run(line);
        assert!(found == status && errors.contains(message), "status {found}: {errors}");
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Roughly normal noise with a deviation of 1.
fn noise(generator: &mut Generator) -> f64 {
    (0..12).map(|_| generator.random_range(-0.5..0.5)).sum()
}

/// `x,y` on a noisy parabola, with x from `start` to `start + 4`.
fn parabola(start: f64) -> impl Fn(&mut Generator) -> String {
    move |generator| {
        let x = start + generator.random_range(0.0..4.0);
        format!("{x},{}", x * x + 0.3 * noise(generator))
    }
}

/// `x,label`, where `yes` grows likelier with x.
fn logistic(generator: &mut Generator) -> String {
    let x = noise(generator);
    format!("{x},{}", if generator.random_bool(1.0 / (1.0 + (-2.0 * x).exp())) { "yes" } else { "no" })
}
