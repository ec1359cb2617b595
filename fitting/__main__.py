"""Fits the coefficients of the maths functions, and writes them into kernels/."""

import argparse

from .families import families


def main() -> None:
    known = families()
    parser = argparse.ArgumentParser(prog="python -m fitting", description=__doc__)
    parser.add_argument("family", nargs="*", help=f"any of {', '.join(known)}; by default all")
    names = parser.parse_args().family or list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no family is called '{unknown[0]}'; there are {', '.join(known)}")
    for name in names:
        known[name].output.write_text(known[name].render(), encoding="utf-8")
        print(f"wrote {known[name].output}")


if __name__ == "__main__":
    main()
