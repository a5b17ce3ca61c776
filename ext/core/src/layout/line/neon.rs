//! A line as four vectors of two words, and its cells as one vector of bytes.

use std::arch::aarch64::*;

use bytemuck::cast;

use super::Line;
use super::vectors::{Change, Vectors};
use crate::machine::Cpu;

/// Proof that the processor has NEON.
#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    #[inline(always)]
    pub fn of(cpu: Cpu) -> Option<Self> {
        cpu.has_neon().then_some(Self(()))
    }

    /// Moves each of the eight bytes into a word of its own.
    #[inline(always)]
    fn spread(self, bytes: uint8x8_t) -> [uint64x2_t; 4] {
        // SAFETY: `self` is proof of NEON.
        unsafe {
            let all = vmovl_u8(bytes);
            let (low, high) = (vmovl_u16(vget_low_u16(all)), vmovl_high_u16(all));
            [
                vmovl_u32(vget_low_u32(low)),
                vmovl_high_u32(low),
                vmovl_u32(vget_low_u32(high)),
                vmovl_high_u32(high),
            ]
        }
    }
}

impl Vectors for Neon {
    type Positions = uint8x8_t;
    type Lanes = uint8x8_t;

    #[inline(always)]
    fn positions(self, bytes: u64) -> uint8x8_t {
        cast(bytes)
    }

    #[inline(always)]
    fn ones(self) -> uint8x8_t {
        splat(1)
    }

    /// One table look-up fetches the byte that holds each cell.
    #[inline(always)]
    fn read(self, line: &Line, positions: uint8x8_t, mask: u8) -> uint8x8_t {
        let words = cast([0u8, 8, 16, 24, 32, 40, 48, 56]);
        // SAFETY: `self` is proof of NEON.
        unsafe {
            let bytes = vqtbl4_u8(cast(*line), vsra_n_u8::<3>(words, positions));
            let down = vneg_s8(cast(vand_u8(positions, splat(7))));
            vand_u8(vshl_u8(bytes, down), splat(mask))
        }
    }

    #[inline(always)]
    fn write(self, line: &mut Line, positions: uint8x8_t, change: Change, lanes: uint8x8_t) {
        let mut words: [uint64x2_t; 4] = cast(*line);
        let (lanes, positions) = (self.spread(lanes), self.spread(positions));
        for (quarter, words) in words.iter_mut().enumerate() {
            // SAFETY: `self` is proof of NEON.
            *words = unsafe {
                let amounts = vshlq_u64(lanes[quarter], cast(positions[quarter]));
                match change {
                    Change::Or => vorrq_u64(*words, amounts),
                    Change::Add => vaddq_u64(*words, amounts),
                    Change::Subtract => vsubq_u64(*words, amounts),
                }
            };
        }
        *line = cast(words);
    }

    #[inline(always)]
    fn within(self, lanes: uint8x8_t, low: u8, high: u8) -> uint8x8_t {
        // SAFETY: `self` is proof of NEON.
        unsafe { vshr_n_u8::<7>(vcle_u8(vsub_u8(lanes, splat(low)), splat(high - low))) }
    }

    #[inline(always)]
    fn all_odd(self, lanes: uint8x8_t) -> bool {
        !cast::<_, u64>(lanes) & cast::<_, u64>(splat(1)) == 0
    }

    #[inline(always)]
    fn count(self, lanes: uint8x8_t, value: u8) -> u64 {
        // SAFETY: `self` is proof of NEON.
        unsafe { vaddv_u8(vshr_n_u8::<7>(vceq_u8(lanes, splat(value)))).into() }
    }

    #[inline(always)]
    fn least(self, lanes: uint8x8_t) -> u64 {
        // SAFETY: `self` is proof of NEON.
        unsafe { vminv_u8(lanes).into() }
    }
}

#[inline(always)]
fn splat(value: u8) -> uint8x8_t {
    cast([value; 8])
}
