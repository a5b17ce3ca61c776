//! The bytes of Ruby's Strings.

use magnus::RString;
use magnus::rb_sys::{AsRawValue, protect};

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
