"""Which build of each library is in `torch.ops`, and what happens when it is loaded again."""

import sys
import threading
import warnings
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import torch

from opsmith.library import Library
from opsmith.overloads import Overload
from opsmith.system import at_fork
from opsmith.torch import operators
from opsmith.torch.forms import Arguments, Form, form_named

_RESERVED = ("aten", "prim", "prims", "_")

_lock = threading.RLock()
_namespaces: dict[str, "Namespace"] = {}
# The thread that holds it is not in the child.
at_fork(after_in_child=lambda: globals().update(_lock=threading.RLock()))


class _Definition(NamedTuple):
    """The schemas of one name, which stay defined for as long as their `owner` is."""

    schemas: list[str]
    owner: Any


class Namespace:
    """`torch.ops.<name>`, which serves one library at a time."""

    def __init__(self, name: str, library: Library) -> None:
        self._name = name
        self._module = getattr(torch.ops, name)
        self._definitions: dict[str, _Definition] = {}
        self._serve(library)
        # Saved and cached graphs look their operators up by name, with no call that defines them.
        self._module.__getattr__ = self._find

    @property
    def names(self) -> Collection[str]:
        return self._definitions.keys()

    def replace(self, library: Library) -> None:
        retired = list(self._operators.values())
        self._kernels._destroy()
        self._serve(library)
        if any(operator.was_traced for operator in retired):
            torch.compiler.reset()  # Compiled code has no guard on what an operator does.
        if sharding := sys.modules.get("opsmith.torch.sharding"):
            sharding.forget_decisions()

    def operator(
        self, overload: Overload, functional: bool, numbers: tuple[int, ...], on_demand: bool
    ) -> "operators.Operator":
        key = overload.name, overload.overload, functional, numbers, on_demand
        if found := self._asked_for.get(key):
            return found
        own = self.library._overload(overload.name, overload.overload)
        with _lock:
            found = self._asked_for[key] = self._add(Form(own, functional, numbers, on_demand))
        return found

    def _serve(self, library: Library) -> None:
        self.library = library
        self._kernels = self._fragment()
        self._operators: dict[str, operators.Operator] = {}
        self._asked_for: dict[object, operators.Operator] = {}
        packets = defaultdict(list)
        for overload in library._overloads():
            form = Form(overload, functional=False)
            for each in [form, Form(overload, functional=True)] if form.in_place else [form]:
                packets[each.name].append(each)
        for name in self._definitions.keys() - packets.keys():
            self._retire(name)
        for name, forms in packets.items():
            self._define(name, forms)
            for form in forms:
                self._add(form)

    def _fragment(self) -> Any:
        """An owner of registrations, all of which can be undone at once."""
        return torch.library.Library(self._name, "FRAGMENT")  # type: ignore[no-untyped-call]

    def _add(self, form: Form) -> "operators.Operator":
        key = form.full_name
        if key not in self._operators:
            if form.on_demand:
                self._define(form.name, [form])
            operator = operators.Operator(self._name, form)
            operator.implement(self._kernels)
            self._operators[key] = operator
        return self._operators[key]

    def _define(self, name: str, forms: list[Form]) -> None:
        """Keeps an unchanged definition, so that operators which a program holds stay good."""
        schemas = [form.schema() for form in forms]
        if name in self._definitions:
            if self._definitions[name].schemas == schemas:
                for op in self._ops_named(name):
                    op._dispatch_cache.clear()
                return
            self._retire(name)
        owner = self._fragment()
        self._definitions[name] = _Definition(schemas, owner)
        for schema in schemas:
            owner.define(schema, tags=torch.Tag.pt2_compliant_tag)

    def _retire(self, name: str) -> None:
        def refuse(*args: Any, **kwargs: Any) -> NoReturn:
            raise RuntimeError(
                f"torch.ops.{self._name}.{name} was looked up before its library was loaded "
                "again, and has changed since; look it up again"
            )

        # Each holds a pointer into the dispatcher, which is about to dangle.
        for held in (*self._ops_named(name), getattr(self._module, name)):
            held._op = refuse
        self._definitions.pop(name).owner._destroy()

    def _ops_named(self, name: str) -> list[Any]:
        packet = getattr(self._module, name)
        return [getattr(packet, overload) for overload in packet.overloads()]

    def _find(self, name: str) -> Any:
        """Defines the operator if it is one of those defined on demand, for PyTorch to find."""
        if (op := self.library._ops.get(name)) and op.__name__ != name:
            return getattr(self._module, op.__name__)
        with _lock, suppress(NotImplementedError, AttributeError):
            if name not in self._definitions and (form := form_named(self.library, name)):
                self._add(form)
        raise AttributeError(name)


def register(library: Library) -> None:
    """Puts a library's ops in `torch.ops.<its name>`, in place of those of an earlier load."""
    name, digest = library._name, library._digest
    with _lock:
        namespace = _namespaces.get(name)
        if namespace and namespace.library._digest == digest:
            return
        if _is_taken(library, namespace.names if namespace else ()):
            warnings.warn(
                f"torch.ops.{name} is another library's, so these ops go in "
                f"torch.ops.{_own_name(library)}; load them with another name",
                stacklevel=2,
            )
            namespace_of(library)
        elif namespace:
            namespace.replace(library)
        else:
            _namespaces[name] = Namespace(name, library)


def _is_taken(library: Library, ours: Collection[str]) -> bool:
    name = library._name
    if name in _RESERVED or not isinstance(getattr(torch.ops, name), torch._ops._OpNamespace):
        return True
    others = (op for op in library._ops if op not in ours)
    return any(torch._C._jit_get_schemas_for_operator(f"{name}::{op}") for op in others)


def _own_name(library: Library) -> str:
    return f"{library._name}_{library._digest[:12]}"


def namespace_of(library: Library) -> Namespace:
    """A library that has been replaced keeps its own code, under a name of its own."""
    namespace = _namespaces.get(library._name)
    if namespace and namespace.library._digest == library._digest:
        return namespace
    name = _own_name(library)
    with _lock:
        if name not in _namespaces:
            _namespaces[name] = Namespace(name, library)
    return _namespaces[name]


def operator_for(
    overload: Overload, arguments: Arguments, functional: bool, on_demand: bool = False
) -> "operators.Operator":
    numbers = tuple(
        index
        for index, parameter in enumerate(overload.parameters)
        if parameter.type == "tensor" and not isinstance(arguments[index], torch.Tensor | None)
    )
    return namespace_of(overload.library).operator(overload, functional, numbers, on_demand)
