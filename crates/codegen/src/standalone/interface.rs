//! The functions that C calls, which go between MLIR's memref descriptors and the slots of compiled code.

use tilery_ir::{DYNAMIC, Type};

use super::glue::{CFunction, Glue, Word};
use super::{ERRORS, Entry, Runtime, memory, own_symbol};
use crate::emitter::CType::{self, Int, Pointer};
use crate::emitter::{CSignature, Foreign, Primitive};
use crate::slots::{declared_layout, scalar_size};

const LENGTH: CFunction<1> = CFunction("strlen", [Pointer], Some(Int(64)));
const WRITE: CFunction<3> = CFunction("write", [Int(32), Pointer, Int(64)], Some(Int(64)));
const ABORT: CFunction<0> = CFunction("abort", [], None);

/// The fields of a descriptor. The sizes and then the strides follow the offset.
const ALLOCATED: usize = 0;
const ALIGNED: usize = 8;
const OFFSET: usize = 16;
const SIZES: usize = 24;

/// How C passes a value, if it can.
pub fn c_type(ty: Type) -> Option<CType> {
    match ty.bits() {
        _ if ty.is_shaped() => Some(Pointer),
        _ if ty == Type::F32 => Some(CType::Float),
        _ if ty == Type::F64 => Some(CType::Double),
        _ if ty.is_float() => None,
        Some(1) => Some(CType::Bool),
        bits => bits.filter(|bits| [8, 16, 32, 64].contains(bits)).map(Int),
    }
}

impl Entry<'_> {
    /// The one scalar that MLIR's convention returns in a register.
    pub(super) fn scalar_result(&self) -> Option<Type> {
        Some(*self.results.first()?).filter(|ty| self.results.len() == 1 && !ty.is_shaped())
    }
}

fn passed(ty: Type) -> CType {
    c_type(ty).expect("the header has refused other types")
}

/// The statuses for a descriptor that contradicts its type.
#[derive(Clone, Copy)]
struct Complaints {
    sizes: i64,
    layout: i64,
}

impl<E: Foreign> Runtime<'_, E> {
    pub(super) fn interface(&mut self, entry: &Entry<'_>) {
        self.sessions();
        let mut complain = |(number, ty): (usize, &Type)| {
            let takes = format!("@{} takes {ty} as argument {number}, but is given", entry.name);
            let layout = if is_row_major(*ty) { "no row-major array" } else { "another layout" };
            Complaints {
                sizes: self.failure(format!("{takes} other sizes")),
                layout: self.failure(format!("{takes} {layout}")),
            }
        };
        let complaints: Vec<Complaints> = entry.inputs.iter().enumerate().map(&mut complain).collect();
        let no_memory = self.failure(format!("there is not enough memory to call @{}", entry.name));
        // These stay functions of their own, so that every way out of them passes the end of the call.
        let call = self.define("tilery.call", |g, [results, arguments, session]| {
            let words = |types: &[Type]| types.iter().map(|ty| 3 + 2 * ty.rank()).sum::<usize>();
            let slots = g.local(8 * words(entry.inputs).max(words(entry.results)).max(1));
            let mut next = 0;
            for ((number, &ty), &complaints) in entry.inputs.iter().enumerate().zip(&complaints) {
                let argument = arguments.at(8 * number);
                for word in if ty.is_shaped() { read_descriptor(g, argument, ty, complaints) } else { vec![argument] } {
                    slots.set(8 * next, word);
                    next += 1;
                }
            }
            let context = memory::new_context(g, session);
            let status = g.symbol(&own_symbol(entry.name)).call([&context, &slots, &memory::contents(session)]);
            g.return_if(status.is_not(0), || status);
            write_results(g, entry.results, slots, results, session);
            g.word(0)
        });
        let checked = self.define("tilery.checked_call", |g, [results, arguments, _]| {
            let message = |status| (g.symbol(ERRORS) + (status - 1) * 8).at(0);
            let session = memory::begin_call(g);
            g.return_if(session.is(0), || message(g.word(no_memory)));
            let status = g.symbol(&call).call([&results, &arguments, &session]);
            memory::end_call(g, session);
            g.return_if(status.is(0), || 0);
            message(status)
        });
        self.export(&format!("tilery_{}", entry.name), entry, &checked, None);
        self.export(&format!("_mlir_ciface_{}", entry.name), entry, &checked, entry.scalar_result().map(passed));
    }

    /// The function returns the error, unless it returns the `scalar`; it can then only print an error, and abort.
    fn export(&mut self, name: &str, entry: &Entry<'_>, checked: &str, scalar: Option<CType>) {
        let has_pointer = !entry.results.is_empty() && scalar.is_none();
        let parameters: Vec<CType> =
            has_pointer.then_some(Pointer).into_iter().chain(entry.inputs.iter().map(|&ty| passed(ty))).collect();
        let signature = CSignature { parameters: &parameters, result: scalar.or(Some(Pointer)) };
        self.define_for_c(name, signature, true, |g, given| {
            let results = if has_pointer { given[0] } else { g.local(8) };
            let arguments = g.local(8 * entry.inputs.len());
            for (number, (&value, &ty)) in given[usize::from(has_pointer)..].iter().zip(entry.inputs).enumerate() {
                arguments.set(8 * number, 0);
                arguments.store(passed(ty), 8 * number, value);
            }
            let error = g.symbol(checked).call([&results, &arguments, &0]);
            let Some(scalar) = scalar else { return Some(error) };
            g.when(error.is_not(0), || {
                g.call_c(&WRITE, [&2, &error, &g.call_c(&LENGTH, [&error])]);
                g.call_c(&WRITE, [&2, &g.variable(i64::from(b'\n')), &1]);
                g.call_c(&ABORT, []);
            });
            Some(results.load(scalar, 0))
        });
    }
}

fn is_row_major(ty: Type) -> bool {
    ty.strided().is_none() || ty.has_identity_layout()
}

fn element_bytes(ty: Type) -> i64 {
    ty.element().byte_size().expect("the entry takes numbers") as i64
}

/// The slots for an argument. Returns from the function if the descriptor does not fit the type.
fn read_descriptor<'g, E: Foreign>(
    g: &'g Glue<E>,
    descriptor: Word<'g, E>,
    ty: Type,
    complaints: Complaints,
) -> Vec<Word<'g, E>> {
    let actual: Vec<Word<'g, E>> = (0..1 + 2 * ty.rank()).map(|place| descriptor.at(OFFSET + 8 * place)).collect();
    let (offset, (sizes, strides)) = (actual[0], actual[1..].split_at(ty.rank()));
    for (&size, &wanted) in sizes.iter().zip(ty.shape()) {
        g.return_if(if wanted == DYNAMIC { size.less(0) } else { size.is_not(wanted) }, || complaints.sizes);
    }
    let count = sizes.iter().fold(g.word(1), |count, &size| count * size);
    let (address, length) = if is_row_major(ty) {
        g.when(count.is_not(0), || {
            let mut dense = g.word(1);
            for (&size, &stride) in sizes.iter().zip(strides).rev() {
                g.return_if(g.choose(size.is(1), dense, stride).is_not(dense), || complaints.layout);
                dense = dense * size;
            }
        });
        (descriptor.at(ALIGNED) + offset * element_bytes(ty), count)
    } else {
        for (&found, wanted) in actual.iter().zip(declared_layout(ty)).filter(|pair| pair.1 != DYNAMIC) {
            g.return_if(found.is_not(wanted), || complaints.layout);
        }
        let reach =
            |end, (&size, &stride): (&Word<'g, E>, &Word<'g, E>)| (size - 1) * stride.apply(Primitive::Larger, 0) + end;
        (descriptor.at(ALIGNED), g.choose(count.is(0), 0, sizes.iter().zip(strides).fold(offset + 1, reach)))
    };
    let dynamic = actual.iter().zip(declared_layout(ty)).filter(|pair| pair.1 == DYNAMIC).map(|pair| *pair.0);
    [address, length * (element_bytes(ty) / scalar_size(ty) as i64)].into_iter().chain(dynamic).collect()
}

/// Fills the struct at `results`, and hands the blocks that they lie in to the caller.
fn write_results<'g, E: Foreign>(
    g: &'g Glue<E>,
    types: &[Type],
    slots: Word<'g, E>,
    results: Word<'g, E>,
    session: Word<'g, E>,
) {
    let (mut taken, mut end) = (0.., 0usize);
    let mut next = || slots.at(8 * taken.next().expect("the range has no end"));
    for &ty in types {
        let start = end.next_multiple_of(passed(ty).bytes());
        if !ty.is_shaped() {
            end = start + passed(ty).bytes();
            results.store(Int(8 * passed(ty).bytes() as u32), start, next());
            continue;
        }
        end = start + SIZES + 16 * ty.rank();
        let (descriptor, address, _length) = (results.field(start), next(), next());
        descriptor.set(ALLOCATED, memory::claim(g, session, address));
        descriptor.set(ALIGNED, address);
        for (place, number) in declared_layout(ty).enumerate() {
            descriptor.set(OFFSET + 8 * place, if number == DYNAMIC { next() } else { g.word(number) });
        }
        let mut dense = g.word(1);
        for d in (0..ty.rank()).rev().filter(|_| is_row_major(ty)) {
            descriptor.set(SIZES + 8 * (ty.rank() + d), dense);
            dense = dense * descriptor.at(SIZES + 8 * d);
        }
    }
}
