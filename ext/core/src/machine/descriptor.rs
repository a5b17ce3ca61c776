//! Descriptors that are kept while other code runs, and so may live through a fork.
//!
//! A child may close descriptors that are not its own, as daemons do, and their numbers then go
//! to other files. Neither type here uses or closes a number that is no longer its own.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicI32, AtomicU32};

use super::disk::FileId;
use super::fork::{self, CLOSE_ON_FORK};
use crate::error::{Error, Result, require};

/// Closed in a forked child, so that its locks end with the process that took them.
pub struct PrivateFile {
    file: ManuallyDrop<File>,
    generation: u32,
}

impl PrivateFile {
    pub fn new(open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        let _no_fork = fork::defer();
        let file = ManuallyDrop::new(open()?);
        CLOSE_ON_FORK.with(|all| all.push(file.as_raw_fd()));
        let generation = fork::generation();
        Ok(Self { file, generation })
    }

    pub fn get(&self) -> Result<&File> {
        require(self.generation == fork::generation(), Error::Forked).map(|()| &*self.file)
    }
}

impl Drop for PrivateFile {
    fn drop(&mut self) {
        let _no_fork = fork::defer();
        if let Ok(descriptor) = self.get().map(File::as_raw_fd) {
            CLOSE_ON_FORK.with(|all| all.retain(|&it| it != descriptor));
            // SAFETY: it is still ours, and is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Stays open in a forked child, and is checked before each use.
pub struct InheritedFile {
    /// -1 once it is closed.
    descriptor: AtomicI32,
    id: FileId,
    /// Its position, which tells it from this process's other descriptors of the same file. So it
    /// may be read and written only at offsets.
    tag: u64,
}

impl InheritedFile {
    pub fn new(file: File) -> Result<Self> {
        static TAGS: AtomicU32 = AtomicU32::new(0);
        let inherited = Self {
            descriptor: (-1).into(),
            id: FileId::of(&file.metadata()?),
            tag: u64::from(TAGS.fetch_add(1, Relaxed) % (1 << 30)) + 1,
        };
        inherited.get_or_reopen(|| Ok(file))?;
        Ok(inherited)
    }

    pub fn id(&self) -> FileId {
        self.id
    }

    /// `reopen` gives the same file again, if the descriptor has been closed.
    pub fn get_or_reopen(&self, reopen: impl FnOnce() -> Result<File>) -> Result<FileRef<'_>> {
        let known = self.descriptor.load(Acquire);
        if self.owns(known)? {
            return Ok(FileRef::new(known));
        }
        let mut file = reopen()?;
        file.seek(SeekFrom::Start(self.tag))?;
        let stored = (self.descriptor).compare_exchange(known, file.as_raw_fd(), AcqRel, Acquire);
        Ok(FileRef::new(
            stored.map_or_else(|quicker| quicker, |_| file.into_raw_fd()),
        ))
    }

    /// Returns whether it had not been called before. No `FileRef` may be in use.
    pub fn close(&self) -> bool {
        let descriptor = self.descriptor.swap(-1, AcqRel);
        // A call that fails for another reason is no sign that the descriptor has changed hands.
        if self.owns(descriptor) != Ok(false) {
            drop(ManuallyDrop::into_inner(FileRef::new(descriptor).0));
        }
        descriptor >= 0
    }

    fn owns(&self, descriptor: RawFd) -> Result<bool> {
        if descriptor < 0 {
            return Ok(false);
        }
        let mut file = &*FileRef::new(descriptor);
        match file.metadata() {
            Err(error) if error.raw_os_error() == Some(libc::EBADF) => Ok(false),
            found => Ok(FileId::of(&found?) == self.id && file.stream_position()? == self.tag),
        }
    }
}

impl Drop for InheritedFile {
    fn drop(&mut self) {
        self.close();
    }
}

pub struct FileRef<'a>(ManuallyDrop<File>, PhantomData<&'a InheritedFile>);

impl FileRef<'_> {
    fn new(descriptor: RawFd) -> Self {
        // SAFETY: it is never closed through this, and only its status is read unless it is ours.
        let file = unsafe { File::from_raw_fd(descriptor) };
        Self(ManuallyDrop::new(file), PhantomData)
    }
}

impl Deref for FileRef<'_> {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}
