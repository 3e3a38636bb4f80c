//! A tensor compiler and runtime that speaks MLIR.
//!
//! ```
//! use tilery::{Array, Module, Options};
//!
//! let module = Module::parse(
//!     "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
//!        %y = arith.mulf %x, %x : tensor<?xf32>
//!        return %y : tensor<?xf32>
//!      }",
//! )?;
//! let function = module.compile(&Options::default())?;
//! let results = function.call(&[Array::from_slice(&[3], &[1.0f32, 2.0, 3.0])?])?;
//! assert_eq!(results[0].to_vec::<f32>(), Some(vec![1.0, 4.0, 9.0]));
//! # Ok::<(), tilery::Error>(())
//! ```

// The command is here so that the Python package has it too. It uses the library as any caller would.
extern crate self as tilery;

mod ahead;
mod array;
mod boundary;
#[doc(hidden)]
pub mod command;
mod constants;
mod error;
pub mod explain;
pub mod files;
mod function;
mod generate;
mod interpreted;
mod module;
mod native;
mod options;
mod passing;
mod pipeline;
mod polls;
mod probe;
mod view;
mod vulkan;

pub use ahead::{Artifact, Emit};
pub use array::{Array, Element};
pub use error::Error;
pub use function::{Function, Hooks, KernelTime};
pub use module::Module;
pub use options::{Backend, Cpu, Options};
pub use pipeline::PASSES;
pub use probe::{Bandwidth, Limits};
pub use tilery_codegen::Statistics;
pub use tilery_ir::Type;
pub use view::{AsView, View};
pub use vulkan::vulkan_device;
pub use {tilery_dialects as dialects, tilery_ir as ir};
