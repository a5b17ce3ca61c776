//! Reading a file while writers may come and go.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use crate::config::Span;
use crate::format::{Header, RECORD, SpanBuffer, Verifier};
use crate::machine::{Stop, disk, memory};
use crate::{Error, Result, kind};

/// Live writers would keep a read of a damaged file from ever counting, so it gets only so many.
const UNSEALED_TRIES: u32 = 8;

/// All the records, as they were in one state of the file.
pub fn header(file: &File) -> Result<Header> {
    header_of(file).or_else(|error| match error {
        Error::Damaged(_) | Error::WrongLength { .. } => despite_writers(file, || header_of(file)),
        other => Err(other),
    })
}

/// Checks the cells against the header, and puts them into a new `R`.
pub fn read<R: SpanBuffer + Default>(file: &File, stop: &Stop) -> Result<(Header, Verifier, R)> {
    despite_writers(file, || {
        let (mut header, mut buffer) = (header_of(file)?, R::default());
        let mut read_at =
            |at, into: &mut [u8]| stop.check().and_then(|()| disk::read_at(file, at, into));
        let verifier = Verifier::read(&mut header, None, &mut read_at, &mut buffer)?;
        Ok((header, verifier, buffer))
    })
}

pub fn verify(file: &File, stop: &Stop) -> Result<(Header, Verifier)> {
    read::<OneSpan>(file, stop).map(|(header, verifier, _)| (header, verifier))
}

#[derive(Default)]
struct OneSpan(Vec<u64>);

impl SpanBuffer for OneSpan {
    fn for_span(&mut self, _: &Header, span: &Span) -> Result<&mut [u64]> {
        memory::lengthen(&mut self.0, span.words.len())?;
        Ok(&mut self.0[..span.words.len()])
    }
}

fn header_of(file: &File) -> Result<Header> {
    let mut read_at = |at, into: &mut [u8]| disk::read_at(file, at, into);
    loop {
        let before = first_record(file)?;
        let mut header = Header::read_start(kind::ALL, &mut read_at)?;
        while header.read_appended(&mut read_at)? {}
        header.check_file_len(file.metadata()?.len())?;
        if first_record(file)? == before {
            return Ok(header);
        }
    }
}

fn first_record(file: &File) -> Result<[u8; RECORD]> {
    let mut record = [0; RECORD];
    disk::read_at(file, 0, &mut record).map(|_| record)
}

/// Damage counts only if no writer was at work during the read that found it. One that comes and
/// goes can leave the same header, but not the same time of change.
fn despite_writers<T>(file: &File, read: impl Fn() -> Result<T>) -> Result<T> {
    let state = || -> Result<_> {
        let metadata = file.metadata()?;
        Ok((header_of(file), metadata.ctime(), metadata.ctime_nsec()))
    };
    let mut unsealed_tries = 0;
    loop {
        let before = state()?;
        match read() {
            Err(Error::Damaged(_) | Error::WrongLength { .. })
                if unsealed_tries < UNSEALED_TRIES && state()? != before =>
            {
                unsealed_tries += u32::from(!before.0.is_ok_and(|it| it.state.sealed));
            }
            outcome => return outcome,
        }
    }
}
