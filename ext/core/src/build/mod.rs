//! Building a static filter in one pass over its keys, and in bounded memory.
//!
//! The digests are partitioned as they come. Each layer then solves its shards one by one, and
//! partitions the keys that it bumps for the next. The words depend only on the set of digests.

mod band;
mod output;
mod partitions;
mod solver;
mod sorter;

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use self::output::Output;
use self::partitions::Partitions;
use self::solver::{Solved, Solver, jobs_in, rows_in_job};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::hash::Digest;
use crate::kind::ribbon;
use crate::layout::ribbon::{Layer, PADDING};
use crate::machine::in_parallel;

/// A step solves about this many keys on each thread, or else one job.
const STEP_KEYS: u64 = 1 << 19;

/// Fewer threads work if their solvers would take more than this.
const SOLVERS_MEMORY: u64 = 200 << 20;

const WRONG_OUTPUT: Error = Error::Unsupported("the build was begun for another place");

pub struct Builder {
    /// That of an empty filter.
    config: Config,
    /// The keys for the next layer.
    partitions: Partitions,
    pass: Option<Pass>,
    layers: usize,
    /// The distinct keys that the first layer has seen.
    keys: u64,
    solvers: Vec<Mutex<Solver>>,
    output: Output,
}

/// A layer that is being solved.
struct Pass {
    layer: Layer,
    input: Partitions,
    next_job: u64,
}

impl Builder {
    /// `folder` gets the scratch files, and with `to_file` the filter too.
    pub fn new(config: &Config, folder: &Path, to_file: bool, threads: usize) -> Result<Self> {
        Ok(Self {
            config: config.clone(),
            partitions: Partitions::new(folder),
            pass: None,
            layers: 0,
            keys: 0,
            solvers: (0..threads.max(1)).map(|_| Mutex::default()).collect(),
            output: match to_file {
                true => Output::in_folder(folder, config)?,
                false => Output::Memory(Vec::new()),
            },
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// All keys must come before the first `step`.
    pub fn add(&mut self, digests: &[Digest]) -> Result<()> {
        self.partitions.add(digests)
    }

    /// Works for a moment. Returns the share that is solved, or `None` at the end.
    pub fn step(&mut self) -> Result<Option<f64>> {
        if self.pass.is_none() && !self.start_layer()? {
            return self.output.append(&[0; PADDING]).map(|()| None);
        }
        let pass = self.pass.as_mut().expect("a layer has begun");
        for solved in pass.solve_some(&self.solvers) {
            let solved = solved?;
            self.partitions.add(&solved.bumped)?;
            self.output.append(&solved.words)?;
            self.keys += if self.layers == 1 { solved.keys } else { 0 };
            pass.next_job += 1;
        }
        let share = pass.next_job as f64 / jobs_in(pass.layer) as f64;
        self.pass.take_if(|it| it.next_job == jobs_in(it.layer));
        // The first layer is nearly all the work.
        Ok(Some(if self.layers == 1 { share } else { 1.0 }))
    }

    /// False if no key is left.
    fn start_layer(&mut self) -> Result<bool> {
        let keys = self.partitions.estimate()?;
        if keys > 0 {
            let layer = Layer::for_keys(keys, self.error_rate());
            self.output.append(&[layer.encode()])?;
            self.layers += 1;
            self.pass = Some(Pass {
                layer,
                input: self.partitions.take(),
                next_job: 0,
            });
        }
        Ok(keys > 0)
    }

    fn error_rate(&self) -> f64 {
        let target = self.config.params.target;
        target.expect("a static filter has one").error_rate
    }

    fn final_config(&self) -> Result<Config> {
        let mut config = self.config.clone();
        config.tables = vec![ribbon::table(self.output.words(), self.error_rate())?];
        (config.params.target.iter_mut()).for_each(|it| it.capacity = self.keys.max(1));
        Ok(config)
    }

    /// Once the steps have ended.
    pub fn filter(&self) -> Result<Filter> {
        match &self.output {
            Output::Memory(words) => Filter::of_words(&self.final_config()?, words),
            Output::File(_) => Err(WRONG_OUTPUT),
        }
    }

    /// As `filter`, for a build to a file.
    pub fn publish(&self, path: &Path) -> Result<()> {
        match &self.output {
            Output::File(file) => file.publish(&self.final_config()?, path),
            Output::Memory(_) => Err(WRONG_OUTPUT),
        }
    }
}

impl Pass {
    /// The next jobs, in order.
    fn solve_some(&self, solvers: &[Mutex<Solver>]) -> Vec<Result<Solved>> {
        let (rows, left) = (rows_in_job(self.layer), jobs_in(self.layer) - self.next_job);
        let affordable = SOLVERS_MEMORY / (rows * Solver::BYTES_PER_KEY);
        let threads = affordable.clamp(1, left.min(solvers.len() as u64));
        let count = (threads * (STEP_KEYS / rows).max(1)).min(left);
        let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        in_parallel(threads as usize, &|thread| {
            let mut solver = solvers[thread]
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            let claims = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for index in claims.take_while(|&it| it < results.len()) {
                let job = self.next_job + index as u64;
                results[index].get_or_init(|| solver.solve(self.layer, job, &self.input));
            }
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}
