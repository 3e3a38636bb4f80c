//! Random linalg ops.

use tilery::Type;

use super::bodies::Body;
use super::{Generator, Tensor, exact_limit, joined};

/// A tensor and its indexing map's results.
type Read = (Tensor, Vec<String>);

/// How many more points than a tensor has elements an iteration space may have.
const MOST_REUSE: usize = 13;

fn dims(loops: impl IntoIterator<Item = usize>) -> Vec<String> {
    loops.into_iter().map(|d| format!("d{d}")).collect()
}

impl Generator {
    /// `fill` gets a body whose values are the inputs' elements; the output's is `%out`. It returns what is yielded.
    fn generic(
        &mut self,
        reduces: &[bool],
        inputs: &[Read],
        output: Read,
        fill: impl FnOnce(&mut Self, &mut Body) -> (String, f64),
    ) -> Tensor {
        let values = inputs.iter().enumerate().map(|(number, input)| (format!("%in{number}"), input.0.bound)).collect();
        let mut body = Body { text: String::new(), element: output.0.element, values };
        let (yielded, bound) = fill(self, &mut body);
        let all = joined(dims(0..reduces.len()));
        let maps =
            joined(inputs.iter().chain([&output]).map(|read| format!("affine_map<({all}) -> ({})>", joined(&read.1))));
        let kinds = joined(reduces.iter().map(|&reduces| if reduces { "\"reduction\"" } else { "\"parallel\"" }));
        let (names, types) =
            (joined(inputs.iter().map(|read| &read.0.name)), joined(inputs.iter().map(|read| read.0.ty())));
        let ins = if inputs.is_empty() { String::new() } else { format!("ins({names} : {types}) ") };
        let arguments: String =
            inputs.iter().enumerate().map(|(number, read)| format!("%in{number}: {}, ", read.0.element)).collect();
        let (out, element) = (output.0.typed(), output.0.element);
        let text = format!(
            "%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}\n    {ins}outs({out}) {{\n\
             ^bb0({arguments}%out: {element}):\n{}  linalg.yield {yielded} : {element}\n}} -> $",
            body.text
        );
        self.define(output.0.shape, element, bound, &text)
    }

    /// A tensor that is read along these loops of an iteration space of `sizes`.
    fn read_along(&mut self, loops: &[usize], sizes: &[usize], element: Type) -> Read {
        (self.like(&loops.iter().map(|&d| sizes[d]).collect::<Vec<_>>(), element), dims(loops.iter().copied()))
    }

    fn empty_along(&mut self, loops: &[usize], sizes: &[usize], element: Type) -> Read {
        (self.empty(&loops.iter().map(|&d| sizes[d]).collect::<Vec<_>>(), element), dims(loops.iter().copied()))
    }

    fn order(&mut self, loops: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut loops: Vec<usize> = loops.into_iter().collect();
        if self.one_in(3) {
            self.random.shuffle(&mut loops);
        }
        loops
    }

    /// What a reduction starts from: mostly a fill.
    fn initial(&mut self, loops: &[usize], sizes: &[usize], element: Type) -> Read {
        let own: Vec<usize> = loops.iter().map(|&d| sizes[d]).collect();
        (
            if self.one_in(4) { self.fresh(&own, element) } else { self.filled(&own, element) },
            dims(loops.iter().copied()),
        )
    }

    pub fn elementwise(&mut self) -> Option<Tensor> {
        let x = self.operand(0..=4);
        Some(self.elementwise_on(x, false))
    }

    /// With `keeps_axes`, the result has the sizes of `x`.
    pub fn elementwise_on(&mut self, x: Tensor, keeps_axes: bool) -> Tensor {
        let (sizes, element, rank) = (x.sizes(), x.element, x.shape.len());
        let mut inputs = Vec::new();
        for _ in 0..self.random.usize(..3) {
            let is_whole = self.random.bool();
            let kept: Vec<usize> = (0..rank).filter(|_| is_whole || self.random.bool()).collect();
            let loops = self.order(kept);
            let mut read = self.read_along(&loops, &sizes, element);
            if let Some(&d) = loops.first().filter(|&&d| sizes[d] > 0 && self.one_in(6)) {
                read.1[0] = self.pick(&[
                    format!("{} - d{d}", sizes[d] - 1),
                    format!("d{d} floordiv 2"),
                    format!("d{d} mod 3"),
                    "0".into(),
                ]);
            }
            inputs.push(read);
        }
        inputs.push((x, dims(0..rank)));
        let (loops, reads_output) =
            (if keeps_axes { (0..rank).collect() } else { self.order(0..rank) }, self.one_in(5));
        let output = if reads_output {
            self.read_along(&loops, &sizes, element)
        } else {
            self.empty_along(&loops, &sizes, element)
        };
        let old = reads_output.then(|| ("%out".to_owned(), output.0.bound));
        self.generic(&vec![false; rank], &inputs, output, |g, body| {
            body.values.splice(0..0, old);
            g.compute(body, rank);
            body.last()
        })
    }

    /// A few ops with the constants that folds look for, and nothing after them that could hide a wrong sign.
    pub fn near_identity(&mut self) -> Option<Tensor> {
        let x = self.operand(1..=4);
        let loops: Vec<usize> = (0..x.shape.len()).collect();
        let output = self.empty_along(&loops, &x.sizes(), x.element);
        Some(self.generic(&vec![false; loops.len()], &[(x, dims(loops.iter().copied()))], output, |g, body| {
            (0..g.random.usize(1..4)).for_each(|_| g.with_neutral(body));
            body.last()
        }))
    }

    pub fn conversion(&mut self) -> Option<Tensor> {
        let (x, to) = (self.operand(0..=4), self.pick(&self.types.clone()));
        let (from, loops): (Type, Vec<usize>) = (x.element, (0..x.shape.len()).collect());
        let output = self.empty_along(&loops, &x.sizes(), to);
        Some(self.generic(&vec![false; loops.len()], &[(x, dims(loops.iter().copied()))], output, |g, body| {
            body.element = from;
            let small = match (from.is_float(), to.is_float()) {
                (true, _) if to == Type::I1 => {
                    let zero = body.constant(0);
                    return (body.add(&format!("arith.cmpf ogt, %in0, {zero} : $")), 0.0);
                }
                (true, _) => body.clamped("%in0"),
                (false, true) => {
                    let three = body.constant(3);
                    body.add(&format!("arith.andi %in0, {three} : $"))
                }
                (false, false) => "%in0".into(),
            };
            // A NaN has no integer, and the poison would spread to conditions.
            let number = match from.is_float() && !to.is_float() {
                true => {
                    let one = body.constant(-3);
                    body.add(&format!("arith.maxnumf {small}, {one} : $"))
                }
                false => small,
            };
            body.element = to;
            (g.convert(body, &number, from), 3.0)
        }))
    }

    fn reduce(&mut self, x: Tensor, reduces: &[bool], kept: &[usize]) -> Tensor {
        let (sizes, element) = (x.sizes(), x.element);
        let count = (0..sizes.len()).filter(|&d| reduces[d]).map(|d| sizes[d]).product();
        let output = self.initial(kept, &sizes, element);
        self.generic(reduces, &[(x, dims(0..sizes.len()))], output, |g, body| {
            if g.one_in(3) {
                g.compute(body, sizes.len());
            }
            let (value, bound) = body.last();
            let (op, bound) = g.combiner(element, count, bound);
            (body.add(&format!("arith.{op} %out, {value} : $")), bound)
        })
    }

    pub fn reduction(&mut self) -> Option<Tensor> {
        let x = self.operand(1..=4);
        let always = self.random.usize(..x.shape.len());
        let reduces: Vec<bool> = (0..x.shape.len()).map(|d| d == always || self.one_in(4)).collect();
        let kept = self.order((0..reduces.len()).filter(|&d| !reduces[d]));
        Some(self.reduce(x, &reduces, &kept))
    }

    /// Reduces along one axis and combines the result with each element again, as a softmax does.
    pub fn row_chain(&mut self) -> Option<Tensor> {
        let mut x = self.operand(1..=4);
        let (sizes, all): (Vec<usize>, Vec<usize>) = (x.sizes(), (0..x.shape.len()).collect());
        let axis = if self.one_in(3) { self.pick(&all) } else { all.len() - 1 };
        let (reduces, kept): (Vec<bool>, Vec<usize>) =
            (all.iter().map(|&d| d == axis).collect(), all.iter().copied().filter(|&d| d != axis).collect());
        for _ in 0..self.random.usize(1..=2) {
            let (row, output) = (self.reduce(x.clone(), &reduces, &kept), self.empty_along(&all, &sizes, x.element));
            let inputs = [(row, dims(kept.iter().copied())), (x, dims(0..all.len()))];
            x = self.generic(&vec![false; all.len()], &inputs, output, |g, body| {
                let (predicate, (row, bound)) =
                    (if body.element.is_float() { "cmpf olt" } else { "cmpi slt" }, body.values[0].clone());
                let (is_less, one) = (body.add(&format!("arith.{predicate}, %in1, {row} : $")), body.constant(1));
                let picked = body.add(&format!("arith.select {is_less}, {one}, %in1 : $"));
                body.values.push((picked, bound.max(body.values[1].1).max(1.0)));
                g.compute(body, 0);
                body.last()
            });
        }
        Some(x)
    }

    fn multiply_and_add(
        &mut self,
        reduces: &[bool],
        inputs: [Read; 2],
        mut output: Read,
        count: usize,
    ) -> Option<Tensor> {
        // Half of the narrow products add up in 32 bits.
        let narrow = output.0.element;
        if narrow.bits() < Some(32) && self.random.bool() {
            output.0 = self.filled(&output.0.sizes(), if narrow.is_float() { Type::F32 } else { Type::I32 });
        }
        let has_zero_points = !narrow.is_float() && self.random.bool();
        let (bound, suffix) = (
            inputs[0].0.bound * inputs[1].0.bound * count as f64 + 3.0,
            if output.0.element.is_float() { 'f' } else { 'i' },
        );
        (bound <= exact_limit(output.0.element)).then(|| {
            self.generic(reduces, &inputs, output, |g, body| {
                let factors = joined(["%in0", "%in1"].map(|factor| {
                    let wide = g.convert(body, factor, narrow);
                    if !has_zero_points || g.one_in(3) {
                        return wide;
                    }
                    let zero_point = body.constant(g.random.i64(-3..=3));
                    body.add(&format!("arith.subi {wide}, {zero_point} : $"))
                }));
                let product = body.add(&format!("arith.mul{suffix} {factors} : $"));
                (body.add(&format!("arith.add{suffix} %out, {product} : $")), bound)
            })
        })
    }

    /// Each axis of the first operand is a batch, a row or a reduction, and the second adds columns.
    pub fn contraction(&mut self) -> Option<Tensor> {
        // Bytes are multiplied in fours.
        let words = [self.extent(8), self.pick(&[4, 8, 20])];
        let x = if self.one_in(8) { self.fresh(&words, Type::I8) } else { self.operand(1..=3) };
        let (mut sizes, element, rank) = (x.sizes(), x.element, x.shape.len());
        let summed = if self.one_in(3) { self.random.usize(..rank) } else { rank - 1 };
        let mut reduces: Vec<bool> = (0..rank).map(|d| d == summed || self.one_in(8)).collect();
        let shared: Vec<usize> =
            (0..rank).filter(|&d| reduces[d] || (d == 0 && rank == 3 && self.random.bool())).collect();
        let kept: usize = (0..rank).filter(|&d| !reduces[d]).map(|d| sizes[d].max(1)).product();
        sizes.push(self.extent(
            (MOST_REUSE * self.most_elements / sizes.iter().product::<usize>().max(1)).min(self.most_elements / kept),
        ));
        reduces.push(false);
        let (second, result) =
            (self.order(shared.into_iter().chain([rank])), self.order((0..=rank).filter(|&d| !reduces[d])));
        let mut inputs = [(x, dims(0..rank)), self.read_along(&second, &sizes, element)];
        inputs.rotate_left(self.random.usize(..2));
        let (output, count) =
            (self.initial(&result, &sizes, element), (0..rank).filter(|&d| reduces[d]).map(|d| sizes[d]).product());
        self.multiply_and_add(&reduces, inputs, output, count)
    }

    /// A convolution, a depthwise convolution or a pooling, of a padded image in either layout.
    pub fn convolution(&mut self) -> Option<Tensor> {
        let (channel, is_dense, is_common) = (self.pick(&[0, 2]), !self.one_in(3), self.random.bool());
        let mut image = [(); 3].map(|()| self.pick(&[2, 4, 4, 6, 7]));
        image[channel] = self.pick(&[2, 3, 4]);
        let x = if is_common && !self.one_in(3) { self.fresh(&image, self.element) } else { self.operand(3..=3) };
        let x = if self.one_in(4) { self.spread(&x, |axis| axis != channel).unwrap_or(x) } else { x };
        let x = if self.random.bool() { self.pad_axes(x, |axis| axis != channel) } else { x };
        // The loops: the image's three axes, the output channel, and the window's two axes.
        let (mut sizes, element, mut indices) = (x.sizes(), x.element, dims(0..3));
        sizes.push(if is_dense { self.extent(if is_common { 17 } else { 48 }) } else { 1 });
        for axis in (0..3).filter(|&axis| axis != channel) {
            let (window, stride, dilation) = if is_common && sizes[axis] > 3 {
                (3, 1, 1)
            } else {
                (self.random.usize(1..=3), self.pick(&[1, 1, 2, 3]), self.pick(&[1, 1, 1, 2]))
            };
            indices[axis] = format!("d{axis} * {stride} + d{} * {dilation}", sizes.len());
            sizes[axis] = sizes[axis].checked_sub((window - 1) * dilation + 1)? / stride + 1;
            sizes[axis] -= sizes[axis] % 2 * usize::from(is_common && sizes[axis] > 1);
            sizes.push(window);
        }
        let reduces: Vec<bool> = (0..6).map(|d| d > 3 || d == if is_dense { channel } else { 3 }).collect();
        let result: Vec<usize> = (0..3).map(|d| if d == channel && is_dense { 3 } else { d }).collect();
        let count = (0..6).filter(|&d| reduces[d]).map(|d| sizes[d]).product();
        let most = self.most_elements.max(if is_common { 250 } else { 0 });
        if sizes.iter().product::<usize>() > MOST_REUSE * most
            || result.iter().map(|&d| sizes[d]).product::<usize>() > most
        {
            return None;
        }
        let weights = self.order([3, channel, 4, 5]);
        let (inputs, output) =
            ([(x, indices), self.read_along(&weights, &sizes, element)], self.initial(&result, &sizes, element));
        if is_dense || self.random.bool() {
            // Winograd's transforms make larger numbers, with two more bits of fraction.
            let margin = if element.bits() < Some(32) { 1 } else { 64 };
            return self.multiply_and_add(&reduces, inputs, output, count * margin);
        }
        let (op, bound) = self.combiner(element, count, inputs[0].0.bound);
        Some(
            self.generic(&reduces, &inputs, output, |_, body| (body.add(&format!("arith.{op} %out, %in0 : $")), bound)),
        )
    }

    /// Puts a filler between the elements, as a transposed convolution does.
    fn spread(&mut self, x: &Tensor, is_spread: impl Fn(usize) -> bool) -> Option<Tensor> {
        let sizes = Some(x.sizes()).filter(|sizes| !sizes.contains(&0) && sizes.iter().product::<usize>() < 80)?;
        let (starts, steps): (Vec<usize>, Vec<usize>) = (0..sizes.len())
            .map(|axis| if is_spread(axis) { (self.random.usize(..3), self.pick(&[1, 2, 2, 3])) } else { (0, 1) })
            .unzip();
        let whole: Vec<usize> = (0..sizes.len()).map(|axis| starts[axis] + sizes[axis] * steps[axis]).collect();
        let (x, filled) = (
            self.cast(x, &sizes.iter().map(|&value| super::Size { value, is_dynamic: false }).collect::<Vec<_>>()),
            self.filled(&whole, x.element),
        );
        let lists = [starts, sizes, steps].map(|list| format!("[{}]", joined(list))).join(" ");
        let text = format!("%r = tensor.insert_slice {} into {}{lists} : {} into $", x.name, filled.name, x.ty());
        Some(self.define(filled.shape, x.element, x.bound.max(3.0), &text))
    }

    /// Resizes or pads along one axis, with indices that are computed from positions and then clamped or reflected.
    pub fn resampling(&mut self) -> Option<Tensor> {
        let table = Some(self.operand(2..=2)).filter(|table| !table.sizes().contains(&0))?;
        let (axis, mut sizes) = (self.pick(&[0, 1, 1]), table.sizes());
        let (last, scale) = (sizes[axis] - 1, self.pick(&[0.25, 0.3, 0.5, 0.5, 1.0, 1.0, 2.0]));
        sizes[axis] = (sizes[axis] as f64 / scale) as usize + self.random.usize(..7);
        (sizes[0] * sizes[1] <= 2 * self.most_elements).then_some(())?;
        let (shift, reflects) = (self.random.u8(..7), self.random.bool());
        let position = |body: &mut Body, d: usize| {
            let steps = [
                format!("linalg.index {d} : index"),
                "arith.index_cast @ : index to i64".into(),
                "arith.sitofp @ : i64 to f32".into(),
                format!("arith.mulf @, {} : f32", body.add(&format!("arith.constant {scale:.2} : f32"))),
                "arith.fptosi @ : f32 to i64".into(),
                format!("arith.subi @, {} : i64", body.add(&format!("arith.constant {} : i64", shift / 2))),
                if reflects {
                    "math.absi @ : i64".into()
                } else {
                    format!("arith.maxsi @, {} : i64", body.add("arith.constant 0 : i64"))
                },
                format!("arith.minsi @, {} : i64", body.add(&format!("arith.constant {last} : i64"))),
            ];
            steps.iter().fold(String::new(), |value, step: &String| body.add(&step.replace('@', &value)))
        };
        let mut picks = Vec::new();
        if self.random.bool() {
            let output = self.empty_along(&[0], &[sizes[axis]], Type::I64);
            picks.push((self.generic(&[false], &[], output, |_, body| (position(body, 0), 0.0)), dims([axis])));
        }
        let output = self.empty_along(&[0, 1], &sizes, table.element);
        Some(self.generic(&[false; 2], &picks, output, |_, body| {
            let pick = if picks.is_empty() { position(body, axis) } else { "%in0".into() };
            let mut indices = [
                body.add(&format!("arith.index_cast {pick} : i64 to index")),
                body.add(&format!("linalg.index {} : index", 1 - axis)),
            ];
            indices.rotate_left(axis);
            (body.add(&format!("tensor.extract {}[{}] : {}", table.name, joined(indices), table.ty())), table.bound)
        }))
    }

    /// Scales each element by a small number that a few steps make of one of its positions.
    pub fn weighted(&mut self) -> Option<Tensor> {
        let x =
            Some(self.operand(2..=3)).filter(|x| x.bound * 3.0 < exact_limit(x.element) && x.element != Type::I1)?;
        let (all, axis): (Vec<usize>, _) = ((0..x.shape.len()).collect(), self.random.usize(..x.shape.len()));
        let (output, bound) = (self.empty_along(&all, &x.sizes(), x.element), 3.0 * x.bound);
        let (convert, multiply) = if x.element.is_float() { ("sitofp", "mulf") } else { ("trunci", "muli") };
        Some(self.generic(&vec![false; all.len()], &[(x.clone(), dims(all))], output, |_, body| {
            let three = body.add("arith.constant 3 : i64");
            let steps = [
                format!("linalg.index {axis} : index"),
                "arith.index_cast @ : index to i64".into(),
                "arith.muli @, @ : i64".into(),
                format!("arith.shrui @, {three} : i64"),
                format!("arith.andi @, {three} : i64"),
                if x.element == Type::I64 {
                    "math.absi @ : i64".into()
                } else {
                    format!("arith.{convert} @ : i64 to $")
                },
                format!("arith.{multiply} @, %in0 : $"),
            ];
            (steps.iter().fold(String::new(), |value, step: &String| body.add(&step.replace('@', &value))), bound)
        }))
    }

    /// Looks up rows or elements of a table by data.
    pub fn gather(&mut self) -> Option<Tensor> {
        let table = Some(self.operand(2..=2)).filter(|table| !table.sizes().contains(&0))?;
        let (axis, mut sizes) = (self.random.usize(..2), table.sizes());
        let length = std::mem::replace(&mut sizes[axis], 0);
        sizes[axis] = self.extent(self.most_elements / sizes[1 - axis]);
        let loops = if self.random.bool() { vec![axis] } else { vec![0, 1] };
        let (picks, output) =
            (self.read_along(&loops, &sizes, Type::I64), self.empty_along(&[0, 1], &sizes, table.element));
        Some(self.generic(&[false; 2], &[picks], output, |_, body| {
            let length = body.add(&format!("arith.constant {length} : i64"));
            let pick = body.add(&format!("arith.remui %in0, {length} : i64"));
            let mut indices = [
                body.add(&format!("arith.index_cast {pick} : i64 to index")),
                body.add(&format!("linalg.index {} : index", 1 - axis)),
            ];
            indices.rotate_left(axis);
            (body.add(&format!("tensor.extract {}[{}] : {}", table.name, joined(indices), table.ty())), table.bound)
        }))
    }
}
