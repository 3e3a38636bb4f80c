//! From tensors to buffers, and from buffers to flat memory.

use crate::Pass;

pub(crate) static PASSES: &[Pass] = &[];
