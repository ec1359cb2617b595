import os
import sys

import pytest

# Each keeps a worker busy for a minute or more, so they start first and the run ends evenly.
LONGEST = [
    "cuda/test_audit.py",
    "cuda/test_sanitized.py",
    "cuda/test_values.py",
    "docs/test_samples.py",
    "shipping/",
]


def pytest_collection_modifyitems(items):
    def rank(item):
        path = item.nodeid.removeprefix("tests/")
        return next((k for k, start in enumerate(LONGEST) if path.startswith(start)), len(LONGEST))

    items.sort(key=rank)


@pytest.fixture(scope="session", autouse=True)
def private_cache(request, tmp_path_factory):
    """Tests neither read nor fill the user's cache. pytest-xdist's workers share theirs."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if hasattr(request.config, "workerinput") else base) / "cache"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "OPSMITH_CACHE_DIR", str(folder))
        yield


@pytest.fixture(scope="module", autouse=True)
def jax_precision(request):
    """The benchmarks turn on JAX's 64 bits for the whole process, which other tests do not want."""
    if jax := sys.modules.get("jax"):
        jax.config.update("jax_enable_x64", request.path.parent.name == "benchmarks")
