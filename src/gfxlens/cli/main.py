"""The entry point. It alone prints errors and picks the exit status: 0 done, 1 the answer is no, 2 failed."""

import atexit
import gc
import os
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from gfxlens import signals
from gfxlens.cli import accidents
from gfxlens.cli.streams import replace_standard_streams
from gfxlens.errors import GfxlensError
from gfxlens.heap import keep_freed_memory
from gfxlens.render.document import printable

_FAILED, _INTERRUPTED = 2, 130


_HOMES = {
    **{name: name for name in ("analyze", "kernels", "show", "launch", "tune", "probe", "mcp")},
    **dict.fromkeys(("diff", "ci", "check"), "compare"),
    **dict.fromkeys(("occupancy", "devices", "explain"), "reference"),
}


class _Commands(click.Group):
    """Only the command that runs is imported."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for name in [cmd_name] if cmd_name in _HOMES else _HOMES:  # Click suggests from those that it has
            self.add_command(getattr(import_module(f"gfxlens.cli.{_HOMES[name]}"), name))
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:  # Click would take one for Ctrl-D, and exit with 1 on the other
            raise RuntimeError(repr(error)) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="gfxlens", message="gfxlens %(version)s")
def gfxlens() -> None:
    """Says why an AMD GPU kernel is slow or will not launch, and what to change. Needs neither a GPU nor ROCm."""


def run() -> int:
    """The installed command."""
    if hasattr(os, "register_at_fork"):  # a collection would write to, and so copy, every page shared with the workers
        os.register_at_fork(before=gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start threads for algebra that we never do
    keep_freed_memory()
    replace_standard_streams()
    status = None

    @atexit.register  # first, so that it runs last
    def leave() -> None:
        """Taking the modules apart would add a twentieth to a short command."""
        if status is not None:
            for stream in (sys.stdout, sys.stderr):
                with suppress(GfxlensError):
                    stream.flush()
            os._exit(status)

    # The server has no file to remove, and unwinding it would wait for its client's next line.
    status = _main_or_accident() if sys.argv[1:2] == ["mcp"] else signals.unwinding(_main_or_accident)
    return status


def _main_or_accident() -> int:
    """Python would exit with 1, which CI takes for a regression."""
    try:
        return main()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BaseException as error:  # a panic in Polars is no Exception
        if isinstance(error, SystemExit) or signals.is_ending():
            raise
        traceback.clear_frames(error.__traceback__)  # frees what may have filled the memory
        if os.environ.get(accidents.TRACEBACK_VARIABLE):
            traceback.print_exception(error)
        _complain(accidents.describe(error))
        return _FAILED


def main(argv: list[str] | None = None) -> int:
    """An exception that is not one of ours is left to the caller."""
    try:
        return int(gfxlens(argv, prog_name="gfxlens", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except GfxlensError as error:
        _complain(str(error))
    except click.Abort:
        return _INTERRUPTED
    return _FAILED


def _complain(message: str) -> None:
    print(f"gfxlens: {printable(message)}", file=sys.stderr)
