"""One back end's process. It reads pickled requests, and writes their outcomes."""

from __future__ import annotations

import importlib
import importlib.util
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import opsmith
from opsmith.cuda import use_builder

from ..cuda.executor import HostExecutor
from ..schema.parameters import ParameterType
from ..system import end_process_after
from . import cupy_stand_in, references
from .backends import CALL_SECONDS, CUDA, EXECUTOR, Outcome, Request
from .devices import CuPyDevice, Device, TorchDevice, laid_out
from .executor import Executor
from .floats import Array
from .subjects import Schema, Subject, as_list_of_results


def _device(backend: str) -> Device:
    if backend == EXECUTOR:
        executor = Executor(HostExecutor())
        use_builder(executor.builder)
        return CuPyDevice(cupy_stand_in.install(executor), has_float8=True)
    if backend != CUDA:
        return Device()
    if importlib.util.find_spec("cupy"):
        return CuPyDevice(importlib.import_module("cupy"))
    return TorchDevice()


def _scattered(random: np.random.Generator, device: Device, values: Array) -> Array:
    steps = random.choice([1, 2, 3, -1 if device.has_negative_strides else 2], values.ndim)
    return laid_out(
        values,
        random.permutation(values.ndim),
        steps.tolist() if random.random() < 0.6 else None,
        padding=int(random.integers(2)),
        offset=int(random.integers(4)),
    )


def _answer(subject: Subject, device: Device, request: Request) -> Outcome:
    entry, random = subject.entry, np.random.default_rng(request.layout)
    arrays = {name: v for name, v in request.arguments.items() if isinstance(v, np.ndarray)}
    dtypes = [
        *(array.dtype.name for array in arrays.values()),
        *(value for value in request.arguments.values() if isinstance(value, str)),
    ]
    if not device.has_float8 and any(name.startswith("float8") for name in dtypes):
        return Outcome(skipped=True)

    def adopt(values: Array | None) -> Any:
        if values is None:
            return None
        return device.adopt(
            laid_out(values) if request.layout is None else _scattered(random, device, values)
        )

    given = {**request.arguments, **{name: adopt(array) for name, array in arrays.items()}}
    if request.cotangents is not None or request.tangents is not None:
        found = _differentiate(subject, given, request, adopt)
        return Outcome([None if array is None else device.fetch(array) for array in found])
    has_tensors = any(p.type is ParameterType.TENSOR for p in entry.parameters)
    like = {} if has_tensors else {"like": adopt(np.zeros(1))}
    results = as_list_of_results(entry, subject(given, **like), given)
    fetched = [*map(device.fetch, results)]
    return Outcome(
        fetched,
        [tuple(stride // array.itemsize for stride in array.strides) for array in fetched],
        damaged=[
            p.name
            for p in entry.tensors
            if p.name in arrays
            and not p.mutated
            and device.fetch(given[p.name]).tobytes() != arrays[p.name].tobytes()
        ],
    )


def _differentiate(
    subject: Subject, given: references.Arguments, request: Request, adopt: Callable[..., Any]
) -> list[Any]:
    # What is mutated beside an argument that is differentiated must be differentiated too.
    mutated = [p.name for p in subject.entry.tensors if p.mutated]
    names = [*dict.fromkeys([*(request.tangents or request.wanted), *mutated])]

    def function(*arrays: Any) -> Any:
        arguments = {**given, **dict(zip(names, arrays, strict=True))}
        return tuple(as_list_of_results(subject.entry, subject(arguments), arguments))

    primals = tuple(given[name] for name in names)
    if request.tangents:
        _, found = opsmith.jvp(function, primals, [adopt(request.tangents.get(n)) for n in names])
        return [*found]
    cotangents = tuple(map(adopt, request.cotangents or ()))
    _, pull_back = opsmith.vjp(function, *primals)
    return [*pull_back(cotangents)][: len(request.wanted)]


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    try:
        return work()
    except Exception as error:
        return Outcome(error=type(error).__name__, message=str(error))


def main(path: str, backend: str) -> None:
    # Whatever a kernel or a build prints must stay out of the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    @cache
    def opened() -> tuple[Schema, Device]:
        return Schema(Path(path)), _device(backend)

    def greet() -> Outcome:
        return Outcome(message=repr(opened()[0].library))

    def serve(request: Request) -> Outcome:
        schema, device = opened()
        end_process_after(CALL_SECONDS)
        return _answer(schema.subjects[request.op], device, request)

    work: Callable[[], Outcome] = greet
    with suppress(EOFError):
        while True:
            pickle.dump(_attempt(work), answers)
            answers.flush()
            work = partial(serve, pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    main(*sys.argv[1:])
