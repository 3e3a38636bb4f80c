//! The [`ops!`](crate::ops) macro. It produces data and one-line accessors, and no logic.

/// Declares ops, and lists them in a static `OPS`.
///
/// ```
/// tilery_ir::ops! {
///     /// Reads the element of `memref` at `indices`.
///     Load = "demo.load" {
///         operands: { memref: One = MemRef, indices: Many = Index },
///         results: { result: One = ElementOf("memref") },
///         attrs: { alignment: Opt = Int(tilery_ir::Type::I64) },
///         syntax: "{memref}[{indices}] {attrs} : {memref:type}",
///         effects: [Reads("memref")],
///     }
/// }
/// assert_eq!(OPS[0], &Load);
/// ```
///
/// Each entry gives a static [`OpDef`](crate::OpDef) (`&Load`) and a `Copy` handle of the same name,
/// with an accessor for each operand, result, attribute, region and successor. `Load::on(memref, &indices)`
/// starts an [`OpState`](crate::OpState) for a [`Builder`](crate::Builder).
///
/// `operands`, `results`, `attrs`, `regions` and `successors` come first and in that order. Any other
/// field of `OpDef` follows: `traits: [TERMINATOR]`, `effects: [..]`, `interfaces: [&VALUE]`,
/// `directives: [..]`, `parents: [..]`, `verify: function`, and so on. A function may take the handle
/// or a plain [`Op`](crate::Op).
///
/// # Templates
///
/// Text is literal, and a space is printed only between things that are. The op's name is followed by
/// a space unless the template starts with `(` or `~`.
///
/// | Element | Stands for |
/// |---|---|
/// | `{name}` | an operand group, attribute, region or successor |
/// | `{name:type}` | the types of an operand or result group |
/// | `{name:mixed=attr}` | `[%a, 3]`: the operands fill the dynamic places of an `array<i64>` |
/// | `{name:mixed()=attr}` | the same in round brackets |
/// | `{name:args=group}` | `^successor(%a : i32)` |
/// | `{attrs}`, `{attrs:keyword}` | the other attributes, as `{..}` or `attributes {..}` |
/// | `{signature}` | `(operand types) -> result types` |
/// | `{@name}` | a [`Directive`](crate::decl::Directive) |
/// | `{? .. ?}` | an optional part, there if its first variable is; a unit attribute prints nothing |
/// | `~` | no space here |
#[macro_export]
macro_rules! ops {
    ($($(#[doc = $doc:expr])* $Op:ident = $name:literal { $($body:tt)* })*) => {
        pub static OPS: &[&$crate::OpDef] = &[$(&$Op),*];
        $($crate::declare_op! { [$($doc),*] $Op $name; [] [] [] [] []; $($body)* })*
    };
}

/// Collects one entry's lists, then writes its handle and its description.
#[doc(hidden)]
#[macro_export]
macro_rules! declare_op {
    ($doc:tt $Op:ident $name:literal; $o:tt $r:tt $a:tt $g:tt $s:tt; operands: { $($list:tt)* } $(, $($rest:tt)*)?) => {
        $crate::declare_op! { $doc $Op $name; [$($list)*] $r $a $g $s; $($($rest)*)? }
    };
    ($doc:tt $Op:ident $name:literal; $o:tt $r:tt $a:tt $g:tt $s:tt; results: { $($list:tt)* } $(, $($rest:tt)*)?) => {
        $crate::declare_op! { $doc $Op $name; $o [$($list)*] $a $g $s; $($($rest)*)? }
    };
    ($doc:tt $Op:ident $name:literal; $o:tt $r:tt $a:tt $g:tt $s:tt; attrs: { $($list:tt)* } $(, $($rest:tt)*)?) => {
        $crate::declare_op! { $doc $Op $name; $o $r [$($list)*] $g $s; $($($rest)*)? }
    };
    ($doc:tt $Op:ident $name:literal; $o:tt $r:tt $a:tt $g:tt $s:tt; regions: { $($list:tt)* } $(, $($rest:tt)*)?) => {
        $crate::declare_op! { $doc $Op $name; $o $r $a [$($list)*] $s; $($($rest)*)? }
    };
    ($doc:tt $Op:ident $name:literal; $o:tt $r:tt $a:tt $g:tt $s:tt; successors: { $($list:tt)* } $(, $($rest:tt)*)?) => {
        $crate::declare_op! { $doc $Op $name; $o $r $a $g [$($list)*]; $($($rest)*)? }
    };
    (
        [$($doc:expr),*] $Op:ident $name:literal;
        [$($operand:ident: $operand_arity:ident = $operand_type:expr),* $(,)?]
        [$($result:ident: $result_arity:ident = $result_type:expr),* $(,)?]
        [$($attr:ident: $attr_arity:ident = $attr_kind:expr),* $(,)?]
        [$($region:ident: $region_arity:ident),* $(,)?]
        [$($successor:ident: $successor_arity:ident),* $(,)?];
        $($field:ident: $value:tt $(:: $path:ident)*),* $(,)?
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $Op {
            pub op: $crate::Op,
        }

        #[allow(non_upper_case_globals, unused_imports, clippy::useless_conversion)]
        pub static $Op: $crate::OpDef = {
            use $crate::decl::{Arity, AttrDecl, Named, ValueGroup};
            static OPERANDS: &[ValueGroup] = &[$(ValueGroup {
                name: $crate::plain_name!($operand),
                arity: Arity::$operand_arity,
                constraint: { use $crate::decl::constraints::*; $operand_type },
            }),*];
            static RESULTS: &[ValueGroup] = &[$(ValueGroup {
                name: $crate::plain_name!($result),
                arity: Arity::$result_arity,
                constraint: { use $crate::decl::constraints::*; $result_type },
            }),*];
            static ATTRS: &[AttrDecl] = &[$(AttrDecl {
                name: $crate::plain_name!($attr),
                arity: Arity::$attr_arity,
                kind: { use $crate::AttrKind::*; $attr_kind },
            }),*];
            let mut def = $crate::OpDef::new($name);
            def.doc = &[$($doc),*];
            def.operands = OPERANDS;
            def.results = RESULTS;
            def.attrs = ATTRS;
            def.regions = &[$(Named { name: stringify!($region), arity: Arity::$region_arity }),*];
            def.successors = &[$(Named { name: stringify!($successor), arity: Arity::$successor_arity }),*];
            $(def.$field = $crate::op_field!($Op $field $value $(:: $path)*);)*
            def
        };

        impl $crate::OpHandle for $Op {
            #[inline]
            fn def() -> &'static $crate::OpDef { &$Op }
            #[inline]
            fn unchecked(op: $crate::Op) -> Self { Self { op } }
        }

        impl From<$Op> for $crate::Op {
            #[inline]
            fn from(handle: $Op) -> Self { handle.op }
        }

        #[allow(non_snake_case, non_camel_case_types, dead_code, clippy::too_many_arguments, clippy::wrong_self_convention)]
        const _: () = {
            enum Operands { $($operand),* }
            enum Results { $($result),* }
            enum Regions { $($region),* }
            enum Successors { $($successor),* }

            impl $Op {
                /// Starts an op of this kind on these operands.
                #[inline]
                pub fn on($($operand: $crate::by_arity!(type $operand_arity $crate::Value)),*) -> $crate::OpState {
                    $crate::OpState::new(&$Op)$(.group($crate::by_arity!(slice $operand_arity $operand)))*
                }
                $(#[inline]
                pub fn $operand(self, ir: &$crate::Ir) -> $crate::by_arity!(type $operand_arity $crate::Value) {
                    $crate::by_arity!(pick $operand_arity ir.operand_group(self.op, Operands::$operand as usize))
                })*
                $(#[inline]
                pub fn $result(self, ir: &$crate::Ir) -> $crate::by_arity!(type $result_arity $crate::Value) {
                    $crate::by_arity!(pick $result_arity ir.result_group(self.op, Results::$result as usize))
                })*
                $(#[inline]
                pub fn $attr(self, ir: &$crate::Ir) -> $crate::by_arity!(type $attr_arity &$crate::Attr) {
                    $crate::by_arity!(unwrap $attr_arity ir.attr(self.op, $crate::plain_name!($attr)))
                })*
                $(#[inline]
                pub fn $region(self, ir: &$crate::Ir) -> $crate::by_arity!(type $region_arity $crate::Region) {
                    $crate::by_arity!(pick $region_arity &ir.regions(self.op)[Regions::$region as usize..])
                })*
                $(#[inline]
                pub fn $successor(self, ir: &$crate::Ir) -> $crate::by_arity!(type $successor_arity $crate::Block) {
                    $crate::by_arity!(pick $successor_arity &ir.successors(self.op)[Successors::$successor as usize..])
                })*
            }
        };
    };
}

/// The value of one `OpDef` field, from the way a declaration spells it.
#[doc(hidden)]
#[macro_export]
macro_rules! op_field {
    ($Op:ident syntax $text:expr) => { Some($text) };
    ($Op:ident default_dialect $text:expr) => { $text };
    ($Op:ident traits [$($name:ident),* $(,)?]) => { $crate::Traits::empty()$(.union($crate::Traits::$name))* };
    ($Op:ident effects $list:tt) => {{ use $crate::Effect::*; &$list }};
    ($Op:ident parents $list:tt) => { &$list };
    ($Op:ident directives $list:tt) => {{ static LIST: &[$crate::decl::Directive] = &$list; LIST }};
    ($Op:ident interfaces $list:tt) => {{ static LIST: &[&(dyn std::any::Any + Sync)] = &$list; LIST }};
    ($Op:ident implicit_terminator $def:expr) => { Some(&$def) };
    ($Op:ident parse $f:expr) => { Some($f) };
    ($Op:ident print $f:expr) => { Some(|p, op| $f(p, $Op { op }.into())) };
    ($Op:ident verify $f:expr) => { Some(|ir, op| $f(ir, $Op { op }.into())) };
    ($Op:ident verify_symbols $f:expr) => { Some(|ir, op, symbols| $f(ir, $Op { op }.into(), symbols)) };
    ($Op:ident fold $f:expr) => {
        Some(|ir, op| $f(ir, $Op { op }.into()).map($crate::decl::IntoFolds::into_folds))
    };
    ($Op:ident name_hint $name:literal) => {
        Some(|ir, op, value| (ir.defining_op(value) == Some(op)).then(|| $name.to_owned()))
    };
    ($Op:ident name_hint $f:expr) => { Some(|ir, op, value| $f(ir, $Op { op }.into(), value)) };
    ($Op:ident successor_operands $f:expr) => { Some(|ir, op, index| $f(ir, $Op { op }.into(), index)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! by_arity {
    (type One $item:ty) => { $item };
    (type Opt $item:ty) => { Option<$item> };
    (type Many $item:ty) => { &[$item] };
    (pick One $items:expr) => { $items[0] };
    (pick Opt $items:expr) => { $items.first().copied() };
    (pick Many $items:expr) => { $items };
    (slice One $item:expr) => { &[$item] };
    (slice Opt $item:expr) => { $item.as_slice() };
    (slice Many $items:expr) => { $items };
    (unwrap One $found:expr) => { $found.expect("a verified op has its required attributes") };
    (unwrap Opt $found:expr) => { $found };
}

/// A name as MLIR spells it: `r#type` is `type`.
#[doc(hidden)]
#[macro_export]
macro_rules! plain_name {
    ($name:ident) => {
        const {
            match stringify!($name).as_bytes() {
                [b'r', b'#', ..] => stringify!($name).split_at(2).1,
                _ => stringify!($name),
            }
        }
    };
}
