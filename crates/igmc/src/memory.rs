//! A refusal, before the allocation, of work that cannot fit in memory.

use std::fs::read_to_string;
use std::path::Path;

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

/// The least of what Linux says is left of the machine, the control groups and the address space.
fn available() -> Option<usize> {
    let kilobytes = |file, key| Some(number_after(file, key)? * 1024);
    let machine =
        || Some(kilobytes("/proc/meminfo", "MemAvailable:")? + kilobytes("/proc/meminfo", "SwapFree:")?);
    let left =
        |limit: Option<usize>, used| Some(limit?.saturating_sub(kilobytes("/proc/self/status", used)?));
    [
        machine(),
        left(
            group_limit(
                Path::new("/sys/fs/cgroup"),
                &read_to_string("/proc/self/cgroup").unwrap_or_default(),
            ),
            "VmRSS:",
        ),
        left(number_after("/proc/self/limits", "Max address space"), "VmSize:"),
        left(number_after("/proc/self/limits", "Max data size"), "VmData:"),
    ]
    .into_iter()
    .flatten()
    .min()
}

/// The least limit on the control groups in `membership` and on those above them, where Slurm and systemd set it.
fn group_limit(mount: &Path, membership: &str) -> Option<usize> {
    let limits = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.into(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(|group| number_after(root.join(group).join(file), "")).min()
    });
    limits.min()
}

fn number_after(file: impl AsRef<Path>, key: &str) -> Option<usize> {
    read_to_string(file)
        .ok()?
        .lines()
        .find_map(|line| line.strip_prefix(key))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_of_any_enclosing_control_group_holds() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("memory.max", "9000"),
            ("job/memory.max", "500"),
            ("job/step/memory.max", "max"),
            ("memory/slurm/memory.limit_in_bytes", "70"),
        ] {
            let file = mount.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, limit).unwrap();
        }
        let limit = |membership| group_limit(mount.path(), membership);
        assert_eq!(limit("0::/job/step\n"), Some(500));
        assert_eq!(limit("5:cpu:/job\n4:cpuset,memory:/slurm/task\n"), Some(70));
        // A container sees its own group as the root, whatever the host calls it.
        assert_eq!(limit("0::/docker/abc\n"), Some(9000));
    }
}
