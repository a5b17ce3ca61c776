//! The stored form of a filter. `docs/format.md` is its specification.

mod header;
mod survey;

pub use header::{Header, MAGIC, RECORD, UNSEALED, word_at};
pub use survey::Survey;
