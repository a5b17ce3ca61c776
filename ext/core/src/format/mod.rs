//! The stored form of a filter. `docs/format.md` is its specification.

pub mod file;
mod header;
mod stream;

pub use header::{Header, VERSION};
pub use stream::{Writer, read};
