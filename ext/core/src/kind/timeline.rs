//! The time of a filter that forgets, counted in periods of half a window.
//!
//! The filter's time is a clock's reading plus an offset. The default clock is the steady one,
//! so setting the system's clock changes nothing. A stored filter records how far its time was
//! from the system's clock, and that is how the time between a save and a load is measured.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use crate::error::{Error, Result, require};
use crate::machine::clock::{correction, steady_time, system_time};

/// The period of a table that has held nothing, and of a filter that has seen no clock.
pub const NEVER: i64 = i64::MIN;

/// A caller's clock that is this close to the system's shows Unix time, perhaps in whole seconds.
const UNIX_TOLERANCE: f64 = 2.0;

/// September 2001. An earlier time is taken for one that is not Unix time, unless a note says so.
const EARLIEST_UNIX_TIME: f64 = 1e9;

pub struct Timeline {
    period_seconds: f64,
    /// Atomic because queries, which may run in parallel, also move time forward.
    latest: AtomicI64,
    offset: f64,
    follows_system: bool,
    /// The last reading was not Unix time, so the system's clock cannot take over.
    needs_own_clock: AtomicBool,
}

/// What is stored of a timeline.
#[derive(Clone, Copy)]
pub struct TimeNotes {
    pub latest: i64,
    /// The filter's time less the system's, or less the caller's clock.
    pub lead: f64,
    /// Whether the time is the other sort than it looks: Unix time, or not.
    pub looks_deceive: bool,
}

impl TimeNotes {
    fn looks_like_own_time(self, period_seconds: f64) -> bool {
        let period_end = (self.latest as f64 + 1.0) * period_seconds;
        self.latest != NEVER && period_end - self.lead < EARLIEST_UNIX_TIME
    }
}

impl Timeline {
    /// It takes the caller's readings until `follow_system_clock`.
    pub(super) fn new(window: f64, notes: TimeNotes) -> Self {
        let period_seconds = window / 2.0;
        let own = notes.looks_like_own_time(period_seconds) != notes.looks_deceive;
        Self {
            period_seconds,
            latest: notes.latest.into(),
            offset: notes.lead,
            follows_system: false,
            needs_own_clock: own.into(),
        }
    }

    pub(super) fn notes(&self) -> TimeNotes {
        let mut notes = TimeNotes {
            latest: self.latest(),
            lead: match self.follows_system {
                true => self.offset - correction(),
                false => self.offset,
            },
            looks_deceive: false,
        };
        let own = self.needs_own_clock.load(Relaxed);
        notes.looks_deceive = notes.looks_like_own_time(self.period_seconds) != own;
        notes
    }

    pub fn check_needs_no_clock(&self) -> Result<()> {
        require(
            !self.needs_own_clock.load(Relaxed),
            Error::Incompatible(
                "this expiring filter runs on a clock of its own, which cannot be stored; keep it \
                 with save or to_bytes, and pass that clock: to load or from_bytes",
            ),
        )
    }

    /// A filter from a clock that was ahead of ours goes on from the time that it had reached.
    pub fn follow_system_clock(&mut self) -> Result<()> {
        self.check_needs_no_clock()?;
        let reached = self.latest() as f64 * self.period_seconds;
        self.offset = (self.offset + correction()).max(reached - steady_time());
        self.follows_system = true;
        Ok(())
    }

    /// Reads the default clock, if the filter follows that.
    pub fn tick(&self) {
        if self.follows_system {
            self.advance_to(steady_time());
        }
    }

    /// Takes a reading of the caller's clock.
    pub fn tell(&self, seconds: f64) -> Result<()> {
        require(
            (-9e18..9e18).contains(&(seconds / self.period_seconds)),
            Error::Argument("the clock must give a finite time"),
        )?;
        let is_unix = (seconds - system_time()).abs() < UNIX_TOLERANCE;
        self.needs_own_clock.store(!is_unix, Relaxed);
        self.advance_to(seconds);
        Ok(())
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
    pub(super) fn restart(&mut self) {
        if !self.follows_system {
            self.latest = NEVER.into();
            self.needs_own_clock = false.into();
        }
    }
}
