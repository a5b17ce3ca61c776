//! Reads, splits and hashes a file on a second thread, while the first probes the filter.

use std::fs::File;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;
use std::{mem, process, thread};

use super::{Framing, Lines, Step};
use crate::error::{Error, Result, require};
use crate::hash::{Digest, Hasher};
use crate::machine::{Cpu, memory};

/// Each handover may wake a thread, which costs as much as a few hundred lines.
const PARCEL: usize = 16 << 10;

/// Long lines fill a parcel slowly, and only a handover shows that the work was stopped.
const STEPS_PER_PARCEL: usize = 64;

/// How long a slow disk may keep `next` from returning.
const PATIENCE: Duration = Duration::from_millis(5);

/// A thread that cannot get the memory to start ends the process.
const THREAD_MEMORY: usize = 8 << 20;

/// Digests, then `None` at the end of the file.
type Message = Result<Option<Vec<Digest>>>;

/// The thread ends at its next handover once this is dropped.
pub struct ReadAhead {
    parcels: Option<Receiver<Message>>,
    /// A signal handler may fork, and the child has no such thread.
    owner: u32,
}

impl ReadAhead {
    /// `None`, having read nothing, if no thread can be started.
    pub fn start(file: File, framing: Framing, hasher: Hasher) -> Option<Self> {
        memory::check_available(THREAD_MEMORY).ok()?;
        let (sender, parcels) = sync_channel(8);
        let reader = move || {
            let _ = sender.send(send_digests(file, framing, hasher, &sender).map(|()| None));
        };
        thread::Builder::new().spawn(reader).ok()?;
        let (parcels, owner) = (Some(parcels), process::id());
        Some(Self { parcels, owner })
    }

    /// The digests of the next lines, in order, or `None` at the end. There may be none yet.
    pub fn next_parcel(&self) -> Message {
        let forked =
            Error::Unsupported("a forked process cannot go on with its parent's add_lines");
        require(self.owner == process::id(), forked)?;
        match self.parcels.as_ref().ok_or(forked)?.recv_timeout(PATIENCE) {
            Ok(message) => message,
            Err(RecvTimeoutError::Timeout) => Ok(Some(Vec::new())),
            Err(RecvTimeoutError::Disconnected) => Err(Error::Os(libc::EIO)),
        }
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        // The parent's thread may have held the channel's lock at the fork.
        if self.owner != process::id() {
            mem::forget(self.parcels.take());
        }
    }
}

fn send_digests(
    mut file: File,
    framing: Framing,
    hasher: Hasher,
    sender: &SyncSender<Message>,
) -> Result<()> {
    let mut lines = Lines::new(framing, Cpu::detect());
    loop {
        let mut digests = Vec::new();
        let more = fill_parcel(&mut file, &mut lines, hasher, &mut digests);
        // The lines before an error are owed to the filter.
        if sender.send(Ok(Some(digests))).is_err() || !more? {
            return Ok(());
        }
    }
}

/// Tells whether the file has more.
fn fill_parcel(
    file: &mut File,
    lines: &mut Lines,
    hasher: Hasher,
    digests: &mut Vec<Digest>,
) -> Result<bool> {
    memory::reserve(digests, PARCEL)?;
    for _ in 0..STEPS_PER_PARCEL {
        match lines.step()? {
            Step::Lines if digests.len() == PARCEL => break,
            Step::Lines => {
                let start = digests.len();
                let count = lines.splitter.lines().len().min(PARCEL - start);
                digests.resize(start + count, Digest::default());
                hash_lines(hasher, lines, &mut digests[start..]);
                lines.splitter.consume(count);
            }
            Step::Working => {}
            Step::Hungry => lines.read_from(file)?,
            Step::FileEnded => return Ok(false),
        }
    }
    Ok(true)
}

fn hash_lines(hasher: Hasher, lines: &Lines, digests: &mut [Digest]) {
    Cpu::detect().run(
        #[inline(always)]
        move |_| {
            for (digest, line) in digests.iter_mut().zip(lines.splitter.lines()) {
                *digest = hasher.digest(line);
            }
        },
    );
}
