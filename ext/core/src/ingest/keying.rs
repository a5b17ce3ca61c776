//! Prepares a chunk: picks the key of each record, and hashes it.

use encoding_rs::Encoding;

use super::chunk::Chunk;
use super::encoding::TextEncoding;
use super::findings::{Cause, Findings};
use super::records::{Found, KeyExtractor, KeyWriter, Scratch};
use super::{ENCODING_ADVICE, Fault, Outcome};
use crate::hash::{Hash, Hasher, KeyRules};
use crate::machine::Cpu;
use crate::machine::memory::{lengthen, reserve};
use crate::{Error, Result};

const KEYS_TOO_LONG: Error = Error::BadText("the keys of one stretch of records take over 4 GiB");

const WIDE_ROW: &str = "the row has more cells than the header, so its key may come from the wrong \
                        column; a field that has the delimiter in it needs quotes";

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

impl Chunk {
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
        let is_foreign = (!is_plain || self.must_be_utf8) && self.has_non_utf8(keying.rules);
        if !is_plain || is_foreign || !self.consumed_early.is_empty() || !self.broken.is_empty() {
            self.fault = self.pick_keys(keying.rules, is_foreign).err();
            (self.count, keys) = (self.found.len(), self.key_starts.len() - 1);
            self.next.key = 0;
        }
        if let Err(error) = self.hash_keys(keying.hasher, keys) {
            (self.count, self.fault) = (self.next.record, Some(error.into()));
        }
        self.answered = self.next.key.min(self.digests.len());
    }

    /// Whether the text is not UTF-8, where that may matter.
    fn has_non_utf8(&self, rules: KeyRules) -> bool {
        let matters = self.must_be_utf8
            || (self.reading.encoding == TextEncoding::Unknown
                && (rules.ignore_case || !matches!(*self.extractor, KeyExtractor::Whole)));
        matters && Encoding::utf8_valid_up_to(&self.text[..self.len]) < self.len
    }

    fn pick_keys(&mut self, rules: KeyRules, is_foreign: bool) -> Outcome<()> {
        let mut out = KeyWriter {
            rules,
            keys: std::mem::take(&mut self.keys),
            checks_utf8: is_foreign,
            has_non_utf8: false,
        };
        let (mut scratch, mut findings) =
            (Scratch::default(), self.findings.take().unwrap_or_default());
        scratch.has_part = vec![self.extractor.has_header(); self.reading.key.len()];
        scratch.checks_width =
            (self.extractor).doubts_widths(&self.text[..self.len], self.ends.len());
        out.keys.clear();
        self.key_starts.clear();
        self.key_starts.push(0);
        self.found.resize(self.next.record, Found::Blank);
        reserve(&mut self.found, self.ends.len())?;
        reserve(&mut self.key_starts, self.ends.len())?;
        let is_unusual = is_foreign || !self.broken.is_empty() || !self.consumed_early.is_empty();
        let picked = (self.next.record..self.ends.len()).try_for_each(|index| {
            let found = match is_unusual {
                true => self.pick_unusual_key(index, &mut scratch, &mut out, &mut findings),
                false => self
                    .extractor
                    .write_key(self.record(index), &mut scratch, &mut out),
            };
            let found = found.or_else(|fault| self.skip_or_fail(fault, index, &mut findings))?;
            if scratch.has_wide_row && !findings.has(Cause::WideRow) {
                findings.warn(Cause::WideRow, self.lines_before(index) + 1, WIDE_ROW);
            }
            if found == Found::Key {
                (self.key_starts).push(out.keys.len().try_into().map_err(|_| KEYS_TOO_LONG)?);
            }
            self.found.push(found);
            Ok(())
        });
        findings.has_part = scratch.has_part;
        (self.keys, self.findings) = (out.keys, Some(findings));
        picked
    }

    #[cold]
    fn pick_unusual_key(
        &self,
        index: usize,
        scratch: &mut Scratch,
        out: &mut KeyWriter,
        findings: &mut Findings,
    ) -> Outcome<Found> {
        let record = self.record(index);
        if self.consumed_early.get(index) == Some(&true) {
            return Ok(Found::Blank);
        } else if let Ok(at) = self.broken.binary_search_by_key(&index, |it| it.0) {
            return Err(Fault::at(1, self.broken[at].1));
        } else if self.must_be_utf8 && str::from_utf8(record).is_err() {
            return Err(Fault::at(1, "the text is not valid in its encoding"));
        }
        let found = self.extractor.write_key(record, scratch, out)?;
        if out.checks_utf8 && out.has_non_utf8 {
            out.checks_utf8 = false;
            let (cause, effect) = match out.rules.ignore_case {
                true => (Cause::FoldedNonUtf8, "its letter case cannot be ignored"),
                false => (Cause::NonUtf8, "it will not match the same text in UTF-8"),
            };
            let text = format!("the key is not UTF-8, so {effect}; {ENCODING_ADVICE}");
            findings.warn(cause, self.lines_before(index) + 1, text);
        }
        Ok(found)
    }

    /// A fault's line counts from the record's first.
    #[cold]
    fn skip_or_fail(&self, fault: Fault, record: usize, findings: &mut Findings) -> Outcome<Found> {
        let Fault::Input { line, cause } = fault else {
            return Err(fault);
        };
        if !self.reading.skips_bad {
            return Err(Fault::at(line + self.lines_before(record), cause));
        } else if !findings.has(Cause::BrokenRecord) {
            let text = format!("the record is left out, as later broken ones will be: {cause}");
            findings.warn(Cause::BrokenRecord, line + self.lines_before(record), text);
        }
        Ok(Found::Broken)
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
