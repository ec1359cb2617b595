"""Does what docs/tutorial.md says, in order."""

import re

from support.installed import ROOT

GIT = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}
# What a command prints when the tutorial has it fail.
FINDING = re.compile(r": error: |^Old calls")


def test_the_tutorial(installed, tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M)
    package = tmp_path / "my_ops"
    schema = package / "native_functions.yaml"
    for (language, text), (following, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=True):
        folder = package if package.exists() else tmp_path
        if language == "sh":
            expected = shown.rstrip() if following == "text" else ""
            script = f"exec 2>&1\n{text.replace(' && ', '; ')}"
            code = 1 if FINDING.search(expected) else 0
            assert expected in installed.run(
                "sh", "-ec", script, cwd=folder, code=code, variables=GIT
            )
        elif language == "yaml":
            schema.write_text(f"{schema.read_text()}\n{text}")
        elif language == "diff":
            old, new = (line[1:] for line in text.splitlines())
            assert old in schema.read_text()
            schema.write_text(schema.read_text().replace(old, new))
        elif language == "python":
            printed = installed.python(text, cwd=folder).splitlines()
            assert printed == re.findall(r"^print\(.*  # (.*)$", text, re.M)
        else:
            assert language == "text"

    program = "import my_ops; print(my_ops.__file__, my_ops.huber(3.0, 0))"
    found = installed.python(program, variables={"CXX": "no-such-compiler"})
    assert found == f"{installed.packages / 'my_ops/__init__.py'} 2.5\n"
