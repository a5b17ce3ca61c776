//! The probes of a line, on two vectors of four words. The compiler does not find these alone.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{COUNTER_MAX, Line};

type Halves = [__m256i; 2];

/// Moves each of the eight bytes into a word of its own.
#[inline]
#[target_feature(enable = "avx2")]
fn spread(bytes: u64) -> Halves {
    let low = _mm_cvtsi64_si128(bytes as i64);
    let high = _mm_srli_epi64::<32>(low);
    [_mm256_cvtepu8_epi64(low), _mm256_cvtepu8_epi64(high)]
}

#[inline]
#[target_feature(enable = "avx2")]
fn masks(pattern: u64) -> Halves {
    let [low, high] = spread(pattern & 0x3f3f_3f3f_3f3f_3f3f);
    let one = _mm256_set1_epi64x(1);
    [_mm256_sllv_epi64(one, low), _mm256_sllv_epi64(one, high)]
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn count_zero_words(low: __m256i, high: __m256i) -> u64 {
    let zero = _mm256_setzero_si256();
    let both = _mm256_packs_epi32(
        _mm256_cmpeq_epi64(low, zero),
        _mm256_cmpeq_epi64(high, zero),
    );
    _mm256_movemask_ps(_mm256_castsi256_ps(both))
        .count_ones()
        .into()
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn has_bits(line: &Line, pattern: u64) -> bool {
    let (words, masks) = (cast::<Line, Halves>(*line), masks(pattern));
    let missing = _mm256_or_si256(
        _mm256_andnot_si256(words[0], masks[0]),
        _mm256_andnot_si256(words[1], masks[1]),
    );
    _mm256_testz_si256(missing, missing) == 1
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub fn set_bits(line: &mut Line, pattern: u64) -> u64 {
    let (words, masks) = (cast::<Line, Halves>(*line), masks(pattern));
    *line = cast([
        _mm256_or_si256(words[0], masks[0]),
        _mm256_or_si256(words[1], masks[1]),
    ]);
    count_zero_words(
        _mm256_and_si256(words[0], masks[0]),
        _mm256_and_si256(words[1], masks[1]),
    )
}

/// The counters that a pattern picks, and where each lies in its word.
#[inline]
#[target_feature(enable = "avx2")]
fn counters(line: &Line, pattern: u64) -> (Halves, Halves) {
    let (words, most) = (
        cast::<Line, Halves>(*line),
        _mm256_set1_epi64x(COUNTER_MAX as i64),
    );
    let shifts = spread((pattern & 0x0f0f_0f0f_0f0f_0f0f) * 4);
    let count = |half: usize| _mm256_and_si256(_mm256_srlv_epi64(words[half], shifts[half]), most);
    ([count(0), count(1)], shifts)
}

/// All ones in each word that is `value`.
#[inline]
#[target_feature(enable = "avx2")]
fn equal(words: __m256i, value: u64) -> __m256i {
    _mm256_cmpeq_epi64(words, _mm256_set1_epi64x(value as i64))
}

/// One at each counter's place, unless it is `spared`.
#[inline]
#[target_feature(enable = "avx2")]
fn steps(spared: __m256i, shifts: __m256i) -> __m256i {
    _mm256_sllv_epi64(_mm256_andnot_si256(spared, _mm256_set1_epi64x(1)), shifts)
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn least_counter(line: &Line, pattern: u64) -> u64 {
    let ([low, high], _) = counters(line, pattern);
    let four = _mm256_min_epu32(low, high);
    let two = _mm_min_epu32(
        _mm256_castsi256_si128(four),
        _mm256_extracti128_si256::<1>(four),
    );
    _mm_cvtsi128_si64(_mm_min_epu32(two, _mm_unpackhi_epi64(two, two))) as u64
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub fn raise_counters(line: &mut Line, pattern: u64) -> u64 {
    let (words, (counts, shifts)) = (cast::<Line, Halves>(*line), counters(line, pattern));
    let raised = |half: usize| {
        _mm256_add_epi64(
            words[half],
            steps(equal(counts[half], COUNTER_MAX), shifts[half]),
        )
    };
    *line = cast([raised(0), raised(1)]);
    count_zero_words(counts[0], counts[1])
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub fn lower_counters(line: &mut Line, pattern: u64) -> u64 {
    let (words, (counts, shifts)) = (cast::<Line, Halves>(*line), counters(line, pattern));
    let lowered = |half: usize| {
        let spared = _mm256_or_si256(equal(counts[half], COUNTER_MAX), equal(counts[half], 0));
        _mm256_sub_epi64(words[half], steps(spared, shifts[half]))
    };
    *line = cast([lowered(0), lowered(1)]);
    let less_one = |half: usize| _mm256_sub_epi64(counts[half], _mm256_set1_epi64x(1));
    count_zero_words(less_one(0), less_one(1))
}
