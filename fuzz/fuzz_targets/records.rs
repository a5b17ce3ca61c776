#![no_main]

#[path = "../../ext/core/tests/support/lines.rs"]
mod lines;

use sbloomfilter_core::ingest::{CHUNK, Column, Format, Reading, TextEncoding};

const FORMATS: [Format; 5] = [
    Format::Lines,
    Format::Delimited,
    Format::Csv,
    Format::Tsv,
    Format::JsonLines,
];

// The first bytes choose the options. Nothing may panic, and it must not matter how the input is cut.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [format, options, more, size, text @ ..] = data else {
        return;
    };
    let (format, has) = (FORMATS[usize::from(*format) % 5], |bit: u8| {
        options >> bit & 1 == 1
    });
    let has_header = has(0) && format != Format::Delimited;
    let first = match has_header && has(1) {
        true => Column::Name(b"a.b".into()),
        false => Column::Number(1),
    };
    let sjis = TextEncoding::named(b"Shift_JIS").unwrap();
    let reading = Reading {
        terminator: has(2).then_some(0),
        format,
        delimiter: (has(3) || format == Format::Delimited).then_some(b";\t"[usize::from(has(4))]),
        has_header,
        key: [first, Column::Number(3)][..usize::from(options >> 5) % 3].into(),
        encoding: [TextEncoding::Unknown, TextEncoding::Binary, sjis][usize::from(*more >> 4) % 3],
        has_quotes: more & 1 == 0,
        skip: (more & 2 != 0).then_some(u64::from(more >> 2 & 1)),
        skips_bad: more & 8 != 0,
        prints: true,
    };
    let read = |size, chunks: &[&[u8]]| {
        let mut pipeline = lines::pipeline(&reading, size);
        // The second file has to fit under the first one's header.
        let first = lines::read(&mut pipeline, chunks, usize::MAX, |_, _, _| {});
        let first = first.map_err(|error| format!("{error:?}"))?;
        let _ = lines::read(&mut pipeline, &[&text[text.len() / 2..]], 1, |_, _, _| {});
        Ok::<_, String>(first)
    };
    let size = usize::from(*size) + 1;
    let (whole, cut) = (
        read(CHUNK, &[text]),
        read(size, &text.chunks(size).collect::<Vec<_>>()),
    );
    // A NUL after the first LF shows wide text, but a stream's first line does not wait for the next byte.
    let is_wide = whole.as_ref().is_err_and(|error| error.contains("UTF-32"));
    assert!(is_wide || whole.ok() == cut.ok());
});
