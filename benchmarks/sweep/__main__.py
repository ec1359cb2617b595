"""Times every kind of op through every interface, beside the fastest peer, and prints Markdown."""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path

import opsmith
from opsmith.codegen.verification.counts import natural

from ..options import common_parser, positive, require_peers
from ..settings import ISA_VARIABLES, Settings, run_confined
from . import summary
from .cells import COMPILED, GRADIENTS, JAX, Cell, write_cells
from .share import Share

_OPTIONAL = {"compile": COMPILED, "gradients": GRADIENTS, "jax": JAX, "numba": "Numba"}


def _parser(isas: list[str], counts: list[int]) -> argparse.ArgumentParser:
    parser = common_parser("benchmarks.sweep", __doc__, scales=False)
    add = parser.add_argument
    add("--rounds", type=natural, default=1, help="for each ISA and thread count (default: 1)")
    add("--isa", choices=isas, action="append", help="run just its rounds; repeatable")
    add("--threads", type=int, choices=counts, action="append", help="the same, for threads")
    sizes = "run just the cases of these sizes (default: 1 to 1e8)"
    add("--elements", type=positive, nargs=2, default=(1, math.inf), metavar="N", help=sizes)
    add("--without", choices=_OPTIONAL, action="append", default=[], help="repeatable")
    add("--save", type=Path, metavar="CSV", help="write every cell to it")
    return parser


def main() -> int:
    best = opsmith.cpu_isa()
    isas = [best, *(ISA_VARIABLES if best == "avx512" else ())]
    counts = sorted({1, opsmith.get_num_threads()})
    parser = _parser(isas, counts)
    options = parser.parse_args()
    require_peers(parser, "numba")
    base = Settings(seed=options.seed, only=options.only)
    machines = [(isa, threads) for isa in isas for threads in counts]
    total, without = options.rounds * len(machines), [_OPTIONAL[name] for name in options.without]
    print(f"Seed {options.seed}.", end="\n\n", flush=True)
    cells: list[Cell] = []
    notes, failed = [], []
    for number, (isa, threads) in enumerate(machines):
        if isa not in (options.isa or isas) or threads not in (options.threads or counts):
            continue
        settings = replace(base, threads=threads, isa=isa if isa in ISA_VARIABLES else None)
        share = Share(range(number, total, len(machines)), options.elements, without)
        found = run_confined(settings, "sweep.measuring:measure", share)
        cells += found.cells
        failed += found.failed
        notes += found.notes
        if options.save:
            write_cells(options.save, cells)
    print(*(make(cells) for make in summary.TABLES.values()), sep="\n\n", end="\n\n")
    print(*(f"- {note}" for note in (*notes, *(f"**Failed:** {x}" for x in failed))), sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
