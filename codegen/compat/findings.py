"""What a comparison finds."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ..diagnostics import Text


class Effect(enum.Enum):
    """In the order of a report. The value is the heading there."""

    FAILS = "Old calls that now fail"
    DIFFERS = "Old calls that now give another result"
    REVIEW = "Changes that may affect old calls"
    FORWARD = "New calls that an older build cannot take"

    @property
    def breaks(self) -> bool:
        return self in (Effect.FAILS, Effect.DIFFERS)

    @property
    def severity(self) -> str:
        return "error" if self.breaks else "warning" if self is Effect.REVIEW else "note"


@dataclass(frozen=True)
class Change:
    effect: Effect
    # For scripts, such as "argument-renamed".
    code: str
    where: Text
    message: str
    # How to have the change and keep old callers.
    advice: str = ""

    @property
    def needs_calls(self) -> bool:
        """Whether running both versions could show that it breaks old calls."""
        return self.effect is Effect.REVIEW and self.code not in ("made-an-alias", "bound-loosened")


@dataclass(frozen=True)
class Finding:
    op: str
    change: Change

    def as_json(self) -> dict[str, object]:
        change = self.change
        described = {"change": change.code, "message": change.message, "advice": change.advice}
        return {"op": self.op, **described, **change.where.locate().as_json()}

    def __str__(self) -> str:
        change = self.change
        place = change.where.locate()
        advice = f"\n  to avoid it: {change.advice}" if change.advice else ""
        return f"{place}: {change.effect.severity}: {self.op}: {change.message}{advice}"
