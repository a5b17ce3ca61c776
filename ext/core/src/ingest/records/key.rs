//! Makes a key of a record's parts.

use super::csv::Fields;
use crate::Result;
use crate::hash::{KeyRules, write_parts};

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Key,
    /// The key is missing, null or empty, so the record is a duplicate of no other.
    NoKey,
    /// It is no record, and is never printed.
    Blank,
    /// It cannot be read, and is left out.
    Broken,
}

/// Writes the keys of one chunk, and notes what they are like.
#[derive(Default)]
pub struct KeyWriter {
    pub rules: KeyRules,
    /// The keys so far, end to end.
    pub keys: Vec<u8>,
    /// Whether to look for parts that are not UTF-8, and whether one was found.
    pub checks_utf8: bool,
    pub has_non_utf8: bool,
}

/// Memory that is used again for each record.
#[derive(Default)]
pub struct Scratch {
    pub(super) fields: Fields,
    pub(super) values: Vec<Vec<u8>>,
    /// For each part of the key, whether a record has had it.
    pub has_part: Vec<bool>,
    /// Whether to look for a record with more cells than the header, and whether one was found.
    pub checks_width: bool,
    pub has_wide_row: bool,
}

impl KeyWriter {
    /// Appends the key of these parts.
    #[inline]
    pub(super) fn write<'a>(
        &mut self,
        count: usize,
        part: impl Fn(usize) -> &'a [u8],
    ) -> Result<Found> {
        if self.checks_utf8 {
            self.has_non_utf8 |= (0..count).any(|index| str::from_utf8(part(index)).is_err());
        }
        let rules = self.rules;
        write_parts(count, &mut self.keys, |index, key| {
            rules.write(part(index), key)
        })?;
        Ok(Found::Key)
    }

    /// As `write`, unless all the parts are empty.
    #[inline]
    pub(super) fn write_unless_empty<'a>(
        &mut self,
        count: usize,
        part: impl Fn(usize) -> &'a [u8],
    ) -> Result<Found> {
        match (0..count).all(|index| self.rules.trimmed(part(index)).is_empty()) {
            true => Ok(Found::NoKey),
            false => self.write(count, part),
        }
    }
}
