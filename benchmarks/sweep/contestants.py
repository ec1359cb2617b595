"""Each library's call for one case, on that library's own arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

import opsmith

from .. import libraries
from ..agreement import as_tensor
from ..libraries import Function, Library
from ..settings import Settings
from ..stopwatch import Call
from . import numba_peers
from .cells import COMPILED, EAGER, JAX, NUMPY
from .draws import Operand
from .layouts import REVERSED
from .user_peers import FORMULAS
from .works import FLOATS, Trial

# A call is made only when its turn comes, since a peer may fail to compile it.
Makers = dict[str, Callable[[], Call]]

NUMBA, THREADED_NUMBA = "Numba", "Numba, parallel"
# By peer, whose arrays it takes.
ARRAYS = {
    **dict.fromkeys((NUMPY, "SciPy", NUMBA, THREADED_NUMBA), NUMPY),
    **dict.fromkeys((EAGER, COMPILED), EAGER),
    JAX: JAX,
}


@cache
def _libraries() -> dict[str, Library]:
    def with_formulas(library: Library) -> Library:
        formulas = FORMULAS[library.name]
        return replace(library, find=lambda op: getattr(formulas, op, None) or library.find(op))

    eager = with_formulas(libraries.torch_library("cpu"))
    arrays = (libraries.numpy_library(), libraries.jax_library("cpu"))
    found = (
        *map(with_formulas, arrays),
        libraries.scipy_library(),
        eager,
        libraries.compiled(eager),
    )
    return {library.name: library for library in found}


@cache
def _user_ops() -> opsmith.Library:
    return opsmith.load(Path(__file__).with_name("user_ops.yaml"))


class Contestants:
    def __init__(self, trial: Trial, settings: Settings, without: Sequence[str]) -> None:
        self._trial, self._case, self._seed = trial, trial.case, settings.seed
        self._threads, self._without = settings.threads, without
        self._op: Function = getattr(_user_ops(), self._case.op, None) or libraries.our_op(
            self._case.op
        )

    def ours(self) -> Makers:
        """By interface. Tensors cannot be reversed, and `nms` has a size that depends on data."""
        layout, is_traceable = self._trial.layout, self._trial.kind != "hand-written"
        offered = {
            NUMPY: True,
            EAGER: layout is not REVERSED,
            COMPILED: layout is not REVERSED and is_traceable,
            JAX: is_traceable,
        }
        return {
            name: partial(self._call, name, self._op)
            for name, is_offered in offered.items()
            if is_offered and name not in self._without
        }

    def peers(self) -> Makers:
        return {name: partial(self._call, name, function) for name, function in self._functions()}

    def our_gradients(self) -> Call:
        return self._torch_step(EAGER, self._op)

    def peer_gradients(self) -> Makers:
        steps = {EAGER: self._torch_step, COMPILED: self._torch_step, JAX: self._jax_step}
        return {
            name: partial(steps[name], name, function)
            for name, function in self._functions()
            if name in steps
        }

    @cached_property
    def has_gradients(self) -> bool:
        """Whether PyTorch has them: it has none for a comparison, or for zeta's order."""
        function = _libraries()[EAGER].find(self._case.op)
        if not function or not self._trained or self._trial.layout is REVERSED:
            return False
        try:
            self._torch_step(EAGER, function)()
        except RuntimeError:
            return False
        return "float8" not in self._case.label

    def _functions(self) -> Iterator[tuple[str, Function]]:
        op, dtype = self._case.op, np.dtype(self._trial.dtype)
        found = {name: library.find(op) for name, library in _libraries().items()}
        if op in numba_peers.NAMES and dtype.itemsize >= 4:  # It has no half types.
            found[NUMBA] = numba_peers.numba_function(op, dtype, parallel=False)
            if self._threads > 1 and op != "nms":
                found[THREADED_NUMBA] = numba_peers.numba_function(op, dtype, parallel=True)
        for name, function in found.items():
            if function and name.partition(",")[0] not in self._without:
                yield name, function

    @cached_property
    def _stored(self) -> dict[str, list[Any]]:
        """By array library. Their users share one copy, so that none has better memory."""
        made = self._case.make_arguments(self._seed)
        return {NUMPY: made} | {name: _libraries()[name].adopt_all(made) for name in (EAGER, JAX)}

    def _viewed(self, stored: Sequence[Any]) -> list[Any]:
        pairs = zip(stored, self._case.arguments, strict=True)
        return [item.layout.view(x) if isinstance(item, Operand) else x for x, item in pairs]

    def _call(self, name: str, function: Function) -> Call:
        """A library that has no such view takes it within the call, where it may fuse it."""
        bind = _libraries().get(name, _libraries()[NUMPY]).bind
        arrays, keywords = ARRAYS[name], self._case.keywords
        if arrays == JAX or (arrays == EAGER and self._trial.layout is REVERSED):
            # Looked up now, so that the call pays only for the views.
            views = [
                x.layout.view if isinstance(x, Operand) else None for x in self._case.arguments
            ]

            def viewing(*stored: Any) -> Any:
                given = [view(x) if view else x for view, x in zip(views, stored, strict=True)]
                return function(*given, **keywords)

            return bind(viewing, *self._stored[arrays])
        return bind(function, *self._viewed(self._stored[arrays]), **keywords)

    @cached_property
    def _trained(self) -> list[int]:
        return [
            number
            for number, item in enumerate(self._case.arguments)
            if isinstance(item, Operand) and item.dtype in FLOATS
        ]

    def _leaves(self) -> list[Any]:
        given = enumerate(self._viewed(self._stored[EAGER]))
        return [x.detach().requires_grad_() if k in self._trained else x for k, x in given]

    @cached_property
    def _cotangents(self) -> tuple[np.ndarray[Any, Any], ...]:
        """Varied, since a constant one would make a softmax's gradient zero."""
        results = _as_tuple(self._op(*self._viewed(self._stored[NUMPY]), **self._case.keywords))
        random = np.random.default_rng(self._seed)
        draw = np.random.Generator.standard_normal
        return tuple(Operand(x.shape, x.dtype, draw).make(random) for x in results)

    def _torch_step(self, name: str, function: Function) -> Call:
        """Both passes. It gives the gradients."""
        given = self._leaves()
        forward = _libraries()[name].bind(function, *given, **self._case.keywords)
        inputs = [given[number] for number in self._trained]
        # Laid out as the results are, which is how the next layer would hand them back.
        cotangents = [
            torch.empty_like(result).copy_(as_tensor(values))
            for result, values in zip(_as_tuple(forward()), self._cotangents, strict=True)
        ]
        return lambda: torch.autograd.grad(forward(), inputs, cotangents)

    def _jax_step(self, name: str, function: Function) -> Call:
        count = len(self._case.arguments)

        def both_passes(*stored: Any) -> tuple[Any, ...]:
            given = self._viewed(stored[:count])

            def forward(*inputs: Any) -> tuple[Any, ...]:
                changed = dict(zip(self._trained, inputs, strict=True))
                arguments = (changed.get(k, x) for k, x in enumerate(given))
                return _as_tuple(function(*arguments, **self._case.keywords))

            results, pull_back = jax.vjp(forward, *(given[k] for k in self._trained))
            return *pull_back(stored[count:]), *results

        library = _libraries()[name]
        step = library.bind(both_passes, *self._stored[JAX], *map(library.adopt, self._cotangents))
        trained = len(self._trained)
        return lambda: step()[:trained]


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
