//! Kills, Ctrl-C, full disks, closed pipes and short memory.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use rand::RngExt;

use crate::command::Folder;

/// Runs the command after a line of shell, and gives its status and its errors.
fn under(limit: &str, folder: &Folder, line: &str) -> (Option<i32>, String) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{limit}; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_igmc")]);
    let output = shell.current_dir(&folder.0).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn a_hundred_kills_leave_the_old_model_or_the_new_one() {
    // A large network and hardly any training, so that much of the run is spent writing.
    const FIT: &str =
        "fit few.csv --target y -o m.igmc --method map --net dense:400,dense:400 --epochs 1 --quiet";
    let folder = Folder::with_model();
    folder.write(
        "few.csv",
        &format!("x,y\n{}", (0..12).map(|x| format!("{x}.5,{}.5\n", x * x)).collect::<String>()),
    );
    let (old, started) = (folder.bytes("m.igmc"), Instant::now());
    folder.succeed(FIT);
    let (mut wait, new) = (started.elapsed(), folder.bytes("m.igmc"));

    let (mut random, mut replaced) = (igmc::random::stream(0, "kills", 0), 0);
    for _ in 0..100 {
        std::fs::write(folder.0.path().join("m.igmc"), &old).unwrap();
        let mut child = folder.command(FIT).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(wait.mul_f64(random.random_range(0.8..1.1)));
        child.kill().unwrap();
        child.wait().unwrap();
        let left = folder.bytes("m.igmc");
        assert!(left == old || left == new);
        // The kills follow the moment of replacement, however the machine's speed varies.
        replaced += usize::from(left == new);
        wait = wait.mul_f64(if left == new { 0.9 } else { 1.1 });
    }
    assert!((1..100).contains(&replaced), "{replaced}");
}

#[test]
fn a_full_disk_harms_no_file() {
    let folder = Folder::with_model();
    folder.write("out.csv", "precious");
    let model = folder.bytes("m.igmc");
    for line in ["predict m.igmc train.csv -o out.csv", "fit train.csv --target y --net linear -o m.igmc"] {
        let (status, message) = under("trap '' XFSZ; ulimit -f 1", &folder, line);
        assert!(status == Some(1) && message.contains("cannot write"), "{message}");
    }
    assert!(folder.bytes("m.igmc") == model && folder.bytes("out.csv") == b"precious");
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[test]
fn ctrl_c_stops_with_130_and_writes_nothing() {
    let folder = Folder::with_model();
    let mut child =
        folder.command("predict m.igmc - -o out.csv --quiet").stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, rows) = (child.stdin.take().unwrap(), "1.5,a\n".repeat(100_000));
    // More than a pipe holds, so the command is under way by the time that this returns.
    input.write_all(format!("x,kind\n{rows}").as_bytes()).unwrap();
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    while input.write_all(rows.as_bytes()).is_ok() {}
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with_model();
    folder.write("long.csv", &format!("x,kind\n{}", "1.5,a\n".repeat(20_000)));
    let mut command = folder.command("predict m.igmc long.csv");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn what_cannot_fit_in_memory_is_refused() {
    let folder = Folder::new();
    // A million images of 100 × 100, in a file with a hole for its pixels.
    let mut images = std::fs::File::create(folder.0.path().join("huge")).unwrap();
    images.write_all(&[0x0803, 1_000_000, 100, 100].map(u32::to_be_bytes).concat()).unwrap();
    images.set_len(16 + 10_000_000_000).unwrap();
    let (status, message) =
        under("ulimit -v 2000000", &folder, "fit huge --labels train.csv -o m.igmc --threads 2");
    assert!(status == Some(1) && message.contains("GB of memory"), "{message}");
    let large = "fit train.csv --target y --net dense:7000,dense:7000 -o m.igmc --threads 2";
    let (status, message) = under("ulimit -v 2000000", &folder, large);
    assert!(status == Some(1) && message.contains("GB of memory"), "{message}");
}
