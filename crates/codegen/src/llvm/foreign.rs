//! C's convention, symbols and atomics in LLVM IR.

use super::function::{LlvmEmitter, Reg, c_type, extension};
use super::global_name;
use crate::emitter::{Atomic, CSignature, CType, Foreign};

impl LlvmEmitter<'_> {
    fn argument_to_c(&mut self, value: Reg, ty: CType) -> Reg {
        self.cast(if ty == CType::Pointer { "inttoptr" } else { "trunc" }, value, c_type(ty))
    }

    fn argument_from_c(&mut self, value: Reg, ty: CType) -> Reg {
        self.cast(if ty == CType::Pointer { "ptrtoint" } else { "sext" }, value, self.ty(ty.kind()))
    }
}

impl Foreign for LlvmEmitter<'_> {
    fn arguments(&mut self) -> Vec<Reg> {
        self.parameters.clone().into_iter().map(|(ty, value)| self.argument_from_c(value, ty)).collect()
    }

    fn symbol(&mut self, name: &str) -> Reg {
        let pointer = self.literal("ptr".into(), global_name(name));
        self.argument_from_c(pointer, CType::Pointer)
    }

    fn call_c(&mut self, name: &str, signature: CSignature<'_>, arguments: &[Reg]) -> Option<Reg> {
        let CSignature { parameters, result } = signature;
        let types: Vec<String> = parameters.iter().map(|&ty| c_type(ty) + extension(Some(ty))).collect();
        let callee = format!("{} {} {}", extension(result), result.map_or("void".into(), c_type), global_name(name));
        self.declare(format!("declare{callee}({})", types.join(", ")));
        let mut list = Vec::new();
        for ((&argument, &ty), text) in arguments.iter().zip(parameters).zip(types) {
            let value = self.argument_to_c(argument, ty);
            list.push(format!("{text} {}", self.name(value)));
        }
        let call = format!("call{callee}({})", list.join(", "));
        let Some(ty) = result else {
            self.line(call);
            return None;
        };
        let value = self.value(c_type(ty), call);
        Some(self.argument_from_c(value, ty))
    }

    fn atomic(&mut self, access: Atomic<Reg>, address: Reg) -> Reg {
        let pointer = self.pointer_to(address);
        let pointer = self.typed(pointer);
        let instruction = match access {
            Atomic::Load => format!("load atomic i64, {pointer} seq_cst, align 8"),
            Atomic::Swap(value) => format!("atomicrmw xchg {pointer}, {} seq_cst", self.typed(value)),
            Atomic::Add(value) => format!("atomicrmw add {pointer}, {} seq_cst", self.typed(value)),
            Atomic::Replace(old, new) => {
                let exchange = format!("cmpxchg {pointer}, {}, {} seq_cst seq_cst", self.typed(old), self.typed(new));
                let pair = self.value("{ i64, i1 }".into(), exchange);
                format!("extractvalue {}, 0", self.typed(pair))
            }
        };
        self.value("i64".into(), instruction)
    }

    fn return_c(&mut self, result: Option<Reg>) {
        let result = result.zip(self.result).map(|(value, ty)| self.argument_to_c(value, ty));
        self.line(format!("ret {}", result.map_or("void".into(), |value| self.typed(value))));
    }
}
