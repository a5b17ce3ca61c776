//! From a stream of bytes to keys.

mod ends;
mod read_ahead;
mod splitter;

pub use read_ahead::hash_file;
pub use splitter::{Framing, MAX_LINE, Splitter};
