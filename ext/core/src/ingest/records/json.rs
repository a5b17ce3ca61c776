//! The fields of one JSON object.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::{fault, shown};
use crate::ingest::{Fault, Outcome};
use crate::machine::memory::append;

impl From<JiterError> for Fault {
    #[cold]
    fn from(error: JiterError) -> Self {
        let cause = match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                "it is nested more than 200 deep".into()
            }
            other => format!("{other} at byte {}", error.index + 1),
        };
        fault(1, format!("the record is not valid JSON: {cause}"))
    }
}

/// Checks all of the record, and puts the text at each path into `values`. There are at most 64.
pub fn read(record: &[u8], paths: &[Vec<u8>], values: &mut Vec<Vec<u8>>) -> Outcome<()> {
    values.resize(paths.len(), Vec::new());
    values.iter_mut().for_each(Vec::clear);
    let mut json = Jiter::new(record);
    if json.peek()? != Peek::Object {
        return Err(fault(
            1,
            "the record is not a JSON object; JSON Lines has one on each line",
        ));
    }
    Search { paths, values }.object(&mut json, u64::MAX >> (64 - paths.len()), 0)?;
    Ok(json.finish()?)
}

struct Search<'a> {
    paths: &'a [Vec<u8>],
    values: &'a mut [Vec<u8>],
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
fn unescape(name: &[u8]) -> Outcome<Vec<u8>> {
    let quoted = [b"\"", name, b"\""].concat();
    Ok(Jiter::new(&quoted).next_str()?.into())
}

impl Search<'_> {
    /// Reads an object that the first `depth` bytes of the paths in `wanted` lead to. A name may
    /// have dots of its own.
    fn object(&mut self, json: &mut Jiter, wanted: u64, depth: usize) -> Outcome<()> {
        // Names are taken as they are written, which is faster. Few have an escape.
        let mut next = json.next_object_bytes()?;
        while let Some(written) = next {
            let unescaped = written.contains(&b'\\').then(|| unescape(written));
            let unescaped = unescaped.transpose()?;
            let name = unescaped.as_deref().unwrap_or(written);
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
            match json.peek()? {
                value if here != 0 => self.value(json, value, here)?,
                Peek::Object if within != 0 => self.object(json, within, deeper)?,
                value => json.known_skip(value)?,
            }
            next = json.next_key_bytes()?;
        }
        Ok(())
    }

    fn value(&mut self, json: &mut Jiter, value: Peek, wanted: u64) -> Outcome<()> {
        let start = json.current_index();
        let text = match value {
            Peek::String => json.known_str()?.as_bytes(),
            Peek::Null => json.known_null().map(|()| &b""[..])?,
            Peek::Object | Peek::Array => {
                let name = shown(&self.paths[wanted.trailing_zeros() as usize]);
                let cause = format!("{name} is an object or an array, which cannot be a key");
                return Err(fault(1, cause));
            }
            _ => json
                .known_skip(value)
                .map(|()| json.slice_to_current(start))?,
        };
        for index in members(wanted) {
            self.values[index].clear();
            append(&mut self.values[index], text)?;
        }
        Ok(())
    }
}
