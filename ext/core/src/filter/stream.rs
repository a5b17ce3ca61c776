//! Writing and reading a whole filter a span at a time, with no second copy in memory.

use super::{Filter, allocate};
use crate::format::{Header, Survey};
use crate::machine::{Cpu, memory};
use crate::plan::Span;
use crate::{Error, Result};

/// A filter on its way out. The filter may change between steps: the header describes the bytes
/// that were taken, and they hold every key that was there at the start.
pub struct Dump {
    /// The header to put first, until `sealed` can take its place.
    pub unsealed: Header,
    spans: Box<dyn Iterator<Item = Span> + Send + Sync>,
    survey: Survey,
    scratch: Vec<u64>,
}

impl Dump {
    pub fn of(filter: &Filter) -> Self {
        let plan = filter.plan();
        Self {
            spans: Box::new(plan.spans()),
            survey: Survey::new(plan.clone()),
            unsealed: Header::unsealed(plan),
            scratch: Vec::new(),
        }
    }

    /// Appends cells to `out` until it has `len` bytes, or there are no more.
    pub fn take(&mut self, filter: &Filter, out: &mut Vec<u8>, len: usize) -> Result<()> {
        while out.len() < len
            && let Some(span) = self.spans.next()
        {
            let words = filter.words(&span, &mut self.scratch)?;
            memory::append(out, bytemuck::cast_slice(words))?;
            self.survey.take(&span, words);
        }
        Ok(())
    }

    pub fn sealed(&self) -> Header {
        self.survey.sealed()
    }
}

/// Reads and checks the cells that follow `header`. `fill` is as for [`Header::read`].
pub fn read<E: From<Error>>(
    header: &Header,
    mut fill: impl FnMut(&mut [u8]) -> std::result::Result<usize, E>,
) -> std::result::Result<Filter, E> {
    let plan = &header.plan;
    let (mut stores, mut survey) = (allocate(plan)?, Survey::new(plan.clone()));
    let mut len = header.size();
    for span in plan.spans() {
        let words = &mut stores[span.table].words_mut()[span.words.clone()];
        let filled = fill(bytemuck::cast_slice_mut(words))?;
        len += filled;
        if filled < size_of_val(words) {
            header.check_file_len(len as u64)?;
        }
        survey.take(&span, words);
    }
    survey.check(header)?;
    for (store, used) in stores.iter_mut().zip(survey.sealed().used) {
        store.used = used;
    }
    Ok(Filter::in_memory(plan, stores, Cpu::detect()))
}
