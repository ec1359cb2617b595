"""What the last search found for each built-in op. The docs' table and the tests read it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .search import Effort, Worst

RECORDS = Path(__file__).with_name("worst.json")


@dataclass(frozen=True)
class Record:
    fingerprint: str
    effort: Effort
    # By dtype.
    worst: Mapping[str, Worst]
    # Of the samples held to the reference, the share for which it had a value.
    share: float


def read_records(path: Path = RECORDS) -> dict[str, Record]:
    def worst(ulp: str, *at: str | int) -> Worst:
        return Worst(float(ulp), tuple(float(x) if isinstance(x, str) else x for x in at))

    return {
        label: Record(
            fields["fingerprint"],
            Effort(fields["stride"], fields["samples"]),
            {dtype: worst(*found) for dtype, found in fields["worst"].items()},
            fields["share"],
        )
        for label, fields in json.loads(path.read_text(encoding="utf-8")).items()
    }


def write_records(records: Mapping[str, Record], path: Path = RECORDS) -> None:
    """One line for each op. Floats are strings, since JSON has no infinity."""

    def fields(record: Record) -> dict[str, Any]:
        return {
            "fingerprint": record.fingerprint,
            "stride": record.effort.stride,
            "samples": record.effort.samples,
            "share": round(record.share, 3),
            "worst": {
                dtype: [f"{w.ulp:.6g}", *(repr(x) if isinstance(x, float) else x for x in w.at)]
                for dtype, w in record.worst.items()
            },
        }

    lines = [
        f"{json.dumps(label)}: {json.dumps(fields(records[label]))}" for label in sorted(records)
    ]
    draft = path.with_suffix(".draft")
    draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    draft.replace(path)
