"""The options that the CPU and GPU benchmarks share."""

import argparse
import math
import re


def common_parser(program: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m {program}", description=description)
    add = parser.add_argument
    add("--seed", type=natural, default=0, help="draws the inputs and shapes (default: 0)")
    add("--only", type=pattern, default="", metavar="REGEX", help="run the cases that match it")
    add("--scale", type=positive, default=1.0, help="multiplies every size (default: 1)")
    return parser


def natural(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"'{word}' is not a whole number")
    return int(word)


def counting(word: str) -> int:
    if not natural(word):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(word)


def positive(word: str) -> float:
    if not 0 < float(word) < math.inf:
        raise argparse.ArgumentTypeError(f"'{word}' is not a positive number")
    return float(word)


def pattern(word: str) -> str:
    try:
        return re.compile(word).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{word}' is no regular expression: {error}") from None
