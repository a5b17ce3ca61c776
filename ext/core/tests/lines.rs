//! The pipeline against a simple model, wherever its input is cut.

#[path = "support/lines.rs"]
mod lines;
mod support;

use std::io::Write;
use std::process::{Command, Stdio};

use lines::{pipeline, read};
use sbloomfilter_core::Error;
use sbloomfilter_core::ingest::{
    CHUNK, Column, Fault, Format, Outcome, Pipeline, Reading, is_compressed,
};
use support::Random;

const MARK: &[u8] = b"\xef\xbb\xbf";
const COMPRESSORS: [&str; 4] = ["gzip", "zstd", "bzip2", "xz"];

/// A line, and the offset just after its ending.
type Line = (Vec<u8>, usize);

fn model(text: &[u8], asked: Option<u8>) -> Vec<Line> {
    let skipped = usize::from(asked.is_none() && text.starts_with(MARK)) * MARK.len();
    let terminator = asked.unwrap_or(if text.contains(&b'\n') { b'\n' } else { b'\r' });
    let mut offset = skipped;
    let line = |record: &[u8]| {
        offset += record.len();
        let line = match record {
            [line @ .., b'\r', b'\n'] if asked.is_none() => line,
            _ => record.strip_suffix(&[terminator]).unwrap_or(record),
        };
        (line.to_vec(), offset)
    };
    let records = text[skipped..].split_inclusive(|&byte| byte == terminator);
    records.map(line).collect()
}

fn texts_of(lines: &[Line]) -> Vec<Vec<u8>> {
    lines.iter().map(|line| line.0.clone()).collect()
}

fn ending_in(terminator: Option<u8>) -> Reading {
    Reading {
        terminator,
        ..Reading::default()
    }
}

fn check_plain(lines: &mut Pipeline, terminator: Option<u8>, chunks: &[&[u8]], most: usize) {
    let text = chunks.concat();
    let expected = model(&text, terminator);
    let shown = || text[..text.len().min(40)].escape_ascii();
    let check_unread = |lines: &Pipeline, count: usize, supplied: usize| {
        let rest = &text[expected[count - 1].1..supplied];
        assert!(
            lines.unread().unwrap().unwrap() == rest,
            "unread of {}",
            shown()
        );
    };
    let found = read(lines, chunks, most, check_unread).map(|it| it.records);
    assert!(found == Ok(texts_of(&expected)), "lines of {}", shown());
}

fn every_cut(text: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    (0..1_u32 << text.len().saturating_sub(1)).map(|cuts| {
        let mut places = 0..;
        let joined = |_: &u8, _: &u8| cuts >> places.next().unwrap() & 1 == 0;
        text.chunk_by(joined).collect()
    })
}

/// One pipeline reads all the files, so each must also leave nothing behind for the next.
fn check_every_cut(texts: &[Vec<u8>], terminator: Option<u8>) {
    for (size, most) in [(CHUNK, 1), (2, usize::MAX)] {
        let mut lines = pipeline(&ending_in(terminator), size);
        for chunks in texts.iter().flat_map(|it| every_cut(it)) {
            check_plain(&mut lines, terminator, &chunks, most);
        }
    }
}

fn every_text(alphabet: &[u8], longest: usize) -> Vec<Vec<u8>> {
    let mut texts = vec![Vec::new()];
    let mut next = 0;
    while texts[next].len() < longest {
        let stem = texts[next].clone();
        texts.extend(alphabet.iter().map(|&byte| [&stem[..], &[byte]].concat()));
        next += 1;
    }
    texts
}

fn cut<'a>(mut bytes: &'a [u8], longest: usize, random: &mut Random) -> Vec<&'a [u8]> {
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        let len = bytes.len().min(1 + random.below(longest));
        chunks.push(bytes.split_off(..len).unwrap());
    }
    chunks
}

/// Runs of empty, short and long lines, and one that is longer than a chunk.
fn long_text(random: &mut Random) -> Vec<u8> {
    let mut text = b"first\n".to_vec();
    for (count, longest) in [
        (9_000, 1),
        (9_000, 12),
        (900, 200),
        (2, 2 * CHUNK),
        (99, 70),
    ] {
        for _ in 0..count {
            text.extend((0..random.below(longest)).map(|_| b"abc\r\0\x8a\xff"[random.below(7)]));
            text.push(b'\n');
        }
    }
    [&text[..], b"last"].concat()
}

fn compress(program: &str, text: &[u8]) -> Vec<u8> {
    let mut command = Command::new(program);
    command
        .arg("-c")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().expect("bin/setup installs the compressors");
    let mut input = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || input.write_all(text).unwrap());
        child.wait_with_output().unwrap().stdout
    })
}

fn read_coded(chunks: &[&[u8]]) -> Outcome<Vec<Vec<u8>>> {
    let nothing_to_give_back = |lines: &Pipeline, _, _| assert_eq!(lines.unread(), Ok(None));
    let mut lines = pipeline(&ending_in(None), CHUNK);
    read(&mut lines, chunks, 1_000, nothing_to_give_back).map(|it| it.records)
}

#[test]
fn every_short_text_splits_alike_however_it_is_cut() {
    check_every_cut(&every_text(b"a\r\n", 6), None);
}

#[test]
fn only_a_whole_mark_at_the_start_is_dropped() {
    let starts = [
        MARK,
        &MARK[..2],
        b"\n\xef\xbb\xbf",
        b"\xef\xbb\xbf\xef\xbb\xbf",
    ];
    let after = |start: &'static [u8]| {
        every_text(b"a\r\n", 3)
            .into_iter()
            .map(move |it| [start, &it].concat())
    };
    check_every_cut(
        &starts.into_iter().flat_map(after).collect::<Vec<_>>(),
        None,
    );
}

#[test]
fn records_keep_all_other_bytes() {
    let mut texts = every_text(b"a\r\n\0", 5);
    texts.push([MARK, b"a\0b"].concat());
    check_every_cut(&texts, Some(0));
}

#[test]
fn text_that_starts_like_a_compressed_file_is_text() {
    let texts = [
        &b"BZ-1001\nBZ"[..],
        b"BZh91AY&S",
        b"BZh\n1AY&SY",
        b"\x1f\x8b\n",
        b"(\xb5/",
        b"\n*M\x18",
    ];
    check_every_cut(&texts.map(<[u8]>::to_vec), None);
}

#[test]
fn long_text_splits_alike_wherever_it_is_cut() {
    let mut random = Random(1);
    for longest in [70, 5_000, CHUNK, 4 * CHUNK] {
        let text = long_text(&mut random);
        let chunks = cut(&text, longest, &mut random);
        for terminator in [None, Some(0), Some(0xff)] {
            check_plain(
                &mut pipeline(&ending_in(terminator), CHUNK),
                terminator,
                &chunks,
                333,
            );
        }
    }
}

#[test]
fn joined_and_padded_streams_split_as_their_text_wherever_they_are_cut() {
    let mut random = Random(2);
    let text = long_text(&mut random);
    let expected = Ok(texts_of(&model(&text, None)));
    for program in COMPRESSORS {
        let (head, tail) = text.split_at(random.below(text.len()));
        let [head, nothing, tail] = [head, b"", tail].map(|part| compress(program, part));
        let bytes = [head, nothing, vec![0; 8], tail, vec![0; 511]].concat();
        for longest in [3, 5_000, 4 * CHUNK] {
            let chunks = cut(&bytes, longest, &mut random);
            assert!(read_coded(&chunks) == expected, "{program} in {longest}s");
        }
    }
}

#[test]
fn a_short_stream_can_be_cut_anywhere_but_not_truncated() {
    for program in COMPRESSORS {
        let stream = compress(program, b"one\ntwo\n");
        let twice = stream.repeat(2);
        for at in 1..twice.len() {
            let (head, tail) = twice.split_at(at);
            let found = read_coded(&[head, tail]);
            assert_eq!(
                found.unwrap().concat(),
                b"onetwoonetwo",
                "{program} at {at}"
            );
            if is_compressed(head) && at != stream.len() {
                let outcome = read_coded(&[head]);
                let named = matches!(outcome, Err(Fault::Core(Error::BadCompression { format, .. })) if format == program);
                assert!(named, "{program} to {at}: {outcome:?}");
            }
        }
    }
}

#[test]
fn utf16_can_be_cut_anywhere_but_not_truncated() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<_> = "\u{feff}é\r\n😀".encode_utf16().flat_map(order).collect();
        for chunks in every_cut(&bytes) {
            assert_eq!(read_coded(&chunks), Ok(vec!["é".into(), "😀".into()]));
        }
        for lost in 1..4 {
            assert!(read_coded(&[&bytes[..bytes.len() - lost]]).is_err());
        }
    }
}

#[test]
fn quoted_records_can_be_cut_anywhere() {
    let reading = Reading {
        format: Format::Csv,
        delimiter: Some(b','),
        has_quotes: true,
        key: vec![Column::Number(2)],
        ..Reading::default()
    };
    for chunks in every_cut(b"\"\n\",\"\"\"\"\r\n\",\",a\"") {
        let found = read(&mut pipeline(&reading, 2), &chunks, 1, |_, _, _| {}).unwrap();
        assert_eq!(found.records, [&b"\"\n\",\"\"\"\""[..], b"\",\",a\""]);
        assert_eq!(found.keys, [&b"\""[..], b"a\""]);
    }
}
