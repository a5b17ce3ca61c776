//! What both systems have and the standard library lacks: clocks, and locks on single bytes.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use libc::c_int;

#[derive(Clone, Copy, PartialEq)]
pub enum Lock {
    Shared,
    Exclusive,
    Free,
}

#[inline(always)]
pub fn read_clock(clock: libc::clockid_t) -> libc::timespec {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time
}

/// It does not wait. `command` is `F_OFD_SETLK` for a lock of the open file, or `F_SETLK` for one of the process.
pub fn lock_byte(file: &File, command: c_int, lock: Lock, byte: i64) -> io::Result<()> {
    control(file, command, lock, byte).map(drop)
}

/// Whether another open file has a lock on the byte.
pub fn is_byte_locked(file: &File, byte: i64) -> io::Result<bool> {
    let found = control(file, libc::F_OFD_GETLK, Lock::Exclusive, byte)?;
    Ok(i64::from(found.l_type) != i64::from(libc::F_UNLCK))
}

fn control(file: &File, command: c_int, lock: Lock, byte: i64) -> io::Result<libc::flock> {
    let mut range = libc::flock {
        l_type: match lock {
            Lock::Shared => libc::F_RDLCK,
            Lock::Exclusive => libc::F_WRLCK,
            Lock::Free => libc::F_UNLCK,
        } as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: the descriptor is open, and these commands use nothing but `range`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut range) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(range),
    }
}
