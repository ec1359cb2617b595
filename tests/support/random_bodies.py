"""Random bodies that mean the same in the kernel language and in Python, which is their reference.

They read tensors `x` and `y` and scalars `n` and `s`. All are float64, or all int64 and kept small.
"""

import ast
import os
import random
import textwrap

import numpy as np

# Set it to try bodies other than the usual ones.
FIRST_SEED = int(os.environ.get("OPSMITH_TEST_SEED", "0"))
VARIABLES = ("a", "b", "c", "u")


class RandomBody:
    def __init__(self, seed, integral):
        self.random = random.Random(seed)
        self.integral = integral
        self.counters = 0

    def source(self):
        start = ["a = x", "b = y", f"c = {self.literal()}", "u = s"]
        return "\n".join([*start, *self.block(3, (), 5), "return a + 3 * b - c + 7 * u"])

    def literal(self):
        return repr(self.random.randint(-4, 4) if self.integral else self.random.randint(-8, 8) / 2)

    def expression(self, depth, names):
        if depth == 0:
            return self.random.choice([*names, self.literal()])
        left, right = (self.expression(self.random.randrange(depth), names) for _ in range(2))
        forms = ["({0} + {1})", "({0} - {1})", "({0} * {1})", "abs({0})", "({0} if {2} else {1})"]
        if self.integral:
            forms += ["({0} // (abs({1}) + 1))", "({0} % -7)", "({0} ^ {1})", "({0} >> ({1} & 3))"]
        return self.random.choice(forms).format(left, right, self.condition(depth - 1, names))

    def condition(self, depth, names):
        def comparison():
            symbol = self.random.choice(["<", "<=", ">", ">=", "!=", "=="])
            return f"{self.random.choice(names)} {symbol} {self.expression(min(depth, 1), names)}"

        forms = ["{0}", "{0}", "n > 1", "({0} and {1})", "({0} or {1})", "(not {0})"]
        return self.random.choice(forms).format(comparison(), comparison())

    def value(self, names):
        value = self.expression(3, names)
        return f"{value} % 101 - 50" if self.integral else value

    def block(self, depth, counters, length):
        lines = [line for _ in range(length) for line in self.statement(depth, counters)]
        if depth < 3 and self.random.random() < 0.35:
            exits = [f"return {self.value(VARIABLES)}", *["break", "continue"] * bool(counters)]
            lines.append(self.random.choice(exits))
        return lines

    def nested(self, header, depth, counters, *first):
        lines = [*first, *self.block(depth - 1, counters, self.random.randint(1, 3))]
        return [header, *("    " + line for line in lines)]

    def statement(self, depth, counters):
        # Some statements read scalars alone, which the generator hoists.
        names = ("u", "s") if self.random.random() < 0.2 else (*VARIABLES, "x", "y")
        kind = self.random.choice(["assign", "assign", "swap", "if", "if", "for", "while"])
        if kind == "swap":
            return ["{0}, {1} = {1}, {0}".format(*self.random.sample(VARIABLES, 2))]
        if kind == "assign" or depth == 0:
            target = "u" if "x" not in names else self.random.choice(VARIABLES[:3])
            term = f" + {self.random.choice(counters)}" if counters else ""
            return [f"{target} = {self.value(names)}{term}"]
        if kind == "if":
            lines = self.nested(f"if {self.condition(1, names)}:", depth, counters)
            if self.random.random() < 0.5:
                lines += self.nested("else:", depth, counters)
            return lines
        self.counters += 1
        counter = f"k{self.counters}"
        inner = (*counters, counter)
        if kind == "for":
            items = ["range(n)", "range(3, 0, -1)", "(1, 2)", "range(1 + (x > 0) + (y > 0))"]
            return self.nested(f"for {counter} in {self.random.choice(items)}:", depth, inner)
        header = f"while {counter} < 4 and {self.condition(1, names)}:"
        return [f"{counter} = 0", *self.nested(header, depth, inner, f"{counter} += 1")]


def as_python(body):
    scope = {}
    exec(f"def body(x, y, n, s):\n{textwrap.indent(body, '    ')}", scope)
    return scope["body"]


class RandomRowBody:
    """A rowwise body, and a twin in which NumPy's `where` replaces `a if c else b`.

    `a` and `b` vary along the row; `r`, `q` and the per-row input `p` do not.
    """

    ELEMENTS, ROWS = ("a", "b", "x", "i", "r"), ("r", "q", "p", "n")

    def __init__(self, seed, integral=True):
        self.random, self.integral = random.Random(seed), integral
        lines = ["a = x", "b = x * x", "r = p", "q = p", *self.block(2, 5), self.ending()]
        self.source = "\n".join(lines)

    def row(self, depth):
        if depth == 0:
            return self.random.choice(self.ROWS)
        forms = ["sum({e})", "max({e})", "min({e})", "argmax({e})", "sum({e} > {r})", "({r} - {s})"]
        forms += ["(1 * any({e} == {r}))", "x[int(abs({r})) % row_length()]"]
        parts = {"e": self.element(depth - 1), "r": self.row(depth - 1), "s": self.row(depth - 1)}
        return self.random.choice(forms).format(**parts)

    def element(self, depth):
        if depth == 0:
            return f"(x + {self.random.choice(self.ELEMENTS)})"
        forms = ["({e} * {r})", "({e} - {f})", "({e} if {f} > 0 else {e} + sum(b))"]
        parts = {"e": self.element(0), "f": self.element(depth - 1), "r": self.row(depth - 1)}
        return self.random.choice(forms).format(**parts)

    def ending(self):
        return f"return a + b + {self.element(1)}, r + q + {self.row(1)}"

    def block(self, depth, length):
        lines = []
        for _ in range(length):
            kind = self.random.choice(["a", "b", "r", "q", *["if", "if"] * bool(depth)])
            if kind != "if":
                value = self.element(2) if kind in "ab" else self.row(2)
                lines.append(f"{kind} = {value} " + ("% 19 - 9" if self.integral else "/ 4"))
                continue
            for header in (f"if {self.row(self.random.randrange(2))} > 0:", "else:"):
                ending = [self.ending()] * (self.random.random() < 0.25)
                lines += [header, *("    " + line for line in self.block(depth - 1, 2) + ending)]
        return lines

    def reference(self, x, p, n):
        """For one row."""

        class Where(ast.NodeTransformer):
            def visit_IfExp(self, node):
                self.generic_visit(node)
                where = ast.Name("where", ast.Load())
                return ast.Call(where, [node.test, node.body, node.orelse], [])

        tree = Where().visit(ast.parse(f"def body():\n{textwrap.indent(self.source, '    ')}"))
        scope = {
            name: getattr(np, name) for name in ("sum", "max", "min", "argmax", "any", "where")
        }
        scope |= {"x": x, "p": p, "n": n, "i": np.arange(len(x)), "row_length": lambda: len(x)}
        exec(ast.unparse(tree), scope)
        return scope["body"]()
