//! Reading a file while writers may come and go.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use crate::filter::{self, Filter};
use crate::format::{Header, RECORD, Survey};
use crate::machine::{Stop, disk, memory};
use crate::{Error, Result, kind};

pub fn load(path: &Path, stop: &Stop) -> Result<Filter> {
    let file = disk::open(path, false)?;
    despite_writers(&file, || {
        let header = header_of(&file)?;
        let mut fill = filler(&file, header.size() as u64);
        filter::read(&header, |into| stop.check().and_then(|()| fill(into)))
    })
}

pub(super) fn header(file: &File) -> Result<Header> {
    despite_writers(file, || header_of(file))
}

/// Checks the cells against the header. Returns that header, and the one that would seal them.
pub(super) fn survey(file: &File, stop: &Stop) -> Result<(Header, Header)> {
    despite_writers(file, || {
        let stored = header_of(file)?;
        let mut fill = filler(file, stored.size() as u64);
        let (mut survey, mut words) = (Survey::new(stored.plan.clone()), Vec::new());
        for span in stored.plan.spans() {
            stop.check()?;
            memory::lengthen(&mut words, span.words.len())?;
            let words = &mut words[..span.words.len()];
            if fill(bytemuck::cast_slice_mut(words))? < size_of_val(words) {
                return Err(Error::Damaged("it was truncated while being read"));
            }
            survey.take(&span, words);
        }
        survey.check(&stored)?;
        Ok((stored, survey.sealed()))
    })
}

fn header_of(file: &File) -> Result<Header> {
    let header = Header::read(kind::ALL, filler(file, 0))?;
    header.check_file_len(file.metadata()?.len())?;
    Ok(header)
}

fn filler(file: &File, mut offset: u64) -> impl FnMut(&mut [u8]) -> Result<usize> {
    move |into| {
        let mut filled = 0;
        while filled < into.len() {
            match file.read_at(&mut into[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        offset += filled as u64;
        Ok(filled)
    }
}

/// Damage counts only if no writer was at work during the read that found it. One that comes and
/// goes can leave the same header, but not the same time of change. Live writers would keep a
/// read from ever counting, so a damaged file that stays unsealed gets only a few.
fn despite_writers<T>(file: &File, read: impl Fn() -> Result<T>) -> Result<T> {
    let state = || -> Result<_> {
        let (mut start, metadata) = ([0; 2 * RECORD], file.metadata()?);
        filler(file, 0)(&mut start)?;
        Ok((start, metadata.ctime(), metadata.ctime_nsec()))
    };
    let mut unsealed_tries = 0;
    loop {
        let before = state()?;
        match read() {
            Err(Error::Damaged(_)) if unsealed_tries < 3 && state()? != before => {
                unsealed_tries += u32::from(Header::is_unsealed(&before.0));
            }
            outcome => return outcome,
        }
    }
}
