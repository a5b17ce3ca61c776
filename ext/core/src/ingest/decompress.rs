//! Knows a compressed stream by its first bytes, and decompresses it a piece at a time.

use compression_codecs::{BzDecoder, DecodeV2, GzipDecoder, XzDecoder, ZstdDecoder};
use compression_core::util::{PartialBuffer, WriteBuffer};

use crate::error::{Error, Result, require};
use crate::machine::memory::check_available;

/// `xz -9` needs 65 MiB. zstd keeps a limit of its own, of 128 MiB.
const MOST_XZ_MEMORY: u64 = 512 << 20;

/// Enough to start any decoder. They panic without it, but report what they lack later.
const STARTING_MEMORY: usize = 2 << 20;

pub struct Format {
    name: &'static str,
    /// `?` stands for any byte. No line of text starts like this.
    openings: &'static [&'static [u8]],
    decoder: fn() -> Box<dyn DecodeV2 + Send>,
}

static FORMATS: [Format; 4] = [
    Format {
        name: "gzip",
        openings: &[b"\x1f\x8b\x08"],
        decoder: || Box::new(GzipDecoder::new()),
    },
    Format {
        name: "zstd",
        // The second is the frame of notes that pzstd writes first.
        openings: &[b"\x28\xb5\x2f\xfd", b"?\x2a\x4d\x18"],
        decoder: || Box::new(ZstdDecoder::new()),
    },
    Format {
        name: "bzip2",
        // The second is an empty file's.
        openings: &[b"BZh?1AY&SY", b"BZh?\x17\x72\x45\x38\x50\x90"],
        decoder: || Box::new(BzDecoder::new()),
    },
    Format {
        name: "xz",
        openings: &[b"\xfd7zXZ\0"],
        decoder: || Box::new(XzDecoder::with_memlimit(MOST_XZ_MEMORY)),
    },
];

pub enum Opening {
    Compressed(&'static Format),
    /// More bytes could tell. That is never so after a whole line, so a pipe's lines need not wait.
    Unclear,
    Plain,
}

impl Opening {
    pub fn of(start: &[u8]) -> Self {
        let agrees = |(&found, &wanted): (&u8, &u8)| match wanted {
            b'?' => !matches!(found, b'\n' | 0),
            _ => found == wanted,
        };
        let mut outcome = Self::Plain;
        for format in &FORMATS {
            for opening in format.openings {
                match start.iter().zip(*opening).all(agrees) {
                    true if start.len() >= opening.len() => return Self::Compressed(format),
                    true => outcome = Self::Unclear,
                    false => {}
                }
            }
        }
        outcome
    }
}

/// Reads any number of streams that were joined with `cat`, and zeros that pad them.
pub struct Decompressor {
    format: &'static Format,
    decoder: Box<dyn DecodeV2 + Send>,
    between_streams: bool,
}

impl Decompressor {
    pub fn new(format: &'static Format) -> Result<Self> {
        check_available(STARTING_MEMORY)?;
        Ok(Self {
            format,
            decoder: (format.decoder)(),
            between_streams: false,
        })
    }

    /// Returns the bytes taken from `input`, and those written to `output`.
    pub fn run(&mut self, input: &[u8], output: &mut [u8]) -> Result<(usize, usize)> {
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

    pub fn check_ended(&self) -> Result<()> {
        require(self.between_streams, self.fault("is truncated"))
    }

    fn fault(&self, fault: &'static str) -> Error {
        let format = self.format.name;
        Error::BadCompression { format, fault }
    }
}
