//! Binds the weights of a layer, and runs it from one `ndarray` into another.

use ndarray::{Array2, array};
use tilery::{Array, Error, Module, Options, View};

const LAYER: &str = "
func.func @main(%x: tensor<?x3xf32>, %weights: tensor<3x2xf32>, %bias: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %y = linalg.matmul ins(%x, %weights : tensor<?x3xf32>, tensor<3x2xf32>) outs(%bias : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}";

fn main() -> Result<(), Error> {
    let weights = Array::from_slice(&[3, 2], &[1f32, 0.0, 0.0, 1.0, 1.0, 1.0])?;
    let layer = Module::parse(LAYER)?.bind(1, weights).compile(&Options::default())?;

    let (x, bias) = (array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]], Array2::<f32>::ones((2, 2)));
    let mut y = Array2::<f32>::zeros((2, 2));
    let mut inputs = [View::try_from(x.view())?, View::try_from(bias.view())?];
    layer.call_into(&mut inputs, &mut [Some(View::try_from(y.view_mut())?)])?;
    println!("{y}");
    Ok(())
}
