//! The driver on inputs that are deep, damaged or oddly encoded, and on a pass that is wrong.

use std::io::{self, Write};

use tilery_dialects::arith;
use tilery_opt::{Driver, Status, Streams};
use tilery_passes::Pass;

fn run_with(driver: &Driver, flags: &str, mut input: &[u8]) -> (Status, String) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let arguments: Vec<String> = flags.split_whitespace().map(str::to_owned).collect();
    let status = driver.run(&arguments, Streams { stdin: &mut input, stdout: &mut stdout, stderr: &mut stderr });
    (status, String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned())
}

fn run(flags: &str, input: impl AsRef<[u8]>) -> (Status, String) {
    run_with(&Driver::default(), flags, input.as_ref())
}

fn nested(before: &str, [open, middle, close]: [&str; 3], after: &str, depth: usize) -> String {
    [before, &open.repeat(depth), middle, &close.repeat(depth), after].concat()
}

#[test]
fn a_thousand_nested_regions_are_fine() {
    let start = "func.func @main() { %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index\n";
    let open = "scf.execute_region { scf.forall () in () {\n";
    let text = nested(start, [open, "vector.print %c1 : index\n", "} scf.yield }\n"], "return }", 500);
    for passes in ["", "--cse --sccp --loop-invariant-code-motion", "--canonicalize", "--convert-scf-to-cf"] {
        assert_eq!(run(&format!("{passes} --run"), &text), (Status::Success, "1\n".to_owned()));
    }
}

#[test]
fn endless_nesting_is_refused() {
    let depth = 100_000;
    for text in [
        nested("", ["module {", "", "}"], "", depth),
        nested("#a = ", ["[", "", "]"], "", depth),
        nested("!t = ", ["tuple<", "", ">"], "", depth),
        nested("#m = affine_map<(d) -> (", ["(", "d", ")"], ")>", depth),
        nested("#m = affine_map<(d)[s] -> (d", ["", "", " mod s"], ")>", depth),
    ] {
        let (status, message) = run("", text);
        assert!(status == Status::Failure && message.contains("levels deep"), "{message}");
    }
}

#[test]
fn nested_moduli_do_not_blow_up() {
    let step = |i: usize| {
        format!("%x{} = affine.apply affine_map<(d) -> ((d * 3 + d mod 7) mod {})>(%x{i})\n", i + 1, 1000 - i)
    };
    let chain: String = (0..30).map(step).collect();
    let tower: String = (0..30).map(|i| format!(" * 6 + d) mod {}", 1000 - 2 * i)).collect();
    let text = format!(
        "func.func @f(%x0: index) -> index {{ {chain} %y = affine.apply affine_map<(d) -> ({}d{tower})>(%x30) return %y : index }}",
        "(".repeat(30)
    );
    let (status, output) = run("--canonicalize --lower-affine --check-semantics", text);
    assert!(status == Status::Success && output.len() < 1 << 20, "{}", &output[..output.len().min(1000)]);
}

#[test]
fn encodings_of_one_text_read_the_same() {
    let plain = "// note\nfunc.func @f() {\n  return\n}\n";
    let odd = [b"\xEF\xBB\xBF// caf\xE9 \xE2\x9C\x93\r\n".as_slice(), b"func.func\t@f() {\r\n\treturn\r\n}"].concat();
    assert_eq!(run("", odd), run("", plain));
}

#[test]
fn a_closed_pipe_is_no_error() {
    struct Closed;
    impl Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let streams = Streams { stdin: &mut io::empty(), stdout: &mut Closed, stderr: &mut Closed };
    assert_eq!(Driver::default().run(&[], streams), Status::Success);
}

#[test]
fn errors_in_the_command_and_in_the_input_differ_in_status() {
    assert_eq!(run("--no-such-pass", "").0, Status::Usage);
    assert_eq!(run("", "}").0, Status::Failure);
}

#[test]
fn the_pass_that_changes_a_result_is_named() {
    static SWAP: Pass = Pass {
        name: "swap",
        about: "Exchange the operands of each subtraction",
        options: &[],
        run: |ir, root, _| {
            for op in ir.find_all::<arith::SubF>(root) {
                let (lhs, rhs) = (op.lhs(ir), op.rhs(ir));
                ir.set_operand(op, 0, rhs);
                ir.set_operand(op, 1, lhs);
            }
            Ok(())
        },
    };
    let mut driver = Driver::default();
    driver.passes.push(&SWAP);
    let text = "func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
                  %0 = arith.subf %x, %y : tensor<?xf32>
                  return %0 : tensor<?xf32>
                }";
    let (status, message) = run_with(&driver, "--cse --swap --canonicalize --check-semantics", text.as_bytes());
    assert_eq!(status, Status::Failure);
    assert!(
        message.contains("the pass 'swap' changes @f: result 0") && message.contains("for the inputs"),
        "{message}"
    );
}

#[test]
fn a_use_before_its_definition_can_be_copied() {
    let text = "%0 = math.absf %1 : f32
                %1 = math.absf %0 : f32
                func.func private @g(%x: f32) -> f32 {
                  return %x : f32
                ^never:
                  %0 = arith.negf %1 : f32
                  %1 = arith.negf %x : f32
                  return %0 : f32
                }
                func.func @f(%x: f32) -> f32 {
                  %0 = call @g(%x) : (f32) -> f32
                  return %0 : f32
                }";
    let (status, output) = run("--inline --check-semantics", text);
    assert!(status == Status::Success && !output.contains("call"), "{output}");
}
