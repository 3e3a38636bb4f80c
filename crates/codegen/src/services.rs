//! The Rust functions that compiled code calls.

use std::time::{SystemTime, UNIX_EPOCH};

use tilery_dialects::scalar::{self, ScalarOp};
use tilery_ir::Type;
use tilery_ir::attr::zero_extend;
use tilery_runtime::{Context, Function, Status, services};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Allocate,
    Free,
    Copy,
    Parallel,
    /// `[&ScalarOp, count, operands..] -> [result]`, for the ops that a back end lacks.
    Evaluate,
    /// `[&Type, bits]`
    PrintScalar,
    /// `[address, length]`
    PrintText,
    /// `[] -> [seconds]`
    Clock,
}

impl Service {
    /// The service that a program gets by declaring a function of this name.
    pub fn named(name: &str) -> Option<Service> {
        (name == "rtclock").then_some(Service::Clock)
    }

    pub fn function(self) -> Function {
        match self {
            Service::Allocate => services::allocate,
            Service::Free => services::free,
            Service::Copy => services::copy,
            Service::Parallel => services::parallel,
            Service::Evaluate => evaluate,
            Service::PrintScalar => print_scalar,
            Service::PrintText => print_text,
            Service::Clock => clock,
        }
    }
}

unsafe extern "C" fn evaluate(_: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
    // SAFETY: the caller fills all these slots, and the first with an address from the executable's table.
    let (op, words) =
        unsafe { (&*(*slots as *const ScalarOp), std::slice::from_raw_parts(slots.add(2), *slots.add(1) as usize)) };
    let operands: [u128; 3] = std::array::from_fn(|place| words.get(place).map_or(0, |&word| word.into()));
    // A fault was either checked for before, or is in a lane that nobody uses.
    let result = op.eval(&operands[..words.len()]).unwrap_or(0);
    // SAFETY: as above.
    unsafe { *slots = result as u64 };
    0
}

unsafe extern "C" fn print_scalar(context: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
    // SAFETY: the caller fills both slots, and the first with an address from the executable's table.
    let (ty, bits) = unsafe { (*(*slots as *const Type), *slots.add(1)) };
    context.call.print(scalar::format(zero_extend(bits.into(), ty.bits().unwrap_or(64)), ty).as_bytes());
    0
}

unsafe extern "C" fn print_text(context: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
    // SAFETY: the caller passes a text from the executable's table, and its length.
    context.call.print(unsafe { std::slice::from_raw_parts(*slots as *const u8, *slots.add(1) as usize) });
    0
}

unsafe extern "C" fn clock(_: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
    let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    // SAFETY: a frame always has room for some slots.
    unsafe { *slots = seconds.to_bits() };
    0
}
