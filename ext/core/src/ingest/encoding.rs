//! Text that is not UTF-8: UTF-16 with a byte-order mark, or any encoding that the caller names.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::coding::{Coding, Decoder};
use crate::error::{Error, Result, require};

/// Stands for bytes that could not be decoded. It is not UTF-8, so their record is found broken.
/// A replacement character would make one key of two.
const MALFORMED: u8 = 0xff;

/// What the caller says of its input's encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TextEncoding {
    /// The bytes are kept, unless they start with the mark of UTF-16.
    #[default]
    Unknown,
    /// The bytes are kept, and need not be text.
    Binary,
    Known(&'static Encoding),
}

impl TextEncoding {
    /// By the labels of the WHATWG's Encoding Standard.
    pub fn named(label: &[u8]) -> Option<Self> {
        match label.eq_ignore_ascii_case(b"binary") {
            true => Some(Self::Binary),
            false => Encoding::for_label_no_replacement(label).map(Self::Known),
        }
    }

    /// `None` if only a mark calls for one. A mark overrides the encoding that was named.
    pub(super) fn decoder(self) -> Option<Box<dyn Decoder>> {
        match self {
            Self::Known(encoding) if encoding != UTF_8 => Some(Box::new(encoding.new_decoder())),
            _ => None,
        }
    }
}

pub static CODINGS: [Coding; 2] = [
    Coding {
        openings: &[b"\xff\xfe"],
        start: || Ok(Box::new(UTF_16LE.new_decoder())),
    },
    Coding {
        openings: &[b"\xfe\xff"],
        start: || Ok(Box::new(UTF_16BE.new_decoder())),
    },
];

impl Decoder for encoding_rs::Decoder {
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize)> {
        let room = output.len() - 1;
        let (result, taken, written) =
            self.decode_to_utf8_without_replacement(input, &mut output[..room], false);
        output[written] = MALFORMED;
        let is_malformed = matches!(result, DecoderResult::Malformed(..));
        Ok((taken, written + usize::from(is_malformed)))
    }

    fn finish(&mut self) -> Result<()> {
        let (result, _, written) = self.decode_to_utf8_without_replacement(&[], &mut [0; 16], true);
        let truncated = Error::BadText("the text is truncated in the middle of a character");
        require(
            result == DecoderResult::InputEmpty && written == 0,
            truncated,
        )
    }
}
