//! The conversions' names and options on the command line.

use tilery_dialects::gpu;
use tilery_ir::Type;
use tilery_passes::{Options, Pass, PassOption};

use super::{convert, convert_module, lower_abi, update_requirements};

const WIDE_INDEX: PassOption = PassOption::flag("use-64bit-index", "Give an index 64 bits, not 32");

fn index(options: &Options) -> Type {
    if options.flag(WIDE_INDEX.name) { Type::I64 } else { Type::I32 }
}

macro_rules! conversion {
    ($dialect:literal, $about:literal) => {
        Pass {
            name: concat!("convert-", $dialect, "-to-spirv"),
            about: $about,
            options: &[WIDE_INDEX],
            run: |ir, root, options| {
                convert(ir, root, &[$dialect], index(options));
                Ok(())
            },
        }
    };
}

pub(crate) static PASSES: &[Pass] = &[
    conversion!("arith", "Convert arith ops to the spirv dialect"),
    conversion!("cf", "Convert branches to the spirv dialect"),
    conversion!("func", "Convert functions and calls to the spirv dialect"),
    conversion!("index", "Convert index ops to the spirv dialect"),
    conversion!("math", "Convert math ops to GLSL's instructions"),
    conversion!("memref", "Convert loads, stores and allocations to the spirv dialect"),
    conversion!("scf", "Convert scf.for, scf.while and scf.if to structured control flow"),
    conversion!("ub", "Convert poison to the spirv dialect"),
    conversion!("vector", "Convert ops on vectors of up to four lanes to the spirv dialect"),
    Pass {
        name: "convert-gpu-to-spirv",
        about: "Put a spirv.module with the same kernels beside each gpu.module",
        options: &[WIDE_INDEX],
        run: |ir, root, options| {
            ir.find_all::<gpu::Module>(root)
                .into_iter()
                .try_for_each(|module| convert_module(ir, module, index(options)).map(drop))
        },
    },
    Pass {
        name: "spirv-lower-abi-attrs",
        about: "Turn the arguments of entry points into bound variables",
        options: &[],
        run: |ir, root, _| lower_abi(ir, root),
    },
    Pass {
        name: "spirv-update-vce",
        about: "Give each spirv.module the version, capabilities and extensions that it needs",
        options: &[],
        run: |ir, root, _| {
            update_requirements(ir, root);
            Ok(())
        },
    },
];
