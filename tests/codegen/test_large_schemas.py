"""Rendering in several processes, and compiling in bundles."""

import os
import subprocess
import sys

from opsmith.codegen.build.bundles import bundle
from support.schemas import entry, write_schema

# Its length makes a short schema worth several processes.
DOC = "word " * 400


def generate(folder, bodies, jobs):
    text = "".join(
        entry(f"f{number}(Tensor x) -> Tensor", body, doc=DOC) for number, body in enumerate(bodies)
    )
    command = ["generate", write_schema(folder, text), "--gradients=1", "-o", folder / str(jobs)]
    return subprocess.run(
        [sys.executable, "-m", "opsmith.codegen", *command],
        env=os.environ | {"MAX_JOBS": str(jobs)},
        capture_output=True,
        text=True,
    )


def test_the_files_do_not_depend_on_the_number_of_processes(tmp_path):
    def files(jobs):
        assert generate(tmp_path, [f"x * x + {n}" for n in range(16)], jobs).returncode == 0
        top = tmp_path / str(jobs)
        return {path.relative_to(top): path.read_bytes() for path in top.glob("**/*.c*")}

    alone = files(1)
    assert sum(path.parts[0] == "cpu" for path in alone) >= 32
    assert files(3) == alone


def test_the_mistakes_of_every_process_are_reported(tmp_path):
    for wrong in ([0], [4], range(16)):  # The names f0 and f4 fall to different processes.
        finished = generate(tmp_path, ["y" if n in wrong else "x" for n in range(16)], 2)
        assert finished.returncode == 1
        assert (finished.stdout + finished.stderr).count(": error: ") == len(wrong)


def test_a_new_op_changes_one_bundle_and_stays_with_its_derivatives():
    families = {f"cpu/f{n}.cpp": f"f{n}" for n in range(60)}
    before = bundle(families, "cpu_{}.cpp", "body.h")
    after = bundle(families | {"cpu/g.cpp": "g", "cpu/_vjp_g.cpp": "g"}, "cpu_{}.cpp", "body.h")
    (changed,) = (text for name, text in after.items() if text != before.get(name))
    assert '"../cpu/g.cpp"' in changed and '"../cpu/_vjp_g.cpp"' in changed
    assert all("".join(after.values()).count(f'"../{name}"') == 1 for name in families)
