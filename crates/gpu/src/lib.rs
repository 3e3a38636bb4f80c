//! The Vulkan back end.
//!
//! The scheduler leaves a program of launches. `shader` turns each kernel into SPIR-V. The interpreter runs the
//! program, and hands the launches to `program`, which keeps their tensors on the device and queues the work. `vulkan`
//! is all that talks to the driver, which is loaded at run time.

mod program;
mod shader;
mod vulkan;

pub use program::{Call, Program};
pub use shader::{PORTABLE, Shaders};
pub use vulkan::Gpu;
