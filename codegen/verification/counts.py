"""Reads counts on a command line. It imports no array library, since benchmarks must not yet."""

import argparse


def natural(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"'{word}' is not a whole number")
    return int(word)


def counting(word: str) -> int:
    if not natural(word):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(word)
