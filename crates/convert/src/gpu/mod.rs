//! Into the gpu dialect, and within it.

mod matrices;
mod outline;

pub use matrices::convert_vectors;
pub use outline::outline_kernels;

use tilery_passes::Pass;

use crate::bridge::accepted;

pub(crate) static PASSES: &[Pass] = &[
    Pass {
        name: "gpu-kernel-outlining",
        about: "Move the body of each gpu.launch into a kernel function of its own gpu.module",
        options: &[accepted("data-layout-str", "")],
        run: |ir, root, _| {
            outline_kernels(ir, root);
            Ok(())
        },
    },
    Pass {
        name: "convert-vector-to-gpu",
        about: "Turn contractions, with the transfers, splats and elementwise ops around them, into subgroup MMA ops",
        options: &[],
        run: |ir, root, _| {
            convert_vectors(ir, root);
            Ok(())
        },
    },
];
