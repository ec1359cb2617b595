"""The host executor's tests again, in a process under AddressSanitizer."""

from support.executor import run_sanitized


def test_every_kernel_under_address_sanitizer():
    run = run_sanitized(
        "on", ["executor", "values", "layouts", "routes", "streams", "rows", "places"]
    )
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr[-4000:]


def test_the_sanitizer_sees_into_fibers():
    result = run_sanitized("crash", ["executor"], "-k", "overflowing")
    assert "AddressSanitizer: stack-buffer-overflow" in result.stderr
