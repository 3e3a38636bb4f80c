//! The named ops: one table of loops, indexing maps and bodies.
//!
//! A row's text gives the loops, one letter each, and then the indices of each operand. `h+y` is a
//! window: `h` times the stride, plus `y` times the dilation. A loop that the output lacks is a
//! reduction. An empty text stands for one parallel loop for each dimension of the output, with
//! operands of rank 0 repeated.

use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{
    AffineExpr, AffineMap, Attr, AttrKind, Attrs, Builder, Ir, Op, OpDef, OpState, Region, Type, ensure, ops,
};

pub use super::bodies::Body;
use super::bodies::{CAST, FUNCTION, Function};
use super::generic::{STORAGE, iterators_of, region_builder, tensor_types, yielding};
use super::structured::{DESTINATION, Loops, verify_structured};
use super::{IteratorType, element_of, shape_of, syntax};
use crate::iteration::{self, MAPS};

/// The interface of a named op: its row of the table.
pub struct Row {
    text: &'static str,
    pub body: Body,
}

macro_rules! named_ops {
    ($($attrs:tt { $($Op:ident $name:literal $text:literal $body:expr, $doc:literal;)* })*) => {
        ops! {$($(
            #[doc = $doc]
            $Op = $name {
                operands: { inputs: Many = Any, outputs: Many = STORAGE },
                results: { results: Many = Tensor },
                attrs: $attrs,
                regions: { region: One },
                traits: [SINGLE_BLOCK],
                effects: [Reads("inputs"), Reads("outputs"), Writes("outputs")],
                interfaces: [&Loops(loops), &DESTINATION, &Row { text: $text, body: { use Body::*; $body } }],
                parse: parse_named,
                print: print_named,
                verify: verify_named,
            }
        )*)*}
    };
}

const STEPS: AttrKind = AttrKind::Where(
    |attr| attr.as_elements().is_some_and(|steps| steps.ty().element() == Type::I64 && steps.ty().rank() == 1),
    "dense elements of i64",
);

#[rustfmt::skip]
named_ops! {
    {} {
        Fill "linalg.fill" "" Convert, "Sets every element to one value.";
        FillRng2D "linalg.fill_rng_2d" "mn: , , , m n" Random, "Fills a matrix with pseudo-random numbers between two bounds.";
        Exp "linalg.exp" "" Apply(Function::Exp), "The exponential of each element.";
        Log "linalg.log" "" Apply(Function::Log), "The natural logarithm of each element.";
        Abs "linalg.abs" "" Apply(Function::Abs), "The magnitude of each element.";
        Ceil "linalg.ceil" "" Apply(Function::Ceil), "Rounds each element up.";
        Floor "linalg.floor" "" Apply(Function::Floor), "Rounds each element down.";
        NegF "linalg.negf" "" Apply(Function::NegF), "Negates each element.";
        Reciprocal "linalg.reciprocal" "" Apply(Function::Reciprocal), "One over each element.";
        Round "linalg.round" "" Apply(Function::Round), "Rounds each element, with ties away from zero.";
        Sqrt "linalg.sqrt" "" Apply(Function::Sqrt), "The square root of each element.";
        Rsqrt "linalg.rsqrt" "" Apply(Function::Rsqrt), "One over the square root of each element.";
        Square "linalg.square" "" Apply(Function::Square), "The square of each element.";
        Tanh "linalg.tanh" "" Apply(Function::Tanh), "The hyperbolic tangent of each element.";
        Erf "linalg.erf" "" Apply(Function::Erf), "The error function of each element.";
        Add "linalg.add" "" Apply(Function::Add), "Adds element by element.";
        Sub "linalg.sub" "" Apply(Function::Sub), "Subtracts element by element.";
        Mul "linalg.mul" "" Apply(Function::Mul), "Multiplies element by element.";
        Div "linalg.div" "" Apply(Function::Div), "Divides element by element; integers are signed.";
        DivUnsigned "linalg.div_unsigned" "" Apply(Function::DivUnsigned), "Divides unsigned integers element by element.";
        Max "linalg.max" "" Apply(Function::MaxSigned), "The greater of each pair of elements.";
        Min "linalg.min" "" Apply(Function::MinSigned), "The lesser of each pair of elements.";
        PowF "linalg.powf" "" Apply(Function::PowF), "Raises each element of one input to that of the other.";
        Select "linalg.select" "" Apply(Function::Select), "Chooses element by element.";
        Dot "linalg.dot" "k: k, k, " MultiplyAdd, "Adds the dot product of two vectors.";
        Matvec "linalg.matvec" "mk: m k, k, m" MultiplyAdd, "Adds the product of a matrix and a vector.";
        Vecmat "linalg.vecmat" "nk: k, k n, n" MultiplyAdd, "Adds the product of a vector and a matrix.";
        BatchMatvec "linalg.batch_matvec" "bmk: b m k, b k, b m" MultiplyAdd, "A batch of `linalg.matvec`.";
        BatchVecmat "linalg.batch_vecmat" "bnk: b k, b k n, b n" MultiplyAdd, "A batch of `linalg.vecmat`.";
        Mmt4D "linalg.mmt4d" "MNKmnk: M K m k, N K n k, M N m n" MultiplyAdd, "Adds the product of a tiled matrix and a tiled, transposed one.";
        BatchMmt4D "linalg.batch_mmt4d" "bMNKmnk: b M K m k, b N K n k, b M N m n" MultiplyAdd, "A batch of `linalg.mmt4d`.";
        QuantizedMatmul "linalg.quantized_matmul" "mnk: m k, k n, , , m n" QuantizedMultiplyAdd, "A matrix product with zero points.";
        QuantizedBatchMatmul "linalg.quantized_batch_matmul" "bmnk: b m k, b k n, , , b m n" QuantizedMultiplyAdd, "A batch of matrix products with zero points.";
        Conv1D "linalg.conv_1d" "wx: w+x, x, w" MultiplyAdd, "A 1-D convolution without channels.";
        Conv2D "linalg.conv_2d" "hwyx: h+y w+x, y x, h w" MultiplyAdd, "A 2-D convolution without channels.";
        Conv3D "linalg.conv_3d" "dhwzyx: d+z h+y w+x, z y x, d h w" MultiplyAdd, "A 3-D convolution without channels.";
    }
    { cast: Opt = Enum(&CAST) } {
        Copy "linalg.copy" "" Convert, "Copies each element, converting it to the output's type.";
    }
    { kind: One = Enum(&FUNCTION), indexing_maps: Opt = MAPS } {
        Elementwise "linalg.elementwise" "" ApplyKind, "Applies a named function; its maps may transpose and repeat the inputs.";
    }
    { cast: Opt = Enum(&CAST), indexing_maps: Opt = MAPS } {
        Matmul "linalg.matmul" "mnk: m k, k n, m n" MultiplyAdd, "Adds the product of two matrices, which its maps may transpose or repeat.";
        BatchMatmul "linalg.batch_matmul" "bmnk: b m k, b k n, b m n" MultiplyAdd, "A batch of `linalg.matmul`.";
        BatchReduceMatmul "linalg.batch_reduce_matmul" "bmnk: b m k, b k n, m n" MultiplyAdd, "Adds a batch of matrix products to one matrix.";
    }
    { cast: Opt = Enum(&CAST), indexing_maps: One = MAPS } {
        Contract "linalg.contract" "" MultiplyAdd, "Adds the products of two operands over the loops that its maps give.";
    }
    { strides: Opt = STEPS, dilations: Opt = STEPS } {
        Conv1DNwcWcf "linalg.conv_1d_nwc_wcf" "nwfxc: n w+x c, x c f, n w f" MultiplyAdd, "A 1-D convolution, channels last.";
        Conv1DNcwFcw "linalg.conv_1d_ncw_fcw" "nfwcx: n c w+x, f c x, n f w" MultiplyAdd, "A 1-D convolution, channels first.";
        Conv2DNhwcHwcf "linalg.conv_2d_nhwc_hwcf" "nhwfyxc: n h+y w+x c, y x c f, n h w f" MultiplyAdd, "A 2-D convolution, channels and filters last.";
        Conv2DNhwcFhwc "linalg.conv_2d_nhwc_fhwc" "nhwfyxc: n h+y w+x c, f y x c, n h w f" MultiplyAdd, "A 2-D convolution, channels last and filters first.";
        Conv2DNchwFchw "linalg.conv_2d_nchw_fchw" "nfhwcyx: n c h+y w+x, f c y x, n f h w" MultiplyAdd, "A 2-D convolution, channels first.";
        Conv2DNgchwFgchw "linalg.conv_2d_ngchw_fgchw" "ngfhwcyx: n g c h+y w+x, f g c y x, n g f h w" MultiplyAdd, "A grouped 2-D convolution, filters before groups.";
        Conv2DNgchwGfchw "linalg.conv_2d_ngchw_gfchw" "ngfhwcyx: n g c h+y w+x, g f c y x, n g f h w" MultiplyAdd, "A grouped 2-D convolution, channels first.";
        Conv2DNhwgcGfhwc "linalg.conv_2d_nhwgc_gfhwc" "nhwgfyxc: n h+y w+x g c, g f y x c, n h w g f" MultiplyAdd, "A grouped 2-D convolution, channels last.";
        Conv3DNdhwcDhwcf "linalg.conv_3d_ndhwc_dhwcf" "ndhwfzyxc: n d+z h+y w+x c, z y x c f, n d h w f" MultiplyAdd, "A 3-D convolution, channels last.";
        Conv3DNcdhwFcdhw "linalg.conv_3d_ncdhw_fcdhw" "nfdhwczyx: n c d+z h+y w+x, f c z y x, n f d h w" MultiplyAdd, "A 3-D convolution, channels first.";
        Conv2DNhwcHwcfQ "linalg.conv_2d_nhwc_hwcf_q" "nhwfyxc: n h+y w+x c, y x c f, , , n h w f" QuantizedMultiplyAdd, "`linalg.conv_2d_nhwc_hwcf` with zero points.";
        Conv2DNhwcFhwcQ "linalg.conv_2d_nhwc_fhwc_q" "nhwfyxc: n h+y w+x c, f y x c, , , n h w f" QuantizedMultiplyAdd, "`linalg.conv_2d_nhwc_fhwc` with zero points.";
        Conv2DNchwFchwQ "linalg.conv_2d_nchw_fchw_q" "nfhwcyx: n c h+y w+x, f c y x, , , n f h w" QuantizedMultiplyAdd, "`linalg.conv_2d_nchw_fchw` with zero points.";
        Conv2DNgchwGfchwQ "linalg.conv_2d_ngchw_gfchw_q" "ngfhwcyx: n g c h+y w+x, g f c y x, , , n g f h w" QuantizedMultiplyAdd, "`linalg.conv_2d_ngchw_gfchw` with zero points.";
        Conv2DNhwgcGfhwcQ "linalg.conv_2d_nhwgc_gfhwc_q" "nhwgfyxc: n h+y w+x g c, g f y x c, , , n h w g f" QuantizedMultiplyAdd, "`linalg.conv_2d_nhwgc_gfhwc` with zero points.";
        Conv3DNdhwcDhwcfQ "linalg.conv_3d_ndhwc_dhwcf_q" "ndhwfzyxc: n d+z h+y w+x c, z y x c f, , , n d h w f" QuantizedMultiplyAdd, "`linalg.conv_3d_ndhwc_dhwcf` with zero points.";
        DepthwiseConv1DNwcWc "linalg.depthwise_conv_1d_nwc_wc" "nwcx: n w+x c, x c, n w c" MultiplyAdd, "A 1-D convolution of each channel, channels last.";
        DepthwiseConv1DNcwCw "linalg.depthwise_conv_1d_ncw_cw" "nwcx: n c w+x, c x, n c w" MultiplyAdd, "A 1-D convolution of each channel, channels first.";
        DepthwiseConv1DNwcWcm "linalg.depthwise_conv_1d_nwc_wcm" "nwcmx: n w+x c, x c m, n w c m" MultiplyAdd, "Several 1-D convolutions of each channel.";
        DepthwiseConv2DNhwcHwc "linalg.depthwise_conv_2d_nhwc_hwc" "nhwcyx: n h+y w+x c, y x c, n h w c" MultiplyAdd, "A 2-D convolution of each channel, channels last.";
        DepthwiseConv2DNchwChw "linalg.depthwise_conv_2d_nchw_chw" "nhwcyx: n c h+y w+x, c y x, n c h w" MultiplyAdd, "A 2-D convolution of each channel, channels first.";
        DepthwiseConv2DNhwcHwcm "linalg.depthwise_conv_2d_nhwc_hwcm" "nhwcmyx: n h+y w+x c, y x c m, n h w c m" MultiplyAdd, "Several 2-D convolutions of each channel.";
        DepthwiseConv2DNhwcHwcQ "linalg.depthwise_conv_2d_nhwc_hwc_q" "nhwcyx: n h+y w+x c, y x c, , , n h w c" QuantizedMultiplyAdd, "`linalg.depthwise_conv_2d_nhwc_hwc` with zero points.";
        DepthwiseConv2DNhwcHwcmQ "linalg.depthwise_conv_2d_nhwc_hwcm_q" "nhwcmyx: n h+y w+x c, y x c m, , , n h w c m" QuantizedMultiplyAdd, "`linalg.depthwise_conv_2d_nhwc_hwcm` with zero points.";
        DepthwiseConv3DNdhwcDhwc "linalg.depthwise_conv_3d_ndhwc_dhwc" "ndhwzyxc: n d+z h+y w+x c, z y x c, n d h w c" MultiplyAdd, "A 3-D convolution of each channel, channels last.";
        DepthwiseConv3DNcdhwCdhw "linalg.depthwise_conv_3d_ncdhw_cdhw" "ndhwzyxc: n c d+z h+y w+x, c z y x, n c d h w" MultiplyAdd, "A 3-D convolution of each channel, channels first.";
        DepthwiseConv3DNdhwcDhwcm "linalg.depthwise_conv_3d_ndhwc_dhwcm" "ndhwmzyxc: n d+z h+y w+x c, z y x c m, n d h w c m" MultiplyAdd, "Several 3-D convolutions of each channel.";
        PoolingNwcSum "linalg.pooling_nwc_sum" "nwcx: n w+x c, x, n w c" Pool(Function::Add), "The sum of each 1-D window, channels last.";
        PoolingNwcMax "linalg.pooling_nwc_max" "nwcx: n w+x c, x, n w c" Pool(Function::MaxSigned), "The maximum of each 1-D window, channels last.";
        PoolingNwcMin "linalg.pooling_nwc_min" "nwcx: n w+x c, x, n w c" Pool(Function::MinSigned), "The minimum of each 1-D window, channels last.";
        PoolingNwcMaxUnsigned "linalg.pooling_nwc_max_unsigned" "nwcx: n w+x c, x, n w c" Pool(Function::MaxUnsigned), "The unsigned maximum of each 1-D window.";
        PoolingNwcMinUnsigned "linalg.pooling_nwc_min_unsigned" "nwcx: n w+x c, x, n w c" Pool(Function::MinUnsigned), "The unsigned minimum of each 1-D window.";
        PoolingNcwSum "linalg.pooling_ncw_sum" "ncwx: n c w+x, x, n c w" Pool(Function::Add), "The sum of each 1-D window, channels first.";
        PoolingNcwMax "linalg.pooling_ncw_max" "ncwx: n c w+x, x, n c w" Pool(Function::MaxSigned), "The maximum of each 1-D window, channels first.";
        PoolingNhwcSum "linalg.pooling_nhwc_sum" "nhwcyx: n h+y w+x c, y x, n h w c" Pool(Function::Add), "The sum of each 2-D window, channels last.";
        PoolingNhwcMax "linalg.pooling_nhwc_max" "nhwcyx: n h+y w+x c, y x, n h w c" Pool(Function::MaxSigned), "The maximum of each 2-D window, channels last.";
        PoolingNhwcMin "linalg.pooling_nhwc_min" "nhwcyx: n h+y w+x c, y x, n h w c" Pool(Function::MinSigned), "The minimum of each 2-D window, channels last.";
        PoolingNhwcMaxUnsigned "linalg.pooling_nhwc_max_unsigned" "nhwcyx: n h+y w+x c, y x, n h w c" Pool(Function::MaxUnsigned), "The unsigned maximum of each 2-D window.";
        PoolingNhwcMinUnsigned "linalg.pooling_nhwc_min_unsigned" "nhwcyx: n h+y w+x c, y x, n h w c" Pool(Function::MinUnsigned), "The unsigned minimum of each 2-D window.";
        PoolingNchwSum "linalg.pooling_nchw_sum" "nchwyx: n c h+y w+x, y x, n c h w" Pool(Function::Add), "The sum of each 2-D window, channels first.";
        PoolingNchwMax "linalg.pooling_nchw_max" "nchwyx: n c h+y w+x, y x, n c h w" Pool(Function::MaxSigned), "The maximum of each 2-D window, channels first.";
        PoolingNdhwcSum "linalg.pooling_ndhwc_sum" "ndhwczyx: n d+z h+y w+x c, z y x, n d h w c" Pool(Function::Add), "The sum of each 3-D window.";
        PoolingNdhwcMax "linalg.pooling_ndhwc_max" "ndhwczyx: n d+z h+y w+x c, z y x, n d h w c" Pool(Function::MaxSigned), "The maximum of each 3-D window.";
        PoolingNdhwcMin "linalg.pooling_ndhwc_min" "ndhwczyx: n d+z h+y w+x c, z y x, n d h w c" Pool(Function::MinSigned), "The minimum of each 3-D window.";
    }
}

/// Creates the named op that `state` describes, with its results and its body. The error completes a
/// sentence that starts with the op's name.
pub fn build_named(b: &mut Builder<'_>, state: OpState) -> Result<Op, String> {
    let types: Vec<Type> = state.operands.iter().map(|&operand| element_of(b.type_of(operand))).collect();
    let results = tensor_types(b, &state.operands[state.operands.len().saturating_sub(1)..]);
    let region = body_for(b, &state, &types)?;
    Ok(b.create(state.results(&results).region(region)))
}

fn body_for(b: &mut Builder<'_>, state: &OpState, types: &[Type]) -> Result<Region, String> {
    let mut built = Ok(());
    let region = yielding(b, types, |b, elements| {
        row(state.def).body.build(b, state, elements).map_err(|error| built = Err(error)).into_iter().collect()
    });
    built.map(|()| region)
}

fn row(def: &OpDef) -> &'static Row {
    def.interface().expect("a named op has a row")
}

impl Row {
    /// The number of dimensions that have a stride and a dilation.
    pub fn window_rank(&self) -> usize {
        self.text.matches('+').count()
    }

    /// The maps that the op has with these attributes unless it spells others; `None` if they depend on a rank.
    pub fn maps(&self, attrs: &Attrs) -> Option<Vec<AffineMap>> {
        let (loops, operands) = self.text.split_once(':')?;
        let dim = |letter: &str| AffineExpr::Dim(loops.find(letter).expect("a row uses only its own loops"));
        let step =
            |name, window| attrs.get(name).and_then(|steps| steps.as_elements()?.get(window)?.as_int()).unwrap_or(1);
        let mut windows = 0..;
        let mut index = |text: &str| match text.split_once('+').map(|parts| (parts, windows.next())) {
            Some(((outer, inner), Some(window))) => {
                dim(outer) * step("strides", window) + dim(inner) * step("dilations", window)
            }
            _ => dim(text),
        };
        Some(
            operands
                .split(',')
                .map(|text| AffineMap::new(loops.len(), 0, text.split_whitespace().map(&mut index)))
                .collect(),
        )
    }
}

fn default_maps(ir: &Ir, op: Op) -> Vec<AffineMap> {
    row(ir.def(op)).maps(ir.attrs(op)).unwrap_or_else(|| {
        let rank = ir.type_of(ir.operand_group(op, 1)[0]).rank();
        let repeats = |operand| shape_of(ir.type_of(operand)).is_empty() && !ir.is(op, &Elementwise);
        let map = |&operand| AffineMap::projection(rank, 0..if repeats(operand) { 0 } else { rank });
        ir.operands(op).iter().map(map).collect()
    })
}

fn spelled_maps(ir: &Ir, op: Op) -> Option<Vec<AffineMap>> {
    ir.attr(op, "indexing_maps").filter(|_| ir.def(op).declares_attr("indexing_maps")).map(iteration::maps)
}

fn loops(ir: &Ir, op: Op) -> (Vec<AffineMap>, Vec<IteratorType>) {
    let (defaults, spelled) = (default_maps(ir, op), spelled_maps(ir, op));
    let deciding = spelled.as_ref().filter(|_| ir.is(op, &Contract)).unwrap_or(&defaults);
    let iterators = deciding.last().map_or(Vec::new(), iterators_of);
    (spelled.unwrap_or(defaults), iterators)
}

/// MLIR's generic form shows a cache of the maps under this name.
const MEMOIZED_MAPS: &str = "linalg.memoized_indexing_maps";

fn parse_named(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    for name in ["kind", "indexing_maps"] {
        if p.def().declares_attr(name) && p.eat(name) {
            p.expect("=")?;
            let attr = p.attr()?;
            p.set_attr(name, attr);
        }
    }
    if p.eat("<") {
        p.attrs()?;
        p.expect(">")?;
    }
    p.attrs()?;
    syntax::parse_operands(p)?;
    p.attrs()?;
    syntax::parse_results(p)?;
    let (state, types) = (p.state.clone(), syntax::argument_types(p));
    let region = body_for(&mut region_builder(p), &state, &types).map_err(|problem| p.op_error(problem))?;
    p.state.regions.push(region);
    Ok(())
}

fn print_named(p: &mut Printer<'_>, op: Op) {
    let (ir, def) = (p.ir, p.ir.def(op));
    let spelled = ["kind", "indexing_maps"].map(|name| if def.declares_attr(name) { name } else { "" });
    if let Some(kind) = ir.attr(op, spelled[0]) {
        p.text(" kind=");
        p.attr(kind);
    }
    if let Some(maps) = spelled_maps(ir, op).filter(|maps| def == &Contract || *maps != default_maps(ir, op)) {
        p.text(" indexing_maps = ");
        p.attr(&iteration::maps_attr(&maps));
    }
    p.attrs(op, &[spelled[0], spelled[1], MEMOIZED_MAPS]);
    syntax::print_operands(p, op);
    syntax::print_results(p, op);
}

fn verify_named(ir: &Ir, op: Op) -> Verified {
    let (def, outputs) = (ir.def(op), ir.operand_group(op, 1));
    ensure!(ir, op, outputs.len() == 1 && ir.operands(op).len() > 1, "takes inputs and one output");
    let rank = row(def).window_rank();
    for name in ["strides", "dilations"].into_iter().filter(|name| def.declares_attr(name)) {
        let steps = ir.attr(op, name).and_then(Attr::as_elements);
        ensure!(ir, op, steps.is_none_or(|steps| steps.len() == rank), "needs {rank} {name}");
        let steps = ir.attr(op, name).map(Attr::to_ints);
        let are_positive = steps.is_none_or(|steps| steps.is_some_and(|steps| steps.iter().all(|&step| step > 0)));
        ensure!(ir, op, are_positive, "needs positive {name}");
    }
    if def == &Fill {
        let (value, output) = (ir.type_of(ir.operands(op)[0]), ir.type_of(outputs[0]));
        ensure!(ir, op, value == output.element(), "cannot fill {output} with {value}");
    }
    verify_structured(ir, op)?;
    let Some(maps) = spelled_maps(ir, op).filter(|_| def != &Elementwise) else { return Ok(()) };
    let picks: Option<Vec<Vec<usize>>> = maps.iter().map(AffineMap::as_projection).collect();
    let Some([lhs, rhs, output]) = picks.as_deref() else {
        return Err(ir.error(op, "needs three maps, each of which picks distinct loops"));
    };
    let reduced: Vec<usize> = (0..maps[0].dim_count()).filter(|d| !output.contains(d)).collect();
    if def == &Contract {
        let contracts = !reduced.is_empty() && reduced.iter().all(|d| lhs.contains(d) && rhs.contains(d));
        ensure!(ir, op, contracts, "needs a reduction loop, and both inputs to run along each");
        return Ok(());
    }
    let (defaults, k) = (default_maps(ir, op), maps[0].dim_count() - 1);
    for ((picked, map), default) in [lhs, rhs].into_iter().zip(&maps).zip(&defaults) {
        let full = default.as_projection().unwrap_or_default();
        let is_in_order = picked.iter().map(|d| full.iter().position(|other| other == d)).is_sorted();
        let fits = picked.iter().all(|d| full.contains(d))
            && picked.contains(&k)
            && (picked.len() == full.len() || is_in_order);
        ensure!(ir, op, fits, "cannot transpose or repeat {default} to {map}");
    }
    ensure!(ir, op, def == &Matmul || maps[2] == defaults[2], "needs the output map {}", defaults[2]);
    Ok(())
}
