//! Lists of dimensions, as ops carry them in attributes, and positions in row-major order.

use tilery_ir::types::Shape;

/// Whether `dims` are distinct dimensions of something of this rank.
pub fn is_selection(dims: &[i64], rank: usize) -> bool {
    let mut seen = vec![false; rank];
    let mut claim = |d: i64| Some(!std::mem::replace(seen.get_mut(usize::try_from(d).ok()?)?, true));
    dims.iter().all(|&d| claim(d) == Some(true))
}

/// Whether `order` lists each of `rank` dimensions once.
pub fn is_valid(order: &[i64], rank: usize) -> bool {
    order.len() == rank && is_selection(order, rank)
}

/// The list whose entry `d` is `items[order[d]]`.
pub fn apply<T: Clone>(items: &[T], order: &[i64]) -> Vec<T> {
    order.iter().map(|&d| items[d as usize].clone()).collect()
}

pub fn inverse(order: &[i64]) -> Vec<i64> {
    let mut inverse = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&d, position)| inverse[d as usize] = position);
    inverse
}

/// The coordinates of the element that is number `flat` in row-major order.
pub fn unflatten(mut flat: usize, shape: &[i64]) -> Shape {
    let mut position: Shape = std::iter::repeat_n(0, shape.len()).collect();
    for (entry, &size) in position.iter_mut().zip(shape).rev() {
        (*entry, flat) = ((flat % size as usize) as i64, flat / size as usize);
    }
    position
}

/// The row-major number of the element at `position`; missing trailing coordinates are 0.
pub fn flatten(position: &[i64], shape: &[i64]) -> usize {
    let entries = position.iter().chain(std::iter::repeat(&0));
    shape.iter().zip(entries).fold(0, |flat, (&size, &entry)| flat * size as usize + entry as usize)
}

/// Every position in `shape`, in row-major order.
pub fn positions(shape: &[i64]) -> impl Iterator<Item = Shape> {
    (0..shape.iter().product::<i64>() as usize).map(|flat| unflatten(flat, shape))
}
