"""A tensor compiler and runtime that speaks MLIR."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Protocol

from tilery import _native
from tilery._native import Tensor

__all__ = ["Error", "Function", "Tensor", "compile"]
__version__: str = _native.VERSION

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork, after_in_parent=_native.after_fork, after_in_child=_native.after_fork
    )


class Error(Exception):
    """An error in a program or in what it is called with, at `file`, `line` and `column`, if it has one."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        place = re.match(r"(.*?):(\d+):(\d+): error: ", message)
        self.file = place[1] if place else None
        self.line = int(place[2]) if place else None
        self.column = int(place[3]) if place else None


class Function(_native.Function):
    """What `compile` gives. Call it with an array or a number for each argument, and with `out=` if you like."""

    _name: str
    _options: dict[str, Any]
    _file: tuple[str, tuple[int, int] | None] | None

    def __reduce__(self) -> tuple[Any, ...]:
        # The source is the mapped file, which shows what is written to it.
        if self._file and _stamp(self._file[0], self._file[1]) != self._file[1]:
            raise Error(f"{self._name}: error: the file has changed since it was compiled")
        return _build, (self._name, self.source, self._options)

    def __repr__(self) -> str:
        return f"<tilery.Function @{self.name}({', '.join(self.inputs)}) -> ({', '.join(self.results)})>"


class _MlirModule(Protocol):
    @property
    def operation(self) -> Any: ...


def compile(
    source: str | bytes | os.PathLike[str] | _MlirModule,
    *,
    entry: str | None = None,
    threads: int | None = None,
    bind: Mapping[int, Any] | None = None,
    donate: Iterable[int] = (),
    backend: Literal["native", "cranelift", "interp"] = "native",
    cpu: Literal["host", "avx2", "baseline"] = "host",
    trusted: bool = False,
) -> Function:
    """Compiles one function of a module.

    Args:
        source: MLIR text or bytecode, the path of a file of either, or a module from torch-mlir or MLIR's own bindings.
        entry: The function; by default `main`, or else the only public one.
        threads: By default one for each core.
        bind: Values for some arguments, by their position. They are copied and packed once, and calls leave them out.
        donate: The positions of the arguments that calls may write to.
        trusted: Allows ops that manage memory by hand, with which a faulty program can crash the process.
    """
    bound = {number: _snapshot(value) for number, value in (bind or {}).items()}
    options = dict(
        entry=entry, threads=threads, bind=bound, donate=list(donate), backend=backend, cpu=cpu, trusted=trusted
    )
    if isinstance(source, bytes | bytearray | memoryview):
        return _build("<bytes>", bytes(source), options)
    if isinstance(source, str) and re.search(r"[{\n]", source) and not os.path.isfile(source[:4096]):
        return _build("<text>", source.encode(), options)
    if isinstance(source, str | os.PathLike):
        return _build(os.fspath(source), None, options)
    if not hasattr(source, "operation"):
        raise TypeError(f"expected MLIR, a path or a module, not {type(source).__name__}")
    return _build("<module>", _bytecode(source), options)


def _bytecode(module: _MlirModule) -> bytes:
    buffer = io.BytesIO()
    module.operation.write_bytecode(buffer)
    return buffer.getvalue()


def _snapshot(value: Any) -> Any:
    """What pickling will need, whatever happens to `value` later."""
    from copy import deepcopy

    return Tensor.copy_of(value) if hasattr(value, "__dlpack__") else deepcopy(value)


def _stamp(path: str, otherwise: tuple[int, int] | None = None) -> tuple[int, int] | None:
    """A file that is gone stays mapped as it was."""
    return (os.path.getsize(path), os.stat(path).st_mtime_ns) if os.path.isfile(path) else otherwise


def _build(name: str, data: bytes | None, options: dict[str, Any]) -> Function:
    file = None
    if data is None:
        os.stat(name)  # Raises with the name in the message.
        file = (os.path.abspath(name), _stamp(name))
    function = Function(name, data, **options)
    function._name, function._options, function._file = name, options, file
    return function
