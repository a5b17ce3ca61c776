//! The time of a filter that forgets, counted in periods of half a window.
//!
//! The filter's time is a clock's reading plus an offset. The default clock is the steady one,
//! so setting the system's clock changes nothing. A stored filter records how far its time was
//! from the system's clock, and that is how the time between a save and a load is measured. A
//! shared one also records its time at boot, by the steady clock, so that all processes agree.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use crate::config::{Config, NEVER, StoredClock, Window};
use crate::error::{Error, Result, require};
use crate::machine::clock::{self, correction, steady_origin, steady_time, system_time};

/// A caller's clock that is this close to the system's shows Unix time, perhaps in whole seconds.
const UNIX_TOLERANCE: f64 = 2.0;

/// September 2001. An earlier time is taken for one that is not Unix time, unless the config says so.
const EARLIEST_UNIX_TIME: f64 = 1e9;

pub struct Timeline {
    window: Window,
    /// Atomic because queries, which may run in parallel, also move time forward.
    latest: AtomicI64,
    /// The latest period by the config.
    stored: i64,
    /// Whether `latest` rests on a reading from before the config. The next reading overrides that
    /// one, as another process may have restarted the time since.
    is_inherited: AtomicBool,
    offset: f64,
    /// The offset from the steady clock that the config asks for.
    boot_time_offset: Option<f64>,
    follows_system: bool,
    /// The bits of what the caller's clock last said, which is NaN at first.
    reading: AtomicU64,
    /// The last reading was not Unix time, so the system's clock cannot take over.
    needs_own_clock: AtomicBool,
}

/// Whether a stored time seems too early to be Unix time.
fn looks_like_own_time(config: &Config, window: Window) -> bool {
    let period_end = window.end_of(config.period);
    config.period != NEVER && period_end - config.clock.offset < EARLIEST_UNIX_TIME
}

impl Timeline {
    /// It takes the caller's readings until `follow_system_clock`.
    pub(super) fn of(config: &Config) -> Self {
        let window = (config.params.window).expect("the descriptor asks for one");
        let stored = config.clock;
        let is_same_boot = stored.boot_id != 0 && stored.boot_id == clock::boot_id();
        Self {
            window,
            latest: config.period.into(),
            stored: config.period,
            is_inherited: false.into(),
            offset: stored.offset,
            boot_time_offset: is_same_boot.then(|| stored.boot_time - steady_origin()),
            follows_system: false,
            reading: f64::NAN.to_bits().into(),
            needs_own_clock: (looks_like_own_time(config, window) != stored.inverts_guess).into(),
        }
    }

    /// Sets a config's offset from the system's clock anew, if its boot time allows that.
    pub fn measure_clock_offset(config: &mut Config) {
        if config.kind.has_window {
            let mut timeline = Self::of(config);
            if timeline.boot_time_offset.is_some() && timeline.follow_system_clock().is_ok() {
                timeline.store_in(config, true);
            }
        }
    }

    /// A boot time means nothing on another machine, so a config that is to travel goes without.
    pub fn store_in(&self, config: &mut Config, with_boot_time: bool) {
        let mut stored = StoredClock {
            offset: self.offset,
            ..StoredClock::default()
        };
        if self.follows_system {
            stored.offset = clock::without_noise(self.offset - correction());
            if with_boot_time {
                stored.boot_time = self.offset + steady_origin();
                stored.boot_id = clock::boot_id();
            }
        }
        (config.period, config.clock) = (self.latest(), stored);
        config.clock.inverts_guess =
            looks_like_own_time(config, self.window) != self.needs_own_clock.load(Relaxed);
    }

    /// Whether another process might take the time to be a different one.
    pub fn lacks_boot_time(&self) -> bool {
        self.follows_system && self.boot_time_offset.is_none()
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
            let reached = self.window.start_of(self.latest());
            let by_clock_offset = || (self.offset + correction()).max(reached - steady_time());
            self.offset = self.boot_time_offset.unwrap_or_else(by_clock_offset);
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
        let period_end = self.window.end_of(self.latest()) - self.offset;
        if let Some(now) = (self.follows_system.then(steady_time)).filter(|&now| now >= period_end)
        {
            self.advance_to(now);
        }
    }

    /// Takes a reading of the caller's clock.
    pub fn set_time(&self, seconds: f64) -> Result<()> {
        require(
            (-9e18..9e18).contains(&self.window.periods_in(seconds)),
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
        let period = self.window.period_at(reading + self.offset);
        if period > self.latest() {
            self.latest.fetch_max(period, Relaxed);
        }
    }

    #[inline(always)]
    pub fn latest(&self) -> i64 {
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
