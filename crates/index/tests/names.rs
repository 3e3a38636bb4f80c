//! In each text, `«1` marks a definition and `»1` its uses; `»?` marks a use that has none.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tilery_index::{Index, Kind, Namespace, Query};
use tilery_ir::parse::{ParseOptions, SPLIT_MARKER, parse, parts, value_types};
use tilery_ir::{Source, with_deep_stack};

fn index(text: &str) -> Index {
    Index::new(text.as_bytes(), tilery_dialects::registry())
}

#[track_caller]
fn check(marked: &str) {
    let (mut text, mut definitions, mut uses) = (String::new(), BTreeMap::new(), Vec::new());
    let mut chars = marked.chars();
    while let Some(next) = chars.next() {
        match next {
            '«' => _ = definitions.insert(chars.next().unwrap(), text.len()),
            '»' => uses.push((chars.next().unwrap(), text.len())),
            other => text.push(other),
        }
    }
    let index = index(&text);
    for (number, at) in uses.into_iter().chain(definitions.clone()) {
        let mention = &index.mentions[index.mention_at(at).unwrap_or_else(|| panic!("no name at {}", &text[at..]))];
        let found = mention.definition.map(|definition| index.mentions[definition].span.start);
        assert_eq!(found, definitions.get(&number).copied(), "at {}", &text[at..]);
    }
}

#[test]
fn values_resolve_by_scope() {
    check(
        "func.func @a(«1%x: i32, «2%c: i1) -> i32 {
           «3%0 = scf.if »2%c -> i32 {
             «4%0 = arith.addi »1%x, »1%x : i32  // %x
             scf.yield »4%0 : i32
           } else {
             «5%0:2 = call @two() : () -> (i32, i32)
             scf.yield »5%0#1 : i32
           }
           return »3%0 : i32
         }
         func.func @b(«6%x: i32) { vector.print »6%x : i32 vector.print »?%c : i1 return }
         func.func private @c(«7%x: i32)
         func.func @d() { vector.print »?%x : i32 }",
    );
}

#[test]
fn an_ops_own_text_names_its_arguments() {
    check(
        "func.func @f(«0%n: index, «1%t: tensor<4xf32>) {
           «2%r = scf.for «3%i = »0%n to »0%n step »0%n
               iter_args(«4%a = »1%t) -> tensor<4xf32> {
             «5%s = scf.forall («6%j, «7%k) in (»3%i, 4) shared_outs(«8%o = »4%a) -> tensor<4xf32> {
               «9%in = linalg.reduce ins(»8%o : tensor<4xf32>) outs(»?%e : tensor<f32>) dimensions = [0]
                 («a%in: f32, «b%r: f32) { «c%v = arith.addf »a%in, »b%r : f32 linalg.yield »c%v : f32 }
               scf.parallel («d%p) = (»6%j) to (»7%k) step (»0%n) {
                 scf.reduce(»d%p: index) { ^bb0(«e%l: index, %m: index): scf.reduce.return »e%l : index }
               }
             }
             affine.for «f%j = max affine_map<(d) -> (d, 0)>(»3%i) to 4 { vector.print »f%j : index }
             scf.yield »5%s : tensor<4xf32>
           }
           scf.while («g%w = »2%r) : (tensor<4xf32>) -> () { foo.bar »g%w } do { foo.bar »?%w }
         }",
    );
}

#[test]
fn blocks_and_values_can_be_used_before_their_definition() {
    check(
        "func.func @f() {
           cf.br »1^b
         «2^a(«3%y: i32):
           vector.print »4%x : i32
           foo.region { cf.br »?^b }
           cf.br »2^a(»3%y : i32)
         «1^b:
           «4%x = arith.constant 1 : i32
           cf.br »2^a(»4%x : i32)
         }",
    );
}

#[test]
fn symbols_resolve_by_table() {
    check(
        r#"module «0@outer {
             memref.global "private" constant «1@g : memref<f32> = dense<1.0>
             func.func «2@"\66"() { %0 = memref.get_global »1@g : memref<f32>  call »2@f() : () -> () }
             module «3@inner {
               func.func «4@f() { call »4@f() : () -> ()  %0 = memref.get_global »?@g : memref<f32> }
             }
             "func.func"() ({ foo.launch »3@inner::»4@f  foo.call »5@old() }) {sym_name = «5"old"} : () -> ()
             "func.func"() <{sym_name = «6"new"}> ({ "func.call"() <{callee = »6@new}> : () -> () }) : () -> ()
           }"#,
    );
}

#[test]
fn each_part_of_a_file_has_its_own_names() {
    check(
        "\u{feff}«1#m = affine_map<(i) -> (i)>\r\n«2!t = f32\r\nfunc.func «3@f(%a: memref<4x»2!t, »1#m> loc(»4#l))\r
         «4#l = loc(unknown)\r\n// -----\r
         «5#m = affine_set<(i) : (i >= 0, i <= 4)>\r\nfoo.bar »?@f {a = »5#m, b = »?!t}
         // -----// IR Dump After CSE (cse) //----- //
         foo.bar »?#m",
    );
}

#[test]
fn unknown_dialects_follow_the_usual_habits() {
    check(
        "util.global private mutable «0@state : i32
         util.func «1@f(«2%a: !util.buffer, «3%b : index) attributes {iree.abi} {
           «4%0 = flow.dispatch.workgroups[»3%b](»2%a) : (tensor<?xf32>{»3%b}) -> tensor<4xf32> =
               («5%a: !flow.tensor<readonly:tensor<?xf32>>) {
             flow.store »5%a
           } count(«6%x: index) -> index { flow.return »6%x : index }
           «7%1 = stream.execute with(»4%0 as «8%in: !stream.resource<*>{»3%b}) { stream.yield »8%in }
           util.global.store »7%1, »0@state : i32
           util.call »1@f(»2%a) : (!util.buffer) -> ()
         }
         hal.executable «9@e { hal.variant «a@v { } }
         hal.dispatch »9@e::»a@v",
    );
}

#[test]
fn an_error_spoils_little() {
    check(
        "
         func.func «0@f(«1%a: i32) {
           «2%0 = call @g(»1%a, \"oops
           «3%1 = arith.addi »2%0, ) ]
           scf.for %i = {
             vector.print »3%1
         func.func «4@g(«5%a: i32) {
           call »0@f(»5%a, »?%1)
         }}}
         func.func @h() { call »4@g() }",
    );
}

#[test]
fn queries_select_by_sign_pattern_and_enclosing_symbol() {
    let text = "#x = 1\nfunc.func @x(%x: i32) {\n%y = arith.addi %x, %x {a = #x} : i32\nreturn\n}\n\
                func.func @\"a::*\"(%x: i32) {\ncall @x(%x) : (i32) -> ()\nfunc.return\n}";
    let index = index(text);
    let find = |query: &str| -> Vec<(usize, Kind)> {
        let found = query.parse::<Query>().unwrap().find(&index, text.as_bytes()).into_iter();
        found
            .map(|id| (text[..=index.mentions[id].span.start].lines().count(), index.kind(text.as_bytes(), id)))
            .collect()
    };
    assert_eq!(find("defs:x"), [(1, Kind::Alias), (2, Kind::Function), (2, Kind::Argument), (6, Kind::Argument)]);
    assert_eq!(find("refs:@x"), [(7, Kind::Function)]);
    assert_eq!(find("refs:@x::%x"), [(3, Kind::Argument); 2]);
    assert_eq!(find("refs:@\"a::*\"::%x"), [(7, Kind::Argument)]);
    assert_eq!(find("defs:@x::%*"), [(2, Kind::Argument), (3, Kind::Local)]);
    assert_eq!(find("refs:func.return"), [(4, Kind::Op), (8, Kind::Op)]);
    assert_eq!(find("refs:ar*.*di"), [(3, Kind::Op)]);
    for wrong in ["x", "defs:", "refs:@", "refs:@f::", "refs:%0#1", "uses:x"] {
        assert!(wrong.parse::<Query>().is_err(), "{wrong}");
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] });
    let mut files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "mlir")).collect();
    files.sort();
    files
}

/// The project's own test files, and those under `TILERY_MLIR_FILES`.
fn samples() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folders = [root.join("../opt/tests/files"), root.join("../../tests/programs")];
    folders
        .into_iter()
        .chain(std::env::var_os("TILERY_MLIR_FILES").map(PathBuf::from))
        .flat_map(|folder| files_in(&folder))
        .collect()
}

#[test]
fn the_index_agrees_with_the_parser() {
    let (registry, mut checked, mut problems) = (tilery_dialects::registry(), 0, Vec::new());
    for path in samples() {
        let source = Arc::new(Source::open(&path).unwrap());
        let (text, index) = (source.bytes(), Index::new(source.bytes(), registry));
        for part in parts(text, Some(SPLIT_MARKER)) {
            let options = ParseOptions { allow_unregistered: true, range: Some(part.clone()) };
            let Ok(ir) = with_deep_stack(|| parse(&source, registry, &options)) else { continue };
            let [first, end] =
                [part.start, part.end].map(|at| index.mentions.partition_point(|name| name.span.start < at));
            let mut defined: Vec<usize> =
                value_types(&source, registry, &options).iter().map(|value| value.0.0).collect();
            defined.sort_unstable();
            let mut complain =
                |at, what| problems.push(source.render(&tilery_ir::Diagnostic::new(tilery_ir::Loc(at), what)));
            for id in
                (first..end).filter(|&id| !matches!(index.mentions[id].namespace, Namespace::Op | Namespace::Symbol))
            {
                let mention = &index.mentions[id];
                let has_body = !index.regions[mention.region].span.is_empty();
                if mention.definition.is_none() {
                    complain(mention.span.start, "has no definition");
                } else if mention.namespace == Namespace::Value
                    && has_body
                    && index.is_definition(id) != defined.binary_search(&mention.span.start).is_ok()
                {
                    complain(mention.span.start, "is a definition for only one of them");
                }
            }
            for op in ir.descendants(ir.root()).into_iter().filter(|&op| !ir.regions(op).is_empty() && op != ir.root())
            {
                let (at, symbol) = (ir.loc(op).0, ir.symbol_name(op));
                let found = index.mention_at(at).and_then(|id| index.mentions[id].op).map(|op| &index.ops[op]);
                if text[at] != b'{'
                    && found.map(|op| op.symbol.map(|id| index.name(text, id)))
                        != Some(symbol.map(|name| name.as_bytes().into()))
                {
                    complain(at, "is not the same op for both");
                }
            }
            checked += 1;
        }
    }
    assert!(
        checked > 100 && problems.is_empty(),
        "{} problems:\n{}",
        problems.len(),
        problems[..problems.len().min(20)].join("\n")
    );
}

#[test]
fn damaged_and_deep_texts_are_indexed_in_order() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut texts: Vec<Vec<u8>> =
        ["a.b {", "^a(", "%a, ", "(", "a.b @a {", "%a = ", "\"\\"].map(|piece| piece.repeat(50_000).into()).into();
    for path in samples().into_iter().take(60) {
        let mut text = std::fs::read(path).unwrap();
        for _ in 0..text.len() / 40 {
            let at = random.usize(..text.len());
            text[at] = random.choice(*b"{}()<>[]%^@#!\"\\=:,\n\xFF").unwrap();
        }
        texts.push(text);
    }
    for text in texts {
        let index = Index::new(&text, tilery_dialects::registry());
        assert!(index.mentions.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start));
        assert!(index.ops.iter().all(|op| op.span.contains(&index.mentions[op.name].span.start)));
        for (id, definition) in index.mentions.iter().enumerate().filter_map(|(id, name)| Some((id, name.definition?)))
        {
            assert!(index.is_definition(definition) && index.name(&text, id) == index.name(&text, definition));
        }
    }
}
