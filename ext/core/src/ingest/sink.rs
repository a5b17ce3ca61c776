//! Consumes the records whose keys are answered, and gathers those that are picked.

use super::chunk::Chunk;
use super::findings::Findings;
use super::records::{Found, Scratch};
use crate::machine::memory::{append, lengthen};
use crate::{Op, Result};

/// Which records are picked, and what has come of the records so far.
#[derive(Default)]
pub struct Sink {
    /// `Add` or `Contains`.
    pub op: Op,
    /// The answer that picks a key.
    pub wanted: bool,
    /// The picked records with their endings, if they are wanted.
    pub text: Option<Vec<u8>>,
    /// A record with no key is printed as a new one, but is not counted as one.
    pub picked: u64,
    pub keys: u64,
    pub keyless: u64,
    pub broken: u64,
    pub findings: Findings,
}

impl Sink {
    pub fn new(op: Op, wanted: bool) -> Self {
        Self {
            op,
            wanted,
            ..Self::default()
        }
    }

    /// How many records had a key that the filter had already.
    pub fn repeated(&self) -> u64 {
        match (self.op.adds(), self.wanted) {
            (true, true) => self.keys - self.picked,
            (false, false) => self.keys + self.keyless - self.picked,
            _ => self.picked,
        }
    }

    /// How many records were picked, with those that were handed over as new for want of a key.
    pub fn printed(&self) -> u64 {
        self.picked + self.keyless * u64::from(self.op.adds() && self.wanted)
    }

    /// One that picks the same records, for a pass that is not to count.
    fn scratch(&self) -> Self {
        Self::new(self.op, self.wanted)
    }
}

impl Chunk {
    /// Consumes records up to the next that is picked, and returns its index.
    #[inline(always)]
    fn next_picked(&mut self, sink: &mut Sink) -> Option<usize> {
        while self.next.record < self.count {
            let found = self.found.get(self.next.record).unwrap_or(&Found::Key);
            let is_picked = match found {
                Found::Key if self.next.key == self.answered => return None,
                Found::Key => {
                    let is_picked = self.answers[self.next.key] == sink.wanted;
                    self.next.key += 1;
                    sink.keys += 1;
                    sink.picked += u64::from(is_picked);
                    is_picked
                }
                Found::NoKey => {
                    sink.keyless += 1;
                    sink.picked += u64::from(!sink.op.adds() && !sink.wanted);
                    sink.op.adds() == sink.wanted
                }
                Found::Blank => false,
                Found::Broken => {
                    sink.broken += 1;
                    false
                }
            };
            self.next.record += 1;
            if is_picked {
                return Some(self.next.record - 1);
            }
        }
        None
    }

    /// Consumes records up to the next that is picked, and returns it as it came.
    pub fn take_picked(&mut self, sink: &mut Sink) -> Option<&[u8]> {
        self.has_preamble = false;
        self.report(sink);
        let index = self.next_picked(sink)?;
        Some(self.record(index))
    }

    #[inline(always)]
    fn report(&mut self, sink: &mut Sink) {
        if let Some(findings) = self.findings.take() {
            sink.findings.absorb(findings);
        }
    }

    /// Consumes all the records that are answered.
    pub fn consume(&mut self, sink: &mut Sink) -> Result<()> {
        self.report(sink);
        if let Some(mut text) = sink.text.take() {
            let written = self.write_picked(sink, &mut text);
            sink.text = Some(text);
            return written;
        }
        if self.found.is_empty() {
            let answers = &self.answers[self.next.key.min(self.answered)..self.answered];
            sink.keys += answers.len() as u64;
            sink.picked += answers.iter().filter(|&&it| it == sink.wanted).count() as u64;
            self.next.key += answers.len();
            self.next.record += answers.len();
        }
        while self.take_picked(sink).is_some() {}
        Ok(())
    }

    /// As `consume`, after a `preview` has been written out. The keys are then pending: all of
    /// them, or only those that are new.
    pub fn consume_unadded(&mut self, only_new: bool, sink: &mut Sink) -> Result<()> {
        let keys = self.next.key..self.answered;
        self.consume(sink)?;
        if !only_new {
            self.answers[keys.clone()].fill(true);
        }
        self.pending = keys;
        // This skips to the first key that is to be added.
        self.set_answers(&[]);
        Ok(())
    }

    /// Takes the answers of a failed batch from its first unanswered key on. Those keys that have
    /// one are added, so their records are consumed now, and the others stay for the next call,
    /// which prepares the chunk again. Returns how many keys had an answer.
    pub fn consume_out_of_order(
        &mut self,
        answers: &[Option<bool>],
        sink: &mut Sink,
    ) -> Result<usize> {
        let Some(last) = answers.iter().rposition(Option::is_some) else {
            return Ok(0);
        };
        lengthen(&mut self.consumed_early, self.ends.len())?;
        self.consume(sink)?;
        let first_unanswered = self.next;
        for answer in &answers[..=last] {
            self.set_answers(&[answer.unwrap_or_default()]);
            if answer.is_none() {
                self.next.record += 1;
                self.next.key += 1;
            }
            let first = self.next.record;
            self.consume(sink)?;
            self.consumed_early[first..self.next.record].fill(true);
        }
        (self.next, self.answered) = (first_unanswered, first_unanswered.key);
        Ok(answers.iter().flatten().count())
    }

    /// Forgets the answers of the keys that are not consumed. For an operation that adds, returns
    /// how many of those keys come before the first record that they pick.
    pub fn take_back_answers(&mut self, sink: &Sink) -> usize {
        let (next, mut counts) = (self.next, sink.scratch());
        self.next_picked(&mut counts);
        (self.next, self.answered) = (next, next.key);
        counts.keys.saturating_sub(counts.picked) as usize
    }

    /// What `consume` would write. Nothing is consumed.
    pub fn preview(&mut self, sink: &Sink, text: &mut Vec<u8>) -> Result<()> {
        let before = (self.next, self.has_preamble);
        let written = self.write_picked(&mut sink.scratch(), text);
        (self.next, self.has_preamble) = before;
        written
    }

    fn write_picked(&mut self, sink: &mut Sink, text: &mut Vec<u8>) -> Result<()> {
        let (extractor, terminator) = (
            self.extractor.clone(),
            [self.reading.terminator.unwrap_or(b'\n')],
        );
        let ending = extractor.ending().unwrap_or(&terminator);
        if let Some(preamble) = extractor.preamble().filter(|_| self.has_preamble) {
            append(text, preamble)?;
            self.has_preamble = false;
        }
        // Neighbours that need no change are copied together.
        let (mut run, mut scratch, keeps_text) =
            (0..0, Scratch::default(), self.extractor.keeps_text());
        while let Some(index) = self.next_picked(sink) {
            let (start, record) = (self.start_of(index), self.record(index));
            let end = start + record.len();
            let after = self.ends[index] as usize + 1;
            let has_ending =
                after - end == ending.len() && self.text.get(after - 1) == ending.last();
            let is_ready = keeps_text && after <= self.len && has_ending;
            if start != run.end || !is_ready {
                append(text, &self.text[run])?;
                run = start..start;
            }
            if is_ready {
                run.end = after;
            } else {
                self.extractor.write_record(record, &mut scratch, text)?;
                append(text, ending)?;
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
}
