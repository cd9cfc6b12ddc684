"""The `probe` command."""

import os
from pathlib import Path

import click

from gfxlens.cli import options
from gfxlens.cli.output import emit
from gfxlens.errors import UsageError


@click.command()
@click.option(
    "--save",
    default="gfxlens-device.json",
    metavar="FILE",
    help="The device file to write; gfxlens-device.json by default.",
)
@click.option("--gpu", type=click.IntRange(0), default=0, metavar="N", help="Which GPU; 0 by default.")
@options.output()
def probe(save: str, gpu: int, format_name: str, output: Path | None) -> None:
    """Measure the GPU in this machine. Needs CuPy.

    Saves a device file that --device accepts.
    """
    from gfxlens.render.views.probe import probe_view
    from gfxlens.tools.probe import probe

    if output and os.path.realpath(output) == os.path.realpath(save):
        raise UsageError(f"the report would replace the device file {save}; choose another file for --output")
    result = probe(save, gpu)
    emit(result, lambda: probe_view(result, Path(save)), format_name, output)
