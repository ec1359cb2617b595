"""The checkout's files, as a clone would have them if every change were committed."""

import os
import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def checkout_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = os.fsdecode(subprocess.check_output(listing, cwd=CHECKOUT)).split("\0")
    return [CHECKOUT / name for name in sorted(names) if (CHECKOUT / name).is_file()]


def copy_checkout(folder: Path) -> None:
    for path in checkout_files():
        copy = folder / path.relative_to(CHECKOUT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
