//! Bloom filters with no Ruby in them.
//!
//! Each module below uses only those that come after it. `docs/contributing/architecture.md` follows a key,
//! a line and a save through them.

#[cfg(not(all(
    any(target_os = "linux", target_os = "macos"),
    target_endian = "little",
    target_pointer_width = "64"
)))]
compile_error!("sbloomfilter needs 64-bit, little-endian Linux or macOS");

pub mod ingest;

pub mod build;

pub mod remote;

pub mod filter;

pub mod file;

pub mod kind;

pub mod store;

pub mod format;

pub mod config;

pub mod layout;

pub mod hash;

pub mod machine;

mod error;

mod op;

pub use error::{Error, Result};
pub use op::{Op, Retry};
