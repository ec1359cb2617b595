"""Random bodies of mixed dtypes, each made together with its evaluation in NumPy.

The rules of promotion and casting are those of docs/language.md, and use none of the generator.
"""

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from support import exact

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int64", "float32", "float64"))
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = [*INTEGERS, *[FLOAT32, FLOAT64] * 4]
NARROW = [np.dtype("float16"), exact.BFLOAT16]
STORED = [BOOL, *INTEGERS[:5], *NARROW, FLOAT32, FLOAT64, FLOAT32, FLOAT64]


def cast(values, dtype):
    values = np.asarray(values)
    if dtype in NARROW or (exact.is_floating(values.dtype) and dtype.kind in "iu"):
        return exact.cast(values.ravel(), dtype).reshape(values.shape)
    return values.astype(dtype)


def computed_as(dtype):
    return FLOAT32 if dtype in NARROW else dtype


def promoted(first, second):
    """None if no type holds both."""
    if (first.kind == "f") != (second.kind == "f"):
        return first if first.kind == "f" else second
    wider = np.promote_types(first, second)
    return wider if wider.kind != "f" or first.kind == "f" else None


def _fused(a, b, c):
    if not np.isfinite([a, b]).all():
        return a * b + c
    if not np.isfinite(c):
        return c
    total = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    return exact.nearest(total, a.dtype) if total else a * b + c


def _fma(*operands):
    spread = np.broadcast_arrays(*operands)
    values = [_fused(*three) for three in zip(*(array.ravel() for array in spread), strict=True)]
    return np.array(values, spread[0].dtype).reshape(spread[0].shape)


def _extreme(function, zero_is_negative):
    def extreme(a, b):
        return np.where(a == b, np.where(np.signbit(a) == zero_is_negative, a, b), function(a, b))

    return extreme


_ON_NUMBERS = {
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
    "({} * {})": operator.mul,
    "lesser({}, {})": lambda a, b: np.where(a < b, a, b),
    "greater({}, {})": lambda a, b: np.where(a > b, a, b),
    "maximum({}, {})": _extreme(np.maximum, False),
    "minimum({}, {})": _extreme(np.minimum, True),
}
_ON_INTEGERS = {
    "({} & {})": operator.and_,
    "({} | {})": operator.or_,
    "({} ^ {})": operator.xor,
    "({} // ({} | 1))": lambda a, b: a // (b | 1),
    "({} % ({} | 1))": lambda a, b: a % (b | 1),
}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_ON_FLOATS = {
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
}


@dataclass(frozen=True)
class Expression:
    text: str
    dtype: np.dtype
    # From the variables' values, by name.
    value: Callable[[dict], np.ndarray]

    def to(self, dtype):
        return applied(f"{dtype}({{}})", computed_as(dtype), lambda v: cast(v, dtype), self)


def applied(form, dtype, function, *operands, meeting_as=None):
    def value(variables):
        values = [operand.value(variables) for operand in operands]
        if meeting_as is not None:
            values = [cast(v, meeting_as) for v in values]
        return np.asarray(function(*values)).astype(dtype)

    return Expression(form.format(*(operand.text for operand in operands)), dtype, value)


def variable(name, dtype):
    return Expression(name, dtype, operator.itemgetter(name))


class Scope:
    """Writes a function over typed variables. What it needs of a helper file goes to `helpers`."""

    def __init__(self, rng: random.Random, dtypes, float_type, helpers, in_rows, scalars=True):
        self.random, self.dtypes, self.float_type = rng, dict(dtypes), float_type
        self.helpers, self.in_rows, self.scalars = helpers, in_rows, scalars

    def number(self, depth):
        forms = [self._binary] * 4 + [self._cast, self._cast, self._unary, self._on_floats]
        forms += [self._weak, self._shift, self._choice, self._table, self._bits, self._call]
        forms += [self._reduction] * 3 * self.in_rows
        if depth > 0:
            return self.random.choice(forms)(depth - 1)
        leaf = variable(*self.random.choice([*self.dtypes.items()]))
        return leaf.to(self.random.choice(NUMBERS)) if leaf.dtype == BOOL else leaf

    def integer(self, depth):
        value = self.number(depth)
        return value.to(self.random.choice(INTEGERS)) if value.dtype.kind == "f" else value

    def condition(self, depth):
        if depth and self.random.random() < 0.3:
            word, function = self.random.choice([("and", np.logical_and), ("or", np.logical_or)])
            parts = (self.condition(depth - 1), self.condition(0))
            return applied(f"({{}} {word} {{}})", BOOL, function, *parts)
        symbol, name = self.random.choice([*_COMPARISONS.items()])
        a, b, dtype = self._pair(depth)
        return applied(
            f"({{}} {symbol} {{}})", BOOL, getattr(operator, name), a, b, meeting_as=dtype
        )

    def _pair(self, depth):
        a, b = self.number(depth), self.number(self.random.randint(0, depth))
        if promoted(a.dtype, b.dtype) is None:
            b = b.to(a.dtype)
        return a, b, promoted(a.dtype, b.dtype)

    def _binary(self, depth):
        a, b, dtype = self._pair(depth)
        form, function = self.random.choice(
            [*_ON_NUMBERS.items(), *(_ON_INTEGERS.items() if dtype.kind != "f" else ())]
        )
        return applied(form, dtype, function, a, b, meeting_as=dtype)

    def _cast(self, depth):
        value = self.condition(depth) if self.random.random() < 0.2 else self.number(depth)
        return value.to(self.random.choice([*NUMBERS, *NARROW]))

    def _unary(self, depth):
        value = self.number(depth)
        forms = [("(-{})", np.negative), ("abs({})", np.abs)]
        form, function = self.random.choice(
            forms + [("(~{})", np.invert)] * (value.dtype.kind != "f")
        )
        return applied(form, value.dtype, function, value)

    def _on_floats(self, depth):
        name, function = self.random.choice([*_ON_FLOATS.items(), *[("/", np.divide)] * 3])
        operands = [self.number(depth) for _ in range(2 if name == "/" else 1)]
        dtype = self._widest_float(operands)
        if dtype == operands[0].dtype and self.random.random() < 0.3:
            terms = (self.number(0).to(dtype) for _ in range(2))
            return applied("fma({}, {}, {})", dtype, _fma, operands[0], *terms)
        form = "({} / {})" if name == "/" else f"{name}({{}})"
        return applied(form, dtype, function, *operands, meeting_as=dtype)

    def _widest_float(self, operands):
        floats = [operand.dtype for operand in operands if operand.dtype.kind == "f"]
        return max(floats, key=lambda dtype: dtype.itemsize, default=self.float_type)

    def _weak(self, depth):
        weak = [Expression(f"({n})", np.array(n).dtype, lambda _, n=n: n) for n in (3, -300, 0.1)]
        weak += [variable("n", INT64), variable("s", FLOAT64)] * self.scalars
        value, other = self.number(depth), self.random.choice(weak)
        dtype = self._widest_float([value]) if other.dtype == FLOAT64 else value.dtype
        form, function = self.random.choice([*_ON_NUMBERS.items()][:3])
        return applied(
            form, dtype, function, *self.random.sample([value, other], 2), meeting_as=dtype
        )

    def _shift(self, depth):
        value, count = self.integer(depth), self.integer(0).to(np.dtype("int8"))
        symbol, function = self.random.choice([("<<", np.left_shift), (">>", np.right_shift)])

        def shifted(bits, by):
            return function(bits, np.where(by // 2 < 0, 64, by // 2).astype(bits.dtype))

        return applied(f"({{}} {symbol} ({{}} >> 1))", value.dtype, shifted, value, count)

    def _choice(self, depth):
        a, b, dtype = self._pair(depth)
        form = self.random.choice(["({1} if {0} else {2})", "where({0}, {1}, {2})"])

        def chosen(holds, *sides):
            return np.where(holds, *(cast(side, dtype) for side in sides))

        return applied(form, dtype, chosen, self.condition(min(depth, 1)), a, b)

    def _define(self, stem, text):
        name = f"{stem}{len(self.helpers)}"
        self.helpers.append(text.replace("@", name))
        return name

    def _table(self, depth):
        step, dtype = self.random.choice([(0.3, self.float_type), (1 << 33, INT64)])
        entries = [self.random.randint(-9, 9) * step for _ in range(self.random.choice([2, 7, 40]))]
        name = self._define("TABLE", f"@ = {tuple(entries)}")

        def entry(index):
            return np.array(entries)[np.clip(index.astype(float), 0, len(entries) - 1).astype(int)]

        return applied(f"{name}[{{}}]", dtype, entry, self.integer(depth))

    def _bits(self, depth):
        value = self.number(depth)
        dtype = self.random.choice([d for d in NUMBERS if d.itemsize == value.dtype.itemsize])
        if value.dtype.kind == "f":  # A NaN's sign and payload are not defined.
            value = applied(
                "greater({}, -inf)", value.dtype, lambda v: np.where(v == v, v, -np.inf), value
            )
        return applied(f"bitcast({{}}, {dtype})", dtype, lambda v: v.view(dtype), value)

    def _call(self, depth):
        p, q = self.number(depth), self.number(0)
        dtypes, float_type = {"p": p.dtype, "q": q.dtype}, self._widest_float([p, q])
        inner = Scope(self.random, dtypes, float_type, self.helpers, self.in_rows, scalars=False)
        holds, (early, late, dtype) = inner.condition(0), inner._pair(min(depth, 1))
        lines = [
            "def @(p, *, q):",
            f"if {holds.text}:",
            f"    return {early.text}",
            f"return {late.text}",
        ]
        name = self._define("helper", "\n    ".join(lines))

        def called(variables):
            own = {**variables, "p": p.value(variables), "q": q.value(variables)}
            return np.where(holds.value(own), *(cast(v.value(own), dtype) for v in (early, late)))

        return Expression(f"{name}({p.text}, q={q.text})", dtype, called)

    def _reduction(self, depth):
        """Those whose results do not depend on the order of their terms."""
        name = self.random.choice(["sum", "prod", "max", "min", "argmax", "argmin", "any", "all"])
        value = self.integer(depth) if name in ("sum", "prod") else self.number(depth)
        value = applied("({} + 0)", value.dtype, lambda v: v + 0, value)  # Zeros tie.
        dtype = {"max": value.dtype, "min": value.dtype, "any": BOOL, "all": BOOL}.get(name, INT64)

        def reduced(variables):
            row = np.broadcast_to(value.value(variables), variables["shape"])
            row = row.astype(INT64) if name in ("sum", "prod") else row
            return getattr(np, name)(row, axis=-1, keepdims=True).astype(dtype)

        total = Expression(f"{name}({value.text})", dtype, reduced)
        return total.to(INT64) if dtype == BOOL else total

    def statement(self):
        """Its lines, and what runs it on the variables."""
        name, value = f"v{len(self.dtypes)}", self.number(3)
        self.dtypes[name] = value.dtype
        lines = [f"{name} = {value.text}"]
        # A reduction cannot be in a loop.
        plain = Scope(self.random, self.dtypes, self.float_type, self.helpers, False)
        passes, change = self.integer(0), plain.number(2).to(value.dtype)
        is_looped = self.random.random() < 0.3
        lines += [f"for k in range({passes.text} & 3):", f"    {name} = {change.text}"] * is_looped

        def run(variables):
            variables[name] = value.value(variables)
            count = passes.value(variables) & 3
            for k in range(3 * is_looped):
                variables[name] = np.where(k < count, change.value(variables), variables[name])

        return lines, run


class TypedBody:
    """Over tensors `x`, `y` and `z`, an int `n` and a float `s`. It leaves three results."""

    def __init__(self, seed, in_rows, helpers):
        rng = random.Random(seed)
        self.inputs = dict(zip("xyz", rng.sample(STORED, 3), strict=True))
        self.outputs = dict(zip("abc", rng.sample(STORED, 3), strict=True))
        first = computed_as(self.inputs["x"])
        float_type = first if first.kind == "f" else FLOAT32 if first.itemsize <= 2 else FLOAT64
        dtypes = {name: computed_as(dtype) for name, dtype in self.inputs.items()}
        scope = Scope(rng, dtypes, float_type, helpers, in_rows)
        self.statements = [scope.statement() for _ in range(4)]
        # Each result comes from a variable of its own, so that little of the body is dead.
        last = [variable(*item) for item in scope.dtypes.items()][-3:]
        self.results = [v.to(dtype) for v, dtype in zip(last, self.outputs.values(), strict=True)]
        self.lines = [line for lines, _ in self.statements for line in lines]

    def evaluate(self, **arguments):
        variables = {
            name: value.astype(computed_as(value.dtype)) if name in self.inputs else value
            for name, value in arguments.items()
        }
        spread = np.broadcast_arrays(*(variables[name] for name in self.inputs))
        variables |= dict(zip(self.inputs, spread, strict=True), shape=spread[0].shape)
        with np.errstate(all="ignore"):
            for _, run in self.statements:
                run(variables)
            values = (np.broadcast_to(r.value(variables), spread[0].shape) for r in self.results)
            return [v.astype(dtype) for v, dtype in zip(values, self.outputs.values(), strict=True)]
