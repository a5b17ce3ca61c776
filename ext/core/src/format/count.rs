//! A table's count of cells in use, as the writers of a file keep it: a number, plus flags.

/// A merge or a clear is changing the table, or died while it did. This is past every limit, so an
/// add notices it at no cost.
pub const DIRTY: u64 = 1 << 51;

/// A flush has put keys on the disk in every page of the table.
pub const FLUSHED: u64 = 1 << 52;

/// A clear can take away an add's cells before the add has counted them, and so go below zero.
pub fn signed_value(word: u64) -> i64 {
    let above = DIRTY.leading_zeros() + 1;
    (word << above) as i64 >> above
}

pub fn value(word: u64) -> u64 {
    signed_value(word).max(0) as u64
}

pub fn has_flag(word: u64, flag: u64) -> bool {
    word.wrapping_sub(signed_value(word) as u64) & flag != 0
}
