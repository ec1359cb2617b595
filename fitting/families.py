"""A family is a module of this package that has `TABLES`, and the `OUTPUT` file for them."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from .tables import Table, render

KERNELS = Path(__file__).parent.parent / "kernels"


@dataclass(frozen=True)
class Family:
    name: str
    output: Path
    tables: tuple[Table, ...]

    def render(self) -> str:
        return render(self.name, self.tables)


def families() -> dict[str, Family]:
    names = [found.name for found in iter_modules([str(Path(__file__).parent)])]
    modules = {name: import_module(f"{__package__}.{name}") for name in names if name != "__main__"}
    return {
        name: Family(name, KERNELS / module.OUTPUT, module.TABLES)
        for name, module in modules.items()
        if hasattr(module, "TABLES")
    }
