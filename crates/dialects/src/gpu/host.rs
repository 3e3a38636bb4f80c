//! What the host does besides launching: memory, and waiting.

use tilery_ir::verify::Verified;
use tilery_ir::{Ir, ensure, ops};

use super::{ASYNC, TOKEN};

ops! {
    /// Waits for tokens, or joins them into a new one.
    Wait = "gpu.wait" {
        operands: { dependencies: Many = TOKEN },
        results: { token: Opt = TOKEN },
        effects: [Unknown],
        syntax: "{@async} {attrs}",
        directives: [ASYNC],
    }

    /// A new buffer on the device.
    Alloc = "gpu.alloc" {
        operands: { dependencies: Many = TOKEN, sizes: Many = Index, symbols: Many = Index },
        results: { memref: One = MemRef, token: Opt = TOKEN },
        attrs: { hostShared: Opt = Unit },
        effects: [Unknown],
        syntax: "{@async} {?host_shared{hostShared}?} ({sizes}){?[{symbols}]?} {attrs} : {memref:type}",
        directives: [ASYNC],
        verify: verify_alloc,
    }

    /// Frees a buffer of `gpu.alloc`.
    Dealloc = "gpu.dealloc" {
        operands: { dependencies: Many = TOKEN, memref: One = MemRef },
        results: { token: Opt = TOKEN },
        effects: [Unknown],
        syntax: "{@async} {memref} {attrs} : {memref:type}",
        directives: [ASYNC],
    }

    /// Copies between buffers of the host or the device.
    Memcpy = "gpu.memcpy" {
        operands: { dependencies: Many = TOKEN, target: One = MemRef, source: One = MemRef },
        results: { token: Opt = TOKEN },
        effects: [Unknown],
        syntax: "{@async} {target}, {source} : {target:type}, {source:type} {attrs}",
        directives: [ASYNC],
        verify: verify_copy,
    }

    /// Fills a buffer with one value.
    Memset = "gpu.memset" {
        operands: { dependencies: Many = TOKEN, target: One = MemRef, value: One = ElementOf("target") },
        results: { token: Opt = TOKEN },
        effects: [Unknown],
        syntax: "{@async} {target}, {value} : {target:type}, {value:type} {attrs}",
        directives: [ASYNC],
    }

    /// Lets the device reach a buffer of the host.
    HostRegister = "gpu.host_register" {
        operands: { memref: One = AnyMemRef },
        effects: [Unknown],
        syntax: "{memref} {attrs} : {memref:type}",
    }

    /// Undoes `gpu.host_register`.
    HostUnregister = "gpu.host_unregister" {
        operands: { memref: One = AnyMemRef },
        effects: [Unknown],
        syntax: "{memref} {attrs} : {memref:type}",
    }
}

fn verify_alloc(ir: &Ir, op: Alloc) -> Verified {
    let ty = ir.type_of(op.memref(ir));
    ensure!(ir, op, op.sizes(ir).len() == ty.dynamic_dim_count(), "needs one size for each dynamic dimension of {ty}");
    Ok(())
}

fn verify_copy(ir: &Ir, op: Memcpy) -> Verified {
    let (to, from) = (ir.type_of(op.target(ir)), ir.type_of(op.source(ir)));
    let fits = to.element() == from.element() && tilery_ir::types::compatible_shapes(to.shape(), from.shape());
    ensure!(ir, op, fits, "cannot copy a {from} to a {to}");
    Ok(())
}
