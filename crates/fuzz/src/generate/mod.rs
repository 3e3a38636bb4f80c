//! Builds a random valid program, one tensor after another.

mod bodies;
mod control;
mod structured;
mod views;

use fastrand::Rng;
use tilery::Type;
use tilery_ir::Attr;

use crate::program::{Kind, Program, Statement};

/// The most elements of a tensor, by chance. The interpreter is slow, so most programs are small.
const SIZE_LIMITS: [usize; 16] = [40, 40, 40, 40, 120, 120, 120, 120, 120, 120, 300, 300, 300, 300, 800, 3000];

pub fn generate(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    let types = [
        Type::F32,
        Type::F32,
        Type::F32,
        Type::F32,
        Type::F64,
        Type::F16,
        Type::BF16,
        Type::I32,
        Type::I64,
        Type::I8,
        Type::I8,
        Type::I16,
        Type::I1,
        Type::int(5),
        Type::int(40),
    ];
    let (element, dynamic_share, has_specials) =
        (types[random.usize(..types.len())], [0, 0, 20, 70][random.usize(..4)], random.u8(..4) == 0);
    let most_elements = SIZE_LIMITS[random.usize(..SIZE_LIMITS.len())];
    let mut g = Generator {
        random,
        program: Program::default(),
        tensors: Vec::new(),
        names: 0,
        types: types.into(),
        element,
        dynamic_share,
        has_specials,
        most_elements,
    };
    let steps: [fn(&mut Generator) -> Option<Tensor>; 28] = [
        Generator::elementwise,
        Generator::elementwise,
        Generator::elementwise,
        Generator::near_identity,
        Generator::conversion,
        Generator::reduction,
        Generator::row_chain,
        Generator::contraction,
        Generator::contraction,
        Generator::convolution,
        Generator::convolution,
        Generator::gather,
        Generator::weighted,
        Generator::resampling,
        Generator::concatenation,
        Generator::transpose,
        Generator::reshape,
        Generator::pad,
        Generator::slice,
        Generator::insertion,
        Generator::looped,
        Generator::looped,
        Generator::along_a_row,
        Generator::tiled,
        Generator::branch,
        Generator::call,
        Generator::vectors,
        Generator::strided,
    ];
    let wanted = g.random.usize(1..9);
    while g.tensors.len() < wanted {
        let step = g.pick(&steps);
        let made = step(&mut g);
        g.tensors.extend(made);
    }
    let last = g.tensors.len() - 1;
    let returned = g.tensors.iter().enumerate().filter(|(number, _)| *number == last || g.random.u8(..4) == 0);
    g.program.results = returned.map(|(_, tensor)| (tensor.name.clone(), tensor.ty())).collect();
    g.program
}

pub struct Generator {
    random: Rng,
    program: Program,
    /// The results of the steps so far.
    tensors: Vec<Tensor>,
    names: usize,
    types: Vec<Type>,
    element: Type,
    /// Out of a hundred sizes, how many the types leave open.
    dynamic_share: u8,
    has_specials: bool,
    most_elements: usize,
}

#[derive(Clone)]
pub struct Tensor {
    name: String,
    shape: Vec<Size>,
    element: Type,
    /// No finite float in it is larger.
    bound: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    value: usize,
    is_dynamic: bool,
}

impl Tensor {
    fn ty(&self) -> String {
        tensor_type(&self.shape, self.element)
    }

    /// `%name : type`
    fn typed(&self) -> String {
        format!("{} : {}", self.name, self.ty())
    }

    fn sizes(&self) -> Vec<usize> {
        self.shape.iter().map(|size| size.value).collect()
    }
}

fn tensor_type(shape: &[Size], element: Type) -> String {
    let sizes: String =
        shape.iter().map(|size| if size.is_dynamic { "?x".to_owned() } else { format!("{}x", size.value) }).collect();
    format!("tensor<{sizes}{element}>")
}

fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The largest integer up to which floats of this type are exact.
fn exact_limit(element: Type) -> f64 {
    element.float_kind().map_or(f64::INFINITY, |kind| 2f64.powi(kind.mantissa_bits() as i32))
}

impl Generator {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())].clone()
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.random.u8(..count) == 0
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..length).collect();
        self.random.shuffle(&mut order);
        order
    }

    /// Sizes around the multiples of a vector's lanes, primes, and now and then nothing.
    fn extent(&mut self, most: usize) -> usize {
        let sizes = [1, 1, 2, 3, 4, 5, 6, 7, 8, 12, 13, 15, 16, 17, 24, 31, 32, 33, 48, 64, 67, 96, 128, 130, 257, 320];
        let fitting = sizes.partition_point(|&size| size <= most.max(1));
        if self.one_in(60) { 0 } else { self.pick(&sizes[..fitting]) }
    }

    fn size(&mut self, value: usize) -> Size {
        Size { value, is_dynamic: self.random.u8(..100) < self.dynamic_share }
    }

    fn shape_of(&mut self, sizes: &[usize]) -> Vec<Size> {
        sizes.iter().map(|&value| self.size(value)).collect()
    }

    fn random_bits(&mut self, element: Type) -> u128 {
        let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
        match element.float_kind() {
            Some(kind) if self.has_specials && self.one_in(40) => kind.encode(self.pick(&specials)),
            Some(kind) if self.one_in(10) => kind.encode(-0.0),
            Some(kind) => kind.encode(self.random.i8(-3..=3).into()),
            None => Attr::integer(if self.one_in(8) { self.random.i64(..) } else { self.random.i64(-4..=4) }, element)
                .as_bits()
                .unwrap_or(0),
        }
    }

    /// Adds `text`, in which `%r` is the new value.
    fn statement(&mut self, ty: String, text: &str, function: String) -> String {
        let name = self.name();
        let kind = Kind::Code { text: text.replace("%r", &name), function };
        self.program.statements.push(Statement { name: name.clone(), ty, kind });
        name
    }

    /// Adds an op; `$` in its text is the type of its result.
    fn define(&mut self, shape: Vec<Size>, element: Type, bound: f64, text: &str) -> Tensor {
        let ty = tensor_type(&shape, element);
        Tensor { name: self.statement(ty.clone(), &text.replace('$', &ty), String::new()), shape, element, bound }
    }

    fn input(&mut self, ty: String, shape: Vec<usize>, element: Type, bits: Vec<u128>) -> String {
        let name = self.name();
        self.program.statements.push(Statement { name: name.clone(), ty, kind: Kind::Input { shape, element, bits } });
        name
    }

    /// An index that the compiler can see only if it is not dynamic.
    fn index(&mut self, size: Size) -> String {
        match size.is_dynamic {
            true => self.input("index".into(), Vec::new(), Type::INDEX, vec![size.value as u128]),
            false => {
                self.statement("index".into(), &format!("%r = arith.constant {} : index", size.value), String::new())
            }
        }
    }

    /// An entry of a list such as `[%a, 3]`.
    fn mixed(&mut self, size: Size) -> String {
        if size.is_dynamic { self.index(size) } else { size.value.to_string() }
    }

    fn scalar(&mut self, element: Type) -> String {
        let attr = Attr::from_bits(self.random_bits(element), element);
        self.statement(element.to_string(), &format!("%r = arith.constant {attr}"), String::new())
    }

    /// A new argument or constant.
    fn fresh(&mut self, sizes: &[usize], element: Type) -> Tensor {
        let bits: Vec<u128> = (0..sizes.iter().product()).map(|_| self.random_bits(element)).collect();
        if self.one_in(3) {
            let ty = Type::tensor(&sizes.iter().map(|&size| size as i64).collect::<Vec<_>>(), element);
            let attr = Attr::Elements(tilery_ir::Elements::from_bits(ty, bits));
            return self.define(
                sizes.iter().map(|&value| Size { value, is_dynamic: false }).collect(),
                element,
                3.0,
                &format!("%r = arith.constant {attr}"),
            );
        }
        let shape = self.shape_of(sizes);
        Tensor {
            name: self.input(tensor_type(&shape, element), sizes.to_vec(), element, bits),
            shape,
            element,
            bound: 3.0,
        }
    }

    /// An earlier tensor of these sizes if there is one, most of the time.
    fn like(&mut self, sizes: &[usize], element: Type) -> Tensor {
        let found: Vec<Tensor> = self
            .tensors
            .iter()
            .filter(|tensor| tensor.sizes() == sizes && tensor.element == element)
            .cloned()
            .collect();
        if found.is_empty() || self.one_in(3) { self.fresh(sizes, element) } else { self.pick(&found) }
    }

    /// Mostly the latest tensor whose rank is in `ranks`, so that steps form chains.
    fn operand(&mut self, ranks: std::ops::RangeInclusive<usize>) -> Tensor {
        let found: Vec<Tensor> =
            self.tensors.iter().filter(|tensor| ranks.contains(&tensor.shape.len())).cloned().collect();
        match found.last() {
            Some(last) if !self.one_in(4) => last.clone(),
            Some(_) if !self.one_in(4) => self.pick(&found),
            _ => {
                let mut sizes = Vec::new();
                for _ in 0..self.random.usize(ranks) {
                    sizes.push(self.extent(self.most_elements / sizes.iter().product::<usize>().max(1) / 2));
                }
                self.random.shuffle(&mut sizes);
                self.fresh(&sizes, self.element)
            }
        }
    }

    fn empty(&mut self, sizes: &[usize], element: Type) -> Tensor {
        let shape = self.shape_of(sizes);
        let dynamic =
            joined(shape.iter().filter(|size| size.is_dynamic).map(|&size| self.index(size)).collect::<Vec<_>>());
        self.define(shape, element, 0.0, &format!("%r = tensor.empty({dynamic}) : $"))
    }

    fn filled(&mut self, sizes: &[usize], element: Type) -> Tensor {
        let (value, empty) = (self.scalar(element), self.empty(sizes, element));
        self.define(
            empty.shape.clone(),
            element,
            3.0,
            &format!("%r = linalg.fill ins({value} : {element}) outs({}) -> $", empty.typed()),
        )
    }

    /// `tensor` under another type of the same sizes.
    fn cast(&mut self, tensor: &Tensor, shape: &[Size]) -> Tensor {
        match tensor.shape == shape {
            true => tensor.clone(),
            false => self.define(
                shape.to_vec(),
                tensor.element,
                tensor.bound,
                &format!("%r = tensor.cast {} to $", tensor.typed()),
            ),
        }
    }
}
