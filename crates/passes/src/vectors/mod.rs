//! From n-dimensional vectors to those of the machine.

use crate::Pass;

pub(crate) static PASSES: &[Pass] = &[];
