"""Types statements, and turns early exits into structured control flow."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import UnionType

from ..diagnostics import Mistakes, SchemaError, listing
from ..dtypes import BOOL, INT64
from ..ir import primitives
from ..ir.nodes import Check, Update, Value, Var, is_from_scalars
from ..limits import MAX_UNROLLED, Overrun, spend
from .checks import report
from .expressions import Expressions
from .flow import BROKEN, RESULT, RETURNED, STOPPED
from .modules import Provided
from .names import names_read
from .sequences import list_items
from .subscripts import Each, Subscripted
from .syntax import Misuse, always_exits, assigned_names, is_docstring
from .values import IntList, Unusable, Weak, describe, leaves

_ERRORS = {
    "ValueError": "VALUE_ERROR",
    "IndexError": "INDEX_ERROR",
    "ZeroDivisionError": "ZERO_DIVISION_ERROR",
}
# Finding a mistake's place, and the name that was meant.
_STEPS_FOR_A_MISTAKE = 200
# What a statement with a mistake leaves in its variables. Using one is no further mistake.
_SPOILED = Unusable("this follows from an earlier mistake")
# A test that reads one of these may be known when the kernel is generated.
_STATIC_NAMES = frozenset(("T", "dtype_of", "by_dtype", "len"))
# From what a `return` gives, and the variables at that point, to the function's result.
Returning = Callable[[object, Mapping[str, object]], object]


class Statements:
    def __init__(self, expressions: Expressions, returning: Returning) -> None:
        self.expressions = expressions
        self.flow = expressions.flow
        self.arithmetic = expressions.arithmetic
        self.snippet = expressions.snippet
        self.returning = returning
        self.loop_depth = 0
        self.unrolled = 0
        self.mistakes = Mistakes()
        self.failures = 0
        expressions.add_up = self._add_up

    def run_to_end(self, statements: Sequence[ast.stmt]) -> object:
        """Runs a whole function, and gives its result, or raises each statement's mistake."""
        self.run(statements)
        self.mistakes.raise_all()
        if self.flow.variables[RETURNED] is not True:
            self._unless(RETURNED, lambda: self._return(None))
        return self.flow.variables[RESULT]

    def _return(self, value: object) -> None:
        self.flow.assign(RESULT, self.returning(value, self.flow.variables))
        self.flow.set_exits(True, STOPPED, BROKEN, RETURNED)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for position, statement in enumerate(map(_without_assert, statements)):
            if self.flow.variables[STOPPED] is not False:
                with self._recovering(statements[position:]):
                    self._unless(STOPPED, lambda: self.run(statements[position:]))  # noqa: B023
                return
            if isinstance(statement, ast.If) and always_exits(statement.body):
                # What follows is the other branch, so no flag need be tested.
                otherwise = [*statement.orelse, *statements[position + 1 :]]
                with self._recovering(statements[position:]):
                    self._branch(statement.test, statement.body, otherwise)
                return
            with self._recovering([statement]):
                self._statement(statement)

    @contextmanager
    def _recovering(self, statements: Sequence[ast.stmt]) -> Iterator[None]:
        """Notes a mistake in these statements, and lets typing go on after them."""
        variables, depth, failures = self.flow.variables, self.loop_depth, self.failures
        try:
            spend()
            yield
        except Overrun as overrun:
            raise self.snippet.locate(statements[0]).overrun(str(overrun)) from None
        except (Misuse, SchemaError) as error:
            # A branch or a loop that holds a mistake may not fit together for that reason alone.
            if self.failures == failures or (isinstance(error, SchemaError) and error.is_final):
                place = self.snippet.locate(statements[0])
                self._note(place.error(str(error)) if isinstance(error, Misuse) else error)
            self.flow.variables, self.loop_depth = variables, depth
            variables.update(dict.fromkeys(assigned_names([*statements]), _SPOILED))
            if always_exits([*statements]):
                self.flow.set_exits(True, STOPPED, BROKEN, RETURNED)

    def _note(self, error: SchemaError) -> None:
        if self.arithmetic.known_float_type is None:
            raise error  # It is only being asked whether the body types for an opaque dtype.
        self.failures += 1
        own = (found for found in error.diagnostics if found.message != _SPOILED.reason)
        self.mistakes.add(SchemaError(*own))
        spend(_STEPS_FOR_A_MISTAKE)

    def _unless(self, flag: str, rest: Callable[[], None]) -> None:
        def skip() -> None:
            self.flow.set_exits(True, flag, STOPPED, *([] if self.loop_depth else [RETURNED]))

        def proceed() -> None:
            self.flow.set_exits(False, STOPPED, BROKEN, RETURNED)
            rest()

        self.flow.branch(self.arithmetic.truth(self.flow.variables[flag]), skip, proceed)

    def _branch(self, test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        try:
            condition = self.expressions.condition(test)
        except SchemaError as error:
            # Both sides can still be typed, unless the test may be there to rule one out.
            read = {name.id for name in names_read([test])}
            values = tuple(self.flow.variables.get(name) for name in read)
            if read & _STATIC_NAMES or not any(isinstance(v, Var) for v in leaves(values)):
                raise
            self._note(error)
            condition = Var(BOOL)
        facts = self.expressions.facts(test)
        self.flow.branch(condition, lambda: self.run(then), lambda: self.run(otherwise), facts)

    def _statement(self, statement: ast.stmt) -> None:
        evaluate = self.expressions.evaluate
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=names) as pattern], value=node):
                self._assign(pattern, self.expressions.unpacked(node, len(names)))
            case ast.Assign(targets=targets, value=node):
                value = evaluate(node)
                for target in targets:
                    self._assign(target, value)
            case ast.AnnAssign(target=target, value=ast.expr() as node):
                self._assign(target, evaluate(node))
            case ast.AugAssign(target=ast.Subscript() as element, op=ast.Add(), value=node):
                self.expressions.store(element, evaluate(node), Update.ADD)
            case ast.AugAssign(target=ast.Subscript() as element, op=ast.Sub(), value=node):
                change = self.arithmetic.apply(primitives.NEGATE, "-", evaluate(node))
                self.expressions.store(element, change, Update.ADD)
            case ast.AugAssign(target=target, op=op, value=node):
                operands = evaluate(target), evaluate(node)
                self._assign(target, self.expressions.operators.binary(statement, op, *operands))
            case ast.If(test=test, body=then, orelse=otherwise):
                self._branch(test, then, otherwise)
            case ast.While(orelse=[_, *_]) | ast.For(orelse=[_, *_]):
                raise Misuse("a loop cannot have an 'else'")
            case ast.While():
                self._while(statement)
            case ast.For():
                self._for(statement)
            case ast.Break() | ast.Continue():
                if not self.loop_depth:
                    raise Misuse("this is not inside a loop")
                self.flow.set_exits(True, STOPPED)
                self.flow.set_exits(isinstance(statement, ast.Break), BROKEN)
            case ast.Return(value=returned):
                self._return(returned and evaluate(returned))
            case ast.Raise():
                report(self.arithmetic, _check(statement))
                self.flow.set_exits(True, STOPPED, BROKEN, RETURNED)
            case ast.Expr(value=node) if not is_docstring(statement):
                if evaluate(node) is not None:
                    raise Misuse("this value is not used; did you mean to return it?")
            case ast.Import():
                raise Misuse("a body needs no import for math, torch or F")
            case ast.FunctionDef() | ast.ImportFrom():
                raise Misuse("functions and imports belong at the top level of a helper file")

    def _assign(self, target: ast.expr, value: object) -> None:
        match target:
            case ast.Name(id=name):
                for leaf in leaves(value):
                    is_argument = isinstance(value, tuple) and is_from_scalars(leaf)
                    if isinstance(leaf, Var) and not leaf.hint and not is_argument:
                        leaf.hint = name
                self.flow.assign(name, value)
                self.expressions.dtypes.pop(name, None)
            case ast.Starred():
                message = "name each item; of the position, i[-1] and x[..., k] need no unpacking"
                raise self.snippet.error(target, message)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                if isinstance(value, IntList):
                    value = list_items(self.arithmetic, value, len(targets))
                elif isinstance(value, Subscripted):
                    value = value.read(self.arithmetic, (Each(len(targets)),))
                if not isinstance(value, tuple) or len(value) != len(targets):
                    raise Misuse(f"cannot unpack {describe(value)} into {len(targets)} names")
                for part, item in zip(targets, value, strict=True):
                    self._assign(part, item)
            case ast.Subscript():
                self.expressions.store(target, value)
            case _:
                raise self.snippet.error(target, "cannot assign to this")

    def _loop_body(self, statements: list[ast.stmt]) -> None:
        self.loop_depth += 1
        self.run(statements)
        self.loop_depth -= 1

    def _while(self, loop: ast.While) -> None:
        def test() -> bool | Value:
            if (holds := self.expressions.condition(loop.test)) is False:
                return False
            return self.arithmetic.builder.apply(
                primitives.WHILE_TEST, self.arithmetic.cast(holds, BOOL)
            )

        self.flow.loop(
            assigned_names(loop.body),
            test,
            lambda: self._loop_body(loop.body),
        )
        endless = isinstance(loop.test, ast.Constant) and loop.test.value
        if endless and not _has_own(ast.Break, loop.body):
            if self.flow.variables[RETURNED] is False:
                raise Misuse("this loop never ends")
            self.flow.set_exits(True, STOPPED, BROKEN, RETURNED)

    def _for(self, loop: ast.For) -> None:
        evaluate = self.expressions.evaluate
        match loop.iter:
            case ast.Call(func=func, args=args, keywords=[]) if evaluate(func) == Provided("range"):
                self._for_range(loop, *_range([*map(evaluate, args)]))
            case ast.Call(func, [ast.Call(ast.Name() as inner, args, [])], []) if evaluate(
                func
            ) == Provided("reversed") and evaluate(inner) == Provided("range"):
                start, stop, step = _range([*map(evaluate, args)])
                if abs(step) != 1:
                    raise Misuse("only a range whose step is 1 or -1 can be reversed")
                back = functools.partial(self.arithmetic.apply, primitives.SUBTRACT, "reversed")
                self._for_range(loop, back(stop, step), back(start, step), -step)
            case _ if isinstance(items := evaluate(loop.iter), tuple):
                self._unroll(loop, items)
            case _:
                raise Misuse(f"expected a range or a tuple, but found {describe(items)}")

    def _add_up(self, terms: ast.GeneratorExp) -> object:
        """Runs `sum(x for ...)` as the loop that it stands for, whose variables are its own."""
        total = f"@total{terms.lineno}.{terms.col_offset}"
        loop: ast.stmt = ast.AugAssign(ast.Name(total, ast.Store()), ast.Add(), terms.elt)
        for clause in reversed(terms.generators):
            for test in reversed(clause.ifs):
                loop = ast.If(test, [loop], [])
            loop = ast.For(clause.target, clause.iter, [loop], [], None)
        ast.fix_missing_locations(ast.copy_location(loop, terms))
        before = dict(self.flow.variables)
        self.flow.assign(total, 0)
        self._statement(loop)
        value = self.expressions.evaluate(ast.copy_location(ast.Name(total), terms))
        self.flow.variables = before
        return value

    def _for_range(self, loop: ast.For, start: object, stop: object, step: int) -> None:
        arithmetic, counter = self.arithmetic, f"@counter{self.loop_depth}"
        first, limit = (
            Weak(arithmetic.convert(arithmetic.integer(bound, "a bound of a range"), INT64))
            for bound in (start, stop)
        )

        def test() -> bool | Value:
            before_limit = primitives.LESS if step > 0 else primitives.MORE
            position = self.flow.variables[counter]
            return arithmetic.truth(arithmetic.apply(before_limit, "range", position, limit))

        def body() -> None:
            position = self.flow.variables[counter]
            self._assign(loop.target, position)
            self._loop_body(loop.body)
            self.flow.assign(counter, arithmetic.apply(primitives.ADD, "range", position, step))

        self.flow.assign(counter, first)
        self.flow.loop([counter, *assigned_names([loop])], test, body)
        del self.flow.variables[counter]

    def _unroll(self, loop: ast.For, items: tuple[object, ...]) -> None:
        self.unrolled += len(items)
        if self.unrolled > MAX_UNROLLED:
            raise Overrun(f"a function can unroll at most {MAX_UNROLLED:,} passes; use a range")
        new_names = [name for name in assigned_names([loop]) if name not in self.flow.variables]
        self.loop_depth, failures = self.loop_depth + 1, self.failures
        for item in items:

            def one_pass(item: object = item) -> None:
                self._assign(loop.target, item)
                self.run(loop.body)

            self._unless(BROKEN, one_pass)
            if self.failures > failures:
                break
        self.loop_depth -= 1
        self.flow.set_exits(self.flow.variables[RETURNED], STOPPED, BROKEN)
        if _has_own(ast.Break | ast.Continue, loop.body):
            for name in new_names:
                self.flow.assign(name, Unusable(f"'{name}' is assigned only inside a loop"))


def _range(bounds: list[object]) -> tuple[object, object, int]:
    if not 1 <= len(bounds) <= 3:
        raise Misuse("range takes from one to three integers")
    start, stop, step = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
    if not isinstance(step, int) or step == 0:
        raise Misuse("the step of a range must be a constant, and not 0")
    return start, stop, step


def _without_assert(statement: ast.stmt) -> ast.stmt:
    if not isinstance(statement, ast.Assert):
        return statement
    message = statement.msg or ast.Constant(f"expected {ast.unparse(statement.test)}")
    failure = ast.Raise(ast.Call(ast.Name("ValueError"), [message], []), None)
    branch = ast.If(ast.UnaryOp(ast.Not(), statement.test), [failure], [])
    return ast.fix_missing_locations(ast.copy_location(branch, statement))


def _has_own(jump: type | UnionType, body: Sequence[ast.stmt]) -> bool:
    """Whether a loop's body has a jump that does not belong to a loop inside it."""
    return any(
        isinstance(statement, jump)
        or (isinstance(statement, ast.If) and _has_own(jump, statement.body + statement.orelse))
        for statement in body
    )


def _check(statement: ast.Raise) -> Check:
    match statement:
        case ast.Raise(
            exc=ast.Call(func=ast.Name(id=name), args=[ast.Constant(value=str(text))], keywords=[]),
            cause=None,
        ) if name in _ERRORS:
            return Check(_ERRORS[name], text)
    raise Misuse(f"""expected 'raise ValueError("text")', with {listing(_ERRORS)}""")
