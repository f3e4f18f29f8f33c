//! The progress bar, and Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::Observer;

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 130;

static STOP: AtomicBool = AtomicBool::new(false);

/// Shows the outermost running job on standard error: as a bar in a terminal, and otherwise as a line now and then.
pub struct Watcher {
    quiet: bool,
    shown: Mutex<Option<Shown>>,
}

struct Shown {
    label: String,
    started: Instant,
    /// The time since the start at which to show it next.
    due: Duration,
    bar: Option<ProgressBar>,
}

impl Watcher {
    pub fn new(quiet: bool) -> Self {
        static HANDLER: Once = Once::new();
        STOP.store(false, Ordering::Relaxed);
        // Without a handler Ctrl-C still ends the process, and no file is harmed.
        HANDLER.call_once(|| drop(ctrlc::set_handler(stop)));
        Self { quiet, shown: Mutex::new(None) }
    }

    /// Runs `print` with the bar out of the way.
    pub fn around<T>(&self, print: impl FnOnce() -> T) -> T {
        match self.shown.lock().ok().and_then(|shown| shown.as_ref()?.bar.clone()) {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

/// Asks the work to stop. Work that cannot, because it waits for input, is ended a little later.
fn stop() {
    if STOP.swap(true, Ordering::Relaxed) {
        std::process::exit(INTERRUPTED.into());
    }
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(3));
        std::process::exit(INTERRUPTED.into());
    });
}

impl Observer for Watcher {
    fn progress(&self, label: &str, done: u64, total: u64) {
        use std::io::{IsTerminal, Write};
        // If another thread is reporting, its news is as good as ours.
        let (false, Ok(mut shown)) = (self.quiet, self.shown.try_lock()) else { return };
        let shown = shown.get_or_insert_with(|| {
            let due = Duration::from_millis(if std::io::stderr().is_terminal() { 300 } else { 10_000 });
            Shown { label: label.into(), started: Instant::now(), due, bar: None }
        });
        let elapsed = shown.started.elapsed();
        if shown.label != label || elapsed < shown.due || done == 0 {
            return;
        }
        let left = indicatif::HumanDuration(elapsed.mul_f64(total.saturating_sub(done) as f64 / done as f64));
        if !std::io::stderr().is_terminal() {
            let percent = (100.0 * done as f64 / total as f64).floor();
            let _ = writeln!(std::io::stderr(), "{label}: {percent}%, about {left} left");
            shown.due = elapsed + (elapsed / 4).max(Duration::from_secs(10));
            return;
        }
        let bar = shown.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix} {bar:30} {percent:>3}%  {msg}");
            ProgressBar::new(total)
                .with_prefix(label.to_owned())
                .with_style(style.unwrap_or(ProgressStyle::default_bar()))
        });
        bar.set_position(done);
        bar.set_message(format!("{left} left"));
        shown.due = elapsed + Duration::from_millis(100);
    }

    fn finished(&self, label: &str) {
        let Ok(mut shown) = self.shown.lock() else { return };
        if let Some(bar) = shown.take_if(|shown| shown.label == label).and_then(|shown| shown.bar) {
            bar.finish_and_clear();
        }
    }

    fn cancelled(&self) -> bool {
        STOP.load(Ordering::Relaxed)
    }
}
