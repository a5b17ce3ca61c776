//! A file has a checksum only while no one writes it. The first writer lifts the seal, and the last
//! one seals it again. Whenever either stops, the disk has the file's true checksum or none.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::contents;
use super::migration::{
    append, cut_tail, finish_unsealing, publish, reclaim, write_first_record, write_record,
};
use crate::Result;
use crate::format::{Header, RECORD, Verifier};
use crate::kind::Timeline;
use crate::machine::locks::MigrationLock;
use crate::machine::system::{self, FileSystem};
use crate::machine::{Lease, Stop, clock};
use crate::store::View;

/// Lifts the seal, gives the file a control block if it has none, and leaves it in a state that
/// stops all adds. `verifier` has read its cells.
pub(super) fn unseal(view: &View, _: &MigrationLock, verifier: &Verifier) -> Result<()> {
    let file = &*view.file.get()?;
    let mut header = contents::header(file)?;
    if !header.state.sealed && header.control.is_some() {
        return Ok(());
    }
    let is_copied_up = view.file.file_system == FileSystem::Overlay && is_fresh_copy(file)?;
    (header.state.sealed, header.state.changing) = (false, true);
    if header.control.is_none() {
        add_control(view, file, &mut header, verifier)?;
    }
    publish(view, file, &mut header)?;
    if is_copied_up {
        // Those who have mapped the original look for a change only once a second.
        Lease::wait_for_all();
    }
    Ok(())
}

/// A copy keeps the time of its original's last change, until it is written.
fn is_fresh_copy(file: &File) -> Result<bool> {
    let metadata = file.metadata()?;
    Ok(metadata.created().ok() > metadata.modified().ok())
}

/// No cell changes until the file has one, so the verifier's counts are exact.
fn add_control(view: &View, file: &File, header: &mut Header, verifier: &Verifier) -> Result<()> {
    // Only an unsealed file of version 2 may be longer than its header says.
    header.version = 2;
    write_first_record(view, file, header)?;
    verifier.write_counts(header);
    (0..header.slots.len()).try_for_each(|slot| write_record(file, header, slot, RECORD))?;
    system::sync(file)?;
    let before = header.clone();
    cut_tail(file, &before)?;
    let control = header.append_control(clock::nonce() as u32)?;
    let appended = append(
        file,
        &control.record(),
        control.record_at,
        header.file_len(),
    );
    appended.or_else(|error| cut_tail(file, &before).and(Err(error)))
}

/// The caller has the exclusive lock on `file`.
pub(super) fn seal(view: &View, file: &File, stop: &Stop) -> Result<()> {
    if view.check_intact().is_err() {
        return Ok(());
    }
    let mut header = contents::header(file)?;
    if header.state.sealed || header.control.is_none() || !header.descends_from(&view.header) {
        return Ok(());
    }
    finish_unsealing(file, &header)?;
    // A forked writer that has closed the descriptor of its lock stops here, and locks again.
    header.state.changing = true;
    publish(view, file, &mut header)?;
    reclaim(file, &header)?;
    let (header, verifier) = contents::verify(file, stop)?;
    let mut sealed = verifier.sealed(&with_clock_measured(header));
    sealed.state.changing = false;
    view.check_intact()?;
    (0..sealed.slots.len()).try_for_each(|slot| write_record(file, &sealed, slot, RECORD))?;
    (sealed.control.iter()).try_for_each(|it| file.write_all_at(&it.record(), it.record_at))?;
    system::sync(file)?;
    publish(view, file, &mut sealed)?;
    Ok(system::sync(file)?)
}

/// The system's clock may have been set since the stored clock was written.
fn with_clock_measured(mut header: Header) -> Header {
    let mut config = header.config();
    Timeline::measure_clock_offset(&mut config);
    header.describe(&config);
    header
}
