//! Changing the tables of a file that other processes are using.
//!
//! A new state is published by one write of the first record, which neither a kill nor a power cut
//! can tear. Tables are made ready before that, where no one looks. If their records have to change
//! too, a state that stops all adds comes first. Any subset of those changes leaves a sound filter,
//! so if the process or the machine dies, the next writer only has to publish what it finds.
//!
//! The disk keeps writes in any order, so two rules need a sync. A table is on the disk before any
//! state names it, and a record says that its table may be empty before any of that is erased.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::contents;
use crate::Retry;
use crate::config::{Migration, Source, TableSpec};
use crate::error::{Result, require};
use crate::format::{Header, RECORD, Rebuild, word_at};
use crate::machine::locks::MigrationLock;
use crate::machine::{disk, preemption_point, system};
use crate::store::View;

/// `view` must be the latest, and from after the lock was taken.
pub fn apply(view: &View, _: &MigrationLock, change: &Migration, rebuild: Rebuild) -> Result<()> {
    let before = &view.header;
    require(!before.state.sealed, Retry::Stale)?;
    let (mut wanted, emptied) = lay_out(before, change)?;
    (wanted.state.rebuild, wanted.state.changing) = (rebuild, false);
    let file = &*view.file.get()?;
    finish_unsealing(file, before)?;
    let drops_tables = wanted.tables().count() - change.new_tables() < before.tables().count();
    let outcome = write_changes(view, file, wanted, &emptied);
    if outcome.is_err() || drops_tables || before.state.changing {
        let reclaimed = view
            .check_intact()
            .and_then(|()| reclaim(file, &contents::header(file)?));
        return outcome.and(reclaimed);
    }
    outcome
}

fn write_changes(view: &View, file: &File, mut wanted: Header, emptied: &[usize]) -> Result<()> {
    for &slot in emptied {
        view.check_intact()?;
        empty_table(file, &view.header, &wanted, slot)?;
    }
    if wanted.slots != view.header.slots || !emptied.is_empty() {
        wanted.state.changing = true;
        publish(view, file, &mut wanted)?;
        // From the end, so that the layers that are being dropped leave no gap.
        for slot in (0..wanted.slots.len()).rev() {
            write_record(file, &wanted, slot, word_at::USED * 8)?;
        }
        wanted.state.changing = false;
    }
    publish(view, file, &mut wanted)
}

/// A file that is changing may have been sealed a moment ago, and nothing else in it may change
/// while the disk still says so.
pub(super) fn finish_unsealing(file: &File, header: &Header) -> Result<()> {
    if header.state.changing {
        system::sync_range(file, 0..RECORD as u64)?;
    }
    Ok(())
}

/// Gives `header` the next stamp, and makes it the file's.
pub(super) fn publish(view: &View, file: &File, header: &mut Header) -> Result<()> {
    header.state.stamp = header.state.stamp.wrapping_add(1);
    write_first_record(view, file, header)
}

pub(super) fn write_first_record(view: &View, file: &File, header: &Header) -> Result<()> {
    view.check_intact()?;
    preemption_point();
    Ok(file.write_all_at(&header.encode()?[..RECORD], 0)?)
}

/// Writes the part of a table's record that can change, up to byte `end`.
pub(super) fn write_record(file: &File, header: &Header, slot: usize, end: usize) -> Result<()> {
    let (start, at) = (word_at::PERIOD * 8, header.slots[slot].record_at);
    Ok(file.write_all_at(&header.record(slot)[start..end], at + start as u64)?)
}

/// Gives back the space that no table of `header` uses. It must be the file's, under a lock.
pub(super) fn reclaim(file: &File, header: &Header) -> Result<()> {
    cut_tail(file, header)?;
    for slot in header.slots.iter().filter(|it| it.vacant) {
        system::sync_range(file, slot.record())?;
        system::punch_hole(file, slot.cells())?;
    }
    Ok(())
}

/// Removes what a failed or dead writer had begun to append.
pub(super) fn cut_tail(file: &File, header: &Header) -> Result<()> {
    if file.metadata()?.len() > header.file_len() {
        file.set_len(header.file_len())?;
    }
    Ok(())
}

/// Puts a record at or past the end of the file, and zeros from there to `end`, durably.
pub(super) fn append(file: &File, record: &[u8], at: u64, end: u64) -> Result<()> {
    file.set_len(end)?;
    system::reserve(file, at..end)?;
    file.write_all_at(record, at)?;
    Ok(system::sync_range(file, at..end)?)
}

/// Leaves a table empty, and as vacant as it was. A new one is vacant.
fn empty_table(file: &File, before: &Header, wanted: &Header, index: usize) -> Result<()> {
    let slot = wanted.slots[index];
    if index < before.slots.len() {
        let count_at = slot.record_at + word_at::USED as u64 * 8;
        file.write_all_at(&[0; 8], count_at)?;
        system::sync_range(file, slot.record())?;
        disk::zero(file, slot.cells())?;
        return Ok(system::sync_range(file, slot.cells())?);
    }
    if index == before.slots.len() {
        cut_tail(file, before)?;
    }
    let mut unused = wanted.clone();
    unused.slots[index].vacant = true;
    append(
        file,
        &unused.record(index),
        slot.record_at,
        slot.cells().end,
    )
}

/// The header that has the config's tables, and the slots among them that are to start empty.
fn lay_out(old: &Header, change: &Migration) -> Result<(Header, Vec<usize>)> {
    let in_use: Vec<_> = (0..old.slots.len())
        .filter(|&at| !old.slots[at].vacant)
        .collect();
    let (mut new, mut emptied) = (old.clone(), Vec::new());
    new.describe(&change.config);
    new.slots.iter_mut().for_each(|slot| slot.vacant = true);
    for (&spec, &source) in change.config.tables().iter().zip(&change.sources) {
        let at = match source {
            Source::Kept(table) | Source::Emptied(table) => in_use[table],
            Source::New => vacancy_for(&spec, old, &new).map_or_else(|| new.append(spec), Ok)?,
        };
        (new.slots[at].spec, new.slots[at].vacant) = (spec, false);
        if !matches!(source, Source::Kept(_)) {
            emptied.push(at);
        }
    }
    Ok((new, emptied))
}

/// The layers of one period have to stay in their order.
fn vacancy_for(spec: &TableSpec, old: &Header, new: &Header) -> Option<usize> {
    let is_earlier_layer =
        |at: &usize| !new.slots[*at].vacant && new.slots[*at].spec.period == spec.period;
    let first = (0..new.slots.len()).rfind(is_earlier_layer).unwrap_or(0);
    (first..old.slots.len()).find(|&at| {
        let slot = &old.slots[at];
        slot.vacant && (slot.spec.shape, slot.spec.limit) == (spec.shape, spec.limit)
    })
}
