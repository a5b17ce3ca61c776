//! Reads, splits and hashes a file on a second thread, while the first probes the filter.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::mem;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use super::{Framing, Splitter};
use crate::cpu::accelerated;
use crate::hash::Digest;
use crate::{Error, Params};

const CHUNK: usize = 128 << 10;

/// Each handover may wake a thread, which costs as much as a few hundred lines.
const PARCEL: usize = 16 << 10;

/// How long a slow disk may keep `consume` from running.
const PATIENCE: Duration = Duration::from_millis(5);

/// The digests of some lines, and the error that came after them, if one did.
type Parcel = (Vec<Digest>, Option<Error>);

/// Gives `consume` the digests of a regular file's lines, in order. It is also called with
/// none while the reader waits, so that it can stop the work. Returns false, having read
/// nothing, if no thread could be started.
pub fn hash_file<E: From<Error>>(
    file: &File,
    framing: Framing,
    params: &Params,
    mut consume: impl FnMut(&[Digest]) -> Result<(), E>,
) -> Result<bool, E> {
    thread::scope(|scope| {
        // Dropped on any return, which stops the reader at its next handover.
        let (sender, parcels) = sync_channel(8);
        let reader = move || send_digests(file, framing, params, &sender);
        if thread::Builder::new().spawn_scoped(scope, reader).is_err() {
            return Ok(false);
        }
        loop {
            match parcels.recv_timeout(PATIENCE) {
                Ok((digests, error)) => {
                    consume(&digests)?;
                    error.map_or(Ok(()), Err)?;
                }
                Err(RecvTimeoutError::Timeout) => consume(&[])?,
                Err(RecvTimeoutError::Disconnected) => return Ok(true),
            }
        }
    })
}

fn send_digests(mut file: &File, framing: Framing, params: &Params, sender: &SyncSender<Parcel>) {
    let mut splitter = Splitter::new(framing);
    let (mut chunk, mut digests) = (vec![0; CHUNK], Vec::new());
    let mut unsent_bytes = 0;
    loop {
        let hash = |lines: &[&[u8]]| {
            let start = digests.len();
            digests.resize(start + lines.len(), Digest::default());
            hash_lines(*params, lines, &mut digests[start..]);
            Ok::<(), Error>(())
        };
        let (outcome, ended) = match file.read(&mut chunk) {
            Ok(0) => (splitter.finish(hash), true),
            Ok(len) => (splitter.feed(&chunk[..len], hash), false),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => (Err(error.into()), true),
        };
        let ended = ended || outcome.is_err();
        // Long lines fill a parcel slowly, and only a handover shows that the work was stopped.
        unsent_bytes += CHUNK;
        if ended || digests.len() >= PARCEL || unsent_bytes >= 32 * CHUNK {
            let parcel = mem::replace(&mut digests, Vec::with_capacity(PARCEL + PARCEL / 4));
            if sender.send((parcel, outcome.err())).is_err() || ended {
                return;
            }
            unsent_bytes = 0;
        }
    }
}

fn hash_lines(params: Params, lines: &[&[u8]], digests: &mut [Digest]) {
    accelerated(
        #[inline(always)]
        move |_| {
            for (digest, line) in digests.iter_mut().zip(lines) {
                *digest = params.digest(line);
            }
        },
    );
}
