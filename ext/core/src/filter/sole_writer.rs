//! Adding to a file with plain stores, while no other process has it open for writing.

use std::mem;

use super::{Filter, Place};
use crate::Retry;
use crate::error::{Error, Result};
use crate::store::Mapped;

/// With fewer cells to set, the locks cost more than the atomics.
const LEAST_CELLS: usize = 4000;

impl Filter {
    /// Runs `work`, which adds about this many keys and does not migrate. If this is the file's only
    /// writer, `work` has the code for memory, and a writer that arrives meanwhile waits for it.
    pub fn as_sole_writer<R>(
        &mut self,
        keys: usize,
        work: impl FnOnce(&mut Self) -> R,
    ) -> Result<R> {
        let writer = self.writer().filter(|_| {
            keys.saturating_mul(self.config.k() as usize) >= LEAST_CELLS && !self.is_rebuilding()
        });
        let sole = writer.as_ref().and_then(|it| it.lock_as_sole().ok());
        let view = self.backing().map(|it| it.view.clone());
        let Some(view) = view.filter(|view| sole.is_some() && view.check_writable().is_ok()) else {
            drop(sole);
            return Ok(work(self));
        };
        // A writer that has died may have left a claim.
        self.calls.barrier();
        let (tables, target) = (view.tables(), self.config.newest_first()[0]);
        let mut work = Some(work);
        let outcome = tables[target].counting_later(|| {
            // SAFETY: no other writer has the file, `self` is borrowed until these are dropped, and
            // readers use only atomic loads.
            let stores = tables
                .iter()
                .map(|it| unsafe { Mapped::as_memory_alone(it) });
            let mut plain = Self::new(
                self.config.clone(),
                stores.collect(),
                self.cpu,
                Place::Memory,
            );
            plain.keep_time_with(self)?;
            let used = |it: &Self| it.kind().table(target).map_or(0, |it| it.store.used());
            let before = used(&plain);
            mem::swap(&mut self.calls, &mut plain.calls);
            let result = work.take().expect("it runs once")(self);
            mem::swap(&mut self.calls, &mut plain.calls);
            Ok((result, used(&plain) - before))
        });
        match (outcome, work) {
            (Err(Error::Retry(Retry::Busy)), Some(work)) => Ok(work(self)),
            (outcome, _) => outcome,
        }
    }
}
