//! From the columns of a key to their indices in a header.

use super::reading::Column;
use crate::hash::KeyRules;
use crate::ingest::{ENCODING_ADVICE, shown};

/// A name as it is compared: in any letter case, and with any spaces around it.
pub fn folded(name: &[u8]) -> Vec<u8> {
    let (ignore_case, trim, mut key) = (true, true, Vec::new());
    let written = KeyRules { ignore_case, trim }.write(name, &mut key);
    written.map_or(Vec::new(), |()| key)
}

/// Whether a row has each name of a key, if only twice.
pub fn has_names(key: &[Column], cells: &[Vec<u8>]) -> bool {
    let is_missing =
        |it: &Column| matches!(it, Column::Name(name) if named(name, cells).is_empty());
    !rejoined(key, cells).iter().any(is_missing)
}

/// The index of each column, or the cause for an error.
pub fn indices(key: &[Column], names: &[Vec<u8>]) -> Result<Vec<usize>, String> {
    rejoined(key, names)
        .iter()
        .map(|it| index(it, names))
        .collect()
}

/// An exact name is preferred to one in another case.
fn named(name: &[u8], names: &[Vec<u8>]) -> Vec<usize> {
    let matching = |fits: &dyn Fn(&[u8]) -> bool| -> Vec<_> {
        (0..names.len()).filter(|&it| fits(&names[it])).collect()
    };
    let wanted = folded(name);
    match matching(&|it| it == name) {
        exact if exact.is_empty() => matching(&|it| folded(it) == wanted),
        exact => exact,
    }
}

/// The command splits a key at its commas. If a part is then unknown, neighbours that make one of
/// the names are joined again.
fn rejoined(key: &[Column], names: &[Vec<u8>]) -> Vec<Column> {
    let is_known = |it: &Column| !matches!(it, Column::Name(name) if named(name, names).is_empty());
    let commas = |name: &Vec<u8>| name.iter().filter(|&&it| it == b',').count();
    let longest = 1 + names.iter().map(commas).max().unwrap_or(0);
    if longest == 1 || key.iter().all(is_known) {
        return key.to_vec();
    }
    let (mut rest, mut joined) = (key, Vec::new());
    while let Some(first) = rest.first() {
        let name_of = |count: usize| {
            let parts: Vec<_> = rest[..count].iter().map(Column::text).collect();
            (count, Column::Name(parts.join(&b',')))
        };
        let found = (2..=longest.min(rest.len()))
            .rev()
            .map(name_of)
            .find(|it| is_known(&it.1));
        let (count, column) = found.unwrap_or((1, first.clone()));
        joined.push(column);
        rest = &rest[count..];
    }
    joined
}

/// A number past the last column may be a name.
fn index(column: &Column, names: &[Vec<u8>]) -> Result<usize, String> {
    let name = match *column {
        Column::Number(number) if number <= names.len() => return Ok(number - 1),
        _ => column.text(),
    };
    let is_utf8 = names.iter().all(|it| str::from_utf8(it).is_ok());
    match (&named(&name, names)[..], shown(&name)) {
        (&[only], _) => Ok(only),
        ([], shown) if !is_utf8 && !name.is_ascii() => Err(format!(
            "there is no column {shown}, and the header is not UTF-8; {ENCODING_ADVICE}"
        )),
        ([], shown) => Err(format!(
            "there is no column {shown}; the columns are {}",
            listed(names)
        )),
        ([one, other, ..], shown) => Err(format!(
            "columns {} and {} are both called {shown}; give a number",
            one + 1,
            other + 1
        )),
    }
}

pub fn listed(names: &[Vec<u8>]) -> String {
    let first: Vec<_> = names.iter().take(50).map(|it| shown(it)).collect();
    let more = if names.len() > first.len() {
        " and more"
    } else {
        ""
    };
    first.join(", ") + more
}
