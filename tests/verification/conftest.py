import io
import json
from contextlib import redirect_stdout

import pytest

from opsmith.codegen.cli import main


@pytest.fixture(scope="session")
def command():
    """Runs `opsmith`, and gives its status and what it printed, parsed if that is JSON."""

    def run(*arguments):
        with redirect_stdout(io.StringIO()) as printed:
            try:
                status = main([*map(str, arguments)])
            except SystemExit as stop:
                status = stop.code
        return status, (json.loads if "--json" in arguments else str)(printed.getvalue())

    return run
