//! The Cranelift back end: any host, with 128-bit vectors.

mod foreign;
mod isa;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{
    AbiParam, Block, BlockArg, Endianness, Function, InstBuilder, MemFlagsData, SigRef, Signature, SourceLoc,
    StackSlot, StackSlotData, StackSlotKind, Type, Value, types,
};
use tilery_ir::Op;

pub use isa::Isa;

use crate::emitter::{Address, Condition, Emitter, Kind, MachineCode, Primitive, Relation};

pub struct CraneliftEmitter<'a> {
    isa: &'a Isa,
    function: Function,
    current: Block,
    frame: StackSlot,
    signature: SigRef,
    has_loops: bool,
    /// What the function refers to, by the index of its external name.
    symbols: Vec<String>,
    /// The number of the op that new instructions are attributed to.
    origin: SourceLoc,
}

const LITTLE_ENDIAN: MemFlagsData = MemFlagsData::new().with_endianness(Endianness::Little);
const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

fn type_of(kind: Kind) -> Type {
    match kind {
        Kind::Word => types::I64,
        Kind::F32 => types::F32,
        Kind::F64 => types::F64,
        Kind::I32s | Kind::Mask32 => types::I32X4,
        Kind::I64s | Kind::Mask64 => types::I64X2,
        Kind::F32s => types::F32X4,
        Kind::F64s => types::F64X2,
    }
}

fn int_condition(relation: Relation) -> IntCC {
    match relation {
        Relation::Equal => IntCC::Equal,
        Relation::NotEqual => IntCC::NotEqual,
        Relation::Less => IntCC::SignedLessThan,
        Relation::LessOrEqual => IntCC::SignedLessThanOrEqual,
        Relation::Greater => IntCC::SignedGreaterThan,
        Relation::GreaterOrEqual => IntCC::SignedGreaterThanOrEqual,
        Relation::LessUnsigned => IntCC::UnsignedLessThan,
        Relation::LessOrEqualUnsigned => IntCC::UnsignedLessThanOrEqual,
        Relation::GreaterUnsigned => IntCC::UnsignedGreaterThan,
        Relation::GreaterOrEqualUnsigned => IntCC::UnsignedGreaterThanOrEqual,
        Relation::Ordered => unreachable!("integers are always ordered"),
    }
}

impl<'a> CraneliftEmitter<'a> {
    pub fn new(isa: &'a Isa) -> Self {
        Self::with_signature(isa, Self::usual_signature(isa))
    }

    fn usual_signature(isa: &Isa) -> Signature {
        let words = |count| vec![AbiParam::new(types::I64); count];
        Signature { params: words(3), returns: words(1), call_conv: isa.quick.default_call_conv() }
    }

    fn with_signature(isa: &'a Isa, own: Signature) -> Self {
        let mut function = Function::with_name_signature(Default::default(), own.clone());
        let frame = function.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 4));
        let (signature, current) = (function.import_signature(Self::usual_signature(isa)), function.dfg.make_block());
        for parameter in own.params {
            function.dfg.append_block_param(current, parameter.value_type);
        }
        function.layout.append_block(current);
        // Source locations are kept relative to the first that a cursor is given, which may be none.
        function.params.ensure_base_srcloc(SourceLoc::new(0));
        Self {
            isa,
            function,
            current,
            frame,
            signature,
            has_loops: false,
            symbols: Vec::new(),
            origin: SourceLoc::default(),
        }
    }

    fn cursor(&mut self) -> FuncCursor<'_> {
        FuncCursor::new(&mut self.function).with_srcloc(self.origin).at_bottom(self.current)
    }

    fn bitcast(&mut self, to: Type, value: Value) -> Value {
        let from = self.function.dfg.value_type(value);
        if from == to { value } else { self.cursor().ins().bitcast(to, LITTLE_ENDIAN, value) }
    }

    fn test(&mut self, Condition(relation, a, b): Condition<Value>) -> Value {
        self.cursor().ins().icmp(int_condition(relation), a, b)
    }

    fn pointer(&mut self, address: Address<Value>) -> Value {
        let frame = self.frame;
        let mut c = self.cursor();
        let base = address.base.unwrap_or_else(|| c.ins().stack_addr(types::I64, frame, 0));
        let Some((index, scale)) = address.index else { return base };
        let shift = c.ins().iconst(types::I64, i64::from(scale.ilog2()));
        let scaled = c.ins().ishl(index, shift);
        c.ins().iadd(base, scaled)
    }

    fn shuffle_bytes(&mut self, to: Type, a: Value, b: Value, picks: impl Iterator<Item = u8>) -> Value {
        let (a, b) = (self.bitcast(types::I8X16, a), self.bitcast(types::I8X16, b));
        let picks: Vec<u8> = picks.chain(std::iter::repeat(0)).take(16).collect();
        let picks = self.function.dfg.immediates.push(picks.into());
        let shuffled = self.cursor().ins().shuffle(a, b, picks);
        self.bitcast(to, shuffled)
    }

    /// Cranelift shifts all lanes by one amount, so the amounts must be a constant splat.
    fn shift_amount(&mut self, kind: Kind, amounts: Value) -> Option<Value> {
        let dfg = &self.function.dfg;
        if kind == Kind::Word {
            return Some(amounts);
        }
        let cranelift_codegen::ir::InstructionData::UnaryConst { constant_handle, .. } =
            dfg.insts[dfg.value_def(amounts).inst()?]
        else {
            return None;
        };
        let bytes = dfg.constants.get(constant_handle).as_slice();
        let amount = bytes.chunks(kind.lane_bytes()).all(|lane| lane[0] == bytes[0]).then_some(bytes[0])?;
        Some(self.cursor().ins().iconst(types::I64, i64::from(amount)))
    }
}

impl Emitter for CraneliftEmitter<'_> {
    type Reg = Value;
    type Label = Block;

    fn lanes(&self) -> usize {
        4
    }

    fn parameters(&self) -> [Value; 3] {
        let entry = self.function.layout.entry_block().expect("`new` makes the entry block");
        std::array::from_fn(|index| self.function.dfg.block_params(entry)[index])
    }

    fn constant(&mut self, kind: Kind, lanes: &[u64]) -> Value {
        match kind {
            Kind::Word => self.cursor().ins().iconst(types::I64, lanes[0] as i64),
            Kind::F32 => self.cursor().ins().f32const(f32::from_bits(lanes[0] as u32)),
            Kind::F64 => self.cursor().ins().f64const(f64::from_bits(lanes[0])),
            _ => {
                let handle = self.function.dfg.constants.insert(crate::vector_bytes(kind, lanes, 16).into());
                self.cursor().ins().vconst(type_of(kind), handle)
            }
        }
    }

    fn apply(&mut self, primitive: Primitive, kind: Kind, operands: &[Value]) -> Option<Value> {
        use Primitive::*;
        let (a, mut b) = (operands[0], operands[operands.len().min(2) - 1]);
        if matches!(primitive, ShiftLeft | ShiftRight | ShiftRightUnsigned) {
            b = self.shift_amount(kind, b)?;
        }
        if let (Smaller | Larger, true) = (primitive, kind.is_float()) {
            let relation = if primitive == Smaller { FloatCC::LessThan } else { FloatCC::GreaterThan };
            let holds = self.cursor().ins().fcmp(relation, a, b);
            return Some(if kind.is_scalar() {
                self.cursor().ins().select(holds, a, b)
            } else {
                self.blend(holds, kind, a, b)
            });
        }
        let Isa { has_fma, has_rounding, .. } = *self.isa;
        let mut cursor = self.cursor();
        let ins = cursor.ins();
        Some(match (primitive, kind.is_float()) {
            (Add, true) => ins.fadd(a, b),
            (Add, false) => ins.iadd(a, b),
            (Sub, true) => ins.fsub(a, b),
            (Sub, false) => ins.isub(a, b),
            (Mul, true) => ins.fmul(a, b),
            (Mul, false) => ins.imul(a, b),
            (Div, true) => ins.fdiv(a, b),
            (Div, false) if kind == Kind::Word => ins.sdiv(a, b),
            (DivUnsigned, false) if kind == Kind::Word => ins.udiv(a, b),
            (Rem, false) if kind == Kind::Word => ins.srem(a, b),
            (RemUnsigned, false) if kind == Kind::Word => ins.urem(a, b),
            (And, _) => ins.band(a, b),
            (Or, _) => ins.bor(a, b),
            (Xor, _) => ins.bxor(a, b),
            (ShiftLeft, _) => ins.ishl(a, b),
            (ShiftRight, _) => ins.sshr(a, b),
            (ShiftRightUnsigned, _) => ins.ushr(a, b),
            (Smaller, _) if kind != Kind::I64s => ins.smin(a, b),
            (Larger, _) if kind != Kind::I64s => ins.smax(a, b),
            (SmallerUnsigned, _) if kind != Kind::I64s => ins.umin(a, b),
            (LargerUnsigned, _) if kind != Kind::I64s => ins.umax(a, b),
            (Minimum, _) => ins.fmin(a, b),
            (Maximum, _) => ins.fmax(a, b),
            (Sqrt, _) => ins.sqrt(a),
            (Fma, _) if has_fma => ins.fma(a, b, operands[2]),
            (Floor, _) if has_rounding => ins.floor(a),
            (Ceil, _) if has_rounding => ins.ceil(a),
            (Trunc, _) if has_rounding => ins.trunc(a),
            (RoundEven, _) if has_rounding => ins.nearest(a),
            _ => return None,
        })
    }

    fn convert(&mut self, from: Kind, to: Kind, value: Value) -> Option<Value> {
        let mut cursor = self.cursor();
        Some(match (from, to) {
            (Kind::I64s | Kind::F64s, _) => return None,
            (Kind::F32, Kind::F64) => cursor.ins().fpromote(types::F64, value),
            (Kind::F64, Kind::F32) => cursor.ins().fdemote(types::F32, value),
            _ if to.is_float() => cursor.ins().fcvt_from_sint(type_of(to), value),
            _ => cursor.ins().fcvt_to_sint_sat(type_of(to), value),
        })
    }

    fn reinterpret(&mut self, from: Kind, to: Kind, value: Value) -> Value {
        match (from, to) {
            (Kind::F32, Kind::Word) => {
                let bits = self.bitcast(types::I32, value);
                self.cursor().ins().sextend(types::I64, bits)
            }
            (Kind::Word, Kind::F32) => {
                let bits = self.cursor().ins().ireduce(types::I32, value);
                self.bitcast(types::F32, bits)
            }
            _ => self.bitcast(type_of(to), value),
        }
    }

    fn widen(&mut self, from: Kind, value: Value, half: usize) -> Value {
        match (from, half) {
            (Kind::F32s, 0) => self.cursor().ins().fvpromote_low(value),
            (Kind::F32s, _) => {
                let high = self.shuffle(from, value, value, &[2, 3, 2, 3]);
                self.cursor().ins().fvpromote_low(high)
            }
            (_, 0) => self.cursor().ins().swiden_low(value),
            _ => self.cursor().ins().swiden_high(value),
        }
    }

    fn narrow(&mut self, to: Kind, halves: [Value; 2]) -> Value {
        if to == Kind::F32s {
            let [low, high] = halves.map(|half| self.cursor().ins().fvdemote(half));
            return self.shuffle(to, low, high, &[0, 1, 4, 5]);
        }
        self.shuffle(to, halves[0], halves[1], &[0, 2, 4, 6])
    }

    fn compare(&mut self, relation: Relation, negate: bool, kind: Kind, a: Value, b: Value) -> Value {
        let mut c = self.cursor();
        if !kind.is_float() {
            let condition = if negate { int_condition(relation).complement() } else { int_condition(relation) };
            let holds = c.ins().icmp(condition, a, b);
            return if kind.is_scalar() { c.ins().uextend(types::I64, holds) } else { holds };
        }
        // Only the plain conditions exist on every architecture.
        let holds = match relation {
            Relation::Equal => c.ins().fcmp(FloatCC::Equal, a, b),
            Relation::Less => c.ins().fcmp(FloatCC::LessThan, a, b),
            Relation::LessOrEqual => c.ins().fcmp(FloatCC::LessThanOrEqual, a, b),
            Relation::Greater => c.ins().fcmp(FloatCC::GreaterThan, a, b),
            Relation::GreaterOrEqual => c.ins().fcmp(FloatCC::GreaterThanOrEqual, a, b),
            Relation::NotEqual => {
                let (less, greater) = (c.ins().fcmp(FloatCC::LessThan, a, b), c.ins().fcmp(FloatCC::GreaterThan, a, b));
                c.ins().bor(less, greater)
            }
            _ => c.ins().fcmp(FloatCC::Ordered, a, b),
        };
        if !kind.is_scalar() {
            return if negate { c.ins().bnot(holds) } else { holds };
        }
        let (holds, flip) = (c.ins().uextend(types::I64, holds), c.ins().iconst(types::I64, i64::from(negate)));
        c.ins().bxor(holds, flip)
    }

    fn choose(&mut self, condition: Condition<Value>, _: Kind, then: Value, otherwise: Value) -> Value {
        let holds = self.test(condition);
        self.cursor().ins().select(holds, then, otherwise)
    }

    fn test_lanes(&mut self, mask: Value, all: bool) -> Value {
        let mut c = self.cursor();
        let holds = if all { c.ins().vall_true(mask) } else { c.ins().vany_true(mask) };
        c.ins().uextend(types::I64, holds)
    }

    fn blend(&mut self, mask: Value, kind: Kind, then: Value, otherwise: Value) -> Value {
        let mask = self.bitcast(type_of(kind), mask);
        self.cursor().ins().bitselect(mask, then, otherwise)
    }

    fn detach(&mut self, vector: Value) -> Value {
        vector
    }

    fn splat(&mut self, kind: Kind, scalar: Value) -> Value {
        let scalar = if kind == Kind::I32s { self.cursor().ins().ireduce(types::I32, scalar) } else { scalar };
        self.cursor().ins().splat(type_of(kind), scalar)
    }

    fn first_lane(&mut self, _: Kind, vector: Value) -> Value {
        self.cursor().ins().extractlane(vector, 0)
    }

    fn shuffle(&mut self, kind: Kind, a: Value, b: Value, picks: &[u8]) -> Value {
        self.shuffle_bytes(type_of(kind), a, b, picks.iter().flat_map(|&lane| 4 * lane..4 * lane + 4))
    }

    fn address(&mut self, address: Address<Value>) -> Value {
        let (pointer, offset) = (self.pointer(address), self.constant(Kind::Word, &[address.offset as u64]));
        self.cursor().ins().iadd(pointer, offset)
    }

    fn load(&mut self, kind: Kind, bytes: usize, from: Address<Value>) -> Value {
        let (pointer, offset) = (self.pointer(from), from.offset);
        let mut c = self.cursor();
        match (kind, bytes) {
            (Kind::Word, 1) => c.ins().sload8(types::I64, MEMORY, pointer, offset),
            (Kind::Word, 2) => c.ins().sload16(types::I64, MEMORY, pointer, offset),
            (Kind::Word, 4) => c.ins().sload32(MEMORY, pointer, offset),
            (Kind::I32s, 2) => c.ins().sload16x4(MEMORY, pointer, offset),
            (Kind::I32s, 1) => {
                let four = c.ins().load(types::I32, MEMORY, pointer, offset);
                let vector = c.ins().scalar_to_vector(types::I32X4, four);
                let bytes = c.ins().bitcast(types::I8X16, LITTLE_ENDIAN, vector);
                let halves = c.ins().swiden_low(bytes);
                c.ins().swiden_low(halves)
            }
            // Without AVX, Cranelift merges a load of floats into `cmpps` or `cmppd`, which fault unless it is aligned.
            (Kind::F32s | Kind::F64s, _) => {
                let bits = c.ins().load(type_of(kind).as_int(), MEMORY, pointer, offset);
                c.ins().bitcast(type_of(kind), LITTLE_ENDIAN, bits)
            }
            _ => c.ins().load(type_of(kind), MEMORY, pointer, offset),
        }
    }

    fn store(&mut self, kind: Kind, bytes: usize, mut value: Value, to: Address<Value>) {
        let pointer = self.pointer(to);
        if bytes < kind.lane_bytes() && kind == Kind::Word {
            value = self.cursor().ins().ireduce(Type::int_with_byte_size(bytes as u16).expect("a power of two"), value);
        } else if bytes < kind.lane_bytes() {
            let low_bytes = (0..16).filter(|byte| usize::from(byte % 4) < bytes);
            let packed =
                self.shuffle_bytes(if bytes == 1 { types::I32X4 } else { types::I64X2 }, value, value, low_bytes);
            value = self.cursor().ins().extractlane(packed, 0);
        }
        self.cursor().ins().store(MEMORY, value, pointer, to.offset);
    }

    fn load_splat(&mut self, kind: Kind, from: Address<Value>) -> Value {
        let pointer = self.pointer(from);
        let scalar = self.cursor().ins().load(type_of(kind).lane_type(), MEMORY, pointer, from.offset);
        self.cursor().ins().splat(type_of(kind), scalar)
    }

    fn load_masked(&mut self, _: Kind, _: usize, _: Value, _: Address<Value>) -> Option<Value> {
        None
    }

    fn store_masked(&mut self, _: Kind, _: usize, _: Value, _: Value, _: Address<Value>) -> bool {
        false
    }

    fn gather(&mut self, _: Value, _: Value, _: Value) -> Option<Value> {
        None
    }

    fn prefetch(&mut self, _: Address<Value>, _: bool) {}

    fn block(&mut self, parameters: &[Kind]) -> (Block, Vec<Value>) {
        let dfg = &mut self.function.dfg;
        let block = dfg.make_block();
        (block, parameters.iter().map(|&kind| dfg.append_block_param(block, type_of(kind))).collect())
    }

    fn enter(&mut self, block: Block) {
        self.function.layout.append_block(block);
        self.current = block;
    }

    fn jump(&mut self, to: Block, arguments: &[Value]) {
        self.has_loops |= self.function.layout.is_block_inserted(to);
        let arguments: Vec<BlockArg> = arguments.iter().map(|&value| value.into()).collect();
        self.cursor().ins().jump(to, &arguments);
    }

    fn branch(&mut self, condition: Condition<Value>, then: Block, otherwise: Block) {
        let holds = self.test(condition);
        self.cursor().ins().brif(holds, then, &[], otherwise, &[]);
    }

    fn call(&mut self, function: Value, arguments: [Value; 3]) -> Value {
        let signature = self.signature;
        let call = self.cursor().ins().call_indirect(signature, function, &arguments);
        self.function.dfg.first_result(call)
    }

    fn leave(&mut self, status: Value) {
        self.cursor().ins().return_(&[status]);
    }

    fn attribute_to(&mut self, op: Op) {
        self.origin = SourceLoc::new(op.as_u32());
    }

    fn finish(mut self, frame_bytes: usize) -> Result<MachineCode, String> {
        self.function.sized_stack_slots[self.frame].size = frame_bytes as u32;
        let isa = if self.has_loops { &self.isa.optimizing } else { &self.isa.quick };
        let mut context = Context::for_function(self.function);
        context.set_disasm(self.isa.keeps_listing);
        let code =
            context.compile(&**isa, &mut ControlPlane::default()).map_err(|error| format!("{:?}", error.inner))?;
        let relocations = code.buffer.relocs().iter().map(|relocation| foreign::for_elf(relocation, &self.symbols));
        let relocations = relocations.collect::<Option<_>>();
        Ok(MachineCode {
            bytes: code.code_buffer().to_vec(),
            relocations: relocations.ok_or("this processor needs a library call for one of its operations")?,
            origins: (code.buffer.get_srclocs_sorted().iter().filter(|_| !self.origin.is_default()))
                .map(|range| (range.start as usize, range.loc.as_abs()))
                .map(|(start, loc)| (start, (!loc.is_default()).then(|| Op::from_u32(loc.bits()))))
                .collect(),
            listing: code.vcode.clone(),
            ..MachineCode::default()
        })
    }
}
