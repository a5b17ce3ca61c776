//! Some whole records, their keys, and how far they have got.
//!
//! Keys are answered in order, and records are consumed in order, up to the first unanswered key.

use std::ops::Range;
use std::sync::Arc;

use super::Fault;
use super::ends::LineEnd;
use super::findings::Findings;
use super::records::{Found, KeyExtractor, Reading};
use crate::hash::Digest;

#[derive(Default)]
pub struct Chunk {
    /// The first `len` bytes are the records.
    pub(super) text: Vec<u8>,
    pub(super) len: usize,
    /// Where each record's terminator is.
    pub(super) ends: Vec<u32>,
    /// The records that the splitter has found broken, in order, and why.
    pub(super) broken: Vec<(usize, &'static str)>,
    pub(super) line_end: LineEnd,
    pub(super) lines_before: u64,
    pub(super) reading: Arc<Reading>,
    /// Whether the text has been decoded, or is said to be UTF-8.
    pub(super) must_be_utf8: bool,
    pub(super) extractor: Arc<KeyExtractor>,
    /// The key extractor's preamble is still to be printed.
    pub(super) has_preamble: bool,
    /// Those that the sink has yet to get.
    pub(super) findings: Option<Findings>,

    /// Whether the fields below are filled in, for the present filter.
    pub(super) is_prepared: bool,
    /// Empty where each record is its own key.
    pub(super) found: Vec<Found>,
    /// The keys that are not records, end to end, and where each starts.
    pub(super) keys: Vec<u8>,
    pub(super) key_starts: Vec<u32>,
    pub(super) digests: Vec<Digest>,
    /// What is wrong with the record after the last of `count`.
    pub(super) fault: Option<Fault>,
    pub(super) count: usize,

    /// For each key, whether it was new if it is being added, or else whether it was found.
    pub(super) answers: Vec<bool>,
    pub(super) answered: usize,
    pub(super) next: Cursor,
    /// The keys whose records are written out. Those whose answer is true are still to be added.
    pub(super) pending: Range<usize>,
    /// Empty, or whether each record after `next` was consumed out of order.
    pub(super) consumed_early: Vec<bool>,
}

/// A record, and the key that is its own or the next one's.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    pub record: usize,
    pub key: usize,
}

impl Chunk {
    pub(super) fn reset(&mut self) {
        self.is_prepared = false;
        self.ends.clear();
        self.broken.clear();
        self.findings = None;
        self.consumed_early.clear();
        self.pending = 0..0;
        (self.len, self.has_preamble, self.next) = (0, false, Cursor::default());
    }

    #[inline(always)]
    pub(super) fn start_of(&self, record: usize) -> usize {
        let before = record.checked_sub(1);
        before.map_or(0, |it| self.ends[it] as usize + 1)
    }

    /// A record without its ending. With no LF after it, a CR is no ending.
    #[inline(always)]
    pub(super) fn record(&self, index: usize) -> &[u8] {
        let end = self.ends[index] as usize;
        match &self.text[self.start_of(index)..end] {
            text if self.line_end.or_return => self.line_end.strip(text),
            [text @ .., b'\r'] if self.reading.terminator.is_none() && end < self.len => text,
            text => text,
        }
    }

    /// The bytes that are hashed.
    #[inline(always)]
    pub fn key(&self, index: usize) -> &[u8] {
        match self.found.is_empty() {
            true => self.record(index),
            false => {
                &self.keys[self.key_starts[index] as usize..self.key_starts[index + 1] as usize]
            }
        }
    }

    pub fn digest(&self, index: usize) -> Digest {
        self.digests[index]
    }

    pub fn unanswered(&self) -> Range<usize> {
        self.answered..self.digests.len()
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// The keys that a filter gets next: the pending ones if there are any, or else the unanswered.
    pub fn next_keys(&self) -> impl Iterator<Item = usize> {
        let is_pending = self.has_pending();
        let keys = match is_pending {
            true => self.pending.clone(),
            false => self.unanswered(),
        };
        keys.filter(move |&it| !is_pending || self.answers[it])
    }

    /// Takes the answers to the first of `next_keys`, and returns how many keys that gets past.
    pub fn set_answers(&mut self, answers: &[bool]) -> usize {
        if self.has_pending() {
            let next = self.next_keys().nth(answers.len());
            let next = next.unwrap_or(self.pending.end);
            return next - std::mem::replace(&mut self.pending.start, next);
        }
        self.answers[self.answered..][..answers.len()].copy_from_slice(answers);
        self.answered += answers.len();
        answers.len()
    }

    pub fn is_consumed(&self) -> bool {
        self.next.record == self.count
            && !self.has_preamble
            && self.findings.is_none()
            && !self.has_pending()
    }

    /// The record with which the next call goes on. One whose key is still pending is used again.
    pub(super) fn resume_at(&self) -> usize {
        let Some(last_skipped) = self.pending.len().checked_sub(1) else {
            return self.next.record;
        };
        let has_key = |&record: &usize| self.found.get(record).is_none_or(|&it| it == Found::Key);
        let mut keyed = (0..self.next.record).rev().filter(has_key);
        keyed.nth(last_skipped).unwrap_or_default()
    }

    /// The text from `resume_at` on, unless some records in it are consumed or a preamble is due.
    pub(super) fn unread(&self) -> Option<&[u8]> {
        let first = self.resume_at();
        let is_whole = !self.consumed_early.iter().skip(first).any(|&it| it);
        (is_whole && !self.has_preamble)
            .then(|| &self.text[self.start_of(first).min(self.len)..self.len])
    }

    pub(super) fn lines_before(&self, record: usize) -> u64 {
        let before = &self.text[..self.start_of(record).min(self.len)];
        self.lines_before + self.line_end.count(before)
    }
}
