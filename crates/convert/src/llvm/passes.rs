//! The conversions' names and options on the command line.

use tilery_dialects::func;
use tilery_ir::{Attr, Diagnostic, Ir, Op};
use tilery_passes::{Pass, PassOption, buffers, scalar, vectors};

use super::{DIALECTS, Settings, control, convert, functions, math, memref};
use crate::bridge::accepted;

const INDEX_WIDTH: PassOption =
    PassOption { name: "index-bitwidth", about: "An index always has 64 bits", default: "0", choices: &["0", "64"] };
const REASSOCIATE: PassOption = PassOption::flag("reassociate-fp-reductions", "Let LLVM reorder sums and products");

macro_rules! conversion {
    ($dialect:literal, $about:literal, $options:expr) => {
        Pass {
            name: concat!("convert-", $dialect, "-to-llvm"),
            about: $about,
            options: $options,
            run: |ir, root, _| convert(ir, root, &[$dialect], Settings::default()),
        }
    };
}

pub(crate) static PASSES: &[Pass] = &[
    conversion!("arith", "Convert arith ops to the llvm dialect", &[INDEX_WIDTH]),
    conversion!("cf", "Convert branches and assertions to the llvm dialect", &[INDEX_WIDTH]),
    conversion!("complex", "Convert complex ops to the llvm dialect", &[accepted("complex-range", "basic")]),
    conversion!("index", "Convert index ops to the llvm dialect", &[INDEX_WIDTH]),
    conversion!("ub", "Convert poison to the llvm dialect", &[INDEX_WIDTH]),
    conversion!(
        "math",
        "Convert math ops to LLVM's intrinsics, or else to calls of the C library",
        &[accepted("approximate-log1p", "true")]
    ),
    Pass {
        name: "convert-func-to-llvm",
        about: "Convert functions and calls to the llvm dialect",
        options: &[
            INDEX_WIDTH,
            PassOption::flag("use-bare-ptr-memref-call-conv", "Pass a memref of static shape as its address"),
        ],
        run: |ir, root, options| {
            let bare_pointers = options.flag("use-bare-ptr-memref-call-conv");
            convert(ir, root, &["func"], Settings { bare_pointers, ..Settings::default() })
        },
    },
    Pass {
        name: "finalize-memref-to-llvm",
        about: "Convert memref ops, views included, to the llvm dialect",
        options: &[
            INDEX_WIDTH,
            PassOption::flag("use-aligned-alloc", "Allocate with `aligned_alloc`, not `malloc`"),
            PassOption::flag("use-generic-functions", "Allocate with `_mlir_memref_to_llvm_alloc` and its kin"),
        ],
        run: |ir, root, options| {
            let (aligned_alloc, generic_allocation) =
                (options.flag("use-aligned-alloc"), options.flag("use-generic-functions"));
            convert(ir, root, &["memref"], Settings { aligned_alloc, generic_allocation, ..Settings::default() })
        },
    },
    Pass {
        name: "convert-vector-to-llvm",
        about: "Convert vector ops to the llvm dialect",
        options: &[
            REASSOCIATE,
            PassOption::flag("force-32bit-vector-indices", "Assume that the bounds of masks fit in 32 bits"),
            accepted("use-vector-alignment", "false"),
            accepted("vector-contract-lowering", "dot"),
            accepted("vector-transpose-lowering", "eltwise"),
            accepted("enable-amx", "false"),
            accepted("enable-arm-bf16", "false"),
            accepted("enable-arm-i8mm", "false"),
            accepted("enable-arm-neon", "false"),
            accepted("enable-arm-sve", "false"),
            accepted("enable-x86vector", "false"),
        ],
        run: |ir, root, options| {
            let (reassociate_reductions, narrow_masks) =
                (options.flag(REASSOCIATE.name), options.flag("force-32bit-vector-indices"));
            convert(ir, root, &["vector"], Settings { reassociate_reductions, narrow_masks, ..Settings::default() })
        },
    },
    Pass {
        name: "convert-to-llvm",
        about: "Convert every dialect that has a conversion to the llvm dialect",
        options: &[
            PassOption {
                name: "filter-dialects",
                about: "Convert only these, separated by commas",
                default: "",
                choices: &[],
            },
            accepted("dynamic", "false"),
            accepted("allow-pattern-rollback", "true"),
        ],
        run: |ir, root, options| {
            let wanted: Vec<&str> = options.text("filter-dialects").split_terminator(',').collect();
            if let Some(unknown) = wanted.iter().find(|name| !DIALECTS.contains(name)) {
                return Err(ir.error(root, format!("cannot be converted: the dialect '{unknown}' has no conversion")));
            }
            convert(ir, root, if wanted.is_empty() { DIALECTS } else { &wanted }, Settings::default())
        },
    },
    Pass {
        name: "test-lower-to-llvm",
        about: "Lower a program on memrefs all the way to the llvm dialect",
        options: &[REASSOCIATE],
        run: |ir, root, options| {
            lower_all(
                ir,
                root,
                Settings { reassociate_reductions: options.flag(REASSOCIATE.name), ..Settings::default() },
            )
        },
    },
    Pass {
        name: "convert-math-to-libm",
        about: "Turn math ops into calls of the C library",
        options: &[],
        run: |ir, root, _| math::to_libm(ir, root),
    },
    Pass {
        name: "convert-math-to-funcs",
        about: "Write math.ipowi and math.fpowi with arith ops, in place",
        options: &[accepted("min-width-of-fpowi-exponent", "1"), accepted("convert-ctlz", "false")],
        run: |ir, root, _| {
            math::expand_powers(ir, root);
            Ok(())
        },
    },
    Pass {
        name: "memref-expand",
        about: "Turn memref.reshape into memref.reinterpret_cast",
        options: &[],
        run: |ir, root, _| {
            memref::expand_reshapes(ir, root);
            Ok(())
        },
    },
    Pass {
        name: "llvm-request-c-wrappers",
        about: "Ask for a `_mlir_ciface_` wrapper of each function",
        options: &[],
        run: |ir, root, _| {
            for op in ir.get::<func::Func>(root).into_iter().chain(ir.find_all(root)) {
                ir.set_attr(op, functions::WANTS_C_INTERFACE, Attr::Unit);
            }
            Ok(())
        },
    },
    Pass {
        name: "llvm-legalize-for-export",
        about: "Give each edge that repeats a successor with arguments a block of its own",
        options: &[],
        run: |ir, root, _| {
            control::separate_edges(ir, root);
            Ok(())
        },
    },
];

fn lower_all(ir: &mut Ir, root: Op, settings: Settings) -> Result<(), Diagnostic> {
    let loops = tilery_passes::passes().find(|pass| pass.name == "convert-linalg-to-loops").expect("the pass exists");
    (loops.run)(ir, root, &loops.parse_options("").expect("no options are valid options"))?;
    vectors::lower_masks(ir, root);
    vectors::to_scf(ir, root, &vectors::ToScfOptions { full_unroll: false, lower_tensors: false, target_rank: 1 });
    buffers::lower_deallocations(ir, root);
    buffers::lower_clones(ir, root);
    buffers::expand_reallocs(ir, root, true);
    scalar::lower_affine(ir, root);
    // A loop in a `memref.alloca_scope` can become branches only once the scope is converted.
    for _ in 0..2 {
        scalar::scf_to_cf(ir, root)?;
        convert(ir, root, DIALECTS, settings)?;
    }
    Ok(())
}
