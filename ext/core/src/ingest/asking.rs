//! The rounds that put a question to a filter. Each is short, and the caller runs the next.

use super::conveyor::{Station, Step};
use super::delivery::{Delivery, Question};
use super::parcel::Parcel;
use super::pipeline::Pipeline;
use super::{DistinctEstimate, Outcome};
use crate::Result;
use crate::filter::{Filter, Hashed, Lane, Progress};
use crate::hash::Hasher;
use crate::kind::Repeats;
use crate::machine::Stop;

/// A round ends when it has this much to write.
const OUTPUT: usize = 2 << 20;

/// A station whose work can fail. The failure ends the round, and is kept in `outcome`.
fn station<'a>(
    outcome: &'a mut Result<()>,
    mut work: impl FnMut(&mut Parcel) -> Result<bool> + Send + 'a,
) -> Station<'a> {
    Box::new(move |parcel| work(parcel).inspect_err(|&error| *outcome = Err(error)) == Ok(true))
}

impl Pipeline {
    /// Adds keys, and delivers the records whose answer is `wanted`.
    pub fn add(
        &mut self,
        filter: &mut Filter,
        question: Question,
        delivery: &mut Delivery,
        stop: &Stop,
    ) -> Outcome<Step> {
        let hasher = self.keying().hasher;
        let by_lanes =
            filter.with_lanes(hasher, self.threads(), self.file_size(), |lanes, room| {
                let rooms = [Some(room)].into_iter().chain(std::iter::repeat(None));
                let stations = lanes
                    .iter_mut()
                    .zip(rooms)
                    .map(|(lane, room)| lane_station(lane, room));
                self.run_and_deliver(stations.collect(), question, delivery, stop)
            });
        if let Some(step) = by_lanes {
            return step;
        }
        let mut asked = Ok(());
        let ask = station(&mut asked, |parcel| {
            filter.tick();
            let count = parcel.unanswered().len();
            let add = |keys: &Hashed, new: &mut _| filter.add_hashed(keys, Repeats::Count, new);
            answer(parcel, hasher, count, add).map(|()| true)
        });
        let step = self.run_and_deliver(vec![ask], question, delivery, stop);
        asked.map_err(Into::into).and(step)
    }

    /// As `add`, but only looks for the keys.
    pub fn look(
        &mut self,
        filter: &Filter,
        question: Question,
        delivery: &mut Delivery,
        stop: &Stop,
    ) -> Outcome<Step> {
        let (hasher, mut asked) = (self.keying().hasher, Ok(()));
        let ask = station(&mut asked, |parcel| {
            filter.tick();
            look(filter, parcel, hasher, parcel.unanswered().len()).map(|()| true)
        });
        let step = self.run_and_deliver(vec![ask], question, delivery, stop);
        asked.map_err(Into::into).and(step)
    }

    pub fn estimate(&mut self, estimate: &mut DistinctEstimate, stop: &Stop) -> Outcome<Step> {
        let (adds, wanted, mut sampled) = (false, true, Ok(()));
        let sample = station(&mut sampled, |parcel| {
            estimate.add_each(&parcel.digests[parcel.unanswered()])?;
            parcel.answered = parcel.digests.len();
            Ok(true)
        });
        let step = self.run_and_deliver(
            vec![sample],
            Question { adds, wanted },
            &mut Delivery::default(),
            stop,
        );
        sampled.map_err(Into::into).and(step)
    }

    /// Works towards a `front` parcel, for a caller that answers its keys by itself.
    pub fn fetch(&mut self, stop: &Stop) -> Outcome<Step> {
        self.run(vec![Box::new(|parcel| parcel.is_consumed())], stop);
        self.step()
    }

    /// Answers up to `count` keys of the front parcel with whether they are found.
    pub fn look_ahead(&mut self, filter: &Filter, count: usize) -> Result<()> {
        let hasher = self.keying().hasher;
        self.front().map_or(Ok(()), |parcel| {
            look(filter, parcel, hasher, count.min(parcel.unanswered().len()))
        })
    }

    /// Adds the front parcel's pending keys, while the other threads prepare the next parcels, and
    /// counts them in `added`. A round that is stopped may not get to them.
    pub fn commit(&mut self, filter: &mut Filter, added: &mut usize, stop: &Stop) -> Outcome<()> {
        let (hasher, mut outcome) = (self.keying().hasher, Ok(()));
        let commit = station(&mut outcome, |parcel| {
            let pending: Vec<_> = parcel.next_keys().collect();
            let keys = Hashed {
                hasher,
                digests: &pending
                    .iter()
                    .map(|&it| parcel.digest(it))
                    .collect::<Vec<_>>(),
                key: &|at| parcel.key(pending[at]),
            };
            let mut answers = vec![false; pending.len()];
            filter.tick();
            let progress = filter.add_hashed(&keys, Repeats::Count, &mut answers);
            *added += parcel.tell(&answers[..progress.done]);
            progress.outcome.map(|()| false)
        });
        self.run(vec![commit], stop);
        Ok(outcome?)
    }

    fn run_and_deliver(
        &mut self,
        stations: Vec<Station>,
        question: Question,
        delivery: &mut Delivery,
        stop: &Stop,
    ) -> Outcome<Step> {
        let mut delivered = Ok(());
        let mut stations: Vec<Station> = stations;
        stations.push(station(&mut delivered, |parcel| {
            parcel.deliver(question, delivery)?;
            Ok(delivery.text.as_ref().is_none_or(|it| it.len() < OUTPUT))
        }));
        self.run(stations, stop);
        delivered?;
        self.step()
    }
}

/// Each lane answers its own keys, and the first says how many keys there is room for.
fn lane_station<'a>(lane: &'a mut Lane, mut room: Option<usize>) -> Station<'a> {
    Box::new(move |parcel| {
        if let Some(room) = &mut room {
            let admitted = parcel.unanswered().len().min(*room);
            (parcel.answered, *room) = (parcel.answered + admitted, *room - admitted);
        }
        let keys = parcel.next.key..parcel.answered;
        lane.add(&parcel.digests[keys.clone()], &mut parcel.answers[keys]);
        parcel.unanswered().is_empty()
    })
}

/// Answers the next `count` keys with whether they are found.
pub(super) fn look(
    filter: &Filter,
    parcel: &mut Parcel,
    hasher: Hasher,
    count: usize,
) -> Result<()> {
    answer(parcel, hasher, count, |keys, found| {
        filter.contains_hashed(keys, found)
    })
}

fn answer(
    parcel: &mut Parcel,
    hasher: Hasher,
    count: usize,
    work: impl FnOnce(&Hashed, &mut [bool]) -> Progress,
) -> Result<()> {
    let (first, mut answers) = (parcel.answered, std::mem::take(&mut parcel.answers));
    let keys = Hashed {
        hasher,
        digests: &parcel.digests[first..][..count],
        key: &|at| parcel.key(first + at),
    };
    let progress = work(&keys, &mut answers[first..][..count]);
    (parcel.answers, parcel.answered) = (answers, first + progress.done);
    progress.outcome
}
