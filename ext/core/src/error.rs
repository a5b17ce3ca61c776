use std::{fmt, io};

use crate::op::Retry;

pub type Result<T> = std::result::Result<T, Error>;

/// Everything that can go wrong. It is `Copy`, so the hot paths carry no drop code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Argument(&'static str),
    LargerThanMemory {
        bytes: u64,
    },
    OutOfMemory {
        bytes: u64,
    },
    Full {
        capacity: u64,
        way_out: &'static str,
    },
    Incompatible(&'static str),
    Unsupported(&'static str),

    ReadOnly,
    OpenForWriting,
    /// The path no longer leads to the file that is open for writing.
    Unlinked,
    /// The file is being rebuilt, or was, and its replacement is not where this process can find it.
    Gone,
    /// The mapped pages are no longer the filter's.
    Overwritten,
    /// The work was begun by a process of which this one is a fork.
    Forked,
    Os(i32),

    NotAFilter,
    NewerVersion(u8),
    WrongLength {
        expected: u64,
        actual: u64,
    },
    Damaged(&'static str),

    /// The input is in this format.
    NotText(&'static str),
    BadText(&'static str),
    BadCompression {
        format: &'static str,
        fault: &'static str,
    },

    /// No failure, but it travels as one so that `?` passes it on.
    Retry(Retry),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Argument(cause)
            | Self::Incompatible(cause)
            | Self::Unsupported(cause)
            | Self::BadText(cause) => out.write_str(cause),
            Self::LargerThanMemory { bytes } => write!(
                out,
                "the filter needs {bytes} bytes, more memory than this machine or container has"
            ),
            Self::OutOfMemory { bytes } => {
                write!(out, "failed to allocate {bytes} bytes of memory")
            }
            Self::Full {
                capacity: 0,
                way_out,
            } => write!(out, "the filter would break its error rate; {way_out}"),
            Self::Full { capacity, way_out } => write!(
                out,
                "the filter would go past its capacity of {capacity} keys and break its error \
                 rate; {way_out}"
            ),
            Self::ReadOnly => out.write_str("the filter is read-only: not opened for writing"),
            Self::OpenForWriting => out.write_str("the filter is open for writing; close it first"),
            Self::Unlinked => out.write_str(
                "the filter's file was deleted or replaced while it was open for writing; \
                 save its keys to another path, or reload it",
            ),
            Self::Gone => out.write_str(
                "the filter's file was moved or deleted, so this process cannot find it or its \
                 replacement; open the filter again",
            ),
            Self::Overwritten => out.write_str(
                "the filter's file was truncated or overwritten while it was open, or its disk \
                 is full or has failed; reload it, and replace such a file with save or mv",
            ),
            Self::Forked => {
                out.write_str("a forked process cannot finish its parent's rebuild or update")
            }
            Self::Os(code) => io::Error::from_raw_os_error(code).fmt(out),
            Self::NotAFilter => out.write_str("not a Bloom filter file: wrong magic number"),
            Self::NewerVersion(version) => write!(
                out,
                "format version {version} is newer than this gem; upgrade the gem"
            ),
            Self::WrongLength { expected, actual } if actual < expected => {
                write!(out, "truncated filter: {actual} bytes of {expected}")
            }
            Self::WrongLength { expected, actual } => {
                write!(out, "damaged filter: {} trailing bytes", actual - expected)
            }
            Self::Damaged(cause) => write!(out, "damaged filter: {cause}"),
            Self::NotText(format) => write!(out, "this is not text but {format}"),
            Self::BadCompression { format, fault } => write!(out, "the {format} data {fault}"),
            Self::Retry(reason) => write!(out, "the call has to be made again: {reason:?}"),
        }
    }
}

impl std::error::Error for Error {}

impl From<Retry> for Error {
    fn from(reason: Retry) -> Self {
        Self::Retry(reason)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("it was truncated while being read"),
            _ => Self::Os(error.raw_os_error().unwrap_or(libc::EIO)),
        }
    }
}

impl From<rustix::io::Errno> for Error {
    fn from(error: rustix::io::Errno) -> Self {
        Self::Os(error.raw_os_error())
    }
}

/// Fails with `error` unless the condition holds.
pub(crate) fn require(holds: bool, error: impl Into<Error>) -> Result<()> {
    holds.then_some(()).ok_or(error.into())
}
