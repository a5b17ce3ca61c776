//! Some whole records, their keys, and how far they have got.
//!
//! Keys are answered in order, and records are consumed in order, up to the first unanswered key.

use std::ops::Range;
use std::sync::Arc;

use super::ends::count_lines;
use super::records::{Found, KeyExtractor, Scratch};
use super::{Fault, Outcome};
use crate::hash::{Digest, Hash, Hasher, KeyRules};
use crate::machine::Cpu;
use crate::machine::memory::{lengthen, reserve};
use crate::{Error, Result};

const KEYS_TOO_LONG: Error = Error::BadText("the keys of one stretch of records take over 4 GiB");

/// How a record's key becomes a digest.
#[derive(Clone, Copy, PartialEq)]
pub struct Keying {
    pub rules: KeyRules,
    pub hasher: Hasher,
}

impl Keying {
    /// For digests that only have to tell keys apart.
    pub fn any(rules: KeyRules) -> Self {
        let (hash, seed) = (Hash::WideXxh3, 0);
        let hasher = Hasher { hash, seed };
        Self { rules, hasher }
    }
}

#[derive(Default)]
pub struct Chunk {
    /// The first `len` bytes are the records.
    pub(super) text: Vec<u8>,
    pub(super) len: usize,
    /// Where each record's terminator is.
    pub(super) ends: Vec<u32>,
    pub(super) terminator: u8,
    /// The terminator that was asked for. With none, a CR before it is dropped, and LF is printed.
    pub(super) ending: Option<u8>,
    pub(super) lines_before: u64,
    pub(super) extractor: Arc<KeyExtractor>,
    /// The key extractor's header is still to be printed.
    pub(super) has_header: bool,

    /// Whether the fields below are filled in, for the present filter.
    pub(super) is_prepared: bool,
    /// Empty where each record is its own key.
    pub(super) found: Vec<Found>,
    /// The keys that are not records, end to end, and where each starts.
    keys: Vec<u8>,
    key_starts: Vec<u32>,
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
        self.consumed_early.clear();
        self.pending = 0..0;
        (self.len, self.has_header, self.next) = (0, false, Cursor::default());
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
            [text @ .., b'\r'] if self.ending.is_none() && end < self.len => text,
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
        self.next.record == self.count && !self.has_header && !self.has_pending()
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

    /// The text from `resume_at` on, unless some records in it are consumed.
    pub(super) fn unread(&self) -> Option<&[u8]> {
        let first = self.resume_at();
        let is_whole = !self.consumed_early.iter().skip(first).any(|&it| it);
        is_whole.then(|| &self.text[self.start_of(first).min(self.len)..self.len])
    }

    /// Picks and hashes the keys, unless that is done.
    pub(super) fn prepare(&mut self, keying: Keying) {
        if std::mem::replace(&mut self.is_prepared, true) {
            return;
        }
        self.next.record = self.resume_at();
        self.found.clear();
        self.digests.clear();
        self.pending = 0..0;
        (self.count, self.fault, self.next.key) = (self.ends.len(), None, self.next.record);
        let mut keys = self.count;
        let is_plain =
            matches!(*self.extractor, KeyExtractor::Whole) && keying.rules == KeyRules::NONE;
        if !is_plain || !self.consumed_early.is_empty() {
            self.fault = self.pick_keys(keying.rules).err();
            (self.count, keys) = (self.found.len(), self.key_starts.len() - 1);
            self.next.key = 0;
        }
        if let Err(error) = self.hash_keys(keying.hasher, keys) {
            (self.count, self.fault) = (self.next.record, Some(error.into()));
        }
        self.answered = self.next.key.min(self.digests.len());
    }

    fn pick_keys(&mut self, rules: KeyRules) -> Outcome<()> {
        let (mut keys, mut scratch) = (std::mem::take(&mut self.keys), Scratch::default());
        keys.clear();
        self.key_starts.clear();
        self.key_starts.push(0);
        self.found.resize(self.next.record, Found::Blank);
        reserve(&mut self.found, self.ends.len())?;
        reserve(&mut self.key_starts, self.ends.len())?;
        let picked = (self.next.record..self.ends.len()).try_for_each(|index| {
            let found = match self.consumed_early.get(index) {
                Some(true) => Ok(Found::Blank),
                _ => (self.extractor).write_key(self.record(index), rules, &mut scratch, &mut keys),
            };
            let found = found.map_err(|fault| self.locate(fault, index))?;
            if found == Found::Key {
                self.key_starts
                    .push(keys.len().try_into().map_err(|_| KEYS_TOO_LONG)?);
            }
            self.found.push(found);
            Ok(())
        });
        self.keys = keys;
        picked
    }

    fn locate(&self, mut fault: Fault, record: usize) -> Fault {
        if let Fault::Input { line, .. } = &mut fault {
            *line += self.lines_before(record);
        }
        fault
    }

    pub(super) fn lines_before(&self, record: usize) -> u64 {
        let before = &self.text[..self.start_of(record).min(self.len)];
        self.lines_before + count_lines(self.terminator, before)
    }

    fn hash_keys(&mut self, hasher: Hasher, count: usize) -> Result<()> {
        let mut digests = std::mem::take(&mut self.digests);
        reserve(&mut digests, count)?;
        lengthen(&mut self.answers, count)?;
        Cpu::detect().run(
            #[inline(always)]
            |_| {
                for index in 0..count {
                    digests.push(hasher.digest(self.key(index)));
                }
            },
        );
        self.digests = digests;
        Ok(())
    }
}
