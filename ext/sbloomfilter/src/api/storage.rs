//! Filters to and from Strings, streams and files.
//!
//! The calls that make a filter take a block, which gets the name of its kind and returns an
//! uninitialized object to hold it.

use std::path::PathBuf;

use magnus::value::ReprValue;
use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
use sbloomfilter_core::file::{self, Saving, Target, Writer};
use sbloomfilter_core::filter::{self, Dump, Filter};
use sbloomfilter_core::format::Header;
use sbloomfilter_core::plan::Span;
use sbloomfilter_core::{Error as Core, kind};

use super::plan::Plan;
use crate::runtime::{FilterObject, Result, append, blocking, pause, with_bytes};

fn adopt(ruby: &Ruby, filter: Filter, writer: Option<Writer>) -> Result<FilterObject> {
    let this: FilterObject = ruby.yield_value(ruby.to_symbol(filter.plan().kind.name))?;
    this.install(filter, writer).map(|()| this)
}

/// Appends the stored form to `out`, and returns the header to write over its start.
fn dump(ruby: &Ruby, this: FilterObject, out: RString) -> Result<RString> {
    let mut dump = this.read(|filter| Ok(Dump::of(filter)))?;
    let mut bytes = dump.unsealed.encode()?;
    while !bytes.is_empty() {
        append(out, &bytes)?;
        pause(ruby)?;
        bytes.clear();
        this.read(|filter| dump.take(filter, &mut bytes, 1))?;
    }
    Ok(ruby.str_from_slice(&dump.sealed().encode()?))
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
    let mut fill = |into: &mut [u8]| -> Result<usize> {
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
    let header = Header::read(kind::ALL, &mut fill)?;
    len.map_or(Ok(()), |len| header.check_file_len(len))?;
    adopt(ruby, filter::read(&header, fill)?, None)
}

fn copy(from: Option<&[u8]>, into: &mut [u8]) -> usize {
    let from = from.unwrap_or_default();
    let len = from.len().min(into.len());
    into[..len].copy_from_slice(&from[..len]);
    len
}

fn load_file(ruby: &Ruby, path: PathBuf) -> Result<FilterObject> {
    adopt(ruby, blocking(ruby, |stop| file::load(&path, stop))?, None)
}

/// `check` is for a reader. A writer is checked by `verify`, or before its first change.
fn open_file(ruby: &Ruby, path: PathBuf, writable: bool, check: bool) -> Result<FilterObject> {
    let (filter, writer) = blocking(ruby, |stop| file::open(&path, writable, check, stop))?;
    adopt(ruby, filter, writer)
}

fn create_file(ruby: &Ruby, path: PathBuf, plan: &Plan) -> Result<()> {
    blocking(ruby, |_| file::create(&path, &plan.0))
}

/// Returns false if another file took the path meanwhile. Other threads can use the filter.
fn save_to(ruby: &Ruby, this: FilterObject, target: &Target) -> Result<bool> {
    let dump = this.read(|filter| Ok(Dump::of(filter)))?;
    let mut saving = Saving::new(target, dump)?;
    while this.read(|filter| saving.take(filter))? {
        blocking(ruby, |_| saving.write())?;
        pause(ruby)?;
    }
    blocking(ruby, |_| saving.publish())
}

/// The first try lets signal handlers run, so it can hold no lock. Only if another save
/// overtakes it does the second keep everyone waiting.
fn save(ruby: &Ruby, this: FilterObject, path: PathBuf, replace: bool) -> Result<()> {
    let target = blocking(ruby, |_| Target::find(&path))?;
    match (replace || !target.exists()) && save_to(ruby, this, &target)? {
        true => Ok(()),
        false if replace => this.scan_to_disk(|filter, stop| file::save_alone(filter, &path, stop)),
        false => Err(Core::Os(libc::EEXIST).into()),
    }
}

/// Saves the filter that the block returns. Until then, no other process can change the file.
fn update(ruby: &Ruby, path: PathBuf) -> Result<FilterObject> {
    let target = blocking(ruby, |_| Target::hold(&path))?;
    let this = ruby.yield_values(())?;
    match save_to(ruby, this, &target)? {
        true => Ok(this),
        false => Err(Core::Unsupported("the file was moved or deleted during the update").into()),
    }
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("dump", function!(dump, 2))?;
    native.define_singleton_method("cells", function!(cells, 3))?;
    native.define_singleton_method("load_chunks", function!(load_chunks, 2))?;
    native.define_singleton_method("load_file", function!(load_file, 1))?;
    native.define_singleton_method("open_file", function!(open_file, 3))?;
    native.define_singleton_method("create_file", function!(create_file, 2))?;
    native.define_singleton_method("save", function!(save, 3))?;
    native.define_singleton_method("update", function!(update, 1))
}
