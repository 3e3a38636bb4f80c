//! Passes on scalars, loops, branches and functions.

use crate::Pass;

pub(crate) static PASSES: &[Pass] = &[];
