//! All that differs between Linux and macOS. Each of the two modules has the same items.
//!
//! The feature `simulate-macos` builds the macOS one on Linux, so that the specs can run it.

#[cfg_attr(
    any(target_os = "macos", feature = "simulate-macos"),
    path = "macos.rs"
)]
#[cfg_attr(
    not(any(target_os = "macos", feature = "simulate-macos")),
    path = "linux.rs"
)]
mod native;
mod posix;

pub use native::*;
pub use posix::{Lock, is_byte_locked, lock_byte, read_clock};

/// How a file system treats a file that several processes map.
#[derive(Clone, Copy, PartialEq)]
pub enum FileSystem {
    Local,
    /// Local, but the first writer of a file may get a copy, which older mappings do not show.
    Overlay,
    /// Other machines may have the file too, each with pages of its own.
    Network,
}
