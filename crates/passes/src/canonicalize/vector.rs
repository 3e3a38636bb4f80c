//! Canonical forms of vector ops.

pub(super) fn add_patterns(_patterns: &mut tilery_ir::Patterns<'_>) {}
