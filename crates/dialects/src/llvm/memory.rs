//! Addresses, loads, stores and atomic updates.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, DYNAMIC, Ir, Op, Type, Value, ensure, ops};

use super::keywords::{ATOMIC_OP, NO_WRAP, ORDERING, case_of, word};
use super::{INTEGER, INTEGERS, POINTER, POINTERS, VALUE, types};

ops! {
    /// Room on the stack for `count` values.
    Alloca = "llvm.alloca" {
        operands: { count: One = INTEGER },
        results: { result: One = POINTER },
        attrs: { elem_type: One = TypeAttr, alignment: Opt = Int(Type::I64), inalloca: Opt = Unit },
        effects: [Allocates],
        syntax: "{?inalloca{inalloca}?} {count} x {elem_type} {attrs} : {signature}",
    }

    /// The address of an element or a field.
    GetElementPtr = "llvm.getelementptr" {
        operands: { base: One = POINTERS, dynamic_indices: Many = INTEGERS },
        results: { result: One = POINTERS },
        attrs: { elem_type: One = TypeAttr, rawConstantIndices: One = DenseArray(Type::I32), noWrapFlags: Opt = Int(Type::I32) },
        syntax: "{@no_wrap} {base}{@indices} {attrs} : {signature}, {elem_type}",
        directives: [NO_WRAP_FLAGS, INDICES],
        verify: verify_indices,
        fold: fold_address,
    }

    /// Reads a value.
    Load = "llvm.load" {
        operands: { address: One = POINTER },
        results: { result: One = VALUE },
        attrs: {
            alignment: Opt = Int(Type::I64), volatile_: Opt = Unit, nontemporal: Opt = Unit, invariant: Opt = Unit,
            ordering: Opt = Keyword(&ORDERING, Type::I64), syncscope: Opt = Str,
        },
        effects: [Unknown],
        syntax: "{?volatile{volatile_}?} {address} {@atomic} {?syncscope({syncscope})?} {@ordering} \
                 {?invariant{invariant}?} {attrs} : {address:type} -> {result:type}",
        directives: [ATOMIC, word!("ordering")],
        verify: verify_access,
    }

    /// Writes a value.
    Store = "llvm.store" {
        operands: { value: One = VALUE, address: One = POINTER },
        attrs: {
            alignment: Opt = Int(Type::I64), volatile_: Opt = Unit, nontemporal: Opt = Unit,
            ordering: Opt = Keyword(&ORDERING, Type::I64), syncscope: Opt = Str,
        },
        effects: [Unknown],
        syntax: "{?volatile{volatile_}?} {value}, {address} {@atomic} {?syncscope({syncscope})?} {@ordering} \
                 {attrs} : {value:type}, {address:type}",
        directives: [ATOMIC, word!("ordering")],
        verify: verify_access,
    }

    /// Combines a value with the one in memory, in one step, and gives the old one.
    AtomicRmw = "llvm.atomicrmw" {
        operands: { address: One = POINTER, value: One = VALUE },
        results: { result: One = SameAs("value") },
        attrs: {
            bin_op: One = Keyword(&ATOMIC_OP, Type::I64), ordering: One = Keyword(&ORDERING, Type::I64),
            syncscope: Opt = Str, alignment: Opt = Int(Type::I64), volatile_: Opt = Unit,
        },
        effects: [Unknown],
        syntax: "{?volatile{volatile_}?} {bin_op} {address}, {value} {?syncscope({syncscope})?} {ordering} {attrs} : \
                 {address:type}, {value:type}",
        verify: verify_update,
    }

    /// Replaces the value in memory if it is the expected one, in one step.
    CmpXchg = "llvm.cmpxchg" {
        operands: { address: One = POINTER, expected: One = SameAs("value"), value: One = VALUE },
        results: { result: One = Derived("value", with_flag) },
        attrs: {
            success_ordering: One = Keyword(&ORDERING, Type::I64), failure_ordering: One = Keyword(&ORDERING, Type::I64),
            syncscope: Opt = Str, alignment: Opt = Int(Type::I64), weak: Opt = Unit, volatile_: Opt = Unit,
        },
        effects: [Unknown],
        syntax: "{?weak{weak}?} {?volatile{volatile_}?} {address}, {expected}, {value} {?syncscope({syncscope})?} \
                 {success_ordering} {failure_ordering} {attrs} : {address:type}, {value:type}",
    }

    /// Orders the accesses around it.
    Fence = "llvm.fence" {
        attrs: { ordering: One = Keyword(&ORDERING, Type::I64), syncscope: Opt = Str },
        effects: [Unknown],
        syntax: "{?syncscope({syncscope})?} {ordering} {attrs}",
    }
}

impl Load {
    /// Whether the load does nothing but give its value.
    pub fn is_plain(self, ir: &Ir) -> bool {
        self.volatile_(ir).is_none() && case_of(ir, self.op, "ordering") == 0
    }
}

pub(super) fn with_flag(ty: Type) -> Type {
    types::structure(&[ty, crate::arith::bool_like(ty)])
}

const ATOMIC: Directive = Directive {
    name: "atomic",
    parse: |p| {
        p.eat("atomic");
        Ok(())
    },
    print: |p, op| {
        if case_of(p.ir, op, "ordering") != 0 {
            p.text("atomic");
        }
    },
    attrs: &[],
};

const NO_WRAP_FLAGS: Directive = Directive {
    name: "no_wrap",
    parse: |p| match p.peek_value() {
        true => Ok(()),
        false => p.enum_case(&NO_WRAP).map(|flags| p.set_attr("noWrapFlags", Attr::integer(flags, Type::I32))),
    },
    print: |p, op| {
        if let flags @ 1.. = case_of(p.ir, op, "noWrapFlags") {
            p.enum_case(&NO_WRAP, flags);
        }
    },
    attrs: &["noWrapFlags"],
};

const INDICES: Directive =
    Directive { name: "indices", parse: parse_indices, print: print_indices, attrs: &["rawConstantIndices"] };

/// Marks the places of `rawConstantIndices` that an operand fills.
pub const DYNAMIC_INDEX: i64 = i32::MIN as i64;

fn parse_indices(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.mixed("dynamic_indices", "rawConstantIndices", ["[", "]"])?;
    let entries = p.state.attrs.get("rawConstantIndices").map_or(&[][..], Attr::ints);
    let narrow =
        |&entry: &i64| if entry == DYNAMIC { Some(DYNAMIC_INDEX) } else { i32::try_from(entry).ok().map(i64::from) };
    let entries =
        entries.iter().map(narrow).collect::<Option<_>>().ok_or_else(|| p.op_error("has an index of over 32 bits"))?;
    p.set_attr("rawConstantIndices", Attr::DenseArray(Type::I32, entries));
    Ok(())
}

fn print_indices(p: &mut Printer<'_>, op: Op) {
    let (ir, op) = (p.ir, GetElementPtr { op });
    let entries =
        op.rawConstantIndices(ir).ints().iter().map(|&entry| if entry == DYNAMIC_INDEX { DYNAMIC } else { entry });
    p.mixed(op.dynamic_indices(ir), &entries.collect::<Vec<_>>(), ["[", "]"]);
}

fn verify_indices(ir: &Ir, op: GetElementPtr) -> Verified {
    let entries = op.rawConstantIndices(ir).ints();
    let dynamic = entries.iter().filter(|&&entry| entry == DYNAMIC_INDEX).count();
    ensure!(ir, op, dynamic == op.dynamic_indices(ir).len(), "needs one operand for each dynamic index");
    let step = |ty: Type, &index: &i64| match types::as_array(ty) {
        _ if ty.is_vector() => Some(ty.element()),
        array => array.map(|array| array.1).or_else(|| types::member(ty, index)),
    };
    let ty = op.elem_type(ir).ty();
    ensure!(ir, op, entries.iter().skip(1).try_fold(ty, step).is_some(), "has indices that lead to no member of {ty}");
    Ok(())
}

fn fold_address(ir: &Ir, op: GetElementPtr) -> Option<Value> {
    let stays = match (op.rawConstantIndices(ir).ints(), op.dynamic_indices(ir)) {
        ([_], &[index]) => ir.constant_int(index) == Some(0),
        (entries, _) => entries == [0],
    };
    stays.then(|| op.base(ir))
}

fn verify_access(ir: &Ir, op: Op) -> Verified {
    let ordering = ORDERING.keyword_of(case_of(ir, op, "ordering")).unwrap_or_default();
    if ordering != "not_atomic" {
        let barred = if ir.is(op, &Load) { "release" } else { "acquire" };
        ensure!(ir, op, ordering != barred && ordering != "acq_rel", "cannot have the ordering {ordering}");
        ensure!(ir, op, ir.attr(op, "alignment").is_some(), "is atomic, so it needs an alignment");
    }
    Ok(())
}

fn verify_update(ir: &Ir, op: AtomicRmw) -> Verified {
    let (name, ty) = (ATOMIC_OP.keyword_of(op.bin_op(ir).case()).unwrap_or_default(), ir.type_of(op.value(ir)));
    let fits = match name {
        "xchg" => ty.is_scalar() || types::is_pointer(ty),
        _ if name.starts_with('f') => ty.element().is_float(),
        _ => ty.is_int() && matches!(ty.bits(), Some(8 | 16 | 32 | 64)),
    };
    ensure!(ir, op, fits, "cannot do '{name}' on {ty}");
    ensure!(ir, op, op.ordering(ir).case() >= 2, "needs an ordering of at least 'monotonic'");
    Ok(())
}
