//! Filters to and from Strings, streams and files.
//!
//! The calls that make a filter take a block, which gets the name of its kind and returns an
//! uninitialized object to hold it.

use std::path::PathBuf;

use magnus::value::ReprValue;
use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
use sbloomfilter_core::Error as Core;
use sbloomfilter_core::config::Span;
use sbloomfilter_core::file::{self, Destination};
use sbloomfilter_core::filter::{self, Dump, Filter, Saving};
use sbloomfilter_core::format::packed::{self, Unpacker};
use sbloomfilter_core::machine::memory;

use super::config::Config;
use super::filter::verify;
use crate::runtime::{
    Failure, FilterObject, Result, append, blocking, empty_string, pause, retry, with_bytes,
};

fn adopt(ruby: &Ruby, filter: Filter) -> Result<FilterObject> {
    let this: FilterObject =
        ruby.yield_value(ruby.to_symbol(filter.config_without_time().kind.name))?;
    this.install(filter).map(|()| this)
}

/// Runs `work` on a dump, and again on a new one if the filter loses tables meanwhile.
fn dumping<R>(this: FilterObject, mut work: impl FnMut(Dump) -> Result<R>) -> Result<R> {
    this.read_own_clock()?;
    let attempt = || {
        work(match this.read(|filter| Ok(filter.is_mapped()))? {
            true => this.scan(Dump::of)?,
            false => this.read(|filter| Dump::of(filter, &Default::default()))?,
        })
    };
    retry(attempt, |_| Ok(()))
}

/// Fills `out` with the stored form, and returns the header to write over its start.
fn dump(ruby: &Ruby, this: FilterObject, out: RString) -> Result<RString> {
    dumping(this, |mut dump| {
        empty_string(out)?;
        let mut bytes = dump.unsealed.encode()?;
        while !bytes.is_empty() {
            append(out, &bytes)?;
            pause(ruby)?;
            bytes.clear();
            this.read(|filter| dump.take(filter, &mut bytes, 1))?;
        }
        Ok(ruby.str_from_slice(&dump.sealed().encode()?))
    })
}

/// Some of the first table's bytes. `start` and `len` are multiples of 8.
fn cells(ruby: &Ruby, this: FilterObject, start: usize, len: usize) -> Result<RString> {
    let (words, out) = (start / 8..(start + len) / 8, ruby.str_buf_new(0));
    append(
        out,
        &this.read(|filter| filter.bytes(&Span { table: 0, words }))?,
    )?;
    Ok(out)
}

/// Reads from the Strings that `source.call(wanted)` returns, of any size, until it gives nil.
/// With no `len` it asks for nothing past the filter's end.
fn load_chunks(ruby: &Ruby, len: Option<u64>, source: Value) -> Result<FilterObject> {
    let (mut chunk, mut offset) = (ruby.str_buf_new(0), 0);
    let fill = |into: &mut [u8]| -> Result<usize> {
        pause(ruby)?;
        let mut filled = 0;
        loop {
            let copied = with_bytes(chunk, |bytes| {
                copy(bytes.get(offset..), &mut into[filled..])
            });
            (filled, offset) = (filled + copied, offset + copied);
            let wanted = Some(into.len() - filled).filter(|&wanted| wanted > 0);
            match wanted
                .map(|it| source.funcall("call", (it,)))
                .transpose()?
                .flatten()
            {
                Some(next) => (chunk, offset) = (next, 0),
                None => return Ok(filled),
            }
        }
    };
    adopt(ruby, Filter::read(len, fill)?)
}

fn pack(ruby: &Ruby, bytes: RString) -> Result<RString> {
    let out = ruby.str_buf_new(0);
    append(out, &with_bytes(bytes, packed::pack)?).map(|()| out)
}

/// Takes what `pack` gives, or the stored form itself.
fn load_packed(ruby: &Ruby, bytes: RString) -> Result<FilterObject> {
    let mut copy = Vec::new();
    with_bytes(bytes, |it| memory::append(&mut copy, it))?;
    let mut unpacker = Unpacker::new(&copy);
    let fill = |into: &mut [u8]| -> Result<usize> {
        pause(ruby)?;
        Ok(unpacker.fill(into)?)
    };
    adopt(ruby, Filter::read(Some(Unpacker::total_len(&copy)?), fill)?)
}

fn copy(from: Option<&[u8]>, into: &mut [u8]) -> usize {
    let from = from.unwrap_or_default();
    let len = from.len().min(into.len());
    into[..len].copy_from_slice(&from[..len]);
    len
}

fn load_file(ruby: &Ruby, path: PathBuf) -> Result<FilterObject> {
    adopt(ruby, blocking(ruby, |stop| Filter::load(&path, stop))?)
}

/// `check` is for a reader. A writer is checked by `verify`, or before its first change.
fn open_file(ruby: &Ruby, path: PathBuf, writable: bool, check: bool) -> Result<FilterObject> {
    adopt(
        ruby,
        blocking(ruby, |stop| Filter::open(&path, writable, check, stop))?,
    )
}

/// As it was given, but absolute.
fn path(this: FilterObject) -> Result<Option<PathBuf>> {
    this.read(|filter| Ok(filter.origin().map(|origin| origin.given.clone())))
}

/// Through no link.
fn real_path(this: FilterObject) -> Result<Option<PathBuf>> {
    this.read(|filter| Ok(filter.origin().map(|origin| origin.path.clone())))
}

/// Other threads go on with the old file until the new one has been checked.
fn reload(ruby: &Ruby, this: FilterObject) -> Result<bool> {
    let origin =
        this.write(|filter| Ok(filter.needs_reload()?.then(|| filter.origin().cloned())))?;
    let Some(origin) = origin.flatten() else {
        return Ok(false);
    };
    let (writable, checks) = (origin.writable, origin.checks);
    let reopened = blocking(ruby, |stop| {
        let mut reopened = Filter::open(&origin.given, writable, checks, stop)?;
        (writable && checks)
            .then(|| reopened.prepare_for_write(stop))
            .transpose()?;
        Ok(reopened)
    })?;
    release(ruby, this.write(|filter| filter.replace_with(reopened))?)?;
    (writable && checks).then(|| verify(this)).transpose()?;
    Ok(true)
}

/// Giving back a large filter's memory or disk space takes a while.
pub fn release(ruby: &Ruby, filter: Filter) -> Result<()> {
    let mut filter = Some(filter);
    blocking(ruby, |_| {
        filter = None;
        Ok(())
    })
}

fn create_file(ruby: &Ruby, path: PathBuf, config: &Config) -> Result<()> {
    blocking(ruby, |_| file::create(&path, &config.0))
}

/// Returns false if another file took the path meanwhile. Other threads can use the filter.
fn save_to(ruby: &Ruby, this: FilterObject, destination: &Destination) -> Result<bool> {
    dumping(this, |dump| {
        let mut saving = Saving::new(destination, dump)?;
        while this.read(|filter| saving.take(filter))? {
            blocking(ruby, |_| saving.write())?;
            pause(ruby)?;
        }
        blocking(ruby, |_| saving.publish())
    })
}

/// The first try lets signal handlers run, so it can hold no lock. Only if another save
/// overtakes it does the second keep everyone waiting.
fn save(ruby: &Ruby, this: FilterObject, path: PathBuf, replace: bool) -> Result<()> {
    let first_try = || {
        let destination = blocking(ruby, |_| Destination::find(&path))?;
        Ok((replace || !destination.exists()) && save_to(ruby, this, &destination)?)
    };
    match first_try() {
        Ok(false) | Err(Failure::Core(Core::Forked)) if replace => {
            this.scan_to_disk(|filter, stop| filter::save_alone(filter, &path, stop))
        }
        Ok(false) => Err(Core::Os(libc::EEXIST).into()),
        outcome => outcome.map(drop),
    }
}

/// Saves the filter that the block returns. Until then, no other process can change the file.
fn update(ruby: &Ruby, path: PathBuf) -> Result<FilterObject> {
    let destination = blocking(ruby, |_| Destination::hold(&path))?;
    let this = ruby.yield_values(())?;
    match save_to(ruby, this, &destination)? {
        true => Ok(this),
        false => Err(Core::Unsupported("the file was moved or deleted during the update").into()),
    }
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("dump", function!(dump, 2))?;
    native.define_singleton_method("cells", function!(cells, 3))?;
    native.define_singleton_method("load_chunks", function!(load_chunks, 2))?;
    native.define_singleton_method("pack", function!(pack, 1))?;
    native.define_singleton_method("load_packed", function!(load_packed, 1))?;
    native.define_singleton_method("load_file", function!(load_file, 1))?;
    native.define_singleton_method("open_file", function!(open_file, 3))?;
    native.define_singleton_method("path", function!(path, 1))?;
    native.define_singleton_method("real_path", function!(real_path, 1))?;
    native.define_singleton_method("reload", function!(reload, 1))?;
    native.define_singleton_method("create_file", function!(create_file, 2))?;
    native.define_singleton_method("save", function!(save, 3))?;
    native.define_singleton_method("update", function!(update, 1))
}
