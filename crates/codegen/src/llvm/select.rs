//! Picks LLVM's instruction for each operation.

use super::function::{LlvmEmitter, Reg};
use crate::Architecture;
use crate::emitter::{Address, Condition, Emitter, Kind, MachineCode, Primitive, Relation, Strided};

fn predicate(relation: Relation, kind: Kind) -> &'static str {
    let (on_ints, on_floats) = match relation {
        Relation::Equal => ("icmp eq", "fcmp oeq"),
        Relation::NotEqual => ("icmp ne", "fcmp one"),
        Relation::Less => ("icmp slt", "fcmp olt"),
        Relation::LessOrEqual => ("icmp sle", "fcmp ole"),
        Relation::Greater => ("icmp sgt", "fcmp ogt"),
        Relation::GreaterOrEqual => ("icmp sge", "fcmp oge"),
        Relation::LessUnsigned => return "icmp ult",
        Relation::LessOrEqualUnsigned => return "icmp ule",
        Relation::GreaterUnsigned => return "icmp ugt",
        Relation::GreaterOrEqualUnsigned => return "icmp uge",
        Relation::Ordered => return "fcmp ord",
    };
    if kind.is_float() { on_floats } else { on_ints }
}

fn lane_literal(kind: Kind, bits: u64) -> (&'static str, String) {
    match kind {
        Kind::Mask32 | Kind::Mask64 => ("i1", (bits & 1 == 1).to_string()),
        Kind::I32s => ("i32", (bits as i32).to_string()),
        Kind::Word | Kind::I64s => ("i64", (bits as i64).to_string()),
        Kind::F64 | Kind::F64s => ("double", format!("0x{bits:016X}")),
        // A float is written as the double of the same value. Converting a NaN might change its payload.
        Kind::F32 | Kind::F32s => {
            let value = f32::from_bits(bits as u32);
            let nan = (bits >> 31 & 1) << 63 | 0x7FF << 52 | (bits & 0x7F_FFFF) << 29;
            ("float", format!("0x{:016X}", if value.is_nan() { nan } else { f64::from(value).to_bits() }))
        }
    }
}

/// The kind with half as many lanes of 64 bits.
fn wide(kind: Kind) -> Kind {
    match kind {
        Kind::F32s => Kind::F64s,
        Kind::Mask32 => Kind::Mask64,
        _ => Kind::I64s,
    }
}

impl LlvmEmitter<'_> {
    fn test(&mut self, relation: Relation, kind: Kind, a: Reg, b: Reg) -> Reg {
        self.value(
            self.shaped(kind, "i1"),
            format!("{} {}, {}", predicate(relation, kind), self.typed(a), self.name(b)),
        )
    }

    fn pick(&mut self, holds: Reg, then: Reg, otherwise: Reg) -> Reg {
        let operands = [holds, then, otherwise].map(|value| self.typed(value));
        self.value(self.type_of(then), format!("select {}", operands.join(", ")))
    }

    /// A result that does not matter is poison to LLVM, which would let it drop the checks that follow.
    fn freeze(&mut self, value: Reg) -> Reg {
        self.value(self.type_of(value), format!("freeze {}", self.typed(value)))
    }

    fn shuffle_to(&mut self, ty: String, a: Reg, b: Reg, picks: impl Iterator<Item = usize>) -> Reg {
        let picks: Vec<String> = picks.map(|pick| format!("i32 {pick}")).collect();
        let (a, b, count) = (self.typed(a), self.typed(b), picks.len());
        self.value(ty, format!("shufflevector {a}, {b}, <{count} x i32> <{}>", picks.join(", ")))
    }

    /// The type with as many lanes as [`wide`], of the elements of `kind`.
    fn half_type(&self, kind: Kind) -> String {
        self.shaped(wide(kind), lane_literal(kind, 0).0)
    }

    fn convert_half(&mut self, primitive: Primitive, value: Reg) -> Option<Reg> {
        // Elsewhere LLVM would call its own library.
        if self.processor.architecture != Architecture::Aarch64 && self.processor.level.is_none() {
            return None;
        }
        let [shorts, halves, floats, ints] = ["i16", "half", "float", "i32"].map(|lane| self.shaped(Kind::I32s, lane));
        let steps = match primitive {
            Primitive::HalfToFloat => [("trunc", shorts), ("bitcast", halves), ("fpext", floats), ("bitcast", ints)],
            _ => [("bitcast", floats), ("fptrunc", halves), ("bitcast", shorts), ("sext", ints)],
        };
        Some(steps.into_iter().fold(value, |value, (opcode, to)| self.cast(opcode, value, to)))
    }

    fn zeros(&mut self, ty: String) -> Reg {
        self.literal(ty, "zeroinitializer".into())
    }
}

impl Emitter for LlvmEmitter<'_> {
    type Reg = Reg;
    type Label = usize;

    fn lanes(&self) -> usize {
        self.processor.lanes()
    }

    fn parameters(&self) -> [Reg; 3] {
        std::array::from_fn(|place| self.parameters[place].1)
    }

    fn constant(&mut self, kind: Kind, lanes: &[u64]) -> Reg {
        let lanes = lanes.iter().cycle().take(self.lane_count(kind)).map(|&bits| lane_literal(kind, bits));
        let lanes: Vec<String> =
            lanes.map(|(ty, text)| if kind.is_scalar() { text } else { format!("{ty} {text}") }).collect();
        self.literal(self.ty(kind), if kind.is_scalar() { lanes.concat() } else { format!("<{}>", lanes.join(", ")) })
    }

    fn apply(&mut self, primitive: Primitive, kind: Kind, operands: &[Reg]) -> Option<Reg> {
        use Primitive::*;
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let either = |on_ints, on_floats| if kind.is_float() { on_floats } else { on_ints };
        let opcode = match primitive {
            Add => either("add", "fadd"),
            Sub => either("sub", "fsub"),
            Mul => either("mul", "fmul"),
            Div => either("sdiv", "fdiv"),
            DivUnsigned => "udiv",
            Rem => "srem",
            RemUnsigned => "urem",
            And => "and",
            Or => "or",
            Xor => "xor",
            ShiftLeft => "shl",
            ShiftRight => "ashr",
            ShiftRightUnsigned => "lshr",
            Smaller | Larger if kind.is_float() => {
                let holds =
                    self.test(if primitive == Smaller { Relation::Less } else { Relation::Greater }, kind, a, b);
                return Some(self.pick(holds, a, b));
            }
            Smaller => ".smin",
            Larger => ".smax",
            SmallerUnsigned => ".umin",
            LargerUnsigned => ".umax",
            Minimum => ".minimum",
            Maximum => ".maximum",
            Sqrt => ".sqrt",
            Fma => ".fma",
            Floor => ".floor",
            Ceil => ".ceil",
            Trunc => ".trunc",
            RoundEven => ".rint",
            HalfToFloat | FloatToHalf => return self.convert_half(primitive, a),
            Scale | DotBytes => return None,
        };
        Some(match (opcode.strip_prefix('.'), primitive) {
            (Some(name), _) => {
                self.intrinsic(&format!("{name}.{}", self.suffix(kind, kind.lane_bytes())), self.ty(kind), operands)
            }
            (_, And | Or | Xor) if kind.is_float() => {
                let [a, b] = [a, b].map(|value| self.cast("bitcast", value, self.ints(kind, kind.lane_bytes())));
                let bits = self.binary(opcode, a, b);
                self.cast("bitcast", bits, self.ty(kind))
            }
            (_, ShiftLeft | ShiftRight | ShiftRightUnsigned) if self.name(b).starts_with('%') => {
                let shifted = self.binary(opcode, a, b);
                self.freeze(shifted)
            }
            _ => self.binary(opcode, a, b),
        })
    }

    fn convert(&mut self, from: Kind, to: Kind, value: Reg) -> Option<Reg> {
        let opcode = match (from, to) {
            (Kind::F32, Kind::F64) => "fpext",
            (Kind::F64, Kind::F32) => "fptrunc",
            _ if to.is_float() => "sitofp",
            _ => "fptosi",
        };
        let converted = self.cast(opcode, value, self.ty(to));
        Some(if to.is_float() { converted } else { self.freeze(converted) })
    }

    fn reinterpret(&mut self, from: Kind, to: Kind, value: Reg) -> Reg {
        let [first, second] = match (from, to) {
            (Kind::F32, Kind::Word) => ["bitcast", "sext"],
            (Kind::Word, Kind::F32) => ["trunc", "bitcast"],
            _ => return self.cast("bitcast", value, self.ty(to)),
        };
        let bits = self.cast(first, value, "i32".into());
        self.cast(second, bits, self.ty(to))
    }

    fn widen(&mut self, from: Kind, value: Reg, half: usize) -> Reg {
        let count = self.lanes() / 2;
        let part = self.shuffle_to(self.half_type(from), value, value, half * count..(half + 1) * count);
        self.cast(if from.is_float() { "fpext" } else { "sext" }, part, self.ty(wide(from)))
    }

    fn narrow(&mut self, to: Kind, halves: [Reg; 2]) -> Reg {
        let opcode = if to.is_float() { "fptrunc" } else { "trunc" };
        let [low, high] = halves.map(|half| self.cast(opcode, half, self.half_type(to)));
        self.shuffle_to(self.ty(to), low, high, 0..self.lanes())
    }

    fn compare(&mut self, relation: Relation, negate: bool, kind: Kind, a: Reg, b: Reg) -> Reg {
        let mut holds = self.test(relation, kind, a, b);
        if kind.is_scalar() {
            holds = self.cast("zext", holds, "i64".into());
        }
        let ones = self.constant(if kind.is_scalar() { Kind::Word } else { kind.mask() }, &[1]);
        if negate { self.binary("xor", holds, ones) } else { holds }
    }

    fn test_lanes(&mut self, mask: Reg, all: bool) -> Reg {
        let name = format!("vector.reduce.{}.v{}i1", if all { "and" } else { "or" }, self.lanes());
        let holds = self.intrinsic(&name, "i1".into(), &[mask]);
        self.cast("zext", holds, "i64".into())
    }

    fn choose(&mut self, Condition(relation, a, b): Condition<Reg>, _: Kind, then: Reg, otherwise: Reg) -> Reg {
        let holds = self.test(relation, Kind::Word, a, b);
        self.pick(holds, then, otherwise)
    }

    fn blend(&mut self, mask: Reg, _: Kind, then: Reg, otherwise: Reg) -> Reg {
        self.pick(mask, then, otherwise)
    }

    fn detach(&mut self, vector: Reg) -> Reg {
        vector
    }

    fn splat(&mut self, kind: Kind, scalar: Reg) -> Reg {
        let (ty, lane) = (self.ty(kind), self.cast("trunc", scalar, lane_literal(kind, 0).0.into()));
        let first = self.value(ty.clone(), format!("insertelement {ty} poison, {}, i32 0", self.typed(lane)));
        self.shuffle_to(ty, first, first, std::iter::repeat_n(0, self.lane_count(kind)))
    }

    fn first_lane(&mut self, kind: Kind, vector: Reg) -> Reg {
        self.value(self.ty(kind.scalar()), format!("extractelement {}, i32 0", self.typed(vector)))
    }

    fn shuffle(&mut self, kind: Kind, a: Reg, b: Reg, picks: &[u8]) -> Reg {
        let lanes = self.ty(if kind.is_float() { Kind::F32s } else { Kind::I32s });
        let [a, b] = [a, b].map(|value| self.cast("bitcast", value, lanes.clone()));
        let shuffled = self.shuffle_to(lanes, a, b, picks.iter().map(|&pick| pick.into()));
        self.cast("bitcast", shuffled, self.ty(kind))
    }

    fn address(&mut self, address: Address<Reg>) -> Reg {
        // Plain sums come this way too.
        if let Address { base: Some(base), index: None, offset } = address {
            let offset = self.constant(Kind::Word, &[offset as u64]);
            return self.binary("add", base, offset);
        }
        let pointer = self.pointer(address);
        self.cast("ptrtoint", pointer, "i64".into())
    }

    fn load(&mut self, kind: Kind, bytes: usize, from: Address<Reg>) -> Reg {
        let (ty, pointer) = (self.stored(kind, bytes), self.pointer(from));
        let loaded = self.value(ty.clone(), format!("load {ty}, {}, align {bytes}", self.typed(pointer)));
        self.cast("sext", loaded, self.ty(kind))
    }

    fn store(&mut self, kind: Kind, bytes: usize, value: Reg, to: Address<Reg>) {
        let (value, pointer) = (self.cast("trunc", value, self.stored(kind, bytes)), self.pointer(to));
        self.line(format!("store {}, {}, align {bytes}", self.typed(value), self.typed(pointer)));
    }

    fn load_splat(&mut self, kind: Kind, from: Address<Reg>) -> Reg {
        let scalar = self.load(kind.scalar(), kind.lane_bytes(), from);
        self.splat(kind, scalar)
    }

    fn load_masked(&mut self, kind: Kind, bytes: usize, mask: Reg, from: Address<Reg>) -> Option<Reg> {
        let (name, ty) = (format!("masked.load.{}.p0", self.suffix(kind, bytes)), self.stored(kind, bytes));
        let arguments = [self.pointer(from), self.small_int(bytes), mask, self.zeros(ty.clone())];
        let loaded = self.intrinsic(&name, ty, &arguments);
        Some(self.cast("sext", loaded, self.ty(kind)))
    }

    fn store_masked(&mut self, kind: Kind, bytes: usize, mask: Reg, value: Reg, to: Address<Reg>) -> bool {
        let value = self.cast("trunc", value, self.stored(kind, bytes));
        let arguments = [value, self.pointer(to), self.small_int(bytes), mask];
        self.intrinsic(&format!("masked.store.{}.p0", self.suffix(kind, bytes)), "void".into(), &arguments);
        true
    }

    fn gather(&mut self, mask: Reg, base: Reg, offsets: Reg) -> Option<Reg> {
        let (base, ty, lanes) = (self.pointer_to(base), self.ty(Kind::I32s), self.lanes());
        let elements = format!("getelementptr i32, {}, {}", self.typed(base), self.typed(offsets));
        let arguments =
            [self.value(self.shaped(Kind::I32s, "ptr"), elements), self.small_int(4), mask, self.zeros(ty.clone())];
        Some(self.intrinsic(&format!("masked.gather.v{lanes}i32.v{lanes}p0"), ty, &arguments))
    }

    fn has_strided_access(&self) -> bool {
        self.processor.architecture == Architecture::Riscv64
    }

    fn load_strided(&mut self, kind: Kind, bytes: usize, mask: Reg, from: Strided<Reg>) -> Reg {
        let (name, ty) =
            (format!("experimental.vp.strided.load.{}.p0.i64", self.suffix(kind, bytes)), self.stored(kind, bytes));
        let arguments = [self.pointer_to(from.first), from.stride, mask, self.small_int(self.lane_count(kind))];
        let (loaded, zeros) = (self.intrinsic(&name, ty.clone(), &arguments), self.zeros(ty));
        let loaded = self.pick(mask, loaded, zeros);
        self.cast("sext", loaded, self.ty(kind))
    }

    fn store_strided(&mut self, kind: Kind, bytes: usize, mask: Reg, value: Reg, to: Strided<Reg>) {
        let value = self.cast("trunc", value, self.stored(kind, bytes));
        let arguments = [value, self.pointer_to(to.first), to.stride, mask, self.small_int(self.lane_count(kind))];
        let name = format!("experimental.vp.strided.store.{}.p0.i64", self.suffix(kind, bytes));
        self.intrinsic(&name, "void".into(), &arguments);
    }

    fn prefetch(&mut self, address: Address<Reg>, into_first_level: bool) {
        let [reads, locality, is_data] = [0, 2 + usize::from(into_first_level), 1].map(|number| self.small_int(number));
        let pointer = self.pointer(address);
        self.intrinsic("prefetch.p0", "void".into(), &[pointer, reads, locality, is_data]);
    }

    fn block(&mut self, parameters: &[Kind]) -> (usize, Vec<Reg>) {
        self.add_block(parameters)
    }

    fn enter(&mut self, block: usize) {
        self.switch_to(block);
    }

    fn jump(&mut self, to: usize, arguments: &[Reg]) {
        self.pass(to, arguments);
        self.line(format_args!("br label %b{to}"));
    }

    fn branch(&mut self, Condition(relation, a, b): Condition<Reg>, then: usize, otherwise: usize) {
        let holds = self.test(relation, Kind::Word, a, b);
        self.line(format!("br {}, label %b{then}, label %b{otherwise}", self.typed(holds)));
    }

    fn call(&mut self, function: Reg, arguments: [Reg; 3]) -> Reg {
        let (function, arguments) = (self.pointer_to(function), arguments.map(|value| self.typed(value)));
        self.value("i64".into(), format!("call i64 {}({})", self.name(function), arguments.join(", ")))
    }

    fn leave(&mut self, status: Reg) {
        self.line(format!("ret {}", self.typed(status)));
    }

    fn finish(self, frame_bytes: usize) -> Result<MachineCode, String> {
        Ok(self.into_text(frame_bytes))
    }
}
