"""The gfxlens command, run in this process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, f"no output; exit status {self.code}: {self.err}"
        return json.loads(self.out)


def run_cli(*arguments):
    """Takes the arguments one by one or as one list. Paths and numbers become text."""
    from gfxlens.cli.main import main

    if len(arguments) == 1 and isinstance(arguments[0], list):
        arguments = arguments[0]
    # Like the real streams, these have a `buffer` and an encoding.
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Result(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def installed_command(*arguments, preamble=""):
    """The words that run the command in a process of its own, after the preamble's Python code."""
    script = f"{preamble}\nimport sys\nfrom gfxlens.cli.main import run\nsys.exit(run())"
    return [sys.executable, "-c", script, *map(str, arguments)]
