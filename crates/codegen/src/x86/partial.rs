//! Loads and stores of the first few lanes, in pieces, on AVX2.
//!
//! It has no masked access to lanes of less than 32 bits, and on Zen 3 a masked store takes as long as twelve plain ones.

use iced_x86::Code::*;

use super::builder::Arg::{Imm, In, Memory, Out};
use super::builder::{CodeBuilder, Reg};
use super::code::Width::{Xmm, Ymm};
use crate::emitter::{Address, Kind};

/// The sizes of the pieces of less than 16 bytes, each with its place.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0).map(move |size| (size, bytes & 15 & !(2 * size - 1)))
}

impl CodeBuilder {
    /// How many lanes a constant mask sets, if those are the first ones.
    pub fn leading_lanes(&self, mask: Reg, kind: Kind) -> Option<usize> {
        let bytes = if mask == Reg::ZeroVector { &[] } else { self.known_bytes(mask)? };
        let set = bytes.iter().take_while(|&&byte| byte != 0).count();
        bytes[set..].iter().all(|&byte| byte == 0).then_some(set / kind.lane_bytes())
    }

    /// Stores the first `bytes` of a register, which are less than all.
    pub fn store_start(&mut self, mut value: Reg, bytes: usize, to: Address<Reg>) {
        if bytes >= 16 {
            self.emit(VEX_Vmovups_xmmm128_xmm, &[Memory(to), In(value, Xmm)]);
        }
        if bytes > 16 {
            value = self.emit(VEX_Vextractf128_xmmm128_ymm_imm8, &[Out(Xmm), In(value, Ymm), Imm(1)]);
        }
        for (size, place) in pieces(bytes) {
            let operands = [Memory(to.plus((bytes & 16) + place)), In(value, Xmm), Imm((place / size) as i64)];
            match size {
                8 => self.emit(VEX_Vmovq_xmmm64_xmm, &operands[..2]),
                4 if place == 0 => self.emit(VEX_Vmovss_m32_xmm, &operands[..2]),
                4 => self.emit(VEX_Vpextrd_rm32_xmm_imm8, &operands),
                2 => self.emit(VEX_Vpextrw_r32m16_xmm_imm8, &operands),
                _ => self.emit(VEX_Vpextrb_r32m8_xmm_imm8, &operands),
            };
        }
    }

    /// Loads less than 16 bytes, with zeros after them.
    pub fn load_start(&mut self, bytes: usize, from: Address<Reg>) -> Reg {
        pieces(bytes).fold(Reg::ZeroVector, |loaded, (size, place)| {
            let codes = [
                VEX_Vpinsrb_xmm_xmm_r32m8_imm8,
                VEX_Vpinsrw_xmm_xmm_r32m16_imm8,
                VEX_Vpinsrd_xmm_xmm_rm32_imm8,
                VEX_Vpinsrq_xmm_xmm_rm64_imm8,
            ];
            let operands = [Out(Xmm), In(loaded, Xmm), Memory(from.plus(place)), Imm((place / size) as i64)];
            self.emit(codes[size.ilog2() as usize], &operands)
        })
    }
}
