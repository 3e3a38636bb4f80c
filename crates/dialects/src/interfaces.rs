//! What passes can ask of an op without knowing its name. An op lists these under `interfaces`.

use tilery_ir::{Ir, Op};

/// An op whose operand groups are `inputs` and `outputs`, and which computes into the latter.
///
/// It has one result for each output that is a tensor. On memrefs it is the same op without results.
pub struct DestinationStyle {
    /// Whether the result depends on the old contents of this output, because the op reads them or
    /// leaves some in place.
    pub reads_output: fn(&Ir, Op, usize) -> bool,
    /// Whether this input and this output may be the very same view of one buffer: each element is
    /// read only in the step that writes it.
    pub may_share: fn(&Ir, Op, usize, usize) -> bool,
}
