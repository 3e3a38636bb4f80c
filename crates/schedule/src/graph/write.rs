//! Makes a kernel of each piece of work, and puts launches in place of the graph's ops.

use rustc_hash::FxHashMap;
use tilery_dialects::shaped::{self, SizeVar};
use tilery_dialects::{arith, indices, tensor};
use tilery_ir::{Attr, Builder, Elements, IndexExpr, Ir, Loc, Type, Value};

use super::work::Work;
use super::{Graph, Source};
use crate::kernel::{Kernel, Scratch};
use crate::launch::Launch;
use crate::nest::{Index, Nest, TensorId, Var};
use crate::{Options, Preparation, Schedule};

/// `sources` has an entry for each piece of work, or none.
pub fn write(
    ir: &mut Ir,
    graph: &Graph,
    work: Vec<Work>,
    sources: Vec<Vec<Loc>>,
    options: &Options,
    schedule: &mut Schedule,
) {
    let mut writer = Writer { graph, options, schedule, values: FxHashMap::default(), prepared: FxHashMap::default() };
    let (mut replaced, mut sources) = (Vec::new(), sources.into_iter());
    for work in work {
        let mut b = Builder::before(ir, work.anchor);
        for id in writer.launch(&mut b, work, sources.next()) {
            if let Some(old) = graph.tensors[id].escapes_as {
                let (new, ty) = (writer.value(&mut b, id), b.type_of(old));
                replaced.push((old, shaped::cast(&mut b, new, ty)));
            }
        }
    }
    replaced.into_iter().for_each(|(old, new)| ir.replace_uses(old, new));
    for &op in graph.ops.iter().rev() {
        if ir.results(op).iter().all(|&result| ir.is_unused(result)) {
            ir.erase_op(op);
        }
    }
}

struct Writer<'a> {
    graph: &'a Graph,
    options: &'a Options,
    schedule: &'a mut Schedule,
    /// The results of the launches so far.
    values: FxHashMap<TensorId, Value>,
    prepared: FxHashMap<TensorId, Elements>,
}

/// What a kernel's buffers and parameters are in the graph.
#[derive(Default)]
struct Binding {
    inputs: Vec<TensorId>,
    outputs: Vec<TensorId>,
    /// The number after the graph's last parameter stands for `start`.
    params: Vec<usize>,
    /// For each output, the input that it may overwrite in place, or -1.
    shares: Vec<i64>,
    /// Where an update's part starts. As a parameter, it lets updates of equal parts share a kernel.
    start: i64,
}

fn place_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Writer<'_> {
    /// Returns the tensors that the work leaves behind.
    fn launch(&mut self, b: &mut Builder<'_>, work: Work, sources: Option<Vec<Loc>>) -> Vec<TensorId> {
        let (kernel, binding) = self.kernel(b, work);
        let (number, tasks) = self.schedule.add_kernel(kernel, b.loc, &self.options.machine);
        if let Source::Prepared = self.graph.tensors[binding.outputs[0]].source {
            let inputs = binding.inputs.iter().map(|&input| self.elements(input)).collect();
            let output = Elements::external(
                self.stored_type(binding.outputs[0]),
                format!("prepared_{}", self.schedule.preparations.len()),
                b.loc,
            );
            let tasks = tasks.as_constant().expect("only static work is prepared") as usize;
            self.prepared.insert(binding.outputs[0], output.clone());
            self.schedule.preparations.push(Preparation { kernel: number, tasks, inputs, output });
            return binding.outputs;
        }
        self.schedule.sources.extend(sources.map(|sources| (number, sources)));
        let mut inputs: Vec<Value> = binding.inputs.iter().map(|&input| self.value(b, input)).collect();
        let param = |&param: &usize| {
            if param == self.graph.params.len() {
                arith::index_constant(b, binding.start)
            } else {
                self.param(b, param)
            }
        };
        let params: Vec<Value> = binding.params.iter().map(param).collect();
        let tasks = tasks
            .substitute(&mut |var| if let Var::Param(param) = var { IndexExpr::var(params[param]) } else { 0.into() });
        inputs.extend(params);
        inputs.push(indices::build(b, &tasks));
        let outputs: Vec<Value> = binding.outputs.iter().map(|&output| self.destination(b, output)).collect();
        let keeps: Vec<i64> = binding
            .outputs
            .iter()
            .map(|&output| matches!(self.graph.tensors[output].source, Source::Updated(_)).into())
            .collect();
        let results: Vec<Type> = b.types_of(&outputs).into_iter().filter(|ty| ty.is_tensor()).collect();
        let state = Launch::on(&inputs, &outputs).results(&results).attr("kernel", Attr::i64(number as i64));
        let launch =
            b.create(state.attr("keeps", Attr::i64_array(&keeps)).attr("shares", Attr::i64_array(&binding.shares)));
        self.values.extend(binding.outputs.iter().copied().zip(b.results(launch).iter().copied()));
        binding.outputs
    }

    fn kernel(&self, ir: &Ir, Work { rows, by_rows, mut nests, scratch, .. }: Work) -> (Kernel, Binding) {
        let (tensors, mut binding) = (&self.graph.tensors, Binding::default());
        let is_scratch = |id: &TensorId| scratch.iter().any(|entry| entry.0 == *id);
        for id in nests.iter().map(|nest| nest.store.tensor).filter(|id| !is_scratch(id)) {
            place_of(&mut binding.outputs, id);
        }
        let read = nests.iter().flat_map(Nest::loads).map(|load| load.1.tensor);
        for id in read.filter(|id| !is_scratch(id) && !binding.outputs.contains(id)) {
            place_of(&mut binding.inputs, id);
        }
        binding.shares = binding.outputs.iter().map(|&output| self.shared_input(&nests[0], &binding, output)).collect();
        let mut buffers: Vec<TensorId> =
            binding.inputs.iter().chain(&binding.outputs).copied().chain(scratch.iter().map(|entry| entry.0)).collect();
        for access in nests.iter_mut().flat_map(Nest::accesses_mut) {
            access.tensor = place_of(&mut buffers, access.tensor);
        }
        if let Source::Updated(_) = tensors[binding.outputs[0]].source {
            binding.start = nests[0].store.offset().constant_part();
            nests[0].store.indices[0] += Index::var(Var::Param(self.graph.params.len())) - binding.start;
        }
        let mut kernel = Kernel {
            buffers: buffers[..buffers.len() - scratch.len()].iter().map(|&id| tensors[id].element).collect(),
            scratch: scratch
                .iter()
                .map(|(id, shape)| Scratch {
                    element: tensors[*id].element,
                    length: shape.iter().filter_map(Index::as_constant).product(),
                })
                .collect(),
            params: Vec::new(),
            rows,
            by_rows,
            nests,
        };
        kernel.renumber_params(&mut |param| place_of(&mut binding.params, param));
        let type_of = |&param: &usize| {
            if let Some(&SizeVar::Index(value)) = self.graph.params.get(param) {
                ir.type_of(value)
            } else {
                Type::INDEX
            }
        };
        kernel.params = binding.params.iter().map(type_of).collect();
        (kernel, binding)
    }

    fn shared_input(&self, nest: &Nest, binding: &Binding, output: TensorId) -> i64 {
        let Source::Updated(old) = self.graph.tensors[output].source else { return -1 };
        let is_safe = nest.updates_in_place(old);
        binding.inputs.iter().position(|&input| input == old).filter(|_| is_safe).map_or(-1, |place| place as i64)
    }

    fn elements(&self, id: TensorId) -> Elements {
        if let Source::Constant(elements) = &self.graph.tensors[id].source {
            elements.clone()
        } else {
            self.prepared[&id].clone()
        }
    }

    fn value(&self, b: &mut Builder<'_>, id: TensorId) -> Value {
        match self.graph.tensors[id].source {
            Source::Value(value) => value,
            Source::Constant(_) | Source::Prepared => arith::constant(b, Attr::Elements(self.elements(id))),
            _ => self.values[&id],
        }
    }

    fn param(&self, b: &mut Builder<'_>, param: usize) -> Value {
        match self.graph.params[param] {
            SizeVar::Index(value) => value,
            SizeVar::Dim(value, d) => shaped::dim(b, value, d),
        }
    }

    fn stored_type(&self, id: TensorId) -> Type {
        let shape: Vec<i64> =
            self.graph.tensors[id].shape.iter().map(|size| size.as_constant().unwrap_or(tilery_ir::DYNAMIC)).collect();
        Type::tensor(&shape, self.graph.tensors[id].element)
    }

    fn destination(&self, b: &mut Builder<'_>, id: TensorId) -> Value {
        let tensor = &self.graph.tensors[id];
        if let Source::Updated(old) = tensor.source {
            return self.value(b, old);
        }
        let mut host = |var| if let Var::Param(param) = var { IndexExpr::var(self.param(b, param)) } else { 0.into() };
        let sizes: Vec<IndexExpr> = tensor.shape.iter().map(|size| size.substitute(&mut host)).collect();
        tensor::empty(b, &sizes, tensor.element)
    }
}
