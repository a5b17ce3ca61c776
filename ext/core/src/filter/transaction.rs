//! Keys that count as added, but reach the filter only if they are committed.
//!
//! Their digests are kept in a log. At first an exact set tells which keys have come before. Once
//! that nears the filter's own size or its limit, a copy of the filter takes over.
//!
//! A commit replays the log. If no one has changed the filter since the copy, a union is quicker.

use std::sync::{Mutex, PoisonError};

use super::batch::Items;
use super::{Filter, Progress};
use crate::config::{Config, OnFull};
use crate::error::{Error, Result, require};
use crate::hash::{Digest, DigestSet, Hasher};
use crate::layout::Cell;
use crate::machine::memory::{out_of_memory, reserve};
use crate::machine::{Stop, in_parallel};
use crate::{Op, Retry};

/// How many keys are committed between two looks at the file.
const COMMIT_BATCH: usize = 1 << 20;

/// The copy takes no more than this for each new key.
const COPY_BYTES_PER_KEY: u64 = 256;

const REBUILT: Error =
    Error::Incompatible("the filter was rebuilt with another seed or error rate meanwhile");

pub struct Transaction {
    pub log: Log,
    pub new_keys: DigestSet,
    pub copy: Option<Filter>,
    /// The filter's cells in use when it was copied.
    used_at_copy: Vec<u64>,
    committed: usize,
}

pub struct Log {
    hasher: Hasher,
    /// Whether the filter renews or counts a key that it has.
    takes_present_keys: bool,
    digests: Vec<Digest>,
}

impl Log {
    /// Each answer says whether its key was new.
    pub fn append(&mut self, digests: &[Digest], answers: &[bool]) -> Result<()> {
        reserve(&mut self.digests, digests.len())?;
        let due = (digests.iter().zip(answers)).filter(|it| *it.1 || self.takes_present_keys);
        self.digests.extend(due.map(|it| it.0));
        Ok(())
    }
}

/// Turns each answer of whether the filter has a key into whether that is new, until `set` has
/// `most` keys. Returns how many it has answered.
pub fn add_absent(
    set: &mut DigestSet,
    most: usize,
    digests: &[Digest],
    answers: &mut [bool],
) -> Result<usize> {
    (set.try_reserve(digests.len())).map_err(|_| out_of_memory(set.len() * 32))?;
    for (done, (digest, answer)) in digests.iter().zip(answers).enumerate() {
        if !*answer && set.len() >= most {
            return Ok(done);
        }
        *answer = !*answer && set.insert(*digest);
    }
    Ok(digests.len())
}

impl Transaction {
    pub fn new(config: &Config) -> Self {
        let log = Log {
            hasher: config.params.hasher,
            takes_present_keys: config.probe_order().renews || config.kind.cell == Cell::Counter,
            digests: Vec::new(),
        };
        Self {
            log,
            new_keys: DigestSet::default(),
            copy: None,
            used_at_copy: Vec::new(),
            committed: 0,
        }
    }

    /// How many keys the set may have, or `None` once there is a copy. This makes that if it is due.
    pub fn prepare(
        &mut self,
        filter: &Filter,
        threads: usize,
        stop: &Stop,
    ) -> Result<Option<usize>> {
        if self.copy.is_some() {
            return Ok(None);
        }
        let (config, used) = (filter.config(), filter.used()?);
        let mut most = (config.bytes() / COPY_BYTES_PER_KEY) as usize;
        if config.params.on_full() == OnFull::Raise {
            let target = config.target_table();
            let table = &config.tables()[target.unwrap_or(0)];
            let used = target.map_or(0, |it| used[it]);
            most = most.min(config.limit_of(table).sure_room(&table.shape, used));
        }
        if self.new_keys.len() < most {
            return Ok(Some(most));
        }
        let mut copy = filter.copy(stop)?;
        copy.keep_time_with(filter)?;
        self.used_at_copy = copy.used()?;
        copy.replay(&self.log, &mut 0, threads, stop)?;
        (self.copy, self.new_keys) = (Some(copy), DigestSet::default());
        Ok(None)
    }

    /// Adds the keys to the filter. After a `Retry` it goes on where it was.
    pub fn commit(&mut self, filter: &mut Filter, threads: usize, stop: &Stop) -> Result<()> {
        match self.copy.take() {
            Some(copy) if self.commit_by_union(filter, &copy, stop)? => Ok(()),
            _ => filter.replay(&self.log, &mut self.committed, threads, stop),
        }
    }

    /// Returns whether it has. If not, replaying the log still gives the right cells.
    fn commit_by_union(&self, filter: &mut Filter, copy: &Filter, stop: &Stop) -> Result<bool> {
        filter.prepare_for_write(stop)?;
        let is_unchanged = filter.config == copy.config && filter.used()? == self.used_at_copy;
        Ok(is_unchanged && !self.log.takes_present_keys && filter.unite(copy, stop).is_ok())
    }
}

impl Filter {
    /// Adds the log's keys from `done` on, and counts them there.
    fn replay(&mut self, log: &Log, done: &mut usize, threads: usize, stop: &Stop) -> Result<()> {
        while *done < log.digests.len() {
            self.tick();
            self.prepare_for_write(stop)?;
            // A replacement may have another hash, and only the digests are at hand.
            require(!self.is_rebuilding(), Retry::Busy)?;
            require(self.params().hasher == log.hasher, REBUILT)?;
            let batch = &log.digests[*done..log.digests.len().min(*done + COMMIT_BATCH)];
            let progress = self.as_sole_writer(batch.len(), |it| it.add_digests(batch, threads))?;
            *done += progress.done;
            progress.outcome.and(self.check_intact())?;
            if progress.done == 0 {
                self.migration_for_room()?;
                self.maintain(Retry::NeedsRoom, stop)?;
            }
        }
        Ok(())
    }

    /// Adds the first of the keys, as far as the present tables take them.
    fn add_digests(&mut self, digests: &[Digest], threads: usize) -> Progress {
        let by_lanes = self.with_lanes(self.params().hasher, threads, 0, |lanes, room| {
            let digests = &digests[..room.min(digests.len())];
            let (count, lanes) = (lanes.len(), Mutex::new(lanes.iter_mut()));
            let next_lane = || lanes.lock().unwrap_or_else(PoisonError::into_inner).next();
            in_parallel(count, &|_| {
                while let Some(lane) = next_lane() {
                    lane.add(digests, &mut vec![false; digests.len()]);
                }
            });
            Progress::all_or_none(digests.len(), Ok(()))
        });
        by_lanes.unwrap_or_else(|| {
            let answers = &mut vec![false; digests.len()];
            (self.calls).add_each(Items::Digests(digests), Op::Add.into(), answers)
        })
    }
}
