//! Threads, progress and cancellation.

mod workers;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

pub use self::workers::{Order, Workers};
use crate::error::check_range;
use crate::{Error, Result};

/// Watches long work. It is called often and from any thread, so it must be cheap.
pub trait Observer: Send + Sync {
    /// `done` of the `total` steps of the job named `label` have finished.
    fn progress(&self, _label: &str, _done: u64, _total: u64) {}

    /// The job named `label` is over, whether it finished or not.
    fn finished(&self, _label: &str) {}

    /// Whether the work should stop with [`Error::Interrupted`].
    fn cancelled(&self) -> bool {
        false
    }
}

struct Unwatched;

impl Observer for Unwatched {}

/// Runs work on a pool of threads. Results never depend on their number.
#[derive(Clone)]
pub struct Runner {
    pool: Arc<rayon::ThreadPool>,
    observer: Arc<dyn Observer>,
    workers: Option<Arc<dyn Workers>>,
}

impl Runner {
    /// A runner with `threads` threads, or one per core.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        const MOST_THREADS: usize = 1024;
        check_range("threads", threads.unwrap_or(1), 1..=MOST_THREADS)?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .build()
            .map_err(|cause| Error::Limit(format!("could not start threads ({cause}); ask for fewer")))?;
        Ok(Self { pool: Arc::new(pool), observer: Arc::new(Unwatched), workers: None })
    }

    /// The same threads, reporting to `observer`.
    pub fn observed_by(&self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self.clone() }
    }

    /// The same runner, with networks trained by `workers`. Each of its threads waits on one network at a time.
    pub fn with_workers(&self, workers: Arc<dyn Workers>) -> Self {
        Self { workers: Some(workers), ..self.clone() }
    }

    /// The same threads and cancellation without progress, for work inside a job that has its own.
    pub fn silent(&self) -> Self {
        struct CancelOnly(Arc<dyn Observer>);
        impl Observer for CancelOnly {
            fn cancelled(&self) -> bool {
                self.0.cancelled()
            }
        }
        self.observed_by(Arc::new(CancelOnly(self.observer.clone())))
    }

    /// The size of the pool.
    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Fails if a stop has been asked for.
    pub fn check(&self) -> Result<()> {
        if self.observer.cancelled() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs `work` inside the pool, so that its parallel iterators use these threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.pool.install(work)
    }

    /// `work(0), …, work(count − 1)` in parallel. Of several failures, the first by index is returned.
    pub fn map<T: Send>(&self, count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        let checked = |index| self.check().and_then(|()| work(index));
        let results: Vec<_> = self.install(|| (0..count).into_par_iter().map(checked).collect());
        results.into_iter().collect()
    }

    /// Starts reporting a job of `total` steps.
    pub fn job(&self, label: impl Into<String>, total: u64) -> Job<'_> {
        let job = Job { runner: self, label: label.into(), done: AtomicU64::new(0), total };
        self.observer.progress(&job.label, 0, total);
        job
    }
}

/// The progress of one piece of long work. Threads share it by reference.
pub struct Job<'a> {
    runner: &'a Runner,
    label: String,
    done: AtomicU64,
    total: u64,
}

impl Job<'_> {
    /// Records finished steps, and fails if a stop has been asked for.
    pub fn advance(&self, steps: u64) -> Result<()> {
        let done = self.done.fetch_add(steps, Ordering::Relaxed) + steps;
        self.runner.observer.progress(&self.label, done.min(self.total), self.total);
        self.runner.check()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.runner.observer.finished(&self.label);
    }
}
