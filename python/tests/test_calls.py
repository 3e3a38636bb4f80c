"""What a caller of `tilery.compile` can rely on."""

import ctypes
import mmap
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tilery

ROOT = Path(__file__).parents[2]


def elementwise(op, ty):
    return f"func.func @main(%a: {ty}, %b: {ty}) -> {ty} {{\n  %c = {op} %a, %b : {ty}\n  return %c : {ty}\n}}"


def identity(ty):
    return f"func.func @main(%a: {ty}) -> {ty} {{ return %a : {ty} }}"


def matmul(m, k, n):
    a, b, c = (f"tensor<{rows}x{columns}xf32>" for rows, columns in [(m, k), (k, n), (m, n)])
    return f"""func.func @main(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %p = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %p : {c}
    }}"""


def grid(*shape):
    return (np.arange(np.prod(shape), dtype=np.float32) % 7).reshape(shape)


class Foreign:
    """Offers DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class Legacy:
    def __init__(self, array):
        self.__dlpack__ = lambda: array.__dlpack__()
        self.__dlpack_device__ = array.__dlpack_device__


ADD = elementwise("arith.addf", "tensor<?x?xf32>")


@pytest.mark.parametrize("wrap", [np.asarray, Foreign, Legacy])
def test_any_size_and_any_layout(wrap):
    add, x = tilery.compile(ADD), grid(6, 40)
    for view in [x, x[:0], x[2:3], x.T, x[::-1, 3::2], x[:, 5:6], np.asfortranarray(x)]:
        np.testing.assert_array_equal(add(wrap(view), wrap(view)), view + view)
    np.testing.assert_array_equal(x, grid(6, 40))


def test_odd_numpy_arrays():
    add, x = tilery.compile(ADD), grid(2, 3)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(2, 3)
    for view in [x.astype(">f4"), unaligned, np.broadcast_to(x[0], (2, 3))]:
        np.testing.assert_array_equal(add(view, x), view + x)


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("i1", "?"), ("i8", "i1"), ("ui16", "u2"), ("index", "i8"), ("f16", "f2"), ("f64", "f8"), ("complex<f32>", "c8")],
)
def test_element_types(element, dtype):
    x = np.array([0, 1, 1]).astype(dtype)
    result = tilery.compile(identity(f"tensor<3x{element}>"))(x)
    assert result.dtype == x.dtype and list(result) == list(x) and not np.shares_memory(result, x)


def test_what_numpy_has_no_type_for_is_a_tensor():
    x = tilery.Tensor([2], "bf16", b"\x80\x3f\x00\x40")
    result = pickle.loads(pickle.dumps(tilery.compile(elementwise("arith.addf", "tensor<2xbf16>"))(x, Foreign(x))))
    assert (result.shape, result.element, result.tobytes()) == ((2,), "bf16", b"\x00\x40\x80\x40")
    for wrap in [lambda tensor: tensor, Legacy]:
        np.testing.assert_array_equal(np.from_dlpack(wrap(tilery.Tensor.copy_of(grid(2, 3)))), grid(2, 3))


def test_numbers_and_lists():
    assert tilery.compile(elementwise("arith.addf", "f32"))(1.5, 2) == 3.5
    assert tilery.compile(elementwise("arith.addi", "i32"))(-3, np.int32(2)) == -1
    assert tilery.compile(ADD)([[1, 2]], [[0.5, 0.5]]).tolist() == [[1.5, 2.5]]
    with pytest.raises(tilery.Error, match="takes i32 as argument 0, but is given f64"):
        tilery.compile(identity("i32"))(1.5)
    with pytest.raises(OverflowError):
        tilery.compile(identity("i32"))(2**31)
    with pytest.raises(TypeError, match="not str"):
        tilery.compile(identity("i32"))("1")


def test_no_access_reaches_past_an_array():
    memory = mmap.mmap(-1, 3 * mmap.PAGESIZE)
    page = np.frombuffer(memory, np.float32, mmap.PAGESIZE // 4, mmap.PAGESIZE)
    for guard in [page.ctypes.data - mmap.PAGESIZE, page.ctypes.data + mmap.PAGESIZE]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0) == 0
    page[:] = grid(len(page))
    for size in [1, 3, 13, 21]:
        for function in [tilery.compile(matmul(size, size, size)), tilery.compile(matmul("?", "?", "?"))]:
            for x in [page[-size * size :].reshape(size, size), page[: size * size].reshape(size, size)]:
                np.testing.assert_array_equal(function(x, x, x), x @ x + x)


@pytest.mark.parametrize("size", [3, "?"])
def test_results_go_to_out_even_if_that_is_an_input(size):
    function, x, out = tilery.compile(matmul(size, size, size)), grid(3, 3), grid(3, 3)
    expected = x @ x + x
    assert function(x, x, x, out=out) is out
    assert function(x, x, x, out=(x,)) is x
    np.testing.assert_array_equal([x, out], [expected, expected])
    for unfit in [out.T, np.broadcast_to(out, (3, 3)), out.tolist()[0][0]]:
        with pytest.raises(ValueError, match="writable and contiguous"):
            function(x, x, x, out=unfit)
    with pytest.raises(tilery.Error, match="result 0"):
        function(x, x, x, out=grid(3, 4))


def test_a_donated_input_is_updated_in_place():
    function, x, total = tilery.compile(matmul("?", "?", "?"), donate=[2]), grid(3, 3), grid(3, 3)
    assert function(x, x, total) is total
    np.testing.assert_array_equal(total, x @ x + x)
    np.testing.assert_array_equal(function(x, x, x), total)


def test_a_bound_value_is_the_one_at_compile_time():
    weights = grid(3, 5)
    function = tilery.compile(matmul("?", 3, 5), bind={1: weights})
    weights[:] = 0
    for copy in [function, pickle.loads(pickle.dumps(function))]:
        np.testing.assert_array_equal(copy(grid(2, 3), grid(2, 5)), grid(2, 3) @ grid(3, 5) + grid(2, 5))


def test_errors_have_a_place():
    with pytest.raises(tilery.Error, match="unknown op 'arith.add'") as caught:
        tilery.compile(elementwise("arith.add", "f32"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.column) == ("<text>", 2, 8)
    add = tilery.compile(ADD)
    with pytest.raises(tilery.Error) as caught:
        add(grid(2, 3), grid(2, 4))
    assert caught.value.line == 2
    with pytest.raises(tilery.Error, match="takes 2 inputs"):
        add(grid(2, 3))
    with pytest.raises(FileNotFoundError, match="missing.mlir"):
        tilery.compile("missing.mlir")


def test_a_file_pickles_as_its_contents(tmp_path):
    path = tmp_path / "add.mlirbc"
    subprocess.run(
        [sys.executable, "-m", "tilery", "opt", "--emit-bytecode", "-o", path], input=ADD.encode(), check=True
    )
    add = tilery.compile(path)
    stored = pickle.dumps(add)
    path.write_text(ADD)
    with pytest.raises(tilery.Error, match="has changed"):
        pickle.dumps(add)
    path.unlink()
    assert pickle.loads(stored)([[1]], [[2]]).tolist() == [[3]]


def test_printing_goes_to_sys_stdout(capsys):
    tilery.compile("func.func @main(%x: i32) { vector.print %x : i32\n return }")(7)
    assert capsys.readouterr().out == "7\n"


FOREVER = """func.func @main(%n: i64) -> i64 {
  %one = arith.constant 1 : i64
  %r = scf.for %i = %one to %n step %one iter_args(%s = %one) -> i64 : i64 {
    %t = arith.xori %s, %i : i64
    scf.yield %t : i64
  }
  return %r : i64
}"""


def test_ctrl_c_stops_a_call_that_holds_no_gil():
    function = tilery.compile(FOREVER)
    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(lambda: (subprocess.run(["sleep", "0.2"]), os.kill(os.getpid(), signal.SIGINT)))
        function(2**62)
    assert function(3) == 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_share_a_function():
    function, x = tilery.compile(matmul(200, 200, 200), threads=2), grid(200, 200)
    expected = x @ x + x

    def is_right(_=None):
        return np.array_equal(function(x, x, x), expected)

    with ThreadPoolExecutor(3) as pool:
        calls = pool.map(is_right, range(200))
        for _ in range(5):
            if (child := os.fork()) == 0:
                status = 1
                try:
                    signal.alarm(60)
                    was_right = is_right() and tilery.compile(identity("i32"))(4) == 4
                    function = None
                    status = int(not was_right)
                finally:
                    os._exit(status)
            assert os.waitpid(child, 0)[1] == 0
        assert all(calls)


def test_the_command_runs_a_model():
    command = [sys.executable, "-m", "tilery", "run", ROOT / "examples/shapes.mlir"]
    done = subprocess.run([*command, "--input", ROOT / "examples/ring.npy"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split("\n")[0]) == (0, "tensor<1x4xf32>")
    assert [subprocess.run(line, capture_output=True).returncode for line in [command, [*command, "--no"]]] == [1, 2]


def test_the_dask_example():
    if "TILERY_SKIP_NOTHING" not in os.environ:
        pytest.importorskip("distributed")
    done = subprocess.run([sys.executable, ROOT / "examples/dask_batches.py"], stdout=subprocess.PIPE, check=True)
    assert done.stdout.decode().splitlines() == ["64 of 64 noisy rings are taken for rings"]
