//! The stored form of a filter. `docs/contributing/format.md` is its specification.

pub mod count;
mod decode;
mod encode;
mod header;
pub mod packed;
mod verifier;

pub use decode::{ReadAt, forwards};
pub use header::{
    CLAIM_SLOTS, Control, Header, MAGIC, PAGE_WORDS, RECORD, Rebuild, Slot, State, word_at,
};
pub use verifier::{SpanBuffer, Verifier};
