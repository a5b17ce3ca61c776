//! Filters in files: loading, saving, mapping and sealing.
//!
//! Each process that has a file open for writing holds its shared lock. Replacing the file and
//! sealing it take the exclusive one. No call here waits for a lock: it fails with
//! [`Error::Busy`](crate::Error::Busy), holding nothing, and can be made again.

mod contents;
mod draft;
mod saving;
mod sharing;
mod target;

pub use contents::load;
pub use saving::{Saving, create, save_alone};
pub use sharing::{Writer, open, verify};
pub use target::Target;
