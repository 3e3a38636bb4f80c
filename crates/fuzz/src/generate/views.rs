//! Random ops that move or rename elements.

use super::{Generator, Size, Tensor, joined};

/// The three lists of a slice as text, and its shape.
pub struct Window {
    pub lists: String,
    pub shape: Vec<Size>,
}

impl Generator {
    pub fn transpose(&mut self) -> Option<Tensor> {
        let x = self.operand(2..=4);
        let order = self.permutation(x.shape.len());
        let shape: Vec<Size> = order.iter().map(|&axis| x.shape[axis]).collect();
        let empty = self.empty(&shape.iter().map(|size| size.value).collect::<Vec<_>>(), x.element);
        let out = self.cast(&empty, &shape).typed();
        Some(self.define(
            shape,
            x.element,
            x.bound,
            &format!("%r = linalg.transpose ins({}) outs({out}) permutation = [{}]", x.typed(), joined(order)),
        ))
    }

    /// Merges two neighbouring axes, or splits one.
    pub fn reshape(&mut self) -> Option<Tensor> {
        let x = self.operand(1..=4);
        let (rank, axis, mut shape) = (x.shape.len(), self.random.usize(..x.shape.len()), x.shape.clone());
        let groups = |rank: usize| {
            joined((0..rank).map(|d| {
                if d == axis { format!("[{d}, {}]", d + 1) } else { format!("[{}]", d + usize::from(d > axis)) }
            }))
        };
        if axis + 1 < rank && self.random.bool() {
            let inner = shape.remove(axis + 1);
            shape[axis] =
                Size { value: shape[axis].value * inner.value, is_dynamic: shape[axis].is_dynamic || inner.is_dynamic };
            return Some(self.define(
                shape,
                x.element,
                x.bound,
                &format!("%r = tensor.collapse_shape {} [{}] : {} into $", x.name, groups(rank - 1), x.ty()),
            ));
        }
        let Size { value, is_dynamic } = shape[axis];
        let factor = self.pick(&(1..=value.max(1)).filter(|factor| value % factor == 0).collect::<Vec<_>>());
        let mut parts = [
            Size { value: value / factor, is_dynamic },
            Size { value: factor, is_dynamic: is_dynamic && self.one_in(4) },
        ];
        parts.rotate_left(self.random.usize(..2));
        shape.splice(axis..=axis, parts);
        let sizes = joined(shape.iter().map(|&size| self.mixed(size)).collect::<Vec<_>>());
        let text = format!(
            "%r = tensor.expand_shape {} [{}] output_shape [{sizes}] : {} into $",
            x.name,
            groups(rank),
            x.ty()
        );
        (rank < 5).then(|| self.define(shape, x.element, x.bound, &text))
    }

    pub fn pad(&mut self) -> Option<Tensor> {
        let x = self.operand(1..=4);
        (x.sizes().iter().map(|size| size + 2).product::<usize>() <= self.most_elements)
            .then(|| self.pad_axes(x, |_| true))
    }

    pub fn pad_axes(&mut self, x: Tensor, is_padded: impl Fn(usize) -> bool) -> Tensor {
        let (mut shape, mut lists) = (x.shape.clone(), [Vec::new(), Vec::new()]);
        for (axis, size) in shape.iter_mut().enumerate() {
            for list in &mut lists {
                let amount = self.random.usize(..=if is_padded(axis) { 2 } else { 0 });
                let amount = self.size(amount);
                *size = Size { value: size.value + amount.value, is_dynamic: size.is_dynamic || amount.is_dynamic };
                list.push(self.mixed(amount));
            }
        }
        let (value, arguments, [low, high]) = (
            self.scalar(x.element),
            joined((0..shape.len()).map(|axis| format!("%p{axis}: index"))),
            lists.map(joined),
        );
        let text = format!(
            "%r = tensor.pad {} low[{low}] high[{high}] {{\n^bb0({arguments}):\n  tensor.yield {value} : {}\n}} : {} to $",
            x.name,
            x.element,
            x.ty()
        );
        self.define(shape, x.element, x.bound.max(3.0), &text)
    }

    pub fn concatenation(&mut self) -> Option<Tensor> {
        let first = self.operand(1..=4);
        let (axis, mut shape, element) = (self.random.usize(..first.shape.len()), first.shape.clone(), first.element);
        let mut parts = vec![first.clone()];
        for _ in 0..self.random.usize(1..=3) {
            let mut sizes = first.sizes();
            sizes[axis] = if self.random.bool() { sizes[axis] } else { self.extent(sizes[axis] + 3) };
            let part = self.like(&sizes, element);
            let own = part.shape[axis];
            shape[axis] =
                Size { value: shape[axis].value + own.value, is_dynamic: shape[axis].is_dynamic || own.is_dynamic };
            let fitting: Vec<Size> = (0..shape.len()).map(|d| if d == axis { own } else { shape[d] }).collect();
            parts.push(self.cast(&part, &fitting));
        }
        self.random.shuffle(&mut parts);
        let (names, types) = (joined(parts.iter().map(|part| &part.name)), joined(parts.iter().map(Tensor::ty)));
        let (bound, count) = (
            parts.iter().fold(0.0, |bound, part| part.bound.max(bound)),
            shape.iter().map(|size| size.value).product(),
        );
        let fits = (1..=2 * self.most_elements).contains(&count) && parts.iter().all(|part| !part.sizes().contains(&0));
        fits.then(|| {
            self.define(shape, element, bound, &format!("%r = tensor.concat dim({axis}) {names} : ({types}) -> $"))
        })
    }

    pub fn window(&mut self, x: &Tensor) -> Window {
        let (mut lists, mut shape) = ([Vec::new(), Vec::new(), Vec::new()], Vec::new());
        for extent in x.sizes() {
            let (start, step) = if self.random.bool() {
                (0, 1)
            } else {
                (self.random.usize(..extent.div_ceil(2)), self.pick(&[1, 1, 1, 2, 3, 5]))
            };
            let most = (extent - start).div_ceil(step);
            let count = if self.random.bool() { most } else { self.random.usize(most.min(1)..=most) };
            let parts = [self.size(start), self.size(count), self.size(step)];
            lists.iter_mut().zip(parts).for_each(|(list, part)| list.push(self.mixed(part)));
            if parts[1] != (Size { value: 1, is_dynamic: false }) || self.random.bool() {
                shape.push(parts[1]);
            }
        }
        Window { lists: lists.map(|list| format!("[{}]", joined(list))).join(" "), shape }
    }

    pub fn slice_of(&mut self, x: &Tensor, window: &Window) -> Tensor {
        self.define(
            window.shape.clone(),
            x.element,
            x.bound,
            &format!("%r = tensor.extract_slice {}{} : {} to $", x.name, window.lists, x.ty()),
        )
    }

    /// MLIR takes no slice of a tensor without elements.
    pub fn slice(&mut self) -> Option<Tensor> {
        let x = Some(self.operand(1..=4)).filter(|x| !x.sizes().contains(&0))?;
        let window = self.window(&x);
        Some(self.slice_of(&x, &window))
    }

    /// Overwrites a window with other data, or with something computed from the tensor itself.
    pub fn insertion(&mut self) -> Option<Tensor> {
        let x = Some(self.operand(1..=4)).filter(|x| !x.sizes().contains(&0))?;
        let window = self.window(&x);
        let part = match self.random.bool() {
            true => self.like(&window.shape.iter().map(|size| size.value).collect::<Vec<_>>(), x.element),
            false => self.slice_of(&x, &window),
        };
        let part = if self.one_in(3) { part } else { self.elementwise_on(part, true) };
        let part = self.cast(&part, &window.shape);
        let text =
            format!("%r = tensor.insert_slice {} into {}{} : {} into $", part.name, x.name, window.lists, part.ty());
        Some(self.define(x.shape, x.element, x.bound.max(part.bound), &text))
    }
}
