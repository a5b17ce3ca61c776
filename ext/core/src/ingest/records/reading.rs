//! What the caller says of its input.

use crate::ingest::encoding::TextEncoding;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    #[default]
    Lines,
    /// Fields with a delimiter between them, and no quoting.
    Delimited,
    Csv,
    Tsv,
    JsonLines,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Name(Vec<u8>),
    /// From 1.
    Number(usize),
}

impl Column {
    pub(super) fn text(&self) -> Vec<u8> {
        match self {
            Self::Name(name) => name.clone(),
            Self::Number(number) => number.to_string().into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Records end in this byte, and every other byte is kept. Without it they are lines of text.
    pub terminator: Option<u8>,
    pub encoding: TextEncoding,
    pub format: Format,
    /// CSV's is found if it is not given.
    pub delimiter: Option<u8>,
    pub has_header: bool,
    pub has_quotes: bool,
    /// The lines to drop at the top of a file. If it is given, the next row is the header.
    pub skip: Option<u64>,
    /// A broken record is left out, and is no error.
    pub skips_bad: bool,
    /// With none, all of a record is its key.
    pub key: Vec<Column>,
    /// Records will be printed under one header, so every file needs the same columns.
    pub prints: bool,
}

impl Reading {
    pub fn is_table(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Tsv)
    }

    pub(super) fn has_names(&self) -> bool {
        self.key.iter().any(|it| matches!(it, Column::Name(_)))
    }
}
