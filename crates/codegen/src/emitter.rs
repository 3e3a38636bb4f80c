//! What a back end must offer: operations on single registers, and blocks.
//!
//! Everything above that, such as narrow integers, vectors that take two registers and the fallbacks
//! for what a processor lacks, is done once in [`translate`](crate::translate).

/// What a register holds. A vector kind fills the register, so the 64-bit ones have half the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A 64-bit integer or an address.
    Word,
    F32,
    F64,
    I32s,
    I64s,
    F32s,
    F64s,
    Mask32,
    Mask64,
}

impl Kind {
    /// The bytes of one lane.
    pub fn lane_bytes(self) -> usize {
        if matches!(self, Kind::F32 | Kind::I32s | Kind::F32s | Kind::Mask32) { 4 } else { 8 }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Kind::Word | Kind::F32 | Kind::F64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Kind::F32 | Kind::F64 | Kind::F32s | Kind::F64s)
    }

    pub fn is_mask(self) -> bool {
        matches!(self, Kind::Mask32 | Kind::Mask64)
    }

    /// The kind of one lane.
    pub fn scalar(self) -> Kind {
        match self {
            Kind::F32 | Kind::F32s => Kind::F32,
            Kind::F64 | Kind::F64s => Kind::F64,
            _ => Kind::Word,
        }
    }

    /// The mask with as many lanes.
    pub fn mask(self) -> Kind {
        if self.lane_bytes() == 4 { Kind::Mask32 } else { Kind::Mask64 }
    }
}

/// An operation whose operands and result are of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Add,
    Sub,
    Mul,
    /// Signed for a word, and then the divisor is neither 0 nor -1.
    Div,
    DivUnsigned,
    Rem,
    RemUnsigned,
    /// The three bitwise operations also take floats and masks.
    And,
    Or,
    Xor,
    /// The amount is less than the lane's width, or the result does not matter.
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    /// `if a < b { a } else { b }`, signed.
    Smaller,
    /// `if a > b { a } else { b }`, signed.
    Larger,
    SmallerUnsigned,
    LargerUnsigned,
    /// IEEE 754's `minimum`: NaN wins, and -0 is less than +0.
    Minimum,
    Maximum,
    /// `a * 2^floor(b)`
    Scale,
    Sqrt,
    Fma,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    /// On `I32s`: from the bits of an f16 to those of the same f32, and back.
    HalfToFloat,
    FloatToHalf,
    /// On `I32s`: the third operand, plus the four products of the first's unsigned bytes and the second's signed ones.
    DotBytes,
}

/// A comparison. On floats, `Unsigned` forms do not occur, and the first six are false for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    LessUnsigned,
    LessOrEqualUnsigned,
    GreaterUnsigned,
    GreaterOrEqualUnsigned,
    /// Neither float is NaN.
    Ordered,
}

/// A comparison of two words.
#[derive(Clone, Copy)]
pub struct Condition<R>(pub Relation, pub R, pub R);

/// `base + index * scale + offset`
#[derive(Clone, Copy)]
pub struct Address<R> {
    /// `None` is the function's own frame, which is aligned to 16 bytes at least.
    pub base: Option<R>,
    /// With a scale of 1, 2, 4 or 8.
    pub index: Option<(R, u8)>,
    pub offset: i32,
}

impl<R> Address<R> {
    pub fn at(base: R, offset: usize) -> Self {
        Address { base: Some(base), index: None, offset: offset as i32 }
    }

    pub fn in_frame(offset: usize) -> Self {
        Address { base: None, index: None, offset: offset as i32 }
    }

    pub fn plus(self, bytes: usize) -> Self {
        Address { offset: self.offset + bytes as i32, ..self }
    }
}

/// The address of lane 0, and the bytes from each lane to the next.
#[derive(Clone, Copy)]
pub struct Strided<R> {
    pub first: R,
    pub stride: R,
}

/// Builds one function. A method that returns an `Option` or a `bool` may decline, having emitted nothing.
///
/// In memory accesses, `bytes` is the size of one stored lane. If that is less than the register's lane,
/// loads extend the sign and stores truncate.
pub trait Emitter {
    type Reg: Copy;
    type Label: Copy;

    /// The lanes of an `I32s`.
    fn lanes(&self) -> usize;
    /// The context, the slots and the scratch that the function was called with.
    fn parameters(&self) -> [Self::Reg; 3];

    /// The lanes' bit patterns, or one for all. A mask's lanes are 0 or 1.
    fn constant(&mut self, kind: Kind, lanes: &[u64]) -> Self::Reg;
    fn apply(&mut self, primitive: Primitive, kind: Kind, operands: &[Self::Reg]) -> Option<Self::Reg>;
    /// Between signed integers and floats, or between scalar floats. The number of lanes stays.
    fn convert(&mut self, from: Kind, to: Kind, value: Self::Reg) -> Option<Self::Reg>;
    /// Keeps the bits. An `F32` is the low half of a word, sign-extended.
    fn reinterpret(&mut self, from: Kind, to: Kind, value: Self::Reg) -> Self::Reg;
    /// Extends one half of the lanes of an `I32s`, `F32s` or `Mask32` to 64 bits.
    fn widen(&mut self, from: Kind, value: Self::Reg, half: usize) -> Self::Reg;
    /// Truncates or rounds two halves into an `I32s`, `F32s` or `Mask32`.
    fn narrow(&mut self, to: Kind, halves: [Self::Reg; 2]) -> Self::Reg;

    /// Gives a mask for vectors, and a word that is 0 or 1 for scalars. `negate` inverts the answer.
    fn compare(&mut self, relation: Relation, negate: bool, kind: Kind, a: Self::Reg, b: Self::Reg) -> Self::Reg;
    /// A word that is 1 if `all` lanes of a `Mask32` are set, or else if any is.
    fn test_lanes(&mut self, mask: Self::Reg, all: bool) -> Self::Reg;
    /// Picks one of two scalars.
    fn choose(
        &mut self,
        condition: Condition<Self::Reg>,
        kind: Kind,
        then: Self::Reg,
        otherwise: Self::Reg,
    ) -> Self::Reg;
    /// Picks lane by lane from two vectors that are not masks.
    fn blend(&mut self, mask: Self::Reg, kind: Kind, then: Self::Reg, otherwise: Self::Reg) -> Self::Reg;
    /// The same vector, as a value whose register has nothing to do with the original's.
    fn detach(&mut self, vector: Self::Reg) -> Self::Reg;
    fn splat(&mut self, kind: Kind, scalar: Self::Reg) -> Self::Reg;
    /// Lane 0 of an `F32s` or `F64s`.
    fn first_lane(&mut self, kind: Kind, vector: Self::Reg) -> Self::Reg;
    /// Picks 32-bit lanes, counting through `a` and then `b`.
    fn shuffle(&mut self, kind: Kind, a: Self::Reg, b: Self::Reg, picks: &[u8]) -> Self::Reg;

    fn address(&mut self, address: Address<Self::Reg>) -> Self::Reg;
    fn load(&mut self, kind: Kind, bytes: usize, from: Address<Self::Reg>) -> Self::Reg;
    fn store(&mut self, kind: Kind, bytes: usize, value: Self::Reg, to: Address<Self::Reg>);
    /// Loads one full lane into all lanes.
    fn load_splat(&mut self, kind: Kind, from: Address<Self::Reg>) -> Self::Reg;
    /// The lanes that the mask leaves out are zero, and their memory is not touched.
    fn load_masked(&mut self, kind: Kind, bytes: usize, mask: Self::Reg, from: Address<Self::Reg>)
    -> Option<Self::Reg>;
    fn store_masked(
        &mut self,
        kind: Kind,
        bytes: usize,
        mask: Self::Reg,
        value: Self::Reg,
        to: Address<Self::Reg>,
    ) -> bool;
    /// Loads 32-bit lanes from `base + 4 * offsets`, and zeros where the mask is clear.
    fn gather(&mut self, mask: Self::Reg, base: Self::Reg, offsets: Self::Reg) -> Option<Self::Reg>;
    /// Whether the two methods below may be called.
    fn has_strided_access(&self) -> bool {
        false
    }
    /// Loads lanes that lie evenly apart, and zeros where the mask is clear.
    fn load_strided(&mut self, _: Kind, _bytes: usize, _mask: Self::Reg, _: Strided<Self::Reg>) -> Self::Reg {
        unreachable!("the back end has no strided access")
    }
    fn store_strided(&mut self, _: Kind, _bytes: usize, _mask: Self::Reg, _value: Self::Reg, _: Strided<Self::Reg>) {
        unreachable!("the back end has no strided access")
    }
    fn prefetch(&mut self, address: Address<Self::Reg>, into_first_level: bool);

    /// A new block, and its parameters. Blocks are laid out in the order in which they are entered.
    fn block(&mut self, parameters: &[Kind]) -> (Self::Label, Vec<Self::Reg>);
    fn enter(&mut self, block: Self::Label);
    fn jump(&mut self, to: Self::Label, arguments: &[Self::Reg]);
    /// Each target has no parameters and no other predecessor.
    fn branch(&mut self, condition: Condition<Self::Reg>, then: Self::Label, otherwise: Self::Label);
    /// Calls a [`Function`](tilery_runtime::Function), and gives its status.
    fn call(&mut self, function: Self::Reg, arguments: [Self::Reg; 3]) -> Self::Reg;
    fn leave(&mut self, status: Self::Reg);

    /// Says which op the next instructions are made for.
    fn attribute_to(&mut self, _: tilery_ir::Op) {}

    /// Ends the function, whose frame has `frame_bytes`.
    fn finish(self, frame_bytes: usize) -> Result<MachineCode, String>;
}

/// What the runtime of a standalone program needs besides: C's convention, symbols and atomics.
pub trait Foreign: Emitter {
    /// The arguments of a function that was started with a [`CSignature`].
    fn arguments(&mut self) -> Vec<Self::Reg>;
    /// The address of a function or of data of the same program.
    fn symbol(&mut self, name: &str) -> Self::Reg;
    /// Calls a function of the C library.
    fn call_c(&mut self, name: &str, signature: CSignature<'_>, arguments: &[Self::Reg]) -> Option<Self::Reg>;
    /// Accesses a word, sequentially consistent, and gives what it held.
    fn atomic(&mut self, access: Atomic<Self::Reg>, address: Self::Reg) -> Self::Reg;
    fn return_c(&mut self, result: Option<Self::Reg>);
}

#[derive(Clone, Copy)]
pub struct CSignature<'a> {
    pub parameters: &'a [CType],
    pub result: Option<CType>,
}

/// All but the floats are words in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CType {
    Bool,
    /// Of 8, 16, 32 or 64 bits.
    Int(u32),
    Pointer,
    Float,
    Double,
}

impl CType {
    pub fn kind(self) -> Kind {
        match self {
            CType::Float => Kind::F32,
            CType::Double => Kind::F64,
            _ => Kind::Word,
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            CType::Bool => 1,
            CType::Int(bits) => bits as usize / 8,
            _ => self.kind().lane_bytes(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Atomic<R> {
    Load,
    Swap(R),
    Add(R),
    /// Stores the second if it finds the first.
    Replace(R, R),
}

#[derive(Default)]
pub struct MachineCode {
    /// Position-independent, for an address aligned to 64. For LLVM, the text of a definition.
    pub bytes: Vec<u8>,
    pub entry: usize,
    /// Only functions that use [`Foreign`] have any.
    pub relocations: Vec<Relocation>,
    /// For LLVM, the declarations that the text needs.
    pub declarations: Vec<String>,
    /// The instructions, on processors for which there is no disassembler.
    pub listing: Option<String>,
    /// From each offset on, the op that [`Emitter::attribute_to`] named, if the back end still knows it.
    pub origins: Vec<(usize, Option<tilery_ir::Op>)>,
    /// How many vector registers innermost loops move to or from the stack, where the back end knows.
    pub spills_in_loops: usize,
}

pub struct Relocation {
    pub offset: usize,
    /// ELF's number for it.
    pub kind: object::elf::RelocationType,
    pub symbol: String,
    pub addend: i64,
}
