//! Algorithm 2 over learners whose answers are known, and the audit on real networks.

mod chains;
mod networks;

use igmc_core::Runner;

fn runner(threads: usize) -> Runner {
    Runner::new(Some(threads)).unwrap()
}
