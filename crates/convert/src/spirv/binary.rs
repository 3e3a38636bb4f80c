//! Writes a `spirv.module` in SPIR-V's binary form.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tilery_dialects::func;
use tilery_dialects::spirv::types::{Spirv, as_pointer};
use tilery_dialects::spirv::{self, Instruction, keywords::STORAGE_CLASS};
use tilery_ir::{Attr, Block, Diagnostic, Ir, Op, Signedness, Symbols, Type, TypeKind, Value};

use super::interface::{CAPABILITIES, capabilities};

type Id = u32;

const MAGIC: u32 = 0x0723_0203;
/// 1.3, which every driver of Vulkan 1.1 takes.
const VERSION: u32 = 0x0001_0300;
const BUILT_INS: &[(&str, u32)] = &[
    ("NumWorkgroups", 24),
    ("WorkgroupId", 26),
    ("LocalInvocationId", 27),
    ("GlobalInvocationId", 28),
    ("LocalInvocationIndex", 29),
    ("SubgroupSize", 36),
    ("NumSubgroups", 38),
    ("SubgroupId", 40),
    ("SubgroupLocalInvocationId", 41),
];

/// The opcodes that no op's declaration has.
mod code {
    pub const EXTENSION: u32 = 10;
    pub const IMPORT: u32 = 11;
    pub const EXTENDED: u32 = 12;
    pub const MEMORY_MODEL: u32 = 14;
    pub const ENTRY_POINT: u32 = 15;
    pub const EXECUTION_MODE: u32 = 16;
    pub const CAPABILITY: u32 = 17;
    pub const VOID: u32 = 19;
    pub const BOOL: u32 = 20;
    pub const INT: u32 = 21;
    pub const FLOAT: u32 = 22;
    pub const VECTOR: u32 = 23;
    pub const ARRAY: u32 = 28;
    pub const RUNTIME_ARRAY: u32 = 29;
    pub const STRUCT: u32 = 30;
    pub const POINTER: u32 = 32;
    pub const FUNCTION_TYPE: u32 = 33;
    pub const TRUE: u32 = 41;
    pub const FALSE: u32 = 42;
    pub const CONSTANT: u32 = 43;
    pub const COMPOSITE: u32 = 44;
    pub const FUNCTION: u32 = 54;
    pub const PARAMETER: u32 = 55;
    pub const FUNCTION_END: u32 = 56;
    pub const CALL: u32 = 57;
    pub const VARIABLE: u32 = 59;
    pub const DECORATE: u32 = 71;
    pub const DECORATE_MEMBER: u32 = 72;
    pub const BARRIER: u32 = 224;
    pub const PHI: u32 = 245;
    pub const LOOP_MERGE: u32 = 246;
    pub const SELECTION_MERGE: u32 = 247;
    pub const LABEL: u32 = 248;
    pub const BRANCH: u32 = 249;
    pub const BRANCH_CONDITIONAL: u32 = 250;
    pub const MATRIX: u32 = 4456;
    pub const MATRIX_LOAD: u32 = 4457;
    pub const MATRIX_STORE: u32 = 4458;
}

mod decoration {
    pub const BLOCK: u32 = 2;
    pub const ARRAY_STRIDE: u32 = 6;
    pub const BUILT_IN: u32 = 11;
    pub const BINDING: u32 = 33;
    pub const DESCRIPTOR_SET: u32 = 34;
    pub const OFFSET: u32 = 35;
    pub const NO_CONTRACTION: u32 = 42;
}

/// The memory operands that Vulkan's memory model needs for a barrier to order an access.
const NON_PRIVATE: u32 = 0x20;
/// What a barrier needs besides in that model.
const AVAILABLE_AND_VISIBLE: u32 = 0x6000;

/// The module's words. It declares the capabilities that it uses, whatever its `vce_triple` says.
pub fn serialize(ir: &Ir, module: spirv::Module) -> Result<Vec<u32>, Diagnostic> {
    let needed = capabilities(ir, module);
    let has_vulkan_model = needed.contains(&"VulkanMemoryModel");
    let mut writer = Writer {
        ir,
        symbols: Symbols::of(ir, module.op),
        has_vulkan_model,
        out: Sections::default(),
        ids: Ids::default(),
    };
    let glsl = writer.ids.of(Named::Glsl);
    ir.children(module.op).try_for_each(|op| writer.top_level(op))?;
    let mut words = vec![MAGIC, VERSION, 0, writer.ids.count + 1, 0];
    let rows = CAPABILITIES.iter().filter(|row| needed.contains(&row.0));
    rows.clone().for_each(|row| push(&mut words, code::CAPABILITY, &[row.1]));
    for extension in rows.map(|row| row.2).filter(|name| !name.is_empty()).collect::<BTreeSet<_>>() {
        push(&mut words, code::EXTENSION, &string(extension));
    }
    push(&mut words, code::IMPORT, &[vec![glsl], string("GLSL.std.450")].concat());
    let model = if has_vulkan_model { 3 } else { module.memory_model(ir).case() };
    push(&mut words, code::MEMORY_MODEL, &[module.addressing_model(ir).case(), model]);
    let Sections { entries, modes, decorations, globals, functions, .. } = writer.out;
    Ok([words, entries, modes, decorations, globals, functions].concat())
}

fn push(words: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | opcode);
    words.extend(operands);
}

/// With a zero byte after it, and padded to whole words.
fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(text.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fn literals(list: Option<&Attr>) -> Vec<u32> {
    list.and_then(Attr::to_ints).unwrap_or_default().into_iter().map(|number| number as u32).collect()
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Named {
    Glsl,
    Value(Value),
    Block(Block),
    Symbol(Op),
    Type(Type),
    Constant(Attr),
}

#[derive(Default)]
struct Ids {
    known: FxHashMap<Named, Id>,
    count: u32,
}

impl Ids {
    fn of(&mut self, named: Named) -> Id {
        *self.known.entry(named).or_insert_with(|| {
            self.count += 1;
            self.count
        })
    }
}

#[derive(Default)]
struct Sections {
    entries: Vec<u32>,
    modes: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    functions: Vec<u32>,
    /// The function being written: its variables, and each labelled block with its instructions.
    variables: Vec<u32>,
    blocks: Vec<(Block, Vec<u32>)>,
    /// For each block argument, pairs of a value and the label from which it comes.
    incoming: FxHashMap<Value, Vec<Id>>,
}

struct Writer<'a> {
    ir: &'a Ir,
    symbols: Symbols,
    has_vulkan_model: bool,
    out: Sections,
    ids: Ids,
}

impl Writer<'_> {
    fn symbol(&mut self, user: Op, name: &Attr) -> Result<Id, Diagnostic> {
        let target = name.as_symbol().and_then(|name| self.symbols.get(name));
        Ok(self.ids.of(Named::Symbol(target.ok_or_else(|| self.ir.error(user, format!("finds no {name}")))?)))
    }

    fn value(&mut self, value: Value) -> Id {
        self.ids.of(Named::Value(value))
    }

    fn decorate(&mut self, operands: &[u32]) {
        push(&mut self.out.decorations, code::DECORATE, operands);
    }

    fn ty(&mut self, ty: Type, user: Op) -> Result<Id, Diagnostic> {
        // Signed and unsigned integers differ in no instruction.
        let ty = match ty.element().kind() {
            TypeKind::Int(bits, Signedness::Signed | Signedness::Unsigned) => ty.with_element(Type::int(*bits)),
            _ => ty,
        };
        if let Some(&id) = self.ids.known.get(&Named::Type(ty)) {
            return Ok(id);
        }
        let parts = Spirv::of(ty);
        // One type may be spelled in several ways.
        if let Some(spelled) = parts.as_ref().map(Spirv::ty).filter(|&spelled| spelled != ty) {
            return self.ty(spelled, user);
        }
        let id = self.ids.of(Named::Type(ty));
        let (opcode, operands) = match (ty.kind(), parts) {
            (TypeKind::None, _) => (code::VOID, vec![]),
            (TypeKind::Int(1, _), _) => (code::BOOL, vec![]),
            (TypeKind::Int(bits @ (8 | 16 | 32 | 64), _), _) => (code::INT, vec![*bits, 0]),
            (TypeKind::Float(kind), _) if [Type::F16, Type::F32, Type::F64].contains(&ty) => {
                (code::FLOAT, vec![kind.bits()])
            }
            (TypeKind::Vector { shape, element, .. }, _) if shape.len() == 1 => {
                (code::VECTOR, vec![self.ty(*element, user)?, shape[0] as u32])
            }
            (TypeKind::Function { inputs, results }, _) => {
                let types = [results.first().unwrap_or(&Type::NONE)].into_iter().chain(inputs);
                (code::FUNCTION_TYPE, types.map(|&ty| self.ty(ty, user)).collect::<Result<_, _>>()?)
            }
            (_, Some(Spirv::Pointer { pointee, class })) => {
                (code::POINTER, vec![STORAGE_CLASS.value_of(class).unwrap_or(0), self.ty(pointee, user)?])
            }
            (_, Some(Spirv::Array { length, element, stride })) => {
                stride.into_iter().for_each(|stride| self.decorate(&[id, decoration::ARRAY_STRIDE, stride as u32]));
                let element = self.ty(element, user)?;
                match length {
                    Some(length) => (code::ARRAY, vec![element, self.number(length, user)?]),
                    None => (code::RUNTIME_ARRAY, vec![element]),
                }
            }
            (_, Some(Spirv::Struct(members))) => {
                for (number, offset) in (0..).zip(&members).filter_map(|(number, member)| Some((number, member.1?))) {
                    push(
                        &mut self.out.decorations,
                        code::DECORATE_MEMBER,
                        &[id, number, decoration::OFFSET, offset as u32],
                    );
                }
                if members.first().is_some_and(|member| member.1.is_some()) {
                    self.decorate(&[id, decoration::BLOCK]);
                }
                (code::STRUCT, members.iter().map(|member| self.ty(member.0, user)).collect::<Result<_, _>>()?)
            }
            (_, Some(Spirv::Matrix { shape: [rows, columns], element, role })) => {
                const SUBGROUP: i64 = 3;
                let element = self.ty(element, user);
                let numbers = [SUBGROUP, rows, columns, role as i64].map(|number| self.number(number, user));
                (code::MATRIX, [element].into_iter().chain(numbers).collect::<Result<_, _>>()?)
            }
            _ => return Err(self.ir.error(user, format!("uses {ty}, which cannot be written in SPIR-V"))),
        };
        push(&mut self.out.globals, opcode, &[vec![id], operands].concat());
        Ok(id)
    }

    fn number(&mut self, number: i64, user: Op) -> Result<Id, Diagnostic> {
        self.constant(&Attr::integer(number, Type::I32), user)
    }

    fn constant(&mut self, attr: &Attr, user: Op) -> Result<Id, Diagnostic> {
        if let Some(&id) = self.ids.known.get(&Named::Constant(attr.clone())) {
            return Ok(id);
        }
        let ty = attr.value_type().expect("the verifier saw a typed constant");
        let (opcode, operands) = match (attr.as_elements(), attr.as_bits().unwrap_or(0)) {
            (Some(elements), _) => {
                let lanes = (0..elements.len()).filter_map(|lane| elements.get(lane));
                (code::COMPOSITE, lanes.map(|lane| self.constant(&lane, user)).collect::<Result<_, _>>()?)
            }
            (None, bits) if ty == Type::I1 => (if bits == 0 { code::FALSE } else { code::TRUE }, vec![]),
            (None, bits) if ty.bits() == Some(64) => (code::CONSTANT, vec![bits as u32, (bits >> 32) as u32]),
            (None, bits) => (code::CONSTANT, vec![bits as u32]),
        };
        let head = [self.ty(ty, user)?, self.ids.of(Named::Constant(attr.clone()))];
        push(&mut self.out.globals, opcode, &[&head[..], &operands].concat());
        Ok(head[1])
    }

    fn top_level(&mut self, op: Op) -> Result<(), Diagnostic> {
        let ir = self.ir;
        if let Some(variable) = ir.get::<spirv::GlobalVariable>(op) {
            let (ty, id) = (variable.r#type(ir).ty(), self.ids.of(Named::Symbol(op)));
            let class = as_pointer(ty).and_then(|pointer| STORAGE_CLASS.value_of(pointer.1)).unwrap_or(0);
            let ty = self.ty(ty, op)?;
            push(&mut self.out.globals, code::VARIABLE, &[ty, id, class]);
            for (kind, number) in
                [(decoration::DESCRIPTOR_SET, variable.descriptor_set(ir)), (decoration::BINDING, variable.binding(ir))]
            {
                number.into_iter().for_each(|number| self.decorate(&[id, kind, number.int() as u32]));
            }
            if let Some(name) = variable.built_in(ir) {
                let row = BUILT_INS.iter().find(|row| name.as_str() == Some(row.0));
                self.decorate(&[
                    id,
                    decoration::BUILT_IN,
                    row.ok_or_else(|| ir.error(op, "is no built-in of compute shaders"))?.1,
                ]);
            }
        } else if let Some(entry) = ir.get::<spirv::EntryPoint>(op) {
            let mut operands = vec![entry.execution_model(ir).case(), self.symbol(op, entry.r#fn(ir))?];
            operands.extend(string(entry.r#fn(ir).symbol_name()));
            for variable in entry.interface(ir).items() {
                operands.push(self.symbol(op, variable)?);
            }
            push(&mut self.out.entries, code::ENTRY_POINT, &operands);
        } else if let Some(mode) = ir.get::<spirv::ExecutionMode>(op) {
            let head = vec![self.symbol(op, mode.r#fn(ir))?, mode.execution_mode(ir).case()];
            push(&mut self.out.modes, code::EXECUTION_MODE, &[head, literals(Some(mode.values(ir)))].concat());
        } else {
            let function = ir.get::<spirv::Func>(op).filter(|function| ir.entry(function.body(ir)).is_some());
            self.function(function.ok_or_else(|| ir.error(op, "cannot be written in SPIR-V"))?)?;
        }
        Ok(())
    }

    fn function(&mut self, function: spirv::Func) -> Result<(), Diagnostic> {
        let (ir, op) = (self.ir, function.op);
        let result = self.ty(func::Func { op }.result_types(ir).first().copied().unwrap_or(Type::NONE), op)?;
        let head = [
            result,
            self.ids.of(Named::Symbol(op)),
            function.function_control(ir).case(),
            self.ty(function.function_type(ir).ty(), op)?,
        ];
        let mut words = Vec::new();
        push(&mut words, code::FUNCTION, &head);
        for &parameter in ir.arguments(ir.body(op)) {
            push(&mut words, code::PARAMETER, &[self.ty(ir.type_of(parameter), op)?, self.value(parameter)]);
        }
        for &block in ir.blocks(function.body(ir)) {
            self.out.blocks.push((block, Vec::new()));
            ir.ops(block).try_for_each(|op| self.op(op))?;
        }
        for (number, (block, instructions)) in std::mem::take(&mut self.out.blocks).into_iter().enumerate() {
            push(&mut words, code::LABEL, &[self.ids.of(Named::Block(block))]);
            words.append(&mut self.out.variables);
            for &argument in ir.arguments(block).iter().filter(|_| number > 0) {
                let head = vec![self.ty(ir.type_of(argument), op)?, self.value(argument)];
                push(&mut words, code::PHI, &[head, self.out.incoming.remove(&argument).unwrap_or_default()].concat());
            }
            words.extend(instructions);
        }
        push(&mut words, code::FUNCTION_END, &[]);
        self.out.functions.extend(words);
        Ok(())
    }

    fn emit(&mut self, opcode: u32, operands: &[u32]) {
        push(&mut self.out.blocks.last_mut().expect("a function has a block").1, opcode, operands);
    }

    /// A construct's first block goes on in the current one, and what follows the construct goes on in its last.
    fn construct(&mut self, op: Op) -> Result<(), Diagnostic> {
        let (ir, blocks) = (self.ir, self.ir.blocks(self.ir.regions(op)[0]));
        let [latch, merge] = [2, 1].map(|back| blocks[blocks.len() - back]);
        let control = ir.attr(op, ir.def(op).attrs[0].name).map_or(0, Attr::case);
        for (number, &block) in blocks.iter().enumerate() {
            self.out.blocks.extend((number > 0).then(|| (block, Vec::new())));
            for inner in ir.ops(block) {
                if ir.next_op(inner).is_none() && number == usize::from(ir.is(op, &spirv::Loop)) {
                    let merge = self.ids.of(Named::Block(merge));
                    match number {
                        0 => self.emit(code::SELECTION_MERGE, &[merge, control]),
                        _ => {
                            let latch = self.ids.of(Named::Block(latch));
                            self.emit(code::LOOP_MERGE, &[merge, latch, control]);
                        }
                    }
                }
                self.op(inner)?;
            }
        }
        Ok(())
    }

    fn branch(&mut self, op: Op) {
        let ir = self.ir;
        let here = self.out.blocks.last().expect("a function has a block").0;
        let here = self.ids.of(Named::Block(here));
        let is_plain = ir.is(op, &spirv::Branch);
        let mut operands = if is_plain { Vec::new() } else { vec![self.value(ir.operands(op)[0])] };
        for (index, &target) in ir.successors(op).iter().enumerate() {
            for (&argument, &value) in
                ir.arguments(target).iter().zip(&ir.operands(op)[ir.successor_operands(op, index)])
            {
                let value = self.value(value);
                self.out.incoming.entry(argument).or_default().extend([value, here]);
            }
            operands.push(self.ids.of(Named::Block(target)));
        }
        self.emit(if is_plain { code::BRANCH } else { code::BRANCH_CONDITIONAL }, &operands);
    }

    fn op(&mut self, op: Op) -> Result<(), Diagnostic> {
        let ir = self.ir;
        let attr = |name: &str| ir.attr(op, name).expect("a verified op has its attributes");
        let same = match ir.name(op) {
            "spirv.mlir.loop" | "spirv.mlir.selection" => return self.construct(op),
            "spirv.Branch" | "spirv.BranchConditional" => {
                self.branch(op);
                return Ok(());
            }
            "spirv.Constant" => vec![self.constant(attr("value"), op)?],
            "spirv.mlir.addressof" => vec![self.symbol(op, attr("variable"))?],
            "spirv.mlir.merge" => ir.operands(op).iter().map(|&value| self.value(value)).collect(),
            _ => return self.instruction(op),
        };
        let owner = ir.parent_op(op).filter(|_| ir.is(op, &spirv::Merge)).unwrap_or(op);
        self.ids.known.extend(ir.results(owner).iter().map(|&result| Named::Value(result)).zip(same));
        Ok(())
    }

    fn instruction(&mut self, op: Op) -> Result<(), Diagnostic> {
        let ir = self.ir;
        let case = |name: &str| ir.attr(op, name).map_or(0, Attr::case);
        let mut head = Vec::new();
        if let Some(&result) = ir.results(op).first() {
            head = vec![self.ty(ir.type_of(result), op)?, self.value(result)];
            if ir.attr(op, "no_contraction").is_some() {
                self.decorate(&[head[1], decoration::NO_CONTRACTION]);
            }
        }
        let mut operands: Vec<Id> = ir.operands(op).iter().map(|&value| self.value(value)).collect();
        let opcode = match (ir.def(op).interface(), ir.name(op)) {
            (Some(&Instruction::Core(opcode)), _) => opcode,
            (Some(&Instruction::Glsl(number)), _) => {
                head.extend([self.ids.of(Named::Glsl), number]);
                code::EXTENDED
            }
            (_, "spirv.Variable") => {
                push(&mut self.out.variables, code::VARIABLE, &[head[0], head[1], case("storage_class")]);
                return Ok(());
            }
            (_, "spirv.FunctionCall") => {
                if head.is_empty() {
                    head = vec![self.ty(Type::NONE, op)?, self.ids.of(Named::Symbol(op))];
                }
                head.push(self.symbol(op, spirv::FunctionCall { op }.callee(ir))?);
                code::CALL
            }
            (_, "spirv.ControlBarrier") => {
                let semantics =
                    case("memory_semantics") | if self.has_vulkan_model { AVAILABLE_AND_VISIBLE } else { 0 };
                for number in [case("execution_scope"), case("memory_scope"), semantics] {
                    operands.push(self.number(number.into(), op)?);
                }
                code::BARRIER
            }
            (_, "spirv.KHR.CooperativeMatrixLoad" | "spirv.KHR.CooperativeMatrixStore") => {
                operands.insert(operands.len() - 1, self.number(case("matrix_layout").into(), op)?);
                if head.is_empty() { code::MATRIX_STORE } else { code::MATRIX_LOAD }
            }
            _ => return Err(ir.error(op, "cannot be written in SPIR-V")),
        };
        operands.extend(literals(ir.attr(op, "indices").or(ir.attr(op, "components"))));
        operands.extend(ir.attr(op, "matrix_operands").map(Attr::case));
        if self.has_vulkan_model && ir.def(op).operands.first().is_some_and(|group| group.name == "pointer") {
            let class = as_pointer(ir.type_of(ir.operands(op)[0])).map(|pointer| pointer.1);
            operands.extend(matches!(class, Some("Workgroup" | "StorageBuffer")).then_some(NON_PRIVATE));
        }
        self.emit(opcode, &[head, operands].concat());
        Ok(())
    }
}
