//! UTF-16 with a byte-order mark, as Excel and PowerShell save it.

use encoding_rs::{DecoderResult, Encoding, UTF_16BE, UTF_16LE};

use super::coding::{Coding, Decoder};
use crate::error::{Error, Result, require};

/// A replacement character would make one key of two.
const DAMAGED: Error = Error::BadText("the UTF-16 text is damaged or truncated");

pub static CODINGS: [Coding; 2] = [
    Coding {
        openings: &[b"\xff\xfe"],
        start: || start(UTF_16LE),
    },
    Coding {
        openings: &[b"\xfe\xff"],
        start: || start(UTF_16BE),
    },
];

struct Utf16 {
    decoder: encoding_rs::Decoder,
    damaged: bool,
}

fn start(encoding: &'static Encoding) -> Result<Box<dyn Decoder>> {
    let (decoder, damaged) = (encoding.new_decoder_without_bom_handling(), false);
    Ok(Box::new(Utf16 { decoder, damaged }))
}

impl Utf16 {
    fn decode(&mut self, input: &[u8], output: &mut [u8], last: bool) -> Result<(usize, usize)> {
        // The text before the damage has been passed on by now.
        require(!self.damaged, DAMAGED)?;
        let (result, taken, written) =
            (self.decoder).decode_to_utf8_without_replacement(input, output, last);
        self.damaged = matches!(result, DecoderResult::Malformed(..));
        Ok((taken, written))
    }
}

impl Decoder for Utf16 {
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize)> {
        self.decode(input, output, false)
    }

    fn finish(&mut self) -> Result<()> {
        self.decode(&[], &mut [0; 8], true)?;
        require(!self.damaged, DAMAGED)
    }
}
