//! The rounds that apply an operation to a filter. Each is short, and the caller runs the next.

use super::Outcome;
use super::chunk::Chunk;
use super::pipeline::Pipeline;
use super::scheduler::Stage;
use super::sink::Sink;
use super::splitter::Step;
use crate::filter::{Filter, Keys, Lane, Progress, Transaction, add_absent};
use crate::hash::{Digest, Hasher};
use crate::machine::Stop;
use crate::{Op, Result};

/// A round ends when it has this much to write.
const OUTPUT: usize = 2 << 20;

/// A stage whose work can fail. The failure ends the round, and is kept in `outcome`.
fn stage<'a>(
    outcome: &'a mut Result<()>,
    mut work: impl FnMut(&mut Chunk) -> Result<bool> + Send + 'a,
) -> Stage<'a> {
    Box::new(move |chunk| work(chunk).inspect_err(|&error| *outcome = Err(error)) == Ok(true))
}

impl Pipeline {
    /// Adds keys, and consumes their records.
    pub fn add(&mut self, filter: &mut Filter, sink: &mut Sink, stop: &Stop) -> Outcome<Step> {
        filter.as_sole_writer(self.keys_in_round(), |filter| {
            self.add_and_then(filter, None, sink, stop)
        })?
    }

    /// `next` is one more stage, for the keys that have been added.
    fn add_and_then(
        &mut self,
        filter: &mut Filter,
        mut next: Option<Stage>,
        sink: &mut Sink,
        stop: &Stop,
    ) -> Outcome<Step> {
        let hasher = self.keying().hasher;
        let by_lanes =
            filter.with_lanes(hasher, self.threads(), self.file_size(), |lanes, room| {
                let rooms = [Some(room)].into_iter().chain(std::iter::repeat(None));
                let stages = lanes
                    .iter_mut()
                    .zip(rooms)
                    .map(|(lane, room)| lane_stage(lane, room));
                let mut stages: Vec<Stage> = stages.collect();
                stages.extend(next.take().map(|it| it as Stage));
                self.run_and_consume(stages, sink, stop)
            });
        if let Some(step) = by_lanes {
            return step;
        }
        let mut answered = Ok(());
        let answer_keys = stage(&mut answered, |chunk| {
            filter.tick();
            let count = chunk.unanswered().len();
            let add = |keys: Keys, new: &mut _| filter.add_each(keys, Op::Add, new);
            answer(chunk, hasher, count, add).map(|()| true)
        });
        let mut stages = vec![answer_keys];
        stages.extend(next.map(|it| it as Stage));
        let step = self.run_and_consume(stages, sink, stop);
        answered.map_err(Into::into).and(step)
    }

    /// As `add`, but only looks for the keys.
    pub fn look_up(&mut self, filter: &Filter, sink: &mut Sink, stop: &Stop) -> Outcome<Step> {
        let (hasher, mut answered) = (self.keying().hasher, Ok(()));
        let answer_keys = stage(&mut answered, |chunk| {
            filter.tick();
            look_up(filter, chunk, hasher, chunk.unanswered().len()).map(|()| true)
        });
        let step = self.run_and_consume(vec![answer_keys], sink, stop);
        answered.map_err(Into::into).and(step)
    }

    /// As `add`, but the new keys go to a transaction, and the filter is only read.
    pub fn add_to_transaction(
        &mut self,
        transaction: &mut Transaction,
        filter: &Filter,
        sink: &mut Sink,
        stop: &Stop,
    ) -> Outcome<Step> {
        let most = transaction.prepare(filter, self.threads(), stop)?;
        let Transaction {
            log,
            new_keys,
            copy,
            ..
        } = transaction;
        let (hasher, [mut found, mut added, mut logged]) = (self.keying().hasher, [Ok(()); 3]);
        let log_keys = stage(&mut logged, |chunk| {
            let keys = chunk.next.key..chunk.answered;
            log.append(&chunk.digests[keys.clone()], &chunk.answers[keys])
                .map(|()| true)
        });
        let step = if let Some(copy) = copy {
            self.add_and_then(copy, Some(log_keys), sink, stop)
        } else {
            let find = stage(&mut found, |chunk| {
                filter.tick();
                look_up(filter, chunk, hasher, chunk.unanswered().len()).map(|()| true)
            });
            let add = stage(&mut added, |chunk| {
                let keys = chunk.next.key..std::mem::replace(&mut chunk.answered, chunk.next.key);
                let (digests, answers) = (&chunk.digests[keys.clone()], &mut chunk.answers[keys]);
                chunk.answered += add_absent(new_keys, most.unwrap_or(0), digests, answers)?;
                Ok(chunk.unanswered().is_empty())
            });
            self.run_and_consume(vec![find, add, log_keys], sink, stop)
        };
        found.and(added).and(logged).map_err(Into::into).and(step)
    }

    /// Gives the digests to `take`, and consumes their records as new ones.
    pub fn collect(
        &mut self,
        mut take: impl FnMut(&[Digest]) -> Result<()> + Send,
        sink: &mut Sink,
        stop: &Stop,
    ) -> Outcome<Step> {
        let mut taken = Ok(());
        let collect = stage(&mut taken, |chunk| {
            let keys = chunk.unanswered();
            take(&chunk.digests[keys.clone()])?;
            chunk.answered = keys.end;
            chunk.answers[keys].fill(true);
            Ok(true)
        });
        let step = self.run_and_consume(vec![collect], sink, stop);
        taken.map_err(Into::into).and(step)
    }

    /// Works towards a `front` chunk, for a caller that answers its keys by itself.
    pub fn fetch(&mut self, stop: &Stop) -> Outcome<Step> {
        self.run(vec![Box::new(|chunk| chunk.is_consumed())], stop);
        self.step()
    }

    /// Answers up to `count` keys of the front chunk with whether they are found.
    pub fn look_ahead(&mut self, filter: &Filter, count: usize) -> Result<()> {
        let hasher = self.keying().hasher;
        self.front().map_or(Ok(()), |chunk| {
            look_up(filter, chunk, hasher, count.min(chunk.unanswered().len()))
        })
    }

    /// Adds the front chunk's pending keys, while the other threads prepare the next chunks, and
    /// counts them in `added`.
    pub fn commit(&mut self, filter: &mut Filter, added: &mut usize, stop: &Stop) -> Outcome<()> {
        let (hasher, mut outcome) = (self.keying().hasher, Ok(()));
        let commit = stage(&mut outcome, |chunk| {
            let pending: Vec<_> = chunk.next_keys().collect();
            let keys = Keys::Hashed {
                hasher,
                digests: &pending
                    .iter()
                    .map(|&it| chunk.digest(it))
                    .collect::<Vec<_>>(),
                bytes: &|at| chunk.key(pending[at]),
            };
            let mut answers = vec![false; pending.len()];
            filter.tick();
            let add = |it: &mut Filter| it.add_each(keys, Op::Add, &mut answers);
            let progress = filter.as_sole_writer(pending.len(), add)?;
            *added += chunk.set_answers(&answers[..progress.done]);
            progress.outcome.map(|()| false)
        });
        self.run(vec![commit], stop);
        Ok(outcome?)
    }

    fn run_and_consume(
        &mut self,
        stages: Vec<Stage>,
        sink: &mut Sink,
        stop: &Stop,
    ) -> Outcome<Step> {
        let mut consumed = Ok(());
        let mut stages: Vec<Stage> = stages;
        stages.push(stage(&mut consumed, |chunk| {
            chunk.consume(sink)?;
            Ok(sink.text.as_ref().is_none_or(|it| it.len() < OUTPUT))
        }));
        self.run(stages, stop);
        consumed?;
        self.step()
    }
}

/// Each lane answers its own keys, and the first says how many keys there is room for.
fn lane_stage<'a>(lane: &'a mut Lane, mut room: Option<usize>) -> Stage<'a> {
    Box::new(move |chunk| {
        if let Some(room) = &mut room {
            let admitted = chunk.unanswered().len().min(*room);
            (chunk.answered, *room) = (chunk.answered + admitted, *room - admitted);
        }
        let keys = chunk.next.key..chunk.answered;
        lane.add(&chunk.digests[keys.clone()], &mut chunk.answers[keys]);
        chunk.unanswered().is_empty()
    })
}

/// Answers the next `count` keys with whether they are found.
pub(super) fn look_up(
    filter: &Filter,
    chunk: &mut Chunk,
    hasher: Hasher,
    count: usize,
) -> Result<()> {
    answer(chunk, hasher, count, |keys, found| {
        filter.contains_each(keys, found)
    })
}

fn answer(
    chunk: &mut Chunk,
    hasher: Hasher,
    count: usize,
    work: impl FnOnce(Keys, &mut [bool]) -> Progress,
) -> Result<()> {
    let (first, mut answers) = (chunk.answered, std::mem::take(&mut chunk.answers));
    let keys = Keys::Hashed {
        hasher,
        digests: &chunk.digests[first..][..count],
        bytes: &|at| chunk.key(first + at),
    };
    let progress = work(keys, &mut answers[first..][..count]);
    (chunk.answers, chunk.answered) = (answers, first + progress.done);
    progress.outcome
}
