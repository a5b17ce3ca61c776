//! gzip, zstd, bzip2 and xz, a piece at a time.

use compression_codecs::zstd::params::DParameter;
use compression_codecs::{BzDecoder, DecodeV2, GzipDecoder, XzDecoder, ZstdDecoder};
use compression_core::util::{PartialBuffer, WriteBuffer};

use super::coding::{Coding, Decoder};
use crate::error::{Error, Result, require};
use crate::machine::memory::check_available;

/// `xz -9` needs 65 MiB.
const MOST_XZ_MEMORY: u64 = 512 << 20;

/// `zstd --long=31` has a window of 2 GiB, which takes memory only as the text fills it.
const MOST_ZSTD_WINDOW_LOG: u32 = 31;

/// Enough to start any decoder. They panic without it, but report what they lack later.
const STARTING_MEMORY: usize = 2 << 20;

pub static CODINGS: [Coding; 4] = [
    Coding {
        openings: &[b"\x1f\x8b\x08"],
        start: || start("gzip", GzipDecoder::new),
    },
    Coding {
        // The second is the frame of notes that pzstd writes first.
        openings: &[b"\x28\xb5\x2f\xfd", b"?\x2a\x4d\x18"],
        start: || {
            start("zstd", || {
                ZstdDecoder::new_with_params(&[DParameter::window_log_max(MOST_ZSTD_WINDOW_LOG)])
            })
        },
    },
    Coding {
        // The second is an empty file's.
        openings: &[b"BZh?1AY&SY", b"BZh?\x17\x72\x45\x38\x50\x90"],
        start: || start("bzip2", BzDecoder::new),
    },
    Coding {
        openings: &[b"\xfd7zXZ\0"],
        start: || start("xz", || XzDecoder::with_memlimit(MOST_XZ_MEMORY)),
    },
];

/// Reads any number of streams that were joined with `cat`, and zeros that pad them.
struct Decompressor {
    format: &'static str,
    decoder: Box<dyn DecodeV2 + Send>,
    between_streams: bool,
}

fn start<D: DecodeV2 + Send + 'static>(
    format: &'static str,
    new: fn() -> D,
) -> Result<Box<dyn Decoder>> {
    check_available(STARTING_MEMORY)?;
    Ok(Box::new(Decompressor {
        format,
        decoder: Box::new(new()),
        between_streams: false,
    }))
}

impl Decoder for Decompressor {
    fn run(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize)> {
        let damaged = self.fault("is damaged, or needs more memory than is allowed");
        if self.between_streams {
            let padding = input.iter().take_while(|&&byte| byte == 0).count();
            if padding > 0 || input.is_empty() {
                return Ok((padding, 0));
            }
            self.decoder.reinit().map_err(|_| damaged)?;
        }
        // With no input and nothing held back, the gzip decoder fails. Real damage shows again later.
        let starved = require(input.is_empty(), damaged).map(|()| false);
        let mut input = PartialBuffer::new(input);
        let mut output = WriteBuffer::new_initialized(output);
        let ended = self.decoder.decode(&mut input, &mut output);
        self.between_streams = ended.or(starved)?;
        Ok((input.written_len(), output.written_len()))
    }

    fn finish(&mut self) -> Result<()> {
        require(self.between_streams, self.fault("is truncated"))
    }
}

impl Decompressor {
    fn fault(&self, fault: &'static str) -> Error {
        let format = self.format;
        Error::BadCompression { format, fault }
    }
}
