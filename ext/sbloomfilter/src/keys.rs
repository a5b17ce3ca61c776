//! From a Ruby key to its bytes.

use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::value::ReprValue;
use magnus::{Error, RString, Ruby, Value};
use rb_sys::ruby_value_type::RUBY_T_STRING;
use rb_sys::{VALUE, macros};

use crate::errors::Result;

/// The bytes of a String.
///
/// # Safety
/// `key` must be a live object. The bytes are valid only until Ruby code or the GC runs.
#[inline(always)]
pub unsafe fn string_bytes<'a>(key: VALUE) -> Option<&'a [u8]> {
    // SAFETY: each macro is used only on the type that it is for.
    unsafe {
        (!macros::SPECIAL_CONST_P(key) && macros::RB_BUILTIN_TYPE(key) == RUBY_T_STRING).then(
            || {
                let len = macros::RSTRING_LEN(key) as usize;
                std::slice::from_raw_parts(macros::RSTRING_PTR(key).cast(), len)
            },
        )
    }
}

/// The bytes of a key that needs no Ruby code: a String, a Symbol or a small Integer.
///
/// # Safety
/// As for [`string_bytes`].
#[inline(always)]
pub unsafe fn plain_bytes(key: VALUE, digits: &mut itoa::Buffer) -> Option<&[u8]> {
    // SAFETY: each macro is used only on the type that it is for. A Symbol keeps its name
    // as a String, so `rb_sym2str` allocates nothing.
    unsafe {
        if let Some(bytes) = string_bytes(key) {
            Some(bytes)
        } else if macros::FIXNUM_P(key) {
            Some(digits.format(macros::FIX2LONG(key)).as_bytes())
        } else if macros::RB_SYMBOL_P(key) {
            string_bytes(rb_sys::rb_sym2str(key))
        } else {
            None
        }
    }
}

/// The String that any key stands for. This may run Ruby code.
pub fn text(key: Value) -> Result<RString> {
    let raw = key.as_raw();
    // SAFETY: each conversion gets the type that it is for, and `protect` catches its errors.
    let text = unsafe {
        Value::from_raw(protect(|| {
            if macros::FIXNUM_P(raw) {
                rb_sys::rb_fix2str(raw, 10)
            } else if macros::RB_INTEGER_TYPE_P(raw) {
                rb_sys::rb_big2str(raw, 10)
            } else if macros::RB_SYMBOL_P(raw) {
                rb_sys::rb_sym2str(raw)
            } else {
                rb_sys::rb_check_string_type(raw)
            }
        })?)
    };
    RString::from_value(text).ok_or_else(|| {
        let class = key.class().inspect();
        let message = format!("a key must be a String, Symbol or Integer, not {class}");
        Error::new(Ruby::get_with(key).exception_type_error(), message).into()
    })
}
