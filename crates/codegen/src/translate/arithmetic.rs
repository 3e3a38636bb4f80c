//! Elementwise ops.
//!
//! An op on vectors that the back end cannot do at once is done lane by lane, and one on scalars that it
//! cannot do is a call of the table of scalar semantics. So every op compiles, on every processor.

use smallvec::SmallVec;
use tilery_dialects::arith::{self, FloatPredicate, IntPredicate};
use tilery_dialects::scalar::{FloatFunction, Function, IntFunction, ScalarOp};
use tilery_ir::{Op, Value};

use super::Translator;
use super::values::{Format, Item, Regs};
use crate::emitter::{Condition, Emitter, Kind, Primitive, Relation};

pub type Operands<R> = SmallVec<(Format, Regs<R>), 3>;

impl<E: Emitter> Translator<'_, E> {
    pub(super) fn elementwise(&mut self, op: Op, scalar: ScalarOp) {
        let (ir, result) = (self.ir, self.ir.result(op));
        if self.is_absorbed_comparison(op) {
            return;
        }
        if let Some(item) = self.shortcut(op, scalar.function) {
            self.items[result] = Some(item);
            return;
        }
        let operands: Operands<_> =
            ir.operands(op).iter().map(|&value| (self.format(value), self.regs(value))).collect();
        let regs = self.compute(scalar, &operands, self.format(result));
        self.define(result, regs);
    }

    fn compute(&mut self, scalar: ScalarOp, operands: &Operands<E::Reg>, result: Format) -> Regs<E::Reg> {
        let is_native_float = operands[0].0.kind.is_float();
        let direct = match scalar.function {
            Function::Int(function) => self.int_op(function, operands),
            Function::Float(function) if is_native_float => self.float_op(function, operands),
            Function::Float(_) | Function::Complex(_) => None,
            Function::Convert(conversion) => self.cast(conversion, operands[0].0, operands[0].1.clone(), result),
            Function::Select => Some(self.select(operands[0].1[0], result, &operands[1].1, &operands[2].1)),
        };
        match direct {
            Some(regs) => regs,
            None if result.kind.is_scalar() => self.evaluate(scalar, operands, result),
            None => self.map_lanes(operands, result, |this, lanes| this.compute(scalar, lanes, result.scalar())),
        }
    }

    /// The ops that are better not done as they are written.
    fn shortcut(&mut self, op: Op, function: Function) -> Option<Item<E::Reg>> {
        let ir = self.ir;
        match (function, ir.operands(op)) {
            (Function::Int(IntFunction::AddI), &[a, b]) if self.format(a) == Format::WORD => {
                // Small enough to be scaled by an element's size, and to have a vector's lanes added.
                let offset = ir.constant_int(b).filter(|offset| offset.unsigned_abs() < 1 << 26)?;
                Some(Item::Offset(self.reg(a), offset as i32))
            }
            (Function::Int(IntFunction::CmpI), &[a, b])
                if self.format(a).kind == Kind::Word && self.format(a).bits > 1 =>
            {
                Some(Item::Test(Condition(self.int_relation(), self.reg(a), self.reg(b))))
            }
            (Function::Select, &[condition, then, otherwise]) => {
                let format = self.format(then);
                let (then_regs, otherwise_regs) = (self.regs(then), self.regs(otherwise));
                if let Some(primitive) = self.as_extreme(op) {
                    return Some(Item::Regs(self.apply(primitive, format, &then_regs, &otherwise_regs)));
                }
                let condition = format.kind.is_scalar().then(|| self.condition(condition))?;
                Some(Item::Regs(Regs::from([self.e.choose(condition, format.kind, then_regs[0], otherwise_regs[0])])))
            }
            _ => None,
        }
    }

    /// Recognizes `select(a > b, a, b)` on floats, and the same with `<`.
    fn as_extreme(&self, op: Op) -> Option<Primitive> {
        let ir = self.ir;
        let &[condition, then, otherwise] = ir.operands(ir.get::<arith::Select>(op)?) else { return None };
        let comparison = ir.producer::<arith::CmpF>(condition)?;
        let is_plain = ir.operands(comparison) == [then, otherwise] && self.format(then).kind.is_float();
        match FloatPredicate::of(ir.attr(comparison, "predicate")?) {
            FloatPredicate::Ogt if is_plain => Some(Primitive::Larger),
            FloatPredicate::Olt if is_plain => Some(Primitive::Smaller),
            _ => None,
        }
    }

    fn is_absorbed_comparison(&self, op: Op) -> bool {
        self.ir.is(op, &arith::CmpF) && self.ir.users(self.ir.result(op)).all(|user| self.as_extreme(user).is_some())
    }

    fn int_relation(&self) -> Relation {
        match IntPredicate::of(self.ir.attr(self.op, "predicate").expect("a comparison has a predicate")) {
            IntPredicate::Eq => Relation::Equal,
            IntPredicate::Ne => Relation::NotEqual,
            IntPredicate::Slt => Relation::Less,
            IntPredicate::Sle => Relation::LessOrEqual,
            IntPredicate::Sgt => Relation::Greater,
            IntPredicate::Sge => Relation::GreaterOrEqual,
            IntPredicate::Ult => Relation::LessUnsigned,
            IntPredicate::Ule => Relation::LessOrEqualUnsigned,
            IntPredicate::Ugt => Relation::GreaterUnsigned,
            IntPredicate::Uge => Relation::GreaterOrEqualUnsigned,
        }
    }

    fn int_op(&mut self, function: IntFunction, operands: &Operands<E::Reg>) -> Option<Regs<E::Reg>> {
        use IntFunction::*;
        let (format, a, b) = (operands[0].0, &operands[0].1, &operands[operands.len() - 1].1);
        if format.bits == 1 {
            return self.bool_op(function, format, a, b).or_else(|| self.bool_op_on_bytes(function, operands));
        }
        let (primitive, is_unsigned) = match function {
            AndI => return self.try_apply(Primitive::And, format, &[a, b]),
            OrI => return self.try_apply(Primitive::Or, format, &[a, b]),
            XOrI => return self.try_apply(Primitive::Xor, format, &[a, b]),
            DotBytes => {
                let three = [&a[..], &operands[1].1, b];
                return Some(
                    self.try_apply(Primitive::DotBytes, format, &three)
                        .unwrap_or_else(|| self.dot_bytes(format, three)),
                );
            }
            ShRSI => return self.try_apply(Primitive::ShiftRight, format, &[a, b]),
            CmpI => return Some(Regs::from([self.compare(self.int_relation(), false, format, a, b)])),
            MinSI => return Some(self.extreme(Primitive::Smaller, Relation::Less, format, a, b)),
            MaxSI => return Some(self.extreme(Primitive::Larger, Relation::Greater, format, a, b)),
            MinUI => return Some(self.extreme(Primitive::SmallerUnsigned, Relation::LessUnsigned, format, a, b)),
            MaxUI => return Some(self.extreme(Primitive::LargerUnsigned, Relation::GreaterUnsigned, format, a, b)),
            CtPop | CountLeadingZeros | CountTrailingZeros => {
                let count = self.count_bits(function, format, a);
                return Some(self.normalize(format, count));
            }
            AbsI => {
                let zero = self.uniform(format, 0);
                let negated = self.apply(Primitive::Sub, format, &zero, a);
                let magnitude = self.extreme(Primitive::Larger, Relation::Greater, format, a, &negated);
                return Some(self.normalize(format, magnitude));
            }
            AddI => (Primitive::Add, false),
            SubI => (Primitive::Sub, false),
            MulI => (Primitive::Mul, false),
            ShLI => (Primitive::ShiftLeft, false),
            ShRUI => (Primitive::ShiftRightUnsigned, true),
            DivSI if format.kind.is_scalar() => (Primitive::Div, false),
            RemSI if format.kind.is_scalar() => (Primitive::Rem, false),
            DivUI if format.kind.is_scalar() => (Primitive::DivUnsigned, true),
            RemUI if format.kind.is_scalar() => (Primitive::RemUnsigned, true),
            _ => return None,
        };
        let a = if is_unsigned { self.unsigned(format, a.clone()) } else { a.clone() };
        let result = match function {
            DivSI | RemSI | DivUI | RemUI => {
                let b = if is_unsigned { self.unsigned(format, b.clone()) } else { b.clone() };
                self.divide(primitive, is_unsigned, &a, &b)
            }
            _ => self.try_apply(primitive, format, &[&a, b])?,
        };
        Some(self.normalize(format, result))
    }

    fn bool_op(&mut self, function: IntFunction, format: Format, a: &[E::Reg], b: &[E::Reg]) -> Option<Regs<E::Reg>> {
        use IntFunction::*;
        let primitive = match function {
            AndI | MulI | MinUI | MaxSI => Primitive::And,
            OrI | MaxUI | MinSI => Primitive::Or,
            XOrI | AddI | SubI => Primitive::Xor,
            CtPop => return Some(a.into()),
            CountLeadingZeros | CountTrailingZeros => return Some(self.apply_constant(Primitive::Xor, format, a, 1)),
            CmpI if self.int_relation() == Relation::NotEqual => Primitive::Xor,
            CmpI if self.int_relation() == Relation::Equal => {
                let differ = self.apply(Primitive::Xor, format, a, b);
                return Some(self.apply_constant(Primitive::Xor, format, &differ, 1));
            }
            _ => return None,
        };
        self.try_apply(primitive, format, &[a, b])
    }

    /// Extending the sign keeps both orders, and the lowest bit of each result.
    fn bool_op_on_bytes(&mut self, function: IntFunction, operands: &Operands<E::Reg>) -> Option<Regs<E::Reg>> {
        let (bools, bytes) = (operands[0].0, operands[0].0.ints(8));
        let wide = operands.iter().map(|operand| (bytes, self.resize(bools, operand.1.clone(), bytes, true))).collect();
        let result = self.int_op(function, &wide)?;
        Some(if function == IntFunction::CmpI { result } else { self.resize(bytes, result, bools, true) })
    }

    fn extreme(
        &mut self,
        primitive: Primitive,
        relation: Relation,
        format: Format,
        a: &[E::Reg],
        b: &[E::Reg],
    ) -> Regs<E::Reg> {
        self.try_apply(primitive, format, &[a, b]).unwrap_or_else(|| {
            let holds = self.compare(relation, false, format, a, b);
            self.select(holds, format, a, b)
        })
    }

    /// Processors trap on a divisor of 0, and on the least integer divided by -1. Both divide by 1 here.
    fn divide(&mut self, primitive: Primitive, is_unsigned: bool, a: &[E::Reg], b: &[E::Reg]) -> Regs<E::Reg> {
        let word = Format::WORD;
        if self.ir.constant_int(self.ir.operands(self.op)[1]).is_some_and(|divisor| divisor > 0) {
            return self.apply(primitive, word, a, b);
        }
        let (one, shifted) = (self.word(1), self.apply_constant(Primitive::Add, word, b, (!is_unsigned).into()));
        let is_awkward = Condition(Relation::LessOrEqualUnsigned, shifted[0], one);
        let divisor = self.e.choose(is_awkward, Kind::Word, one, b[0]);
        let result = self.apply(primitive, word, a, &[divisor]);
        if primitive != Primitive::Div {
            return result;
        }
        let product = self.apply(Primitive::Mul, word, a, b);
        Regs::from([self.e.choose(is_awkward, Kind::Word, product[0], result[0])])
    }

    fn float_op(&mut self, function: FloatFunction, operands: &Operands<E::Reg>) -> Option<Regs<E::Reg>> {
        use FloatFunction::*;
        let (format, a, b) = (operands[0].0, &operands[0].1, &operands[operands.len() - 1].1);
        let sign = 1 << (format.bits - 1);
        let primitive = match function {
            AddF => Primitive::Add,
            SubF => Primitive::Sub,
            MulF => Primitive::Mul,
            DivF => Primitive::Div,
            Fma => Primitive::Fma,
            Scale => Primitive::Scale,
            Sqrt => Primitive::Sqrt,
            Floor => Primitive::Floor,
            Ceil => Primitive::Ceil,
            Trunc => Primitive::Trunc,
            RoundEven => Primitive::RoundEven,
            MaximumF => return Some(self.ieee_extreme(Primitive::Maximum, Primitive::Larger, format, a, b)),
            MinimumF => return Some(self.ieee_extreme(Primitive::Minimum, Primitive::Smaller, format, a, b)),
            MaxNumF => return Some(self.extreme_number(Primitive::Maximum, format, a, b)),
            MinNumF => return Some(self.extreme_number(Primitive::Minimum, format, a, b)),
            NegF => return Some(self.apply_constant(Primitive::Xor, format, a, sign)),
            AbsF => return Some(self.apply_constant(Primitive::And, format, a, sign - 1)),
            CopySign => {
                let magnitude = self.apply_constant(Primitive::And, format, a, sign - 1);
                let sign = self.apply_constant(Primitive::And, format, b, sign);
                return Some(self.apply(Primitive::Or, format, &magnitude, &sign));
            }
            Rsqrt => {
                let root = self.try_apply(Primitive::Sqrt, format, &[a])?;
                let one = self.uniform(format, if format.bits == 32 { 1f32.to_bits().into() } else { 1f64.to_bits() });
                return Some(self.apply(Primitive::Div, format, &one, &root));
            }
            IsNaN => return Some(Regs::from([self.compare(Relation::Ordered, true, format, a, a)])),
            IsInf | IsFinite | IsNormal => return Some(self.classify(function, format, a)),
            Round => return self.round_away(format, a),
            ClampF => {
                let raised = self.apply(Primitive::Maximum, format, a, &operands[1].1);
                return Some(self.apply(Primitive::Minimum, format, &raised, b));
            }
            CmpF => return Some(self.compare_floats(format, a, b)),
            _ => return None,
        };
        self.try_apply(primitive, format, &operands.iter().map(|operand| &operand.1[..]).collect::<SmallVec<_, 3>>())
    }

    fn ieee_extreme(
        &mut self,
        exact: Primitive,
        plain: Primitive,
        format: Format,
        a: &[E::Reg],
        b: &[E::Reg],
    ) -> Regs<E::Reg> {
        let is_ordinary = |value: Value| {
            let constant = self.ir.constant(value).and_then(|attr| attr.as_uniform()?.as_f64());
            constant.is_some_and(|constant| constant != 0.0 && !constant.is_nan())
        };
        // The plain form gives its second operand if that is NaN, and is only wrong for two zeros.
        if is_ordinary(self.ir.operands(self.op)[1]) {
            self.apply(plain, format, b, a)
        } else {
            self.apply(exact, format, a, b)
        }
    }

    /// The minimum or maximum in which a number wins against NaN.
    fn extreme_number(&mut self, primitive: Primitive, format: Format, a: &[E::Reg], b: &[E::Reg]) -> Regs<E::Reg> {
        let [first, second] = [(a, b), (b, a)].map(|(own, other)| {
            let is_number = self.compare(Relation::Ordered, false, format, own, own);
            self.select(is_number, format, own, other)
        });
        self.apply(primitive, format, &first, &second)
    }

    fn compare_floats(&mut self, format: Format, a: &[E::Reg], b: &[E::Reg]) -> Regs<E::Reg> {
        use FloatPredicate::*;
        let predicate = FloatPredicate::of(self.ir.attr(self.op, "predicate").expect("a comparison has a predicate"));
        let negate = predicate.holds(None);
        let relation = match if negate { predicate.negated() } else { predicate } {
            Oeq => Relation::Equal,
            One => Relation::NotEqual,
            Olt => Relation::Less,
            Ole => Relation::LessOrEqual,
            Ogt => Relation::Greater,
            Oge => Relation::GreaterOrEqual,
            Ord => Relation::Ordered,
            _ => return self.uniform(format.ints(1), negate.into()),
        };
        Regs::from([self.compare(relation, negate, format, a, b)])
    }
}
