//! The one pipeline from bytes to answers.
//!
//! `source` decompresses and decodes, and `cutter` cuts the text into a `parcel` of whole records
//! at a time. `records` picks their keys. `conveyor` has threads hash the parcels and take them,
//! in order, past the stations in `asking`, which end in `delivery`. `predict` answers keys
//! whose records are to be written before they are added.

mod asking;
mod conveyor;
mod cutter;
mod decompress;
mod delivery;
mod distinct;
mod ends;
mod parcel;
mod pipeline;
mod predict;
mod records;
mod signatures;
mod source;
mod utf16;

use std::fmt;

pub use conveyor::Step;
pub use delivery::{Delivery, Question};
pub use distinct::DistinctEstimate;
pub use parcel::{Keying, Parcel};
pub use pipeline::Pipeline;
pub use records::{Column, Format, Reading};
pub use source::is_compressed;

use crate::Error;

/// How much text makes a parcel. It stays in the L2 cache until it is hashed.
pub const PARCEL: usize = 256 << 10;

pub type Outcome<T> = Result<T, Fault>;

/// An error that may have to quote the input.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Core(Error),
    Input { line: u64, cause: String },
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Core(error) => error.fmt(out),
            Self::Input { line, cause } => write!(out, "line {line}: {cause}"),
        }
    }
}
