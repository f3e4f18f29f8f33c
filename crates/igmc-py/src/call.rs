//! Calls into the library: threads, progress, Ctrl-C, errors and panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use igmc::{Error, Observer, Result, Runner};
use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How often a waiting call looks for Ctrl-C and reports progress.
const TICK: Duration = Duration::from_millis(100);

/// A message of the library's, with each of the command's flags spelled as Python's parameter.
#[pyfunction]
pub fn with_keywords(message: &str) -> String {
    let mut quotes = 0;
    let respell = |word: &str| {
        // What is quoted is the user's own text.
        let inside = quotes % 2 == 1;
        quotes += word.matches('"').count() - word.matches("\\\"").count();
        let flag = word
            .strip_prefix("--")
            .filter(|rest| !inside && rest.starts_with(|c: char| c.is_ascii_lowercase()));
        let Some(flag) = flag else { return word.to_owned() };
        let (name, rest) =
            flag.split_at(flag.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(flag.len()));
        let name = match name {
            "weight" => "sample_weight",
            "group" => "groups",
            "time" => "times",
            "count" => "counts",
            "target" => "y",
            name => name,
        };
        format!("`{}`{rest}", name.replace('-', "_"))
    };
    message.split_inclusive([' ', '(']).map(respell).collect()
}

/// Python's exception for an error. One that began in Python is handed back as it was.
pub fn raise(error: Error) -> PyErr {
    let message = with_keywords(&error.to_string());
    match error {
        Error::External(cause) => {
            cause.downcast().map_or_else(|_| PyRuntimeError::new_err(message), |own| *own)
        }
        Error::Io { source, .. } => std::io::Error::new(source.kind(), message).into(),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Diverged(_) => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// Calls back into Python, from any thread.
pub fn callback<T>(work: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(work).map_err(|error| Error::External(Box::new(error)))
}

/// Runs `work` here and now. A panic becomes an ordinary exception.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    let fault = "this is a fault in igmc; please report it with the message above";
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| PyRuntimeError::new_err(fault))?.map_err(raise)
}

/// Runs `work` on the calling thread without the GIL. It is for work that is short, or that is mostly callbacks.
pub fn direct<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(&Runner) -> Result<T> + Send,
) -> PyResult<T> {
    let runner = pool(py, threads)?;
    py.detach(|| guarded(|| work(&runner)))
}

/// Runs `work` on another thread, since only the main one can see Ctrl-C, and shows progress meanwhile.
pub fn watched<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(&Runner) -> Result<T> + Send,
) -> PyResult<T> {
    let watch = Arc::new(Watch::default());
    let runner = pool(py, threads)?.observed_by(watch.clone());
    let (started, mut bar, mut interruption) = (Instant::now(), None, None);
    let outcome = py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move || drop(sender.send(guarded(|| work(&runner)))));
            loop {
                if let Ok(outcome) = receiver.recv_timeout(TICK) {
                    return outcome;
                }
                if interruption.is_none() {
                    interruption = Python::attach(|py| watch.tick(py, started, &mut bar)).err();
                    watch.stop.store(interruption.is_some(), Ordering::Relaxed);
                }
            }
        })
    });
    if let Some(bar) = bar {
        bar.call_method0(py, "close")?;
    }
    interruption.map_or(outcome, Err)
}

/// [`direct`] if the work is `brief`, since a thread to watch it would then cost more; else [`watched`].
pub fn watched_unless<T: Send>(
    brief: bool,
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(&Runner) -> Result<T> + Send,
) -> PyResult<T> {
    if brief { direct(py, threads, work) } else { watched(py, threads, work) }
}

/// The pool of this size, which is started on first use.
fn pool(_: Python, threads: Option<usize>) -> PyResult<Runner> {
    // A pool does not survive `fork`, so each is kept with its process. The lock is only held with the GIL,
    // and so never during a fork.
    type Key = (u32, Option<usize>);
    static POOLS: Mutex<Vec<(Key, Runner)>> = Mutex::new(Vec::new());
    let (mut pools, key) =
        (POOLS.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), threads));
    if let Some((_, runner)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(runner.clone());
    }
    let runner = Runner::new(threads).map_err(raise)?;
    pools.push((key, runner.clone()));
    Ok(runner)
}

/// The state of the outermost running job, and whether to stop.
#[derive(Default)]
struct Watch {
    job: Mutex<Option<(String, u64, u64)>>,
    stop: AtomicBool,
}

impl Watch {
    fn tick(&self, py: Python, started: Instant, bar: &mut Option<Py<PyAny>>) -> PyResult<()> {
        py.check_signals()?;
        let Some(state) = self.job.lock().ok().and_then(|job| job.clone()) else { return Ok(()) };
        let bar = match bar {
            Some(bar) => bar,
            None => {
                let waited = (started.elapsed().as_secs_f64(),);
                bar.insert(py.import("igmc._progress")?.call_method1("Bar", waited)?.unbind())
            }
        };
        bar.call_method1(py, "show", state).map(drop)
    }
}

impl Observer for Watch {
    fn progress(&self, label: &str, done: u64, total: u64) {
        // If another thread is reporting, its news is as good as ours.
        let Ok(mut job) = self.job.try_lock() else { return };
        let job = job.get_or_insert_with(|| (label.into(), done, total));
        if job.0 == label {
            job.1 = done;
        }
    }

    fn finished(&self, label: &str) {
        if let Ok(mut job) = self.job.lock() {
            job.take_if(|job| job.0 == label);
        }
    }

    fn cancelled(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

/// Settings from a JSON object. An error names the setting at fault.
pub fn settings<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    let given: serde_json::Map<_, _> =
        serde_json::from_str(json).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    serde_json::from_value(given.clone().into()).map_err(|cause| {
        // Every setting has a default, so each can be tried alone.
        let alone = |(name, value): (String, serde_json::Value)| {
            let fault = serde_json::from_value::<T>([(&name, value)].into_iter().collect()).err()?;
            Some(format!("{name}: {fault}"))
        };
        let message = given.into_iter().find_map(alone).unwrap_or_else(|| cause.to_string());
        match message.contains("unknown field") || message.contains("invalid type") {
            true => PyTypeError::new_err(message),
            false => PyValueError::new_err(message),
        }
    })
}

/// The one of a setting's choices that is called `name`.
pub fn choice<T: DeserializeOwned>(setting: &str, name: &str) -> PyResult<T> {
    serde_json::from_value(name.into()).map_err(|cause| PyValueError::new_err(format!("{setting}: {cause}")))
}

/// A summary, for Python's `json.loads`.
pub fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| Error::Data(cause.to_string()))
}

/// A value as bytes that keep every number exactly, for another process.
pub fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(|cause| Error::Data(cause.to_string()))
}

/// The value that [`pack`] was given.
pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|cause| Error::Data(format!("this is from another version of igmc, or damaged ({cause})")))
}
