"""Say what a change to a schema breaks, and how to avoid it.

OLD and NEW are each a file, git's REVISION:PATH, or a revision alone, which then means the same
file as the other. It exits with 1 if an old call would fail or give another result.
"""

from __future__ import annotations

import argparse
import fnmatch
import tempfile
from collections.abc import Sequence
from pathlib import Path

from opsmith.snapshot import Snapshot

from ..build.ninja import BuildError
from ..compat.compare import compare
from ..compat.findings import Effect, Finding
from ..compat.versions import NoSuchVersion, Revision, check_ops, read_version
from ..diagnostics import SchemaError, counted, listing
from . import DEFAULT_SCHEMA, FINDING, SUCCESS, WrongCall, add_json, print_json, progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="the version that callers were written for")
    parser.add_argument(
        "new",
        metavar="NEW",
        nargs="?",
        default=DEFAULT_SCHEMA,
        help="the changed version (default: %(default)s)",
    )
    parser.add_argument(
        "--signatures",
        action="store_true",
        help="compare only the func: lines, as is done anyway for PyTorch's file",
    )
    parser.add_argument(
        "--run",
        dest="replay",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="where reading cannot judge a change, as of a body, build both and make old calls",
    )
    parser.add_argument(
        "--strict", action="store_true", help="fail on changes that only may affect old calls too"
    )
    parser.add_argument(
        "--allow",
        metavar="OP",
        action="append",
        default=[],
        help="pass over an op that is changed on purpose; a name or a pattern, any number of times",
    )
    add_json(parser)


def run(options: argparse.Namespace) -> int:
    words = (options.old, options.new)
    sides = [_files(options.old, options.new), _files(options.new, options.old)]
    old, new = (
        read_version(files, options.signatures)
        for files in progress(sides, lambda files: f"reading {files.given}")
    )
    findings = [f for f in compare(old, new) if not _is_allowed(f.op, options.allow)]
    by_signatures = not all(declared.entry for declared in (*old, *new))
    if findings and not by_signatures:
        check_ops(sides[1], {finding.op.partition(".")[0] for finding in findings})
    if options.replay:
        findings = _replayed(findings, sides)
    by_effect = {effect: [f for f in findings if f.change.effect is effect] for effect in Effect}
    breaks = sum(finding.change.effect.breaks for finding in findings)
    doubts = len(by_effect[Effect.REVIEW])
    if options.json:
        lists = {e.name.lower(): [f.as_json() for f in found] for e, found in by_effect.items()}
        verdict = {"compatible": not breaks, "signatures_only": by_signatures}
        print_json({"old": words[0], "new": words[1], **verdict, **lists})
    else:
        _report(by_effect)
        review = f", {counted(doubts, 'change')} to review" if doubts else ""
        scope = ", by the signatures alone" if by_signatures else ""
        print(f"{words[0]} -> {words[1]}: {counted(breaks, 'breaking change')}{review}{scope}")
    return FINDING if breaks or (doubts and options.strict) else SUCCESS


def _replayed(findings: list[Finding], sides: Sequence[Snapshot]) -> list[Finding]:
    broken = {finding.op for finding in findings if finding.change.effect.breaks}
    doubts: dict[str, list[Finding]] = {}
    kept: list[Finding] = []
    for finding in findings:
        is_open = finding.change.needs_calls and finding.op not in broken
        (doubts.setdefault(finding.op, []) if is_open else kept).append(finding)
    if not doubts:
        return findings
    # Imported here, since it needs the compiled core.
    from ..compat.replay import Replay

    with tempfile.TemporaryDirectory() as folder:
        paths = (
            files.write(Path(folder, side)) if isinstance(files, Revision) else files.given
            for side, files in zip(("old", "new"), sides, strict=True)
        )
        with Replay(*paths) as replay:
            try:
                settled = [f for op in progress([*doubts]) for f in replay.settled(op, doubts[op])]
            except (BuildError, SchemaError) as error:
                raise BuildError(
                    f"{error}\nOnly calls can judge the changes to {listing(doubts, 'and')}. "
                    "--no-run lists them instead."
                ) from None
    return kept + settled


def _report(by_effect: dict[Effect, list[Finding]]) -> None:
    for effect, findings in by_effect.items():
        if findings:
            print(f"{effect.value}:", *findings, "", sep="\n")


def _is_allowed(op: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.filter([op, op.partition(".")[0]], pattern) for pattern in patterns)


def _files(word: str, other: str) -> Snapshot:
    if Path(word).is_file():
        return Snapshot(Path(word))
    revision, _, path = word.partition(":")
    folder = Path()
    if not path and Path(other).is_file():
        folder, path = Path(other).parent, f"./{Path(other).name}"
    try:
        return Revision(revision, path or other.partition(":")[2] or f"./{DEFAULT_SCHEMA}", folder)
    except NoSuchVersion as error:
        raise WrongCall(error) from None
    except FileNotFoundError:
        raise WrongCall(f"'{word}' is not a file, and reading a revision needs git") from None
