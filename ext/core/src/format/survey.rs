//! What a filter's cells say of themselves, against what its header says of them.

use super::Header;
use crate::error::{Error, Result, require};
use crate::plan::{Plan, Span};

/// The unit in which disks lose data.
const PAGE_WORDS: usize = 512;

/// With this many cells in use in the average page, chance leaves no page empty.
const DENSE_PAGE: u64 = 256;

/// Takes in the cells span by span, in order. It counts what passes, so its header is right
/// even if the filter changes between spans.
pub struct Survey {
    found: Header,
    checksum: crc32fast::Hasher,
    words_seen: usize,
    zeros_in_a_row: usize,
    has_empty_page: bool,
}

impl Survey {
    pub fn new(plan: Plan) -> Self {
        let found = Header::unsealed(plan);
        Self {
            words_seen: found.size() / 8,
            found,
            checksum: crc32fast::Hasher::new(),
            zeros_in_a_row: 0,
            has_empty_page: false,
        }
    }

    pub fn take(&mut self, span: &Span, words: &[u64]) {
        let cell = self.found.plan.tables[span.table].shape.cell();
        self.found.used[span.table] += cell.count_used(words);
        self.checksum.update(bytemuck::cast_slice(words));
        self.look_for_empty_page(words);
    }

    fn look_for_empty_page(&mut self, mut words: &[u64]) {
        while !words.is_empty() && !self.has_empty_page {
            let to_page_end = PAGE_WORDS - self.words_seen % PAGE_WORDS;
            let (page, rest) = words.split_at(to_page_end.min(words.len()));
            self.words_seen += page.len();
            self.zeros_in_a_row = match page.iter().all(|&word| word == 0) {
                true => self.zeros_in_a_row + page.len(),
                false => 0,
            };
            self.has_empty_page = self.zeros_in_a_row >= PAGE_WORDS;
            words = rest;
        }
    }

    /// The header that seals these cells.
    pub fn sealed(&self) -> Header {
        Header {
            seal: Some(self.checksum.clone().finalize()),
            ..self.found.clone()
        }
    }

    /// A sealed header must match the cells exactly. An unsealed one has only its count, which
    /// a writer's death or a crash can leave off. But cells that it counted cannot be missing
    /// from a whole page.
    pub fn check(&self, stored: &Header) -> Result<()> {
        if stored.seal.is_some() {
            let wrong = Error::Damaged("the bits fail their checksum");
            return require(*stored == self.sealed(), wrong);
        }
        let (counted, pages) = (stored.used[0], self.found.file_len().div_ceil(4096));
        // A count above m is marked as not to be trusted.
        let missing = self.found.used[0] < counted && counted <= stored.plan.m();
        let lost = missing && self.has_empty_page && counted / pages >= DENSE_PAGE;
        let empty = Error::Damaged("a page of its bits is empty, so keys would test absent");
        require(!lost, empty)
    }
}
