//! Random loops, branches and calls that pass tensors around, and vector code on tensors.

use super::views::Window;
use super::{Generator, Tensor, joined};
use crate::program::Kind;

impl Generator {
    /// Runs `build`, and takes the ops that it adds out of `@main`, as text. Inputs stay where they are.
    fn nested<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> (T, String) {
        let start = self.program.statements.len();
        let (made, mut text) = (build(self), String::new());
        for statement in self.program.statements.split_off(start) {
            match &statement.kind {
                Kind::Code { text: own, .. } => text += &format!("  {}\n", own.replace('\n', "\n  ")),
                Kind::Input { .. } => self.program.statements.push(statement),
            }
        }
        (made, text)
    }

    /// Some tensor of the type of `x` and no larger than `bound`, from `x` or from `others`.
    fn variation(&mut self, x: &Tensor, others: &[Tensor], bound: f64) -> Tensor {
        let source = self.pick(others);
        let changed = match self.random.u8(..4) {
            0 => source,
            1 if !x.sizes().contains(&0) => {
                let (value, indices) = (
                    self.scalar(x.element),
                    x.sizes().into_iter().map(|extent| self.random.usize(..extent)).collect::<Vec<_>>(),
                );
                let indices =
                    joined(self.shape_of(&indices).into_iter().map(|index| self.index(index)).collect::<Vec<_>>());
                // The new element depends on the old one, so that it shows if the update is made twice.
                let (element, name) = (x.element, &source.name);
                let update = match element.is_float() {
                    true => format!("negf %r_old : {element}"),
                    false => format!("addi %r_old, {value} : {element}"),
                };
                let text = format!(
                    "%r_old = tensor.extract {name}[{indices}] : $\n%r_new = arith.{update}\n%r = tensor.insert %r_new into {name}[{indices}] : $"
                );
                self.define(x.shape.clone(), element, bound, &text)
            }
            _ => Some(self.elementwise_on(source.clone(), true))
                .filter(|changed| changed.bound <= bound)
                .unwrap_or(source),
        };
        self.cast(&changed, &x.shape)
    }

    /// Two tensors of one type, which may be the same, and a bound for both.
    fn pair(&mut self) -> ([Tensor; 2], f64) {
        let x = self.operand(0..=3);
        let other = self.like(&x.sizes(), x.element);
        let bound = x.bound.max(other.bound).max(9.0);
        ([self.cast(&other, &x.shape), x], bound)
    }

    /// Carries two tensors, and may swap them or yield one twice.
    pub fn looped(&mut self) -> Option<Tensor> {
        let ([a, b], bound) = self.pair();
        let bounds = [0, self.pick(&[0, 1, 2, 3, 3]), 1];
        let [lower, upper, step]: [String; 3] =
            self.shape_of(&bounds).into_iter().map(|bound| self.index(bound)).collect::<Vec<_>>().try_into().ok()?;
        let (counter, carried) = (self.name(), [(); 2].map(|()| Tensor { name: self.name(), bound, ..a.clone() }));
        // Only the body uses this one, so the next trip is all that keeps it from being overwritten.
        let outer = self.filled(&a.sizes(), a.element);
        let outer = self.cast(&outer, &a.shape);
        let sources = [&carried[0], &carried[1], &carried[0], &carried[1], &a, &outer, &outer].map(Tensor::clone);
        let (yielded, body) = self.nested(|g| [(); 2].map(|()| g.variation(&a, &sources, bound).name));
        let names = if self.random.bool() { "%r, %r_other" } else { "%r_other, %r" };
        let text = format!(
            "{names} = scf.for {counter} = {lower} to {upper} step {step} iter_args({} = {}, {} = {}) -> ($, $) {{\n{body}  scf.yield {} : $, $\n}}",
            carried[0].name,
            a.name,
            carried[1].name,
            b.name,
            joined(yielded)
        );
        Some(self.define(a.shape, a.element, bound, &text))
    }

    /// A loop that writes one element on each trip, from others that it may have written before.
    pub fn along_a_row(&mut self) -> Option<Tensor> {
        let x = Some(self.operand(1..=2)).filter(|x| !x.sizes().contains(&0))?;
        let (sizes, element, other) = (x.sizes(), x.element, self.like(&x.sizes(), x.element));
        let length = sizes[sizes.len() - 1];
        let slack = self.pick(&[0, 1, 2, 4, 8, 17]).min(length - 1);
        let (counter, carried) = (self.name(), Tensor { name: self.name(), ..x.clone() });
        let bounds: Vec<String> =
            self.shape_of(&[0, length - slack, 1]).into_iter().map(|bound| self.index(bound)).collect();
        let (indices, body) = self.nested(|g| {
            [true, !g.one_in(6), !g.one_in(6)].map(|advances| {
                let mut starts: Vec<usize> = sizes.iter().map(|&size| g.random.usize(..size.min(2))).collect();
                starts[sizes.len() - 1] = g.pick(&[0, slack, slack / 2]);
                let mut indices: Vec<String> = g.shape_of(&starts).into_iter().map(|start| g.index(start)).collect();
                if let Some(last) = indices.last_mut().filter(|_| advances) {
                    *last = g.statement(
                        "index".into(),
                        &format!("%r = arith.addi {counter}, {last} : index"),
                        String::new(),
                    );
                }
                joined(indices)
            })
        });
        let op = if element.is_float() { "maximumf" } else { self.pick(&["addi", "xori", "subi"]) };
        let text = format!(
            "%r = scf.for {counter} = {} to {} step {} iter_args({own} = {}) -> $ {{\n{body}  \
             %r_a = tensor.extract {own}[{}] : $\n  %r_b = tensor.extract {}[{}] : {}\n  %r_c = arith.{op} %r_a, %r_b : {element}\n  \
             %r_next = tensor.insert %r_c into {own}[{}] : $\n  scf.yield %r_next : $\n}}",
            bounds[0],
            bounds[1],
            bounds[2],
            x.name,
            indices[1],
            other.name,
            indices[2],
            other.ty(),
            indices[0],
            own = carried.name
        );
        Some(self.define(x.shape, element, x.bound.max(other.bound), &text))
    }

    /// Each trip of a `scf.forall` writes one tile of rows, which it makes from the same tile of the shared output,
    /// or from any tile of a tensor outside. That tensor may be the output's first value.
    pub fn tiled(&mut self) -> Option<Tensor> {
        let ([a, b], bound) = self.pair();
        let rows = *a.sizes().first().filter(|_| !a.sizes().contains(&0))?;
        let height =
            self.pick(&(1..=rows).filter(|height| rows % height == 0 && rows / height <= 6).collect::<Vec<_>>());
        let (counter, shared) = (self.name(), Tensor { name: self.name(), bound, ..a.clone() });
        let shape = self.shape_of(&[&[height], &a.sizes()[1..]].concat());
        let sizes = joined(shape.iter().map(|&size| self.mixed(size)).collect::<Vec<_>>());
        let window = |g: &mut Self, formula: String| {
            let text = format!("%r = affine.apply affine_map<(i) -> ({formula})>({counter})");
            let (start, rest) = (g.statement("index".into(), &text, String::new()), shape.len() - 1);
            Window {
                lists: format!("[{start}{}] [{sizes}] [1{}]", ", 0".repeat(rest), ", 1".repeat(rest)),
                shape: shape.clone(),
            }
        };
        let (insertion, body) = self.nested(|g| {
            let (own, mirrored) =
                (window(g, format!("i * {height}")), window(g, format!("{} - i * {height}", rows - height)));
            let tiles = [(&shared, &own), (&a, &own), (&a, &mirrored), (&b, &mirrored)]
                .map(|(x, window)| g.slice_of(x, window));
            let tile = g.variation(&tiles[0], &tiles, bound);
            format!(
                "tensor.parallel_insert_slice {} into {}{} : {} into $",
                tile.name,
                shared.name,
                own.lists,
                tile.ty()
            )
        });
        let trips = self.size(rows / height);
        let text = format!(
            "%r = scf.forall ({counter}) in ({}) shared_outs({} = {}) -> $ {{\n{body}  scf.forall.in_parallel {{\n    {insertion}\n  }}\n}}",
            self.mixed(trips),
            shared.name,
            a.name
        );
        Some(self.define(a.shape, a.element, bound, &text))
    }

    pub fn branch(&mut self) -> Option<Tensor> {
        let ((pair, bound), taken) = (self.pair(), self.random.usize(..2));
        let (taken, x) = (self.index(super::Size { value: taken, is_dynamic: true }), pair[0].clone());
        let arms = [(); 2].map(|()| {
            let (yielded, body) = self.nested(|g| g.variation(&x, &pair, bound).name);
            format!("{{\n{body}  scf.yield {yielded} : $\n}}")
        });
        let text = format!(
            "%r_taken = arith.index_cast {taken} : index to i1\n%r = scf.if %r_taken -> $ {} else {}",
            arms[0], arms[1]
        );
        Some(self.define(x.shape, x.element, bound, &text))
    }

    /// Calls a function that stays one, and that updates one argument while it returns the other.
    pub fn call(&mut self) -> Option<Tensor> {
        let ([a, b], bound) = self.pair();
        let (ty, callee, element) = (a.ty(), self.name().replace('%', "@f"), a.element);
        let op = if element.is_float() { "maximumf" } else { "addi" };
        let returned = joined([(); 2].map(|()| self.pick(&["%x", "%y", "%z", "%z"])));
        let function = format!(
            "func.func private {callee}(%x: {ty}, %y: {ty}) -> ({ty}, {ty}) attributes {{no_inline}} {{\n  \
             %z = linalg.map ins(%y : {ty}) outs(%x : {ty}) (%p: {element}, %q: {element}) {{\n    %m = arith.{op} %p, %q : {element}\n    \
             linalg.yield %m : {element}\n  }}\n  return {returned} : {ty}, {ty}\n}}\n"
        );
        let text = format!("%r, %r_other = func.call {callee}({}, {}) : ({ty}, {ty}) -> ({ty}, {ty})", a.name, b.name);
        Some(Tensor { name: self.statement(ty, &text, function), bound, ..a })
    }

    /// A loop that gathers and scatters at offsets that lie evenly apart, and that it carries.
    pub fn strided(&mut self) -> Option<Tensor> {
        let x = Some(self.operand(1..=1)).filter(|x| !x.sizes().contains(&0))?;
        let (length, element, trips) = (x.sizes()[0] as i64, x.element, self.random.i64(0..3));
        let lanes = self.extent(length.min(33) as usize).max(1) as i64;
        let int = self.pick(&["i16", "i32", "i64", "index"]);
        let [data, offsets, mask] = [&element.to_string(), int, "i1"].map(|lane| format!("vector<{lanes}x{lane}>"));
        let ahead = self.random.i64(0..=(length - lanes) / 4);
        let [read, write] = ["read", "write"].map(|name| {
            let most = ((length - 1 - 2 * ahead) / (lanes - 1).max(1)).min(6);
            let stride = self.random.i64(-most..=most);
            let first = (1 - lanes) * stride.min(0);
            let constant = |lane: &dyn Fn(i64) -> i64| {
                format!("arith.constant dense<[{}]> : {offsets}", joined((0..lanes).map(lane)))
            };
            if int != "index" || stride < 0 {
                return format!("%r_{name} = {}", constant(&|lane| first + lane * stride));
            }
            let stride = self.index(super::Size { value: stride as usize, is_dynamic: true });
            format!(
                "%r_{name}_lanes = {}\n%r_{name}_by = vector.broadcast {stride} : index to {offsets}\n\
                 %r_{name} = arith.muli %r_{name}_by, %r_{name}_lanes : {offsets}",
                constant(&|lane| lane)
            )
        });
        let sizes = [0, 1, trips as usize, self.pick(&[lanes, lanes, lanes / 2]) as usize];
        let indices: Vec<String> = self.shape_of(&sizes).into_iter().map(|size| self.index(size)).collect();
        let ([zero, one, trips, active], padding) = (<[String; 4]>::try_from(indices).ok()?, self.scalar(element));
        let text = format!(
            "{read}\n{write}\n%r_ahead = arith.constant dense<{ahead}> : {offsets}\n\
             %r_mask = vector.create_mask {active} : {mask}\n%r_other = vector.broadcast {padding} : {element} to {data}\n\
             %r, %r_end = scf.for %r_i = {zero} to {trips} step {one} iter_args(%r_t = {}, %r_at = %r_read) -> ($, {offsets}) {{\n  \
             %r_x = vector.gather %r_t[{zero}] [%r_at], %r_mask, %r_other : $, {offsets}, {mask}, {data} into {data}\n  \
             %r_u = vector.scatter %r_t[{zero}] [%r_write], %r_mask, %r_x : $, {offsets}, {mask}, {data} -> $\n  \
             %r_next = arith.addi %r_at, %r_ahead : {offsets}\n  scf.yield %r_u, %r_next : $, {offsets}\n}}",
            x.name
        );
        Some(self.define(x.shape, element, x.bound.max(3.0), &text))
    }

    /// Reads a vector that may be masked, transposed or out of bounds, computes on it, and writes it elsewhere.
    pub fn vectors(&mut self) -> Option<Tensor> {
        let x = Some(self.operand(1..=3)).filter(|x| !x.sizes().contains(&0))?;
        let (rank, element) = (x.shape.len(), x.element);
        let axes: Vec<usize> = self.permutation(rank).into_iter().take(self.random.usize(1..=2)).collect();
        let sizes: Vec<usize> = (0..axes.len())
            .map(|d| if d + 1 == axes.len() { self.extent(33) } else { self.extent(3) }.max(1))
            .collect();
        let vector_of = |sizes: &[usize], element: &dyn std::fmt::Display| {
            format!("vector<{}x{element}>", joined(sizes).replace(", ", "x"))
        };
        let (vector, all) = (vector_of(&sizes, &element), joined((0..rank).map(|d| format!("d{d}"))));
        let map =
            format!("{{permutation_map = affine_map<({all}) -> ({})>}}", joined(axes.iter().map(|d| format!("d{d}"))));
        let mut in_tensor_order: Vec<(usize, usize)> = axes.iter().copied().zip(sizes.iter().copied()).collect();
        in_tensor_order.sort_unstable();
        let mask_sizes: Vec<usize> = in_tensor_order.into_iter().map(|entry| entry.1).collect();
        let below = |g: &mut Self, limits: &[usize]| {
            let values: Vec<usize> = limits.iter().map(|&limit| g.random.usize(..limit)).collect();
            joined(g.shape_of(&values).into_iter().map(|value| g.index(value)).collect::<Vec<_>>())
        };
        let [(from, read_mask), (to, write_mask)] = [(); 2].map(|()| {
            let (counts, ty) = (
                below(self, &mask_sizes.iter().map(|size| size + 2).collect::<Vec<_>>()),
                vector_of(&mask_sizes, &"i1"),
            );
            let mask = self.random.bool().then(|| {
                self.statement(ty.clone(), &format!("%r = vector.create_mask {counts} : {ty}"), String::new())
            });
            (below(self, &x.sizes()), mask.map_or(String::new(), |mask| format!(", {mask}")))
        });
        let padding = self.scalar(element);
        let op = if element.is_float() { "maximumf" } else { self.pick(&["addi", "muli", "xori", "minsi"]) };
        let computed = format!(
            "%r_splat = vector.broadcast {padding} : {element} to {vector}\n%r_new = arith.{op} %r_old, %r_splat : {vector}\n"
        );
        let text = format!(
            "%r_old = vector.transfer_read {name}[{from}], {padding}{read_mask} {map} : $, {vector}\n{computed}\
             %r = vector.transfer_write %r_new, {name}[{to}]{write_mask} {map} : {vector}, $",
            name = x.name
        );
        Some(self.define(x.shape, element, x.bound.max(3.0), &text))
    }
}
