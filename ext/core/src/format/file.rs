//! Filters in files: loading, mapping and sealing. Names and locks are the caller's job.
//!
//! The long calls take `pause`, and call it between spans. Its error ends the call.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::header::{Header, SEAL_AT, UNSEALED};
use super::stream::{self, Writer};
use crate::filter::Filter;
use crate::params::Kind;
use crate::plan::Plan;
use crate::storage::{Shared, Storage, as_bytes_mut};
use crate::table::Table;
use crate::{Error, Result};

type Outcome<T, E> = std::result::Result<T, E>;

fn len_of(file: &File) -> Result<u64> {
    Ok(file.metadata()?.len())
}

fn filler(file: &File, mut offset: u64) -> impl FnMut(&mut [u8]) -> Result<()> {
    move |into| {
        file.read_exact_at(into, offset)?;
        offset += into.len() as u64;
        Ok(())
    }
}

pub fn header(file: &File) -> Result<Header> {
    let len = len_of(file)?;
    let header = Header::read(len, &mut filler(file, 0))?;
    header.check_len(len)?;
    Ok(header)
}

/// Runs `work` again if it failed because a writer lifted the seal while it read.
fn despite_writers<T, E: From<Error>>(
    file: &File,
    mut work: impl FnMut() -> Outcome<T, Failure<E>>,
) -> Outcome<T, E> {
    loop {
        let seal = header(file)?.seal;
        match work() {
            Err(Failure::Ours(Error::ContentChecksum)) if header(file)?.seal != seal => {}
            outcome => return outcome.map_err(Failure::flatten),
        }
    }
}

/// Keeps our errors apart from those of `pause`, which must never be retried.
enum Failure<E> {
    Ours(Error),
    Pause(E),
}

impl<E> From<Error> for Failure<E> {
    fn from(error: Error) -> Self {
        Self::Ours(error)
    }
}

impl<E: From<Error>> Failure<E> {
    fn flatten(self) -> E {
        match self {
            Self::Ours(error) => error.into(),
            Self::Pause(error) => error,
        }
    }
}

pub fn load<E: From<Error>>(file: &File, pause: impl Fn() -> Outcome<(), E>) -> Outcome<Filter, E> {
    despite_writers(file, || {
        let mut fill = filler(file, 0);
        stream::read(len_of(file)?, |into| {
            pause().map_err(Failure::Pause)?;
            Ok(fill(into)?)
        })
    })
}

/// The sealed header that the file's contents lead to.
fn survey<E: From<Error>>(
    file: &File,
    stored: &Header,
    pause: impl Fn() -> Outcome<(), E>,
) -> Outcome<Header, E> {
    let mut fill = filler(file, stored.len() as u64);
    let mut writer = Writer::new(stored.plan.clone());
    let mut words = Vec::new();
    for span in stored.plan.spans() {
        pause()?;
        words.resize(span.words.len(), 0);
        fill(as_bytes_mut(&mut words))?;
        writer.take(&span, &words);
    }
    Ok(writer.finish())
}

/// Checks the contents of a sealed file. An unsealed one has only its header checked.
pub fn verify<E: From<Error>>(file: &File, pause: impl Fn() -> Outcome<(), E>) -> Outcome<(), E> {
    despite_writers(file, || {
        let stored = header(file)?;
        if stored.seal.is_some() {
            stored.check_contents(&survey(file, &stored, || pause().map_err(Failure::Pause))?)?;
        }
        Ok(())
    })
}

/// Stores the checksum of a file that no process is writing.
pub fn seal<E: From<Error>>(file: &File, pause: impl Fn() -> Outcome<(), E>) -> Outcome<(), E> {
    let stored = header(file)?;
    if stored.seal.is_some() {
        return Ok(());
    }
    let sealed = survey(file, &stored, pause)?.encode()?;
    // The seal is written last, so that it never vouches for what has not reached the disk.
    let (seal, tables) = sealed[SEAL_AT as usize..].split_at(8);
    for (bytes, offset) in [(tables, SEAL_AT + 8), (seal, SEAL_AT)] {
        file.write_all_at(bytes, offset).map_err(Error::from)?;
        file.sync_data().map_err(Error::from)?;
    }
    Ok(())
}

/// Makes an empty file into an empty filter.
pub fn create(file: &File, plan: &Plan) -> Result<()> {
    let header = Header::unsealed(plan.clone());
    file.write_all_at(&header.encode()?, 0)?;
    reserve(file, header.file_len())
}

/// Maps a fixed filter. A writable mapping lifts the seal, durably, before any bit can change.
pub fn map(file: &File, writable: bool) -> Result<Filter> {
    let header = header(file)?;
    if header.plan.params.kind != Kind::Fixed {
        return Err(Error::Incompatible(
            "a scalable, counting or expiring filter cannot be shared; use load, not open",
        ));
    }
    let spec = header.plan.tables[0];
    let shared = Shared::map(file, header.len(), spec.shape.words(), writable)?;
    if writable {
        // A copy of a filter may be sparse.
        reserve(file, header.file_len())?;
        file.write_all_at(UNSEALED, SEAL_AT)?;
        shared.flush_header()?;
    }
    let storage = Storage::Shared(shared);
    Ok(Filter::from_tables(
        &header.plan,
        vec![Table { spec, storage }],
    ))
}

/// Without this, a full disk would kill a writer with SIGBUS at some later add.
#[cfg(not(target_vendor = "apple"))]
fn reserve(file: &File, len: u64) -> Result<()> {
    use std::os::fd::AsRawFd;
    loop {
        // SAFETY: the call takes only an open descriptor and two numbers.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len as libc::off_t) } {
            0 => return Ok(()),
            libc::EINTR => {}
            code => return Err(Error::Os(code)),
        }
    }
}

/// macOS has no `posix_fallocate`.
#[cfg(target_vendor = "apple")]
fn reserve(file: &File, len: u64) -> Result<()> {
    Ok(file.set_len(len)?)
}
