//! The fields of one JSON object.
//!
//! Only the key's values have to be valid. Of the rest, only strings and brackets have to be closed,
//! so a record that was cut is still found broken.

use jiter::Jiter;

use crate::ingest::{Fault, Outcome, shown};
use crate::machine::memory::append;

/// Puts the text at each path into `values`, and sets `has_part` for each path that the record has.
pub fn read(
    record: &[u8],
    paths: &[Vec<u8>],
    values: &mut Vec<Vec<u8>>,
    has_part: &mut [bool],
) -> Outcome<()> {
    values.resize(paths.len(), Vec::new());
    values.iter_mut().for_each(Vec::clear);
    // A set of paths is one word.
    for first in (0..paths.len()).step_by(64) {
        let mut search = Search {
            json: Scanner { record, at: 0 },
            paths: &paths[first..],
            values: &mut values[first..],
            has_part: &mut has_part[first..],
        };
        if search.json.peek() != Some(b'{') {
            let cause = "the record is not a JSON object; JSON Lines has one on each line";
            return Err(Fault::at(1, cause));
        }
        search.object(u64::MAX >> 64_usize.saturating_sub(paths.len() - first), 0)?;
        if search.json.peek().is_some() {
            return Err(search.json.expected("the end of the line"));
        }
    }
    Ok(())
}

struct Scanner<'a> {
    record: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        while self.record.get(self.at)?.is_ascii_whitespace() {
            self.at += 1;
        }
        Some(self.record[self.at])
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    /// The string that starts here, with its quotes, and whether it has an escape.
    #[inline(always)]
    fn string(&mut self) -> Outcome<(&'a [u8], bool)> {
        let (start, mut is_escaped) = (self.at, false);
        self.at += 1;
        loop {
            self.at += plain_len(self.record.get(self.at..).unwrap_or_default());
            match self.record.get(self.at) {
                Some(b'"') => break,
                Some(_) => (self.at, is_escaped) = (self.at + 2, true),
                None => return Err(self.expected("a closing quote")),
            }
        }
        self.at += 1;
        Ok((&self.record[start..self.at], is_escaped))
    }

    /// A number, or a word such as `true` or `NaN`.
    #[inline(always)]
    fn scalar(&mut self) -> Outcome<&'a [u8]> {
        let rest = &self.record[self.at..];
        let is_part = |it: &&u8| it.is_ascii_alphanumeric() || matches!(it, b'+' | b'-' | b'.');
        let len = rest.iter().take_while(is_part).count();
        self.at += len;
        (len > 0)
            .then(|| &rest[..len])
            .ok_or_else(|| self.expected("a value"))
    }

    #[inline(always)]
    fn skip_value(&mut self) -> Outcome<()> {
        let mut depth = 0_usize;
        loop {
            match (self.peek(), depth) {
                (Some(b'"'), _) => drop(self.string()?),
                (Some(b'[' | b'{'), _) => (self.at, depth) = (self.at + 1, depth + 1),
                (_, 0) => drop(self.scalar()?),
                (Some(b']' | b'}'), _) => (self.at, depth) = (self.at + 1, depth - 1),
                (Some(_), _) => self.at += 1,
                (None, _) => return Err(self.expected("a closing bracket")),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    #[cold]
    fn expected(&self, what: &str) -> Fault {
        let byte = self.at.min(self.record.len()) + 1;
        Fault::at(
            1,
            format!("the record is not valid JSON: expected {what} at byte {byte}"),
        )
    }
}

/// How many bytes come before the first quote or backslash. Most strings are too short for memchr.
#[inline(always)]
fn plain_len(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = text.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let zeros = |byte: u8| {
            let word = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
            word.wrapping_sub(ONES) & !word & (ONES << 7)
        };
        if let found @ 1.. = zeros(b'"') | zeros(b'\\') {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().take_while(|it| !b"\"\\".contains(it)).count()
}

struct Search<'a> {
    json: Scanner<'a>,
    paths: &'a [Vec<u8>],
    values: &'a mut [Vec<u8>],
    has_part: &'a mut [bool],
}

/// The indices of a set's bits.
fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

#[cold]
fn unescape(quoted: &[u8]) -> Option<Vec<u8>> {
    Jiter::new(quoted).next_str().ok().map(Into::into)
}

fn is_valid_scalar(text: &[u8]) -> bool {
    let mut json = Jiter::new(text).with_allow_inf_nan();
    text.iter().all(u8::is_ascii_digit) || json.next_skip().and_then(|()| json.finish()).is_ok()
}

impl Search<'_> {
    /// Reads an object that the first `depth` bytes of the paths in `wanted` lead to. A name may
    /// have dots of its own.
    fn object(&mut self, wanted: u64, depth: usize) -> Outcome<()> {
        self.json.at += 1;
        if self.json.take(b'}') {
            return Ok(());
        }
        loop {
            if self.json.peek() != Some(b'"') {
                return Err(self.json.expected("a name"));
            }
            let (quoted, is_escaped) = self.json.string()?;
            let unescaped = is_escaped.then(|| unescape(quoted)).flatten();
            let name = unescaped.as_deref().unwrap_or(&quoted[1..quoted.len() - 1]);
            let (mut here, mut within, deeper) = (0, 0, depth + name.len() + 1);
            for index in members(wanted) {
                let path = &self.paths[index];
                let set = match path.get(deeper - 1) {
                    Some(b'.') => &mut within,
                    None if path.len() == deeper - 1 => &mut here,
                    _ => continue,
                };
                *set |= u64::from(&path[depth..deeper - 1] == name) << index;
            }
            if !self.json.take(b':') {
                return Err(self.json.expected("a colon"));
            }
            match self.json.peek() {
                first if here != 0 => self.value(first, here)?,
                Some(b'{') if within != 0 => self.object(within, deeper)?,
                _ => self.json.skip_value()?,
            }
            if !self.json.take(b',') {
                let is_closed = self.json.take(b'}');
                return is_closed
                    .then_some(())
                    .ok_or_else(|| self.json.expected("a comma or a brace"));
            }
        }
    }

    fn value(&mut self, first: Option<u8>, wanted: u64) -> Outcome<()> {
        let path = &self.paths[wanted.trailing_zeros() as usize];
        let refuse = |what: &str| Fault::at(1, format!("{} is {what}", shown(path)));
        let unescaped;
        let text = match first {
            Some(b'{' | b'[') => {
                return Err(refuse("an object or an array, which cannot be a key"));
            }
            Some(b'"') => match self.json.string()? {
                (quoted, false) => &quoted[1..quoted.len() - 1],
                (quoted, true) => {
                    unescaped = unescape(quoted).ok_or_else(|| refuse("not valid JSON"))?;
                    &unescaped
                }
            },
            _ => match self.json.scalar()? {
                b"null" => b"",
                text if is_valid_scalar(text) => text,
                _ => return Err(refuse("not valid JSON")),
            },
        };
        for index in members(wanted) {
            self.has_part[index] = true;
            self.values[index].clear();
            append(&mut self.values[index], text)?;
        }
        Ok(())
    }
}
