//! Passes on linalg ops and the tensor ops around them.

use crate::Pass;

pub(crate) static PASSES: &[Pass] = &[];
