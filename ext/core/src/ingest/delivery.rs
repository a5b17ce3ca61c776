//! Consumes the records whose keys are answered, and gathers those that are picked.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

use super::parcel::Parcel;
use super::records::{Found, Scratch};
use crate::Result;
use crate::kind::Repeats;
use crate::machine::memory::{append, out_of_memory};

/// What is done with each key, and which records that picks.
#[derive(Clone, Copy)]
pub struct Question {
    pub adds: Option<Repeats>,
    /// The answer that picks a key: whether it was new if it is added, or else found.
    pub wanted: bool,
}

/// What has come of the records so far.
#[derive(Default)]
pub struct Delivery {
    /// The picked records with their endings, if they are wanted.
    pub text: Option<Vec<u8>>,
    /// A record with no key is printed as a new one, but is not counted as one.
    pub picked: u64,
    pub keys: u64,
    pub keyless: u64,
}

impl Parcel {
    /// Consumes records up to the next that is picked, and returns its index.
    #[inline(always)]
    fn next_picked(&mut self, question: Question, delivery: &mut Delivery) -> Option<usize> {
        while self.next.record < self.count {
            let found = self.found.get(self.next.record).unwrap_or(&Found::Key);
            let is_picked = match found {
                Found::Key if self.next.key == self.answered => return None,
                Found::Key => {
                    let is_picked = self.answers[self.next.key] == question.wanted;
                    self.next.key += 1;
                    delivery.keys += 1;
                    delivery.picked += u64::from(is_picked);
                    is_picked
                }
                Found::NoKey => {
                    delivery.keyless += 1;
                    delivery.picked += u64::from(question.adds.is_none() && !question.wanted);
                    question.adds.is_some() == question.wanted
                }
                Found::Blank => false,
            };
            self.next.record += 1;
            if is_picked {
                return Some(self.next.record - 1);
            }
        }
        None
    }

    /// Consumes records up to the next that is picked, and returns it as it came.
    pub fn take_picked(&mut self, question: Question, delivery: &mut Delivery) -> Option<&[u8]> {
        self.has_header = false;
        let index = self.next_picked(question, delivery)?;
        Some(self.record(index))
    }

    /// Consumes all the records that are answered.
    pub fn deliver(&mut self, question: Question, delivery: &mut Delivery) -> Result<()> {
        if let Some(mut text) = delivery.text.take() {
            let written = self.write_picked(question, delivery, &mut text);
            delivery.text = Some(text);
            return written;
        }
        if self.found.is_empty() {
            let answers = &self.answers[self.next.key.min(self.answered)..self.answered];
            delivery.keys += answers.len() as u64;
            delivery.picked += answers.iter().filter(|&&it| it == question.wanted).count() as u64;
            self.next.key += answers.len();
            self.next.record += answers.len();
        }
        while self.take_picked(question, delivery).is_some() {}
        Ok(())
    }

    /// As `deliver`, after a `preview` has been written out. The keys are then owed to the filter.
    pub fn deliver_unadded(&mut self, question: Question, delivery: &mut Delivery) -> Result<()> {
        self.owed = self.next.key..self.answered;
        self.deliver(question, delivery)
    }

    /// What `deliver` would write. Nothing is consumed.
    pub fn preview(&mut self, question: Question, text: &mut Vec<u8>) -> Result<()> {
        let before = (self.next, self.has_header);
        let written = self.write_picked(question, &mut Delivery::default(), text);
        (self.next, self.has_header) = before;
        written
    }

    fn write_picked(
        &mut self,
        question: Question,
        delivery: &mut Delivery,
        text: &mut Vec<u8>,
    ) -> Result<()> {
        let ending = self.ending.unwrap_or(b'\n');
        if let Some(header) = self.picker.header().filter(|_| self.has_header) {
            append(text, &[header, &[ending]].concat())?;
            self.has_header = false;
        }
        // Neighbours that need no change are copied together.
        let (mut run, mut scratch, keeps_text) =
            (0..0, Scratch::default(), self.picker.keeps_text());
        while let Some(index) = self.next_picked(question, delivery) {
            let (start, record) = (self.start_of(index), self.record(index));
            let end = start + record.len();
            let is_ready = keeps_text && end < self.len && self.text[end] == ending;
            if start != run.end || !is_ready {
                append(text, &self.text[run])?;
                run = start..start;
            }
            if is_ready {
                run.end = end + 1;
            } else {
                self.picker.write_record(record, &mut scratch, text)?;
                append(text, &[ending])?;
            }
        }
        append(text, &self.text[run])
    }

    /// How many of the unanswered keys have their records within about `bytes`. One at least.
    pub fn keys_within(&self, bytes: usize) -> usize {
        let (first, limit) = (self.next.record, self.start_of(self.next.record) + bytes);
        let records = self.ends[first..self.count].partition_point(|&end| (end as usize) < limit);
        let found = self.found.get(first..first + records);
        let keys = found.map_or(records, |all| {
            all.iter().filter(|&&it| it == Found::Key).count()
        });
        keys.max(1).min(self.unanswered().len())
    }

    /// Turns answers that say which keys were found into those that adding them would give.
    pub fn foresee_adding(&mut self) -> Result<()> {
        let (keys, mut seen) = (
            self.next.key..self.answered,
            HashSet::<_, Unmixed>::default(),
        );
        seen.try_reserve(keys.len())
            .map_err(|_| out_of_memory(keys.len() * 32))?;
        for (answer, digest) in self.answers[keys.clone()]
            .iter_mut()
            .zip(&self.digests[keys])
        {
            *answer = !*answer && seen.insert((digest.low, digest.high));
        }
        Ok(())
    }
}

/// A digest needs no second hash.
#[derive(Default)]
struct LastWord(u64);

type Unmixed = BuildHasherDefault<LastWord>;

impl Hasher for LastWord {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.first_chunk().map_or(0, |&it| u64::from_ne_bytes(it));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
