"""The options that the CPU and GPU benchmarks share."""

import argparse
import importlib.util
import math
import re

from opsmith.codegen.verification.counts import natural


def common_parser(
    program: str, description: str | None, scales: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m {program}", description=description)
    add = parser.add_argument
    add("--seed", type=natural, default=0, help="draws the inputs and shapes (default: 0)")
    add("--only", type=pattern, default="", metavar="REGEX", help="run the cases that match it")
    if scales:
        add("--scale", type=positive, default=1.0, help="multiplies every size (default: 1)")
    return parser


def require_peers(parser: argparse.ArgumentParser, *more: str) -> None:
    needed = ("torch", "jax", "scipy", *more)
    if missing := [name for name in needed if not importlib.util.find_spec(name)]:
        parser.exit(1, f"The benchmarks need {', '.join(missing)}: pip install '.[bench]'\n")


def positive(word: str) -> float:
    if not 0 < float(word) < math.inf:
        raise argparse.ArgumentTypeError(f"'{word}' is not a positive number")
    return float(word)


def pattern(word: str) -> str:
    try:
        return re.compile(word).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{word}' is no regular expression: {error}") from None
