use std::{fmt, io};

use crate::format::VERSION;
use crate::lines::MAX_LINE;

pub type Result<T> = std::result::Result<T, Error>;

/// Everything that can go wrong. It is `Copy`, so the hot paths carry no drop code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Error {
    Argument(&'static str),
    LargerThanMemory { bytes: u64 },
    OutOfMemory { bytes: u64 },
    Full { capacity: u64 },
    Incompatible(&'static str),
    Unsupported(&'static str),
    ReadOnly,
    ClearedMeanwhile,
    NotAFilter,
    NewerVersion(u8),
    WrongLength { expected: u64, actual: u64 },
    ContentChecksum,
    Damaged(&'static str),
    LineTooLong,
    WideText,
    Os(i32),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Argument(cause) | Self::Incompatible(cause) | Self::Unsupported(cause) => {
                out.write_str(cause)
            }
            Self::LargerThanMemory { bytes } => write!(
                out,
                "the filter needs {bytes} bytes, more memory than this machine has"
            ),
            Self::OutOfMemory { bytes } => {
                write!(out, "failed to allocate {bytes} bytes of memory")
            }
            Self::Full { capacity } => write!(
                out,
                "the filter is past its capacity of {capacity} keys and would break its error \
                 rate; use a larger capacity, BloomFilter::Scalable, or on_full: :continue"
            ),
            Self::ReadOnly => out.write_str("the filter is read-only: not opened for writing"),
            Self::ClearedMeanwhile => out.write_str("another thread cleared the filter"),
            Self::NotAFilter => out.write_str("not a Bloom filter file: wrong magic number"),
            Self::NewerVersion(version) => write!(
                out,
                "format version {version} is newer than version {VERSION}, which this gem reads"
            ),
            Self::WrongLength { expected, actual } if actual < expected => {
                write!(out, "truncated filter: {actual} bytes of {expected}")
            }
            Self::WrongLength { expected, actual } => {
                write!(out, "damaged filter: {} trailing bytes", actual - expected)
            }
            Self::ContentChecksum => out.write_str("damaged filter: the bits fail their checksum"),
            Self::Damaged(cause) => write!(out, "damaged filter: {cause}"),
            Self::LineTooLong => write!(out, "a line is longer than {} MiB", MAX_LINE >> 20),
            Self::WideText => {
                out.write_str("the text is UTF-16 or UTF-32; convert it to UTF-8 first")
            }
            Self::Os(code) => io::Error::from_raw_os_error(code).fmt(out),
        }
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("it was truncated while being read"),
            _ => Self::Os(error.raw_os_error().unwrap_or(libc::EIO)),
        }
    }
}
