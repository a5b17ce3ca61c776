//! The bytes of Ruby's Strings, and the descriptors of its Files.

use std::fs::File;
use std::os::fd::BorrowedFd;

use magnus::rb_sys::{AsRawValue, protect};
use magnus::value::ReprValue;
use magnus::{RString, Value};

use super::Result;

pub fn with_bytes<R>(string: RString, work: impl FnOnce(&[u8]) -> R + Send) -> R {
    // SAFETY: `work` cannot run Ruby code, so the bytes stay where they are.
    work(unsafe { string.as_slice() })
}

pub fn append(string: RString, bytes: &[u8]) -> Result<()> {
    // SAFETY: `bytes` cannot be a String's, which only `Send` closures see.
    protect(|| unsafe {
        rb_sys::rb_str_cat(string.as_raw(), bytes.as_ptr().cast(), bytes.len() as _)
    })?;
    Ok(())
}

/// Unlike `clear`, this keeps the memory, which spares the GC a large String for each chunk.
pub fn empty_string(string: RString) -> Result<()> {
    protect(|| {
        // SAFETY: the String is made our own before its length is set.
        unsafe {
            rb_sys::rb_str_modify(string.as_raw());
            rb_sys::rb_str_set_len(string.as_raw(), 0);
        }
        string.as_raw()
    })?;
    Ok(())
}

/// Our own descriptor for a Ruby File. It shares the File's position, and outlives its `close`.
pub fn duplicate_file(io: magnus::RFile) -> Result<File> {
    let descriptor: i32 = Value::funcall(io.as_value(), "fileno", ())?;
    // SAFETY: `fileno` raises unless the File is open, and no Ruby code has run since.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    let owned = borrowed.try_clone_to_owned();
    Ok(owned.map_err(sbloomfilter_core::Error::from)?.into())
}
