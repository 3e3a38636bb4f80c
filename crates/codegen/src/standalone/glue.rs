//! A notation in which the runtime's functions read much as they would in C. Evaluating it emits the code.

use std::cell::{Cell, RefCell, RefMut};

use crate::emitter::{Address, Atomic, CSignature, CType, Condition, Foreign, Kind, MachineCode, Primitive, Relation};

/// The function that is being written.
pub struct Glue<E> {
    emitter: RefCell<E>,
    frame_bytes: Cell<usize>,
}

/// A value in a register: an integer or an address, unless it came from a float.
pub struct Word<'g, E: Foreign> {
    g: &'g Glue<E>,
    pub reg: E::Reg,
}

impl<E: Foreign> Clone for Word<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E: Foreign> Copy for Word<'_, E> {}

/// A word or a number.
pub trait Operand<E: Foreign> {
    fn reg(&self, g: &Glue<E>) -> E::Reg;
}

impl<E: Foreign> Operand<E> for i64 {
    fn reg(&self, g: &Glue<E>) -> E::Reg {
        g.e().constant(Kind::Word, &[*self as u64])
    }
}

impl<E: Foreign> Operand<E> for Word<'_, E> {
    fn reg(&self, _: &Glue<E>) -> E::Reg {
        self.reg
    }
}

/// A function of the C library.
pub struct CFunction<const N: usize>(pub &'static str, pub [CType; N], pub Option<CType>);

impl<E: Foreign> Glue<E> {
    /// `body` gets the arguments, and gives the result.
    pub fn write(
        mut emitter: E,
        body: impl for<'g> FnOnce(&'g Glue<E>, &[Word<'g, E>]) -> Option<Word<'g, E>>,
    ) -> MachineCode {
        let arguments = emitter.arguments();
        let g = Glue { emitter: RefCell::new(emitter), frame_bytes: Cell::new(0) };
        let result = body(&g, &arguments.into_iter().map(|reg| g.wrap(reg)).collect::<Vec<_>>()).map(|word| word.reg);
        g.e().return_c(result);
        g.emitter.into_inner().finish(g.frame_bytes.get()).expect("the runtime uses only what every back end has")
    }

    fn e(&self) -> RefMut<'_, E> {
        self.emitter.borrow_mut()
    }

    fn wrap(&self, reg: E::Reg) -> Word<'_, E> {
        Word { g: self, reg }
    }

    /// For what the notation lacks.
    pub fn emit(&self, build: impl FnOnce(&mut E) -> E::Reg) -> Word<'_, E> {
        self.wrap(build(&mut self.e()))
    }

    pub fn word(&self, value: impl Operand<E>) -> Word<'_, E> {
        self.wrap(value.reg(self))
    }

    pub fn symbol(&self, name: &str) -> Word<'_, E> {
        self.emit(|e| e.symbol(name))
    }

    /// The address of new room in the frame.
    pub fn local(&self, bytes: usize) -> Word<'_, E> {
        let start = self.frame_bytes.replace(self.frame_bytes.get() + bytes.next_multiple_of(16));
        self.emit(|e| e.address(Address::in_frame(start)))
    }

    /// The address of a new word in the frame.
    pub fn variable(&self, initial: impl Operand<E>) -> Word<'_, E> {
        let variable = self.local(8);
        variable.set(0, initial);
        variable
    }

    /// Gives 0 for a function without a result.
    pub fn call_c<const N: usize>(&self, function: &CFunction<N>, arguments: [&dyn Operand<E>; N]) -> Word<'_, E> {
        let arguments = arguments.map(|argument| argument.reg(self));
        let signature = CSignature { parameters: &function.1, result: function.2 };
        let result = self.e().call_c(function.0, signature, &arguments);
        result.map_or_else(|| self.word(0), |reg| self.wrap(reg))
    }

    pub fn when(&self, condition: Condition<E::Reg>, then: impl FnOnce()) {
        let ([taken, skipped], join) = (self.fork(condition), self.e().block(&[]).0);
        self.e().enter(taken);
        then();
        self.e().jump(join, &[]);
        self.e().enter(skipped);
        self.e().jump(join, &[]);
        self.e().enter(join);
    }

    pub fn return_if<R: Operand<E>>(&self, condition: Condition<E::Reg>, result: impl FnOnce() -> R) {
        let [taken, skipped] = self.fork(condition);
        self.e().enter(taken);
        let result = result().reg(self);
        self.e().return_c(Some(result));
        self.e().enter(skipped);
    }

    pub fn repeat_while(&self, condition: impl FnOnce() -> Condition<E::Reg>, body: impl FnOnce()) {
        let head = self.e().block(&[]).0;
        self.e().jump(head, &[]);
        self.e().enter(head);
        let [again, done] = self.fork(condition());
        self.e().enter(again);
        body();
        self.e().jump(head, &[]);
        self.e().enter(done);
    }

    pub fn forever(&self, body: impl FnOnce()) {
        self.repeat_while(|| self.word(0).is(0), body);
    }

    /// Counts up to just before `end`.
    pub fn count<'g>(&'g self, start: impl Operand<E>, end: impl Operand<E>, body: impl FnOnce(Word<'g, E>)) {
        let counter = self.variable(start);
        self.repeat_while(
            || counter.at(0).less(end),
            || {
                body(counter.at(0));
                counter.set(0, counter.at(0) + 1);
            },
        );
    }

    pub fn choose(
        &self,
        condition: Condition<E::Reg>,
        then: impl Operand<E>,
        otherwise: impl Operand<E>,
    ) -> Word<'_, E> {
        let (then, otherwise) = (then.reg(self), otherwise.reg(self));
        self.emit(|e| e.choose(condition, Kind::Word, then, otherwise))
    }

    fn fork(&self, condition: Condition<E::Reg>) -> [E::Label; 2] {
        let [then, otherwise] = [(); 2].map(|()| self.e().block(&[]).0);
        self.e().branch(condition, then, otherwise);
        [then, otherwise]
    }
}

impl<'g, E: Foreign> Word<'g, E> {
    /// The word that lies `offset` bytes after this address.
    pub fn at(self, offset: usize) -> Self {
        self.load(CType::Int(64), offset)
    }

    pub fn set(self, offset: usize, value: impl Operand<E>) {
        self.store(CType::Int(64), offset, value);
    }

    pub fn load(self, ty: CType, offset: usize) -> Self {
        self.g.emit(|e| e.load(ty.kind(), ty.bytes(), Address::at(self.reg, offset)))
    }

    pub fn store(self, ty: CType, offset: usize, value: impl Operand<E>) {
        let value = value.reg(self.g);
        self.g.e().store(ty.kind(), ty.bytes(), value, Address::at(self.reg, offset));
    }

    pub fn field(self, offset: usize) -> Self {
        self + offset as i64
    }

    pub fn load_shared(self) -> Self {
        self.atomic(Atomic::Load)
    }

    pub fn swap(self, value: impl Operand<E>) -> Self {
        self.atomic(Atomic::Swap(value.reg(self.g)))
    }

    pub fn fetch_add(self, value: impl Operand<E>) -> Self {
        self.atomic(Atomic::Add(value.reg(self.g)))
    }

    pub fn compare_and_swap(self, old: Self, new: Self) -> Self {
        self.atomic(Atomic::Replace(old.reg, new.reg))
    }

    fn atomic(self, access: Atomic<E::Reg>) -> Self {
        self.g.emit(|e| e.atomic(access, self.reg))
    }

    /// Calls the function at this address.
    pub fn call(self, arguments: [&dyn Operand<E>; 3]) -> Self {
        let arguments = arguments.map(|argument| argument.reg(self.g));
        self.g.emit(|e| e.call(self.reg, arguments))
    }

    pub fn apply(self, primitive: Primitive, other: impl Operand<E>) -> Self {
        let other = other.reg(self.g);
        self.g.emit(|e| e.apply(primitive, Kind::Word, &[self.reg, other]).expect("every back end has it for words"))
    }

    pub fn aligned_up(self, alignment: i64) -> Self {
        (self + (alignment - 1)) & -alignment
    }

    pub fn is(self, other: impl Operand<E>) -> Condition<E::Reg> {
        Condition(Relation::Equal, self.reg, other.reg(self.g))
    }

    pub fn is_not(self, other: impl Operand<E>) -> Condition<E::Reg> {
        Condition(Relation::NotEqual, self.reg, other.reg(self.g))
    }

    pub fn less(self, other: impl Operand<E>) -> Condition<E::Reg> {
        Condition(Relation::Less, self.reg, other.reg(self.g))
    }

    /// Less, without signs.
    pub fn below(self, other: impl Operand<E>) -> Condition<E::Reg> {
        Condition(Relation::LessUnsigned, self.reg, other.reg(self.g))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $primitive:ident,)*) => {$(
        impl<E: Foreign, O: Operand<E>> std::ops::$name<O> for Word<'_, E> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.apply(Primitive::$primitive, other)
            }
        }
    )*};
}

// Division and the right shift are unsigned.
operators! {
    Add add Add, Sub sub Sub, Mul mul Mul, Div div DivUnsigned, Rem rem RemUnsigned,
    BitAnd bitand And, BitOr bitor Or, Shl shl ShiftLeft, Shr shr ShiftRightUnsigned,
}
