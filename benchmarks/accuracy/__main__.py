"""Prints the worst error, in ULP, of each pointwise op that names a `reference:`.

It exits with 1 if an op exceeds its `ulp:`.
"""

import argparse
import multiprocessing
import sys
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from pathlib import Path

from opsmith.codegen.commands import existing_file
from opsmith.codegen.diagnostics import SchemaError
from opsmith.codegen.verification.counts import counting, natural
from opsmith.codegen.verification.pointwise import Variant, is_measurable, variants
from opsmith.codegen.verification.subjects import Schema, UnknownOp
from opsmith.snapshot import BUILT_IN_SCHEMA

from .records import Record, read_records, write_records
from .search import Effort, fingerprint, search

_schema = cache(Schema)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("ops", nargs="*", metavar="OP", help="names, or patterns such as 'bessel_*' (default: all)")
    add("--schema", type=existing_file, default=BUILT_IN_SCHEMA, help="(default: the built-in one)")
    add("--stride", type=counting, default=1021, help="take every Nth float32 (default: 1021)")
    add("--samples", type=counting, default=1000, help="float64 values to take (default: 1000)")
    add("--seed", type=natural, default=0, help="draws the samples (default: 0)")
    add("--jobs", type=counting, default=1, help="ops to measure at once (default: 1)")
    add("--save", action="store_true", help="record the results, and skip what is on record")
    return parser


def _variants(path: Path, patterns: list[str]) -> dict[str, Variant]:
    subjects = filter(is_measurable, _schema(path).chosen(patterns))
    return {str(variant): variant for subject in subjects for variant in variants(subject)}


def _excesses(variant: Variant, record: Record) -> list[str]:
    return [t for t, worst in record.worst.items() if not worst.ulp <= variant.bound(t)]


def _measure(
    path: Path, op: str, label: str, effort: Effort, known: Record | None, reuse: bool
) -> Record:
    variant = _variants(path, [op])[label]
    current = fingerprint(variant) if reuse else ""
    is_same = known and known.fingerprint == current and known.effort.covers(effort)
    # An excess may have been the reference's fault, which no fingerprint shows.
    if known and is_same and not _excesses(variant, known):
        return known
    return Record(current, effort, *search(variant, effort, known.worst if known else {}))


def _show(variant: Variant, record: Record) -> bool:
    """Gives whether the op kept its bound."""
    over = _excesses(variant, record)
    print(f"{variant}: bound {variant.bound('float64'):g}, {record.share:.0%} have a reference")
    for dtype, worst in record.worst.items():
        place = ", ".join(map(repr, worst.at))
        print(f"  {dtype:9}{worst.ulp:8.3g} at {place}{'  OVER' * (dtype in over)}", flush=True)
    return not over


def main(arguments: list[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    effort, path = Effort(options.stride, options.samples, options.seed), options.schema
    try:
        chosen = _variants(path, options.ops)
    except UnknownOp as error:
        parser.error(str(error))
    except SchemaError as error:
        parser.exit(1, f"{error}\n")
    if not chosen:
        parser.error("none of these is a pointwise op to one float that names a 'reference:'")
    if options.save and not _schema(path).is_built_in:
        parser.error("--save is for the built-in schema")
    records = read_records() if _schema(path).is_built_in else {}
    failed = _run(chosen, records, effort, options)
    if failed:
        print(f"Over their bounds: {', '.join(failed)}")
    return 1 if failed else 0


def _run(
    chosen: Mapping[str, Variant],
    records: dict[str, Record],
    effort: Effort,
    options: argparse.Namespace,
) -> list[str]:
    failed = []
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        jobs = {
            pool.submit(
                _measure,
                *(options.schema, variant.subject.name, label),
                *(effort, records.get(label), options.save),
            ): label
            for label, variant in chosen.items()
        }
        for job in as_completed(jobs):
            label = jobs[job]
            records[label] = job.result()
            if not _show(chosen[label], records[label]):
                failed.append(label)
            if options.save:
                write_records(records)
    return failed


if __name__ == "__main__":
    sys.exit(main())
