//! The warnings for the top of a CSV file that could be read in another way.

use super::header::{Head, Sample};
use super::reading::{Column, Reading};
use crate::ingest::findings::{Cause, Findings};
use crate::ingest::shown;

/// `picks` are the key's columns, and `head` must have a header.
pub fn about_header(reading: &Reading, sample: Sample, head: &Head, picks: &[usize]) -> Findings {
    let (mut findings, header) = (Findings::default(), &head.rows[head.header]);
    let text = shown(sample.line_end.strip(&sample.text[header.bytes.clone()]));
    if head.header > 0 {
        findings.title_rows = head.header as u64;
        let rows = match head.header {
            1 => "the row above it is".into(),
            count => format!("the {count} rows above it are"),
        };
        let advice = format!(
            "--skip {0}, or skip: {0} in Ruby, does that with no warning, and 0 drops nothing",
            header.line - 1
        );
        let text = format!("{text} is taken as the header, and {rows} dropped; {advice}");
        findings.warn(Cause::Title, header.line, text);
    } else if !reading.has_names()
        && reading.skip.is_none()
        && let Some(cause) = likeness_to_record(head, picks)
    {
        let advice = "pass --no-header, or header: false in Ruby; if not, give the key by its name";
        let text = format!("{text} is taken as the header. If it is a record, {advice}");
        findings.warn(cause, header.line, text);
    }
    for (column, &pick) in reading.key.iter().zip(picks) {
        let Column::Number(number) = column else {
            continue;
        };
        let named = header.cells.iter().position(|it| *it == column.text());
        if let Some(other) = named.filter(|&it| it != pick) {
            let text = format!(
                "{number} is taken as the number of the column {}, though column {} has that name; \
                 give either by its name, as in --key '\"{number}\"', or as a String in Ruby",
                shown(&header.cells[pick]),
                other + 1
            );
            findings.warn(Cause::NumberOrName, header.line, text);
        }
    }
    findings
}

/// What a cell looks like. Names are words, and so are years, which often head columns.
#[derive(PartialEq)]
enum Likeness {
    Word,
    Number,
    Address,
    Identifier,
}

fn likeness(cell: &[u8]) -> Likeness {
    let has_any = |bytes: &[u8]| cell.iter().any(|it| bytes.contains(it));
    match cell {
        _ if has_any(b"@")
            || (has_any(b"./") && has_any(b"abcdefghijklmnopqrstuvwxyz") && !has_any(b" ")) =>
        {
            Likeness::Address
        }
        _ if cell.len() >= 16 && has_any(b"0123456789") && !has_any(b" _") => Likeness::Identifier,
        [b'1', b'9', _, _] | [b'2', b'0', _, _] => Likeness::Word,
        [b'0'..=b'9', ..] | [b'+' | b'-', b'0'..=b'9', ..] => Likeness::Number,
        _ => Likeness::Word,
    }
}

/// Compares the key's cells in the first two rows, if there are two.
fn likeness_to_record(head: &Head, picks: &[usize]) -> Option<Cause> {
    let first = head.rows.first()?;
    let second = head.rows.get(1).unwrap_or(first);
    let of_key = |cells: &[Vec<u8>]| -> Vec<_> {
        let picked =
            (cells.iter().enumerate()).filter(|it| picks.is_empty() || picks.contains(&it.0));
        picked.map(|(_, cell)| likeness(cell)).collect()
    };
    match of_key(&first.cells) {
        ours if ours != of_key(&second.cells) => None,
        ours if ours.iter().any(|it| *it != Likeness::Word) => Some(Cause::HeaderLikeRecord),
        _ => (first.cells.len() == 1 && head.rows.len() > 1).then_some(Cause::HeaderLikeWord),
    }
}
