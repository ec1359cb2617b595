"""The options that the CPU and GPU benchmarks share."""

import argparse
import math
import re

from opsmith.codegen.verification.counts import natural


def common_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m {program}", description=description)
    add = parser.add_argument
    add("--seed", type=natural, default=0, help="draws the inputs and shapes (default: 0)")
    add("--only", type=pattern, default="", metavar="REGEX", help="run the cases that match it")
    add("--scale", type=positive, default=1.0, help="multiplies every size (default: 1)")
    return parser


def positive(word: str) -> float:
    if not 0 < float(word) < math.inf:
        raise argparse.ArgumentTypeError(f"'{word}' is not a positive number")
    return float(word)


def pattern(word: str) -> str:
    try:
        return re.compile(word).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{word}' is no regular expression: {error}") from None
