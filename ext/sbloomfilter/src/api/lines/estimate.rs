//! `Native::Estimate`: of the distinct keys in any number of sources.

use magnus::{Error, Module, Object, RModule, Ruby, Symbol, function, method};
use sbloomfilter_core::Retry;
use sbloomfilter_core::ingest::{DistinctEstimate, Sink};

use super::per_process::PerProcess;
use super::{IN_USE, Pipeline, step_name};
use crate::api::define_class;
use crate::runtime::{Result, blocking};

#[magnus::wrap(class = "BloomFilter::Native::Estimate", free_immediately)]
struct Estimate(PerProcess<DistinctEstimate>);

impl Estimate {
    fn new() -> Self {
        Self(PerProcess::new(DistinctEstimate::default()))
    }

    fn round(ruby: &Ruby, this: &Self, pipeline: &Pipeline) -> Result<Symbol> {
        let step = blocking(ruby, |stop| {
            let estimate = &mut *this.0.try_lock().ok_or(Retry::Busy)?;
            // The pass that follows gives the warnings.
            let (lines, sink) = (&mut pipeline.lock()?.lines, &mut Sink::default());
            Ok(lines.collect(|digests| estimate.add_each(digests), sink, stop))
        });
        step_name(ruby, step?)
    }

    fn at_most(&self) -> Result<u64> {
        let estimate = self.0.try_lock().ok_or(IN_USE)?;
        Ok(estimate.at_most())
    }
}

pub fn define(ruby: &Ruby, native: RModule) -> std::result::Result<(), Error> {
    let class = define_class::<Estimate>(ruby, native, "Estimate")?;
    class.define_singleton_method("new", function!(Estimate::new, 0))?;
    class.define_method("round", method!(Estimate::round, 1))?;
    class.define_method("at_most", method!(Estimate::at_most, 0))
}
