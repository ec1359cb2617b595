"""Prints what `opsmith test` found, for people and for scripts."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from ..diagnostics import counted
from .results import RULES, OpResult, as_json


def op_lines(op: OpResult) -> Iterator[str]:
    bound = f"{op.ulp:g} ULP" if op.ulp is not None else "a running error bound"
    verdict = "FAILED" if not op.passed else "ok" if op.dtypes else "skipped"
    if op.obstacle and not any(found.failures for found in op.dtypes.values()):
        verdict = "NOT TESTED"
    within = f", within {bound}" * (op.reference != RULES)
    yield f"{op.name}: {verdict} (against {op.reference}{within})"
    if op.obstacle:
        yield f"  not tested: {op.obstacle}"
    width, exact = max(map(len, op.dtypes), default=0), []
    for dtype, found in op.dtypes.items():
        if not found.failures and not found.gradients and not (found.worst and found.worst.error):
            exact += [dtype] * bool(found.compared)
            continue
        counts = counted(found.compared, "value") + f", {counted(found.gradients, 'slope')}" * bool(
            found.gradients
        )
        line = f"  {dtype:{width}}  {counts}"
        if (worst := found.worst) and worst.error and "value" not in found.failures:
            line += f"; worst {worst.error:.3g} ULP (bound {worst.allowed:.3g})"
            line += f" at {_clipped(worst.example.call())}"
        yield line
        for failure in found.failures.values():
            yield f"    FAILED on {failure.backend}: {failure.message}"
            if failure.example:
                yield f"      worst input: {failure.example.call()}"
                if failure.example.element:
                    yield f"      {failure.example.values()}"
    if exact:
        yield f"  exact in {'; '.join(exact)}"
    for what, gap in op.gaps.items():
        amount = f"{counted(gap.count, 'value')} " if gap.count else ""
        instance = f", such as {_clipped(gap.example.call())}" if gap.example else ""
        yield f"  not tested: {amount}{what}{instance}"


def _clipped(text: str, width: int = 100) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def summary_lines(
    ops: Sequence[OpResult], backends: Sequence[str], absent: dict[str, str]
) -> Iterator[str]:
    for backend, reason in absent.items():
        yield f"not tested on {backend}: {reason}"
    failed = [op.name for op in ops if not op.passed]
    verdict = f"{len(failed)} failed: {', '.join(failed)}" if failed else "all passed"
    if skipped := sum(op.passed and not op.dtypes for op in ops):
        verdict += f" ({skipped} skipped)"
    yield f"{counted(len(ops), 'op')} on {', '.join(backends)}; {verdict}"


def document(ops: Sequence[OpResult], backends: Sequence[str], absent: dict[str, str]) -> Any:
    def fields(record: Any, *left_out: str) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(record))
        return {name: getattr(record, name) for name in names if name not in left_out}

    def of_op(op: OpResult) -> dict[str, Any]:
        dtypes = {
            dtype: fields(found, "points")
            | {
                "worst": found.worst and fields(found.worst),
                "failures": [
                    {"cause": k, **fields(f, "severity")} for k, f in found.failures.items()
                ],
            }
            for dtype, found in op.dtypes.items()
        }
        gaps = [{"what": what, **fields(gap)} for what, gap in op.gaps.items()]
        return {"passed": op.passed, **fields(op), "dtypes": dtypes, "gaps": gaps}

    return as_json(
        {
            "passed": all(op.passed for op in ops),
            "backends": backends,
            "absent_backends": absent,
            "ops": [*map(of_op, ops)],
        }
    )
