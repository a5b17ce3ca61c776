//! The one pipeline from bytes to answers.
//!
//! `source` decompresses and decodes, and `splitter` splits off a `chunk` of whole records
//! at a time. `records` picks their keys. `scheduler` has threads hash the chunks and take them,
//! in order, past the stages in `rounds`, which end in `sink`. `predict` answers keys
//! whose records are to be written before they are added.

mod chunk;
mod coding;
mod decompress;
mod distinct;
mod encoding;
mod ends;
mod findings;
mod keying;
mod pipeline;
mod predict;
mod records;
mod rounds;
mod scheduler;
mod signatures;
mod sink;
mod source;
mod splitter;

use std::fmt;

pub use chunk::Chunk;
pub use distinct::DistinctEstimate;
pub use encoding::TextEncoding;
pub use findings::{Cause, Warning};
pub use keying::Keying;
pub use pipeline::Pipeline;
pub use records::{Column, Format, Reading};
pub use sink::Sink;
pub use source::is_compressed;
pub use splitter::{Checkpoint, Step};

use crate::Error;

/// How much text makes a chunk. It stays in the L2 cache until it is hashed.
pub const CHUNK: usize = 256 << 10;

pub type Outcome<T> = Result<T, Fault>;

/// An error that may have to quote the input.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Core(Error),
    Input { line: u64, cause: String },
}

impl Fault {
    fn at(line: u64, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self::Input { line, cause }
    }
}

const ENCODING_ADVICE: &str = "name its encoding with --encoding, or encoding: in Ruby";

/// Text for a message, cut short if it is long.
fn shown(text: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&text[..text.len().min(60)]))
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
