//! From keys to the calls on a filter whose segments are strings in Redis, and from the replies to
//! answers. Nothing here does any input or output.
//!
//! A [`View`] is the filter as a client last saw it. Each call names the view that it was made
//! under, and the server refuses an outdated one. Under one view only the newest table changes,
//! so the older ones can be read at leisure, and a key still has one winner.

mod batch;
mod call;
mod key_state;
mod maintenance;
mod pass;
mod segment;
mod view;

pub use batch::{Batch, Claim};
pub use call::{Call, Script};
pub use key_state::Phase;
pub use maintenance::{advanced, cleared, period_end, shifted, shrunk, storable, table_end};
pub use segment::{count_united, united};
pub use view::{ANY_EPOCH, View, shard_key};

/// A shard starts with its stamp, which names its table and the view that it belongs to.
pub const STAMP_SIZE: usize = 24;

/// The cells in use, as a big-endian `u32`.
pub const COUNT_AT: usize = 160;

/// The bytes from `COUNT_AT` on that every write changes.
pub const TRACE_SIZE: usize = 28;

/// Where the cells start in a shard of this version.
pub const fn cells_at(version: u8) -> usize {
    match version {
        ..=2 => 8384,
        _ => 192,
    }
}
