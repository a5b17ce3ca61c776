//! Filters to and from bytes and files.

use std::fs::File;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::path::PathBuf;

use magnus::rb_sys::{AsRawValue, protect};
use magnus::value::ReprValue;
use magnus::{Error, Object, RModule, RString, Ruby, Value, function};
use sbloomfilter_core::format::{self, Writer, file};
use sbloomfilter_core::{Error as Core, Filter};

use crate::errors::{Result, pause};
use crate::handle::{self, This, WriterLock};
use crate::plan::{Plan, kind_name};
use crate::whole::each_span;

/// Our own descriptor for a Ruby File. It shares the File's lock, and outlives its `close`.
pub fn duplicate(io: Value) -> Result<File> {
    let descriptor: i32 = io.funcall("fileno", ())?;
    // SAFETY: `fileno` raises unless the File is open, and no Ruby code has run since.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    Ok(borrowed.try_clone_to_owned().map_err(Core::from)?.into())
}

/// Yields `bytes` in `buffer`. Using one String again spares the GC a large one each time.
pub fn yield_bytes(buffer: RString, bytes: &[u8]) -> Result<()> {
    let string = buffer.as_raw();
    protect(|| {
        // SAFETY: the String is made our own before it is emptied, and `bytes` is not in it.
        unsafe {
            rb_sys::rb_str_modify(string);
            rb_sys::rb_str_set_len(string, 0);
            rb_sys::rb_yield(rb_sys::rb_str_cat(
                string,
                bytes.as_ptr().cast(),
                bytes.len() as _,
            ))
        }
    })?;
    Ok(())
}

/// Yields the cells of `plan`, which is the filter's, and returns the header that seals them.
fn dump(ruby: &Ruby, this: This, plan: &Plan) -> Result<RString> {
    let mut writer = Writer::new(plan.0.clone());
    let (mut bytes, buffer) = (Vec::new(), ruby.str_buf_new(0));
    each_span(ruby, &plan.0, |span| {
        bytes.clear();
        handle::read(this, |filter| writer.write(filter, span, &mut bytes))??;
        yield_bytes(buffer, &bytes)
    })?;
    Ok(ruby.str_from_slice(&writer.finish().encode()?))
}

/// Some of the first table's bytes. `start` and `len` are multiples of 8.
fn cells(ruby: &Ruby, this: This, start: usize, len: usize) -> Result<RString> {
    let words = start / 8..(start + len) / 8;
    let bytes = handle::read(this, |filter| filter.first_table_bytes(words))??;
    Ok(ruby.str_from_slice(&bytes))
}

/// The block gets the filter's kind, and returns an uninitialized object to hold it.
fn adopt(ruby: &Ruby, filter: Filter, lock: Option<WriterLock>) -> Result<This> {
    let this = ruby.yield_value(ruby.to_symbol(kind_name(filter.params().kind)))?;
    handle::install(this, filter, lock)?;
    Ok(this)
}

/// Reads `len` bytes from the Strings that `source.call` returns in turn.
fn load_chunks(ruby: &Ruby, len: u64, source: Value) -> Result<This> {
    let (mut chunk, mut offset) = (ruby.str_buf_new(0), 0);
    let filter = format::read(len, |mut into: &mut [u8]| -> Result<()> {
        pause(ruby)?;
        while !into.is_empty() {
            // SAFETY: the slice is copied before any Ruby code runs.
            let rest = unsafe { chunk.as_slice() }
                .get(offset..)
                .unwrap_or_default();
            let (now, later) = into.split_at_mut(rest.len().min(into.len()));
            now.copy_from_slice(&rest[..now.len()]);
            (into, offset) = (later, offset + now.len());
            if !into.is_empty() {
                let next: Option<RString> = source.funcall("call", ())?;
                (chunk, offset) = (next.ok_or(Core::Damaged("it ends early"))?, 0);
            }
        }
        Ok(())
    })?;
    adopt(ruby, filter, None)
}

fn load_file(ruby: &Ruby, io: Value) -> Result<This> {
    adopt(ruby, file::load(&duplicate(io)?, || pause(ruby))?, None)
}

/// The mapping is writable if there is a `lock`, which the filter then keeps until it closes.
fn map_file(ruby: &Ruby, io: Value, lock: Option<Value>) -> Result<This> {
    let filter = file::map(&duplicate(io)?, lock.is_some())?;
    let hold = |lock: Value| -> Result<WriterLock> {
        let (path, file) = (lock.funcall::<_, _, PathBuf>("path", ())?, duplicate(lock)?);
        // The working directory may have changed by the time that the file is sealed.
        let path = path.canonicalize().map_err(Core::from)?;
        Ok(WriterLock { file, path })
    };
    adopt(ruby, filter, lock.map(hold).transpose()?)
}

fn file_plan(io: Value) -> Result<Plan> {
    Ok(Plan(file::header(&duplicate(io)?)?.plan))
}

fn create_file(io: Value, plan: &Plan) -> Result<()> {
    Ok(file::create(&duplicate(io)?, &plan.0)?)
}

fn verify_file(ruby: &Ruby, io: Value) -> Result<()> {
    file::verify(&duplicate(io)?, || pause(ruby))
}

fn seal_file(ruby: &Ruby, io: Value) -> Result<()> {
    file::seal(&duplicate(io)?, || pause(ruby))
}

/// The caller owns the descriptor.
fn writer_descriptor(this: This) -> Result<Option<i32>> {
    Ok(handle::written_file(this)?.map(IntoRawFd::into_raw_fd))
}

pub fn define(native: RModule) -> std::result::Result<(), Error> {
    native.define_singleton_method("dump", function!(dump, 2))?;
    native.define_singleton_method("cells", function!(cells, 3))?;
    native.define_singleton_method("load_chunks", function!(load_chunks, 2))?;
    native.define_singleton_method("load_file", function!(load_file, 1))?;
    native.define_singleton_method("map_file", function!(map_file, 2))?;
    native.define_singleton_method("file_plan", function!(file_plan, 1))?;
    native.define_singleton_method("create_file", function!(create_file, 2))?;
    native.define_singleton_method("verify_file", function!(verify_file, 1))?;
    native.define_singleton_method("seal_file", function!(seal_file, 1))?;
    native.define_singleton_method("writer_descriptor", function!(writer_descriptor, 1))
}
