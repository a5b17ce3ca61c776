//! The files that hold filters: making, mapping, migrating, replacing and sealing them.
//!
//! Each process that has a file open for writing holds its shared lock. Saving over the file and
//! sealing it take the exclusive one. No call here waits for a lock: it fails with
//! [`Retry::Busy`](crate::Retry::Busy), holding nothing, and can be made again.

pub(crate) mod contents;
mod destination;
pub(crate) mod migration;
mod opening;
mod replacement;
mod sealing;
mod temp_file;
mod writer;

pub use destination::Destination;
pub(crate) use opening::{Opened, check_cells, renewed};
pub use replacement::{ReplacementFile, create};
pub(crate) use temp_file::TempFile;
pub use writer::Writer;
