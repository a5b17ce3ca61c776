//! The stored form of a filter. `docs/format.md` is its specification.

mod decode;
mod encode;
mod header;
mod survey;

pub use decode::{ReadAt, forwards};
pub use header::{Header, MAGIC, RECORD, Rebuild, Slot, State, word_at};
pub use survey::{Room, Survey};
