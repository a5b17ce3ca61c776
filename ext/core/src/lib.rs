//! Bloom filters with no Ruby in them.
//!
//! Data flows one way: a key's bytes become one digest (`hash`), the digest becomes k
//! positions (`shape`, `key`), and a `table` tests or sets them in `storage`. Each of the `kinds`
//! is a rule for using one or more tables, and a [`Filter`] holds the tables for any kind.

#[cfg(not(all(unix, target_endian = "little", target_pointer_width = "64")))]
compile_error!("sbloomfilter needs a 64-bit, little-endian Unix system");

mod block;
mod calls;
mod clock;
mod cpu;
mod distinct;
mod error;
mod filter;
pub mod format;
mod hash;
mod key;
mod kinds;
pub mod lines;
mod params;
mod plan;
mod rates;
mod shape;
mod sizing;
mod statistics;
mod storage;
mod sweep;
mod table;

pub use calls::{BATCH, Progress};
pub use clock::steady_unix_time;
pub use cpu::prefetch;
pub use distinct::DistinctEstimate;
pub use error::{Error, Result};
pub use filter::{Filter, Repeats};
pub use hash::Hash;
pub use params::{Kind, Params, Promise};
pub use plan::Plan;
pub use statistics::Statistics;
pub use sweep::{Combine, Overlap, Span};
