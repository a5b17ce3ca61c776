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

#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub fn raise_counters(line: &mut Line, pattern: u64) -> u64 {
    let (one, most) = (
        _mm256_set1_epi64x(1),
        _mm256_set1_epi64x(COUNTER_MAX as i64),
    );
    let raise = |words, shifts| {
        let counts = _mm256_and_si256(_mm256_srlv_epi64(words, shifts), most);
        let steps = _mm256_andnot_si256(_mm256_cmpeq_epi64(counts, most), one);
        (
            _mm256_add_epi64(words, _mm256_sllv_epi64(steps, shifts)),
            counts,
        )
    };
    let (words, shifts) = (
        cast::<Line, Halves>(*line),
        spread((pattern & 0x0f0f_0f0f_0f0f_0f0f) * 4),
    );
    let (low, high) = (raise(words[0], shifts[0]), raise(words[1], shifts[1]));
    *line = cast([low.0, high.0]);
    count_zero_words(low.1, high.1)
}
