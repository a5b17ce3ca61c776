//! A line as two vectors of four words, and its cells as one vector of 32-bit lanes.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Line;
use super::vectors::{Change, Vectors};
use crate::machine::Cpu;

type Halves = [__m256i; 2];

/// Proof that the processor has AVX2.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub fn of(cpu: Cpu) -> Option<Self> {
        cpu.has_avx2().then_some(Self(()))
    }
}

impl Vectors for Avx2 {
    type Positions = Halves;
    /// For words 0, 1, 4, 5, 2, 3, 6 and 7, the order that takes one shuffle.
    type Lanes = __m256i;

    #[inline(always)]
    fn positions(self, bytes: u64) -> Halves {
        // SAFETY: `self` is proof of AVX2.
        unsafe {
            let low = _mm_cvtsi64_si128(bytes as i64);
            let high = _mm_srli_epi64::<32>(low);
            [_mm256_cvtepu8_epi64(low), _mm256_cvtepu8_epi64(high)]
        }
    }

    #[inline(always)]
    fn ones(self) -> __m256i {
        splat(1)
    }

    #[inline(always)]
    fn read(self, line: &Line, positions: Halves, mask: u8) -> __m256i {
        let words: Halves = cast(*line);
        // SAFETY: `self` is proof of AVX2.
        unsafe {
            let low = _mm256_srlv_epi64(words[0], positions[0]);
            let high = _mm256_srlv_epi64(words[1], positions[1]);
            let both = _mm256_shuffle_ps::<0b10_00_10_00>(cast(low), cast(high));
            _mm256_and_si256(cast(both), splat(mask))
        }
    }

    #[inline(always)]
    fn write(self, line: &mut Line, positions: Halves, change: Change, lanes: __m256i) {
        let mut words: Halves = cast(*line);
        // SAFETY: `self` is proof of AVX2.
        unsafe {
            let wide = [
                _mm256_unpacklo_epi32(lanes, splat(0)),
                _mm256_unpackhi_epi32(lanes, splat(0)),
            ];
            for (half, words) in words.iter_mut().enumerate() {
                let amounts = _mm256_sllv_epi64(wide[half], positions[half]);
                *words = match change {
                    Change::Or => _mm256_or_si256(*words, amounts),
                    Change::Add => _mm256_add_epi64(*words, amounts),
                    Change::Subtract => _mm256_sub_epi64(*words, amounts),
                };
            }
        }
        *line = cast(words);
    }

    #[inline(always)]
    fn within(self, lanes: __m256i, low: u8, high: u8) -> __m256i {
        // SAFETY: `self` is proof of AVX2.
        unsafe {
            let below = _mm256_cmpgt_epi32(splat(low), lanes);
            let above = _mm256_cmpgt_epi32(lanes, splat(high));
            _mm256_andnot_si256(_mm256_or_si256(below, above), splat(1))
        }
    }

    #[inline(always)]
    fn all_odd(self, lanes: __m256i) -> bool {
        // SAFETY: `self` is proof of AVX2.
        unsafe { _mm256_movemask_ps(cast(_mm256_slli_epi32::<31>(lanes))) == 0xff }
    }

    #[inline(always)]
    fn count(self, lanes: __m256i, value: u8) -> u64 {
        // SAFETY: `self` is proof of AVX2.
        let equal = unsafe { _mm256_movemask_ps(cast(_mm256_cmpeq_epi32(lanes, splat(value)))) };
        equal.count_ones().into()
    }

    #[inline(always)]
    fn least(self, lanes: __m256i) -> u64 {
        let [low, high] = cast(lanes);
        // SAFETY: `self` is proof of AVX2.
        unsafe { _mm_extract_epi16::<0>(_mm_minpos_epu16(_mm_packus_epi32(low, high))) as u64 }
    }

    /// Shifts the ones and not the words, because the write that follows needs them too.
    #[inline(always)]
    fn count_clear(self, line: &Line, positions: Halves) -> u64 {
        let (words, one): (Halves, _) = (cast(*line), cast([1u64; 4]));
        // SAFETY: `self` is proof of AVX2.
        unsafe {
            let low = _mm256_and_si256(words[0], _mm256_sllv_epi64(one, positions[0]));
            let high = _mm256_and_si256(words[1], _mm256_sllv_epi64(one, positions[1]));
            let clear = _mm256_packs_epi32(
                _mm256_cmpeq_epi64(low, splat(0)),
                _mm256_cmpeq_epi64(high, splat(0)),
            );
            _mm256_movemask_ps(cast(clear)).count_ones().into()
        }
    }
}

#[inline(always)]
fn splat(value: u8) -> __m256i {
    cast([u32::from(value); 8])
}
