//! What the compressions and the text encodings have in common.

use crate::Result;

pub(super) const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// A compression or an encoding, which is known by a stream's first bytes.
pub struct Coding {
    /// `?` stands for any byte. No line of text starts like this.
    pub openings: &'static [&'static [u8]],
    pub start: fn() -> Result<Box<dyn Decoder>>,
}

pub trait Decoder: Send {
    /// Returns the bytes taken from `input`, and those written to `output`.
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize)>;

    /// Fails unless the input may end here.
    fn finish(&mut self) -> Result<()>;
}
