//! The few parts of Apple's C library that Linux lacks, for the feature `simulate-macos`.
//! `spec/support/mocks/macos.c` has the behaviour of its kernel.

pub use libc::{__errno_location as __error, CLOCK_MONOTONIC_COARSE as CLOCK_MONOTONIC_RAW_APPROX};
use libc::{c_char, c_int, c_void};

pub const MNT_LOCAL: c_int = 0x1000;

pub struct Mount {
    pub f_flags: u32,
}

pub unsafe fn fstatfs(_: c_int, mount: *mut Mount) -> c_int {
    let f_flags = MNT_LOCAL as u32;
    // SAFETY: the caller passes room for a `Mount`.
    unsafe { mount.write(Mount { f_flags }) };
    0
}

pub unsafe fn sysctlbyname(
    _: *const c_char,
    into: *mut c_void,
    len: *mut usize,
    _: *mut c_void,
    _: usize,
) -> c_int {
    let id = std::fs::read("/proc/sys/kernel/random/boot_id").unwrap();
    // SAFETY: the caller passes room for `len` bytes.
    unsafe { into.cast::<u8>().copy_from(id.as_ptr(), id.len().min(*len)) };
    0
}
