//! The rounds that put a question to a filter. Each is short, and the caller runs the next.

use std::ops::Range;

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
use crate::plan::OnFull;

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
        let (hasher, repeats) = (
            self.keying().hasher,
            question.adds.unwrap_or(Repeats::Count),
        );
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
            let progress = add(filter, parcel, hasher, repeats, parcel.unanswered());
            parcel.answered += progress.done;
            progress.outcome.map(|()| true)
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
            look(filter, parcel, hasher, parcel.unanswered().len()).map(|()| true)
        });
        let step = self.run_and_deliver(vec![ask], question, delivery, stop);
        asked.map_err(Into::into).and(step)
    }

    pub fn estimate(&mut self, estimate: &mut DistinctEstimate, stop: &Stop) -> Outcome<Step> {
        let (adds, wanted, mut sampled) = (None, true, Ok(()));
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

    /// Looks for up to `count` keys of the front parcel: no more than could surely be added.
    pub fn look_ahead(&mut self, filter: &Filter, count: usize) -> Result<()> {
        let hasher = self.keying().hasher;
        let Some(parcel) = self.front() else {
            return Ok(());
        };
        let (start, room) = (parcel.answered, room_in(filter)?);
        // To renew a key takes room too.
        let renews = room > 0 && filter.params().window.is_some_and(|it| it.renews);
        look(
            filter,
            parcel,
            hasher,
            if renews { count.min(room) } else { count },
        )?;
        if room < count {
            let mut absent = (start..parcel.answered).filter(|&it| !parcel.answers[it]);
            parcel.answered = absent.nth(room).unwrap_or(parcel.answered);
            if parcel.answered == start {
                // It may not grow, so this is the error that an add would give.
                filter.plan().make_room()?;
            }
        }
        Ok(())
    }

    /// Adds the keys that the front parcel owes, while the other threads prepare the next parcels.
    /// Tells whether it got to them.
    pub fn add_owed(&mut self, filter: &mut Filter, only_new: bool, stop: &Stop) -> Outcome<bool> {
        let (hasher, mut added, mut is_paid) = (self.keying().hasher, Ok(()), false);
        let pay = station(&mut added, |parcel| {
            while let Some(start) = parcel
                .owed
                .clone()
                .find(|&it| !only_new || parcel.answers[it])
            {
                let end = (start..parcel.owed.end).find(|&it| only_new && !parcel.answers[it]);
                let progress = add(
                    filter,
                    parcel,
                    hasher,
                    Repeats::Count,
                    start..end.unwrap_or(parcel.owed.end),
                );
                parcel.owed.start = start + progress.done;
                progress.outcome?;
            }
            (parcel.owed, is_paid) = (0..0, true);
            Ok(false)
        });
        self.run(vec![pay], stop);
        Ok(added.map(|()| is_paid)?)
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

/// How many new keys surely fit.
fn room_in(filter: &Filter) -> Result<usize> {
    if filter.params().on_full() != OnFull::Raise {
        return Ok(usize::MAX);
    }
    filter.tick();
    let (plan, used) = (filter.plan(), filter.used()?);
    let mut tables = plan.tables().iter().zip(used);
    let newest = tables.rfind(|it| it.0.period() == plan.period());
    // A period's first key is given an empty table.
    Ok(newest.map_or(1, |(table, used)| {
        let free = plan.limit_of(table).0.checked_sub(used);
        free.map_or(0, |it| {
            (it / u64::from(table.shape.k())).saturating_add(1) as usize
        })
    }))
}

fn look(filter: &Filter, parcel: &mut Parcel, hasher: Hasher, count: usize) -> Result<()> {
    filter.tick();
    let keys = parcel.answered..parcel.answered + count;
    let progress = ask(parcel, hasher, keys, |keys, answers| {
        filter.contains_hashed(keys, answers)
    });
    parcel.answered += progress.done;
    progress.outcome
}

fn add(
    filter: &mut Filter,
    parcel: &mut Parcel,
    hasher: Hasher,
    repeats: Repeats,
    keys: Range<usize>,
) -> Progress {
    filter.tick();
    ask(parcel, hasher, keys, |keys, answers| {
        filter.add_hashed(keys, repeats, answers)
    })
}

fn ask(
    parcel: &mut Parcel,
    hasher: Hasher,
    keys: Range<usize>,
    work: impl FnOnce(&Hashed, &mut [bool]) -> Progress,
) -> Progress {
    let mut answers = std::mem::take(&mut parcel.answers);
    let (digests, key) = (&parcel.digests[keys.clone()], &|it| {
        parcel.key(keys.start + it)
    });
    let progress = work(
        &Hashed {
            hasher,
            digests,
            key,
        },
        &mut answers[keys.clone()],
    );
    parcel.answers = answers;
    progress
}
