//! Drives a pipeline as the binding does.

use sbloomfilter_core::Op;
use sbloomfilter_core::hash::KeyRules;
use sbloomfilter_core::ingest::{Keying, Outcome, Pipeline, Reading, Sink, Step};
use sbloomfilter_core::machine::Stop;

#[derive(Debug, Default, PartialEq)]
pub struct Read {
    pub records: Vec<Vec<u8>>,
    pub keys: Vec<Vec<u8>>,
}

pub fn pipeline(reading: &Reading, size: usize) -> Pipeline {
    let mut pipeline = Pipeline::new(reading.clone(), size);
    pipeline.start(1, Keying::any(KeyRules::NONE));
    pipeline
}

/// Reads one file, `most` keys at a time. After each time it tells `watch` how many records it has
/// had, and how many bytes it has supplied.
pub fn read(
    lines: &mut Pipeline,
    chunks: &[&[u8]],
    most: usize,
    watch: impl Fn(&Pipeline, usize, usize),
) -> Outcome<Read> {
    let (mut chunks, mut read, mut supplied) = (chunks.iter(), Read::default(), 0);
    loop {
        match lines.fetch(&Stop::default())? {
            Step::Working => {
                let Some(chunk) = lines.front() else {
                    continue;
                };
                let keys = chunk.unanswered().take(most);
                read.keys
                    .extend(keys.clone().map(|it| chunk.key(it).to_vec()));
                chunk.set_answers(&vec![false; keys.len()]);
                while let Some(record) = chunk.take_picked(&mut Sink::new(Op::Contains, false)) {
                    read.records.push(record.to_vec());
                }
                watch(lines, read.records.len(), supplied);
            }
            Step::NeedsInput => match chunks.next() {
                Some(chunk) => lines.supply(chunk).map(|()| supplied += chunk.len())?,
                None => lines.end_file(),
            },
            Step::FileEnded => return Ok(read),
        }
    }
}
