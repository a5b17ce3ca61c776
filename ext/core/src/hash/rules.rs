//! From a key as a user gives it to the bytes that are hashed. Whoever takes keys from users
//! applies a filter's rules first, so a filter without rules pays nothing for them.

use crate::Result;
use crate::machine::memory::{append, reserve};

/// Starts a key of several parts. No UTF-8 text has this byte.
const PARTS_MARK: u8 = 0xff;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KeyRules {
    /// Simple case folding, as in Unicode 16.
    pub ignore_case: bool,
    /// Drops Unicode white space at both ends.
    pub trim: bool,
}

impl KeyRules {
    pub const NONE: Self = Self {
        ignore_case: false,
        trim: false,
    };

    /// What is left of `text` once it is trimmed, if that is a rule.
    #[inline]
    pub fn trimmed(self, text: &[u8]) -> &[u8] {
        match text {
            [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
            _ if self.trim => trim(text),
            _ => text,
        }
    }

    /// Appends the key for `text`. Bytes that are not UTF-8 stay as they are.
    pub fn write(self, text: &[u8], key: &mut Vec<u8>) -> Result<()> {
        let (text, start) = (self.trimmed(text), key.len());
        if self.ignore_case && !text.is_ascii() {
            return write_folded(text, key);
        }
        append(key, text)?;
        if self.ignore_case {
            key[start..].make_ascii_lowercase();
        }
        Ok(())
    }
}

/// Appends the key that has `count` parts, each of which `write_part` appends in turn. One part
/// alone is that part's key. Otherwise each follows its length, so that no two lists run together.
pub fn write_parts<E: From<crate::Error>>(
    count: usize,
    key: &mut Vec<u8>,
    mut write_part: impl FnMut(usize, &mut Vec<u8>) -> std::result::Result<(), E>,
) -> std::result::Result<(), E> {
    if count == 1 {
        return write_part(0, key);
    }
    append(key, &[PARTS_MARK])?;
    for index in 0..count {
        append(key, &[0; 4])?;
        let start = key.len();
        write_part(index, key)?;
        let len = (key.len() - start) as u32;
        key[start - 4..start].copy_from_slice(&len.to_le_bytes());
    }
    Ok(())
}

fn trim(text: &[u8]) -> &[u8] {
    let first = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let text = &text[first.len() - first.trim_start().len()..];
    let last = text
        .utf8_chunks()
        .last()
        .filter(|it| it.invalid().is_empty());
    let last = last.map_or("", |chunk| chunk.valid());
    &text[..text.len() - (last.len() - last.trim_end().len())]
}

fn write_folded(text: &[u8], key: &mut Vec<u8>) -> Result<()> {
    // A letter of two bytes can fold to one of three.
    reserve(key, text.len() + text.len() / 2)?;
    for chunk in text.utf8_chunks() {
        for letter in chunk.valid().chars() {
            let folded = unicode_case_mapping::case_folded(letter);
            let folded = folded.and_then(|it| char::from_u32(it.get()));
            key.extend(folded.unwrap_or(letter).encode_utf8(&mut [0; 4]).bytes());
        }
        key.extend(chunk.invalid());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(ignore_case: bool, trim: bool, text: &[u8]) -> Vec<u8> {
        let mut key = Vec::new();
        KeyRules { ignore_case, trim }
            .write(text, &mut key)
            .unwrap();
        key
    }

    #[test]
    fn case_is_folded_letter_for_letter() {
        let text = "ÅDA ΟΔΟΣ οδος ẞß İ Ⱥ";
        assert_eq!(
            key(true, false, text.as_bytes()),
            "åda οδοσ οδοσ ßß İ ⱥ".as_bytes()
        );
        assert_eq!(key(true, false, b" A\xc9\xffB"), b" a\xc9\xffb");
    }

    /// A stored filter would lose the keys that have a letter whose folding, or a character whose
    /// trimming, has changed.
    #[test]
    fn every_character_follows_unicode_16() {
        let (mut folded, mut checksum) = (0, crc32fast::Hasher::new());
        for character in '\0'..=char::MAX {
            let text = character.to_string().into_bytes();
            folded += usize::from(key(true, false, &text) != text);
            checksum.update(&key(true, true, &text));
        }
        assert_eq!((folded, checksum.finalize()), (1484, 225_955_562));
    }

    #[test]
    fn white_space_goes_only_from_the_ends() {
        assert_eq!(
            key(false, true, "\u{a0}\t A b\u{3000}\r\n".as_bytes()),
            b"A b"
        );
        assert_eq!(key(false, true, b" \xff \xa0"), b"\xff \xa0");
        assert_eq!(key(false, true, b"  "), b"");
    }
}
