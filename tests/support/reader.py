"""Does what a page's samples say, in order. CONTRIBUTING.md states the conventions."""

import doctest
import re
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import opsmith
from support.command_lines import check_script

SCHEMA = "native_functions.yaml"
# These are found without being named.
_IMPLICIT_FILES = (SCHEMA, "CMakeLists.txt")
# Output that a page shows where a command or a program is meant to fail.
_FAILURE = re.compile(r": error: |: FAILED|^Old calls|^\w+Error: ", re.M)
_PRINT = re.compile(r"^print\(.*?(?:  # (.*))?$", re.M)
_GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


class Reader:
    def __init__(self, environment, folder):
        self.environment, self.folder = environment, folder
        # The Python blocks since the last command, each at its line on the page.
        self.program = ""
        self.has_added_ops = False

    def follow(self, page):
        blocks = page.blocks
        while blocks:
            block = blocks.pop(0)
            shown = blocks.pop(0).text if blocks and blocks[0].kind == "text" else ""
            with _noting(f"At {page.path}:{block.line}"):
                self._do(block, shown, page)
        with _noting(f"At the end of {page.path}"):
            self._run_program()
            if self.has_added_ops:
                self._test_ops()

    def _do(self, block, shown, page):
        match block.kind, bool(shown):
            case _, False if block.file:
                self._save(block, page)
            case "python", _:
                self.program += "\n" * (block.line - self.program.count("\n")) + block.text
                if shown:
                    self._run_program(shown)
            case "yaml", False:
                self._add_ops(block.text)
            case "yaml", True:
                self._check_alone(block.text, shown)
            case "sh", _:
                self._run_program()
                self._run_script(block.text, shown)
            case "sh parse-only", False:
                check_script(block.text)
            case "diff", False:
                self._run_program()
                self._edit(block.text)
            case "text diagram", False:
                pass
            case _:
                raise AssertionError(f"no test runs this '{block.kind}' block, or its output")

    def _save(self, block, page):
        is_named = any(block.file in other.text for other in page.blocks if other != block)
        assert is_named or block.file in _IMPLICIT_FILES, f"no sample uses {block.file}"
        self.has_added_ops |= block.file == SCHEMA
        path = self.folder / block.file
        if path.exists():
            self._run_program()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(block.text, "utf-8")

    def _add_ops(self, text):
        self.has_added_ops = True
        with (self.folder / SCHEMA).open("a", encoding="utf-8") as schema:
            schema.write(("\n" if schema.tell() else "") + text)

    def _edit(self, diff):
        lines = diff.splitlines(keepends=True)
        old, new = ("".join(x[1:] for x in lines if x[0] in (sign, " ")) for sign in "-+")
        texts = {p: p.read_text("utf-8") for p in self.folder.glob("*.*") if p.is_file()}
        holders = [path for path, text in texts.items() if old in text]
        assert len(holders) == 1, f"one file must hold the lines to change, not {holders}"
        holders[0].write_text(texts[holders[0]].replace(old, new), "utf-8")

    def _check_alone(self, text, shown):
        (folder := self.folder / "mistaken").mkdir(exist_ok=True)
        (folder / SCHEMA).write_text(text, "utf-8")
        self._run_script("(cd mistaken; opsmith check)", shown)

    def _test_ops(self):
        options = f"--backend {opsmith.cpu_isa()} --dtype float32 --samples 8 --no-gradients"
        self._run_script(f"opsmith test {options}")

    def _run_script(self, script, shown=""):
        with NamedTemporaryFile("r") as last_folder:
            # A failure before `&&` would not end the script.
            lines = ["exec 2>&1", f"trap 'pwd > {last_folder.name}' EXIT", *script.split(" && ")]
            printed = self._run("sh", "-ec", "\n".join(lines), shown=shown)
            self.folder = Path(last_folder.read().removesuffix("\n"))
        _assert_matches(printed, f"...{shown.rstrip()}...")

    def _run_program(self, shown=""):
        program, self.program = self.program, ""
        if program:
            printed = self._run("python", "-c", program, shown=shown)
            stated = "".join(f"{comment or '...'}\n" for comment in _PRINT.findall(program))
            _assert_matches(printed, f"{stated}...{shown}" if shown else stated)

    def _run(self, *command, shown):
        code = 1 if _FAILURE.search(shown) else 0
        return self.environment.run(*command, cwd=self.folder, code=code, variables=_GIT_IDENTITY)


def _assert_matches(printed, pattern):
    matches = doctest.OutputChecker().check_output(pattern, printed, doctest.ELLIPSIS)
    assert matches, f"the page says:\n{pattern}\nbut this was printed:\n{printed}"


@contextmanager
def _noting(place):
    try:
        yield
    except Exception as error:
        error.add_note(place)
        raise
