"""Runs mutants through the generator. Each must get a located error, or give code that compiles."""

from __future__ import annotations

import shutil
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from opsmith.codegen.checking import check_schema
from opsmith.codegen.derivatives import derived_ops
from opsmith.codegen.diagnostics import SchemaError

from .cases import written
from .mutations import Mutant
from .outcomes import Sources


@dataclass
class Campaign:
    """A case's files are in a folder that is named by its seed, and stay there if it is a fault."""

    folder: Path
    order: int
    refused: int = 0
    accepted: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    sources: Sources = field(default_factory=Sources)

    def generate(self, seeds: Iterable[int]) -> None:
        for seed in seeds:
            schema = written(Mutant(seed).files(), self.folder / str(seed))
            try:
                self._generate(str(seed), schema)
            except Exception:
                self.faults[str(seed)] = traceback.format_exc(limit=-4)
            else:
                shutil.rmtree(schema.parent)

    def _generate(self, case: str, schema: Path) -> None:
        try:
            ops = check_schema(schema)
        except SchemaError as error:
            places = [diagnostic.location for diagnostic in error.diagnostics]
            assert places and all(0 <= p.offset <= len(p.source.content) for p in places)
            assert str(error).startswith(f"{places[0]}: error: ")
            self.refused += 1
        else:
            self.sources.add(case, [*ops, *derived_ops(ops[-1:], self.order)])
            self.accepted += 1

    def compile(self, isa: str) -> None:
        for case, complaint in self.sources.complaints(self.folder, isa).items():
            self.faults[case] = complaint
            if case.isdecimal():
                written(Mutant(int(case)).files(), self.folder / case)
        self.sources = Sources()
