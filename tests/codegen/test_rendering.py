"""How the rendered C++ reads."""

import random
import re
import subprocess

import numpy as np
import pytest
from expecttest import assert_expected_inline

import opsmith
from opsmith.codegen.build.folder import RUNTIME
from opsmith.codegen.build.toolchain import Toolchain
from opsmith.codegen.emit.bodies import Bodies
from opsmith.codegen.emit.names import Names
from opsmith.codegen.emit.wrapping import WIDTH, wrapped
from opsmith.codegen.language.library import compile_schema
from support.schemas import entry, write_schema

NAMES = "this errno select cast arguments at fault int32_t horner t t1 x2 X x_ unix"


def printed(folder, signature, body, **keys):
    (op,) = compile_schema(write_schema(folder, entry(signature, body, **keys)))
    (struct,) = Bodies(op).scalar
    return "\n".join([*struct.setup, *struct.main.lines])


def test_a_pointwise_body_keeps_its_names_and_needs_few_brackets(tmp_path):
    body = """
        d = abs(x - y) * 2**-40
        if d < delta and x > -1:
            return (d - (x - y)) / (x * y) / polynomial(d, (1, 0.5, 0.25))
        return inf
    """
    text = printed(tmp_path, "f(Tensor x, Tensor y, float delta) -> Tensor", body)
    assert_expected_inline(
        text,
        """\
delta_ = cast<float>(real_of(arguments[2]));
const float t1 = x - y;
const float d = abs(t1) * 0x1p-40f;
if (d < delta_ && x > -1.0f) {
  out = (d - t1) / (x * y) / horner(d, 0.25f, 0.5f, 1.0f);
} else {
  out = kInfinity<float>;
}""",
    )


def test_an_indexed_body_names_what_it_loads(tmp_path):
    body = """
        total = 0.0
        for k in range(n):
            total += table[index[i] + k]
        out[i] = total
    """
    signature, types = "f(Tensor table, Tensor index, int n) -> Tensor", "{index: index}"
    text = printed(tmp_path, signature, body, kind="indexed", types=types, shape="index.shape")
    assert_expected_inline(
        text,
        """\
n_ = integer_of(arguments[2]);
uniform_ = 0 < n_;
bool going = uniform_;
int64_t counter0 = 0;
float total = 0.0f;
while (going) {
  const int64_t index = at.template load<0, int64_t>();
  const int64_t t1 = add(index, counter0);
  const int64_t table_size = at.template size<1>(0);
  float table = 0.0f;
  if (cast<uint64_t>(t1) < cast<uint64_t>(table_size)) {
    table = at.template load<1, float>(t1);
  } else {
    report(fault, 1, t1, table_size);
  }
  total = total + table;
  const int64_t t2 = add(counter0, int64_t(1));
  going = t2 < n_;
  counter0 = t2;
}
at.template store<2, float>(total);""",
    )


def test_names_that_mean_something_in_cpp_still_serve(tmp_path):
    names = NAMES.split()
    steps = [f"{new} = {old} * {old} - new" for old, new in zip(["x", *names], names, strict=False)]
    body = "\n".join([*steps, f"return {' + '.join(names)} + polynomial(x, (1, 2, 3))"])
    schema = write_schema(tmp_path, entry("f(Tensor x, float new) -> Tensor", body, "float64"))
    x = np.linspace(-0.9, 0.9, 19)
    expected, value = 1 + 2 * x + 3 * x * x, x
    for _ in names:
        value = value * value - 0.25
        expected += value
    np.testing.assert_allclose(opsmith.load(schema).f(x, 0.25), expected, atol=1e-14)


@pytest.mark.parametrize("header", ["cpu_rowwise.h", "cuda/rowwise.cuh"])
def test_no_variable_is_named_after_a_macro(header):
    folders = [f"-I{RUNTIME / folder}" for folder in ("include", "cuda/host")]
    command = [*Toolchain.find().compiler, "-std=gnu++17", *folders, "-xc++", "-E", "-dM", "-"]
    listing = subprocess.check_output(command, input=f"#include <opsmith/{header}>", text=True)
    macros = re.findall(r"^#define ([a-z][a-z0-9_]*)(?: |$)", listing, re.MULTILINE)
    assert macros and [name for name in macros if Names().new(name) == name] == []


def test_wrapping_changes_only_the_spacing():
    draw = random.Random(0)

    def expression(depth):
        if not depth:
            return draw.choice(["x", "-1.5f", '"a, (b \\" c "', "/*n*/ 2", "load<0, float>(i)"])
        a, b = expression(depth - 1), expression(draw.randrange(depth))
        return draw.choice(
            [f"f({a}, {b})", f"{a} + {b}", f"({a} <= {b})", f'g("{"ab " * 50}", {a})']
        )

    for _ in range(200):
        line = f"    y = {expression(6)};"
        broken = wrapped(line)
        assert max(map(len, broken.split("\n"))) <= WIDTH
        rejoined = re.sub(r'"\n +"', "", broken)
        tokens = r'"(?:\\.|[^"\\\n])*"|[^\s"]'
        assert re.findall(tokens, rejoined) == re.findall(tokens, line)
