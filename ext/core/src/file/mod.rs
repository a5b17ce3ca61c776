//! The files that hold filters: making, mapping, reshaping, replacing and sealing them.
//!
//! Each process that has a file open for writing holds its shared lock. Saving over the file and
//! sealing it take the exclusive one. No call here waits for a lock: it fails with
//! [`Error::Busy`](crate::Error::Busy), holding nothing, and can be made again.

pub(crate) mod contents;
mod draft;
mod opening;
pub(crate) mod reshaping;
mod sealing;
mod successor;
mod target;
mod writer;

pub(crate) use draft::Draft;
pub(crate) use opening::{Opened, check_cells, renewed};
pub use successor::{Successor, create};
pub use target::Target;
pub use writer::Writer;
