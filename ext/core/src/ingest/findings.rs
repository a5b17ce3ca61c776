//! What the user should hear of an input, though it does not stop the reading.

/// Why a warning is given. A call gives one for each cause at most.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Title,
    HeaderLikeRecord,
    /// A header of one word is like any other word, which matters only to a filter that is kept.
    HeaderLikeWord,
    NumberOrName,
    QuotedRows,
    WideRow,
    StrayReturn,
    CutRow,
    FoldedNonUtf8,
    /// This matters only to a filter that is kept.
    NonUtf8,
    BrokenRecord,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub cause: Cause,
    pub line: u64,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Findings {
    pub warnings: Vec<Warning>,
    /// For each part of the key, whether a record is known to have it.
    pub has_part: Vec<bool>,
    /// The rows that were dropped above the header.
    pub title_rows: u64,
}

impl Findings {
    pub fn has(&self, cause: Cause) -> bool {
        self.warnings.iter().any(|it| it.cause == cause)
    }

    pub fn warn(&mut self, cause: Cause, line: u64, text: impl Into<String>) {
        if !self.has(cause) {
            let text = text.into();
            self.warnings.push(Warning { cause, line, text });
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for Warning { cause, line, text } in other.warnings {
            self.warn(cause, line, text);
        }
        (self.has_part).resize(self.has_part.len().max(other.has_part.len()), false);
        (self.has_part.iter_mut().zip(other.has_part)).for_each(|(all, one)| *all |= one);
        self.title_rows += other.title_rows;
    }
}
