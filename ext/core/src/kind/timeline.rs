//! The time of a filter that forgets, counted in periods of half a window.
//!
//! The filter's time is a clock's reading plus an offset. The default clock is the steady one,
//! so setting the system's clock changes nothing. A stored filter records how far its time was
//! from the system's clock, and that is how the time between a save and a load is measured. A
//! shared one also records an anchor to the steady clock, so that all processes agree.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crate::error::{Error, Result, require};
use crate::machine::clock::{self, correction, steady_origin, steady_time, system_time};
use crate::plan::{NEVER, Plan};

/// A caller's clock that is this close to the system's shows Unix time, perhaps in whole seconds.
const UNIX_TOLERANCE: f64 = 2.0;

/// September 2001. An earlier time is taken for one that is not Unix time, unless a note says so.
const EARLIEST_UNIX_TIME: f64 = 1e9;

pub struct Timeline {
    period_seconds: f64,
    /// Atomic because queries, which may run in parallel, also move time forward.
    latest: AtomicI64,
    /// The latest period by the plan, and whether `latest` is past that only by a reading from
    /// before the plan. Another process may have started the time afresh since that reading.
    stored: i64,
    is_inherited: AtomicBool,
    offset: f64,
    /// The offset from the steady clock that the plan asks for.
    anchored_offset: Option<f64>,
    follows_system: bool,
    /// The bits of what the caller's clock last said, which is NaN at first.
    reading: AtomicU64,
    /// The last reading was not Unix time, so the system's clock cannot take over.
    needs_own_clock: AtomicBool,
}

/// What is stored of a timeline: the plan's note, and the later notes of its first two tables.
struct Notes {
    latest: i64,
    /// The filter's time less the system's, or less the caller's clock.
    lead: f64,
    /// Whether the time is the other sort than it looks: Unix time, or not.
    looks_deceive: bool,
    /// The filter's time when the machine started, and which start that was, or zeros.
    anchor: (f64, i64),
}

impl Notes {
    fn of(plan: &Plan) -> Self {
        let ([_, lead, looks_deceive], [_, origin, boot]) =
            (plan.tables[0].notes, plan.tables[1].notes);
        Self {
            latest: plan.note,
            lead: bytemuck::cast(lead),
            looks_deceive: looks_deceive != 0,
            anchor: (bytemuck::cast(origin), boot),
        }
    }

    fn write_to(&self, plan: &mut Plan) {
        plan.note = self.latest;
        let first = [bytemuck::cast(self.lead), self.looks_deceive.into()];
        plan.tables[0].notes[1..].copy_from_slice(&first);
        plan.tables[1].notes[1..].copy_from_slice(&[bytemuck::cast(self.anchor.0), self.anchor.1]);
    }

    fn anchored_offset(&self) -> Option<f64> {
        let (origin, boot) = self.anchor;
        (boot != 0 && boot == clock::boot_id()).then(|| origin - steady_origin())
    }

    fn looks_like_own_time(&self, period_seconds: f64) -> bool {
        let period_end = (self.latest as f64 + 1.0) * period_seconds;
        self.latest != NEVER && period_end - self.lead < EARLIEST_UNIX_TIME
    }
}

pub(super) fn is_sound(plan: &Plan) -> bool {
    let notes = Notes::of(plan);
    notes.lead.is_finite() && notes.anchor.0.is_finite()
}

/// The system's clock may have been set since the notes were written.
pub(super) fn measure_lead(plan: &mut Plan) {
    let mut timeline = Timeline::of(plan);
    if timeline.anchored_offset.is_some() && timeline.follow_system_clock().is_ok() {
        timeline.write_notes(plan, true);
    }
}

impl Timeline {
    /// It takes the caller's readings until `follow_system_clock`.
    pub(super) fn of(plan: &Plan) -> Self {
        let (notes, window) = (Notes::of(plan), plan.params.window);
        let period_seconds = window.expect("the blueprint asks for one").seconds / 2.0;
        let own = notes.looks_like_own_time(period_seconds) != notes.looks_deceive;
        Self {
            period_seconds,
            latest: notes.latest.into(),
            stored: notes.latest,
            is_inherited: false.into(),
            offset: notes.lead,
            anchored_offset: notes.anchored_offset(),
            follows_system: false,
            reading: f64::NAN.to_bits().into(),
            needs_own_clock: own.into(),
        }
    }

    /// An anchor means nothing on another machine, so a plan that is to travel goes without.
    pub fn write_notes(&self, plan: &mut Plan, anchored: bool) {
        let mut notes = Notes {
            latest: self.latest(),
            lead: self.offset,
            looks_deceive: false,
            anchor: (0.0, 0),
        };
        if self.follows_system {
            notes.lead = clock::without_noise(self.offset - correction());
            if anchored {
                notes.anchor = (self.offset + steady_origin(), clock::boot_id());
            }
        }
        let own = self.needs_own_clock.load(Relaxed);
        notes.looks_deceive = notes.looks_like_own_time(self.period_seconds) != own;
        notes.write_to(plan);
    }

    /// Whether another process might take the time to be a different one.
    pub fn lacks_anchor(&self) -> bool {
        self.follows_system && self.anchored_offset.is_none()
    }

    pub fn check_needs_no_clock(&self) -> Result<()> {
        require(
            !self.needs_own_clock.load(Relaxed),
            Error::Incompatible(
                "this expiring filter runs on a clock of its own, which cannot be stored; keep it \
                 with save or to_bytes, and pass that clock: to load, open or from_bytes",
            ),
        )
    }

    /// A filter from a clock that was ahead of ours goes on from the time that it had reached.
    pub fn follow_system_clock(&mut self) -> Result<()> {
        if !self.follows_system {
            self.check_needs_no_clock()?;
            let reached = self.latest() as f64 * self.period_seconds;
            let by_lead = || (self.offset + correction()).max(reached - steady_time());
            self.offset = self.anchored_offset.unwrap_or_else(by_lead);
            self.follows_system = true;
        }
        Ok(())
    }

    /// Goes by the same clock as `other`, and shows the time that that one last read.
    pub fn keep_time_with(&mut self, other: &Self) -> Result<()> {
        if other.follows_system {
            self.follow_system_clock()?;
        }
        self.tick_with(other);
        self.is_inherited = true.into();
        Ok(())
    }

    /// As `keep_time_with`, once that has been called.
    pub fn tick_with(&self, other: &Self) {
        let reading = f64::from_bits(other.reading.load(Relaxed));
        if !reading.is_nan() {
            self.take_reading(reading, other.needs_own_clock.load(Relaxed));
        }
        self.tick();
    }

    /// Reads the default clock, if the filter follows that.
    pub fn tick(&self) {
        let period_end = (self.latest() as f64 + 1.0) * self.period_seconds - self.offset;
        if let Some(now) = (self.follows_system.then(steady_time)).filter(|&now| now >= period_end)
        {
            self.advance_to(now);
        }
    }

    /// Takes a reading of the caller's clock.
    pub fn tell(&self, seconds: f64) -> Result<()> {
        require(
            (-9e18..9e18).contains(&(seconds / self.period_seconds)),
            Error::Argument("the clock must give a finite time"),
        )?;
        self.take_reading(seconds, (seconds - system_time()).abs() >= UNIX_TOLERANCE);
        Ok(())
    }

    fn take_reading(&self, seconds: f64, needs_own_clock: bool) {
        let is_new = self.reading.swap(seconds.to_bits(), Relaxed) != seconds.to_bits();
        if is_new && self.is_inherited.swap(false, Relaxed) {
            self.latest.store(self.stored, Relaxed);
        }
        self.needs_own_clock.store(needs_own_clock, Relaxed);
        self.advance_to(seconds);
    }

    /// Time never goes back, so no expired key returns.
    fn advance_to(&self, reading: f64) {
        let period = ((reading + self.offset) / self.period_seconds).floor() as i64;
        if period > self.latest() {
            self.latest.fetch_max(period, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn latest(&self) -> i64 {
        self.latest.load(Relaxed)
    }

    /// For a filter with no keys: a caller's clock that has stepped back counts again at once.
    pub fn restart(&mut self) {
        if !self.follows_system {
            (self.latest, self.stored) = (NEVER.into(), NEVER);
            self.reading = f64::NAN.to_bits().into();
            self.needs_own_clock = false.into();
        }
    }
}
