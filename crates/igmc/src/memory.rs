//! A refusal, before the allocation, of work that cannot fit in memory.

use std::fs::read_to_string;

use crate::{Error, Result};

/// Fails if `bytes` more are unlikely to be available for `what`.
pub fn ensure(bytes: usize, what: &str) -> Result<()> {
    /// Less than this is not worth the time that it takes to ask.
    const TRIFLE: usize = 16 << 20;
    /// No machine has this much, whatever its system does or does not report.
    const BEYOND_ANY: usize = usize::MAX >> (usize::BITS / 3);
    if bytes < TRIFLE {
        return Ok(());
    }
    let free = available().unwrap_or(BEYOND_ANY);
    if bytes <= free {
        return Ok(());
    }
    let (needed, free) = (size(bytes), size(free));
    Err(Error::Limit(format!(
        "{what} would need about {needed} of memory, and {free} is free; make it smaller, or free more"
    )))
}

/// A number of bytes in words.
fn size(bytes: usize) -> String {
    match bytes as f64 {
        bytes @ ..1e6 => format!("{:.1} kB", bytes / 1e3),
        bytes @ ..1e9 => format!("{:.1} MB", bytes / 1e6),
        bytes => format!("{:.1} GB", bytes / 1e9),
    }
}

/// The least of what Linux says is left of the machine, the container and the address space.
fn available() -> Option<usize> {
    let kilobytes = |file, key| Some(number_after(file, key)? * 1024);
    let machine =
        || Some(kilobytes("/proc/meminfo", "MemAvailable:")? + kilobytes("/proc/meminfo", "SwapFree:")?);
    let left =
        |limit: Option<usize>, used| Some(limit?.saturating_sub(kilobytes("/proc/self/status", used)?));
    [
        machine(),
        left(number_after("/sys/fs/cgroup/memory.max", ""), "VmRSS:"),
        left(number_after("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""), "VmRSS:"),
        left(number_after("/proc/self/limits", "Max address space"), "VmSize:"),
        left(number_after("/proc/self/limits", "Max data size"), "VmData:"),
    ]
    .into_iter()
    .flatten()
    .min()
}

fn number_after(file: &str, key: &str) -> Option<usize> {
    read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(key))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}
