//! C's convention, symbols and atomics in Cranelift.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{
    AbiParam, ArgumentExtension, AtomicRmwOp, ExternalName, GlobalValueData, InstBuilder, Signature, UserExternalName,
    Value, types,
};
use cranelift_codegen::{MachReloc, RelocTarget};
use cranelift_entity::EntityRef;
use object::elf;

use super::{CraneliftEmitter, Isa, MEMORY, type_of};
use crate::emitter::{Atomic, CSignature, CType, Foreign, Relocation};

impl<'a> CraneliftEmitter<'a> {
    pub fn for_c(isa: &'a Isa, signature: CSignature<'_>) -> Self {
        Self::with_signature(isa, lower(isa, signature))
    }

    fn argument_to_c(&mut self, value: Value, parameter: AbiParam) -> Value {
        let is_narrow = parameter.extension != ArgumentExtension::None;
        if is_narrow { self.cursor().ins().ireduce(parameter.value_type, value) } else { value }
    }

    fn argument_from_c(&mut self, value: Value, parameter: AbiParam) -> Value {
        let is_narrow = parameter.extension != ArgumentExtension::None;
        if is_narrow { self.cursor().ins().sextend(types::I64, value) } else { value }
    }
}

fn lower(isa: &Isa, signature: CSignature<'_>) -> Signature {
    let parameter = |ty: CType| match ty {
        CType::Bool => AbiParam::new(types::I8).uext(),
        CType::Int(bits @ ..64) => AbiParam::new(types::Type::int(bits as u16).expect("C has the width")).sext(),
        _ => AbiParam::new(type_of(ty.kind())),
    };
    Signature {
        params: signature.parameters.iter().copied().map(parameter).collect(),
        returns: signature.result.map(parameter).into_iter().collect(),
        call_conv: isa.quick.default_call_conv(),
    }
}

impl Foreign for CraneliftEmitter<'_> {
    fn arguments(&mut self) -> Vec<Value> {
        let values = self.function.dfg.block_params(self.current).to_vec();
        let typed = values.into_iter().zip(self.function.signature.params.clone());
        typed.map(|(value, parameter)| self.argument_from_c(value, parameter)).collect()
    }

    fn symbol(&mut self, name: &str) -> Value {
        let reference =
            self.function.declare_imported_user_function(UserExternalName::new(0, self.symbols.len() as u32));
        self.symbols.push(name.to_owned());
        let name = ExternalName::User(reference);
        let symbol = GlobalValueData::Symbol { name, offset: 0.into(), colocated: false, tls: false };
        let symbol = self.function.create_global_value(symbol);
        self.cursor().ins().symbol_value(types::I64, symbol)
    }

    fn call_c(&mut self, name: &str, signature: CSignature<'_>, arguments: &[Value]) -> Option<Value> {
        let (signature, callee) = (lower(self.isa, signature), self.symbol(name));
        let typed = arguments.iter().zip(&signature.params);
        let arguments: Vec<Value> = typed.map(|(&value, &parameter)| self.argument_to_c(value, parameter)).collect();
        let (result, signature) = (signature.returns.first().copied(), self.function.import_signature(signature));
        let call = self.cursor().ins().call_indirect(signature, callee, &arguments);
        result.map(|result| self.argument_from_c(self.function.dfg.first_result(call), result))
    }

    fn atomic(&mut self, access: Atomic<Value>, address: Value) -> Value {
        let mut c = self.cursor();
        match access {
            Atomic::Load => c.ins().atomic_load(types::I64, MEMORY, address),
            Atomic::Swap(value) => c.ins().atomic_rmw(types::I64, MEMORY, AtomicRmwOp::Xchg, address, value),
            Atomic::Add(value) => c.ins().atomic_rmw(types::I64, MEMORY, AtomicRmwOp::Add, address, value),
            Atomic::Replace(old, new) => c.ins().atomic_cas(MEMORY, address, old, new),
        }
    }

    fn return_c(&mut self, result: Option<Value>) {
        let result = result.map(|value| self.argument_to_c(value, self.function.signature.returns[0]));
        self.cursor().ins().return_(result.as_slice());
    }
}

/// `None` for anything but the address of one of `symbols`, which is always taken from the global offset table.
pub(super) fn for_elf(relocation: &MachReloc, symbols: &[String]) -> Option<Relocation> {
    let RelocTarget::ExternalName(ExternalName::User(name)) = relocation.target else { return None };
    let kind = match relocation.kind {
        Reloc::X86GOTPCRel4 => elf::R_X86_64_GOTPCREL,
        Reloc::Aarch64AdrGotPage21 => elf::R_AARCH64_ADR_GOT_PAGE,
        Reloc::Aarch64Ld64GotLo12Nc => elf::R_AARCH64_LD64_GOT_LO12_NC,
        _ => return None,
    };
    let (offset, symbol) = (relocation.offset as usize, symbols[name.index()].clone());
    Some(Relocation { offset, kind, symbol, addend: relocation.addend })
}
