//! Changing the tables of a file that other processes are using.
//!
//! A new state is published by one write of the first record, which a kill cannot cut. Tables are
//! made ready before that, where no one looks. If their records have to change too, a state that
//! stops all adds comes first. Any part of those changes leaves a sound filter, so if the process
//! dies, the next writer only has to publish what it finds.

use std::os::unix::fs::FileExt;

use super::writer::write_notes;
use crate::Result;
use crate::format::{Header, RECORD, Rebuild, word_at};
use crate::machine::locks::Turn;
use crate::machine::{Mapping, disk};
use crate::plan::{Reshape, Source, TableSpec};
use crate::store::View;

/// `view` must be the latest, and from after the turn was taken.
pub fn apply(view: &View, _: &Turn, change: &Reshape, rebuild: Rebuild) -> Result<()> {
    let (file, mut published) = (&view.file.file, view.header.clone());
    let (mut wanted, emptied) = lay_out(&published, change)?;
    (wanted.state.rebuild, wanted.state.changing) = (rebuild, false);
    if wanted == published && emptied.is_empty() {
        return Ok(());
    }
    let before = published.clone();
    let mut publish = |mut header: Header| -> Result<()> {
        (header.version, header.state.stamp) = (2, published.state.stamp.wrapping_add(1));
        view.check_intact()?;
        file.write_all_at(&header.encode()?[..RECORD], 0)?;
        published = header;
        Ok(())
    };
    if wanted.slots != before.slots || !emptied.is_empty() {
        if before.version == 1 {
            publish(before.clone())?;
        }
        empty_tables(view, &wanted, &emptied)?;
        let mut changing = wanted.clone();
        changing.state.changing = true;
        publish(changing)?;
        // From the end, so that a chain that is being dropped has no gap.
        for slot in (0..wanted.slots.len()).rev() {
            write_notes(file, &wanted, slot, word_at::USED * 8)?;
        }
    }
    publish(wanted.clone())?;
    let mut dropped = before
        .slots
        .iter()
        .zip(&wanted.slots)
        .filter(|(old, new)| new.vacant && !old.vacant);
    dropped.try_for_each(|(slot, _)| disk::release(file, slot.cells()).map(drop))
}

/// The header that has the plan's tables, and the slots among them that are to start empty.
fn lay_out(old: &Header, change: &Reshape) -> Result<(Header, Vec<usize>)> {
    let in_use: Vec<_> = (0..old.slots.len())
        .filter(|&at| !old.slots[at].vacant)
        .collect();
    let (mut new, mut emptied) = (old.clone(), Vec::new());
    (new.params, new.note) = (change.plan.params, change.plan.note);
    new.slots.iter_mut().for_each(|slot| slot.vacant = true);
    for (&spec, &source) in change.plan.tables().iter().zip(&change.sources) {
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
        |at: &usize| !new.slots[*at].vacant && new.slots[*at].spec.period() == spec.period();
    let first = (0..new.slots.len()).rfind(is_earlier_layer).unwrap_or(0);
    (first..old.slots.len()).find(|&at| {
        let slot = &old.slots[at];
        slot.vacant && (slot.spec.shape, slot.spec.limit) == (spec.shape, spec.limit)
    })
}

/// They reach the disk before any state names them, so a crash finds no table missing.
fn empty_tables(view: &View, wanted: &Header, slots: &[usize]) -> Result<()> {
    let file = &view.file.file;
    for &at in slots {
        let mut unused = wanted.clone();
        let slot = &mut unused.slots[at];
        (slot.vacant, slot.used) = (true, 0);
        let (slot, record) = (*slot, unused.record(at));
        view.check_intact()?;
        let start = if at < view.header.slots.len() {
            word_at::USED * 8
        } else {
            0
        };
        file.write_all_at(&record[start..], slot.record_at + start as u64)?;
        if file.metadata()?.len() < slot.cells().end {
            file.set_len(slot.cells().end)?;
        }
        disk::zero(file, slot.cells())?;
        let record = slot.record_at..slot.record_at + RECORD as u64;
        Mapping::shared(file, record.end, true)?
            .part(record)
            .sync()?;
    }
    Ok(())
}
