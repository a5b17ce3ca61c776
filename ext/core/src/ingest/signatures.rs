//! First lines that show a file is not text, so that it is refused rather than miscounted.

use super::is_compressed;
use crate::error::{Error, Result, require};
use crate::format::MAGIC;

/// Each has a byte that text does not, or is too long to be chance.
const FORMATS: [(&[u8], &str); 19] = [
    (MAGIC, "a Bloom filter; use merge to combine filters"),
    (
        b"PK\x03\x04",
        "a zip archive, or an .xlsx or .ods file; extract or export it",
    ),
    (b"PK\x05\x06", "an empty zip archive"),
    (b"PAR1\x15", "a Parquet file; export the column as text"),
    (b"ARROW1\0\0", "an Arrow file; export the column as text"),
    (b"Obj\x01", "an Avro file; export the field as text"),
    (
        b"SQLite format 3\0",
        "an SQLite database; export the column as text",
    ),
    (
        b"\xd0\xcf\x11\xe0\xa1\xb1",
        "an .xls or .doc file; export it as text",
    ),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive; extract it"),
    (b"Rar!\x1a\x07", "a RAR archive; extract it"),
    (b"\x04\x22\x4d\x18", "LZ4 data; decompress it"),
    (b"LZIP\x01", "lzip data; decompress it"),
    (b"\x5d\0\0", "LZMA data; decompress it"),
    (b"\x1f\x9d", "data from compress; decompress it"),
    (b"\xff\x06\0\0sNaPpY", "Snappy data; decompress it"),
    (b"%PDF-1.", "a PDF document"),
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"\x7fELF", "a program"),
];

const TAR_MARK_AT: usize = 257;

pub fn check_not_binary(first_line: &[u8]) -> Result<()> {
    if let Some((_, name)) = FORMATS.iter().find(|it| first_line.starts_with(it.0)) {
        return Err(Error::NotText(name));
    }
    let tar_mark = first_line.get(TAR_MARK_AT - 1..).unwrap_or_default();
    let tar = Error::NotText("a tar archive; extract it");
    require(!tar_mark.starts_with(b"\0ustar"), tar)?;
    // Text can start as zlib's headers do, so the rest of the line decides.
    let is_zlib = match first_line {
        [0x78, 0x01, ..] => true,
        [0x78, 0x5e | 0x9c | 0xda, ..] => str::from_utf8(first_line).is_err(),
        _ => false,
    };
    require(
        !is_zlib,
        Error::NotText("a zlib stream; decompress it, as with pigz -dz"),
    )?;
    let twice = Error::NotText("data that was compressed twice; decompress it once");
    require(!is_compressed(first_line), twice)
}

/// Refuses UTF-32, and UTF-16 with no mark: a line with a NUL beside its LF, or each ASCII letter.
pub fn check_not_wide(first_line: &[u8], rest: &[u8], is_transcoded: bool) -> Result<()> {
    let units = first_line.strip_prefix(b"\0").unwrap_or(first_line);
    let is_ascii = |unit: &[u8]| matches!(unit, [b'\t' | b'\r' | b' '..=b'~', 0]);
    let has_wide_end = match first_line.len() % 2 {
        0 => rest.starts_with(b"\n\0"),
        _ => first_line.ends_with(b"\0") && !rest.is_empty(),
    };
    let is_hole = first_line.len() > 3 && first_line.iter().all(|&byte| byte == 0);
    let wide = (has_wide_end && !is_hole)
        || first_line.starts_with(b"\0\0\xfe\xff")
        // The little-endian mark of UTF-32 has been decoded as UTF-16's and a NUL.
        || (is_transcoded && first_line.starts_with(b"\0"))
        || (units.len() >= 2 && units.chunks(2).all(is_ascii));
    let cause = "the text is UTF-32, or UTF-16 with no byte-order mark; convert it to UTF-8, or \
                 name UTF-16LE or UTF-16BE with --encoding, or encoding: in Ruby";
    require(!wide, Error::BadText(cause))
}
