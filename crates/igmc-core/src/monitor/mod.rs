//! What the training data looked like, how a batch differs, and how well its predictions should do.
//!
//! A [`Reference`] summarises the training inputs, and a [`TrackRecord`] the held-out predictions. Both hold counts
//! and sums, never rows. A batch of any length is added to a [`Tally`] and an [`Outlook`] a part at a time.

mod change;
mod clusters;
mod deferral;
mod drift;
mod evidence;
mod outlook;
mod pairs;
mod profile;
mod record;
mod reference;
mod tally;
mod why;

pub use change::Change;
pub use deferral::{Deferral, Step, Threshold};
pub use drift::{ColumnDrift, FALSE_ALARMS};
pub use outlook::Outlook;
pub use pairs::Pair;
pub use profile::{Categories, Numbers, Profile, Values};
pub use record::{Band, Figure, TrackRecord};
pub use reference::{Readings, Reference};
pub use tally::Tally;
pub use why::{Oddity, Reason};

/// A row is called unfamiliar above this novelty.
pub const UNFAMILIAR: f64 = 0.95;

/// At most `most` of the numbers below `count`, in order. They are random, since a stride could fall in step with
/// a cycle in the data.
fn sample(count: usize, most: usize) -> Vec<usize> {
    let mut generator = crate::random::stream(0, "summarised rows", 0);
    let mut rows = rand::seq::index::sample(&mut generator, count, most.min(count)).into_vec();
    rows.sort_unstable();
    rows
}
