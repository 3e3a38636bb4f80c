//! Canonical forms of tensor ops.

pub(super) fn add_patterns(_patterns: &mut tilery_ir::Patterns<'_>) {}
