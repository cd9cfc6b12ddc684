"""`gfxlens launch`."""

from pathlib import Path
from typing import Any

import click

from gfxlens.cli import options
from gfxlens.cli.output import emit
from gfxlens.cli.progress_bar import progress_bar
from gfxlens.errors import UsageError
from gfxlens.hardware.geometry import Dim3, grid_and_block_dims

_RCCL_BLOCK_CAP = 24


@click.command()
@options.paths
@options.kernel
@click.option("--grid", type=options.Dimensions(), help="In blocks; in threads with --api extended.")
@click.option("--block", type=options.Dimensions(), help="In threads.")
@click.option("--lds", type=options.Size(), help="Dynamic LDS; by default 0, or what Triton's JSON says.")
@click.option(
    "--device", "-d", "--target", "-t", "devices", multiple=True, metavar="CARD", help="A card or a target. Repeatable."
)
@click.option(
    "--api",
    type=options.choice("kernel", "module", "extended", "cooperative"),
    default="kernel",
    help="The launch call.",
)
@click.option("--elements", type=click.IntRange(0), metavar="N", help="Propose a grid and block for N elements.")
@click.option("--type-size", type=int, metavar="B", help="Bytes in an element.")
@click.option(
    "--max-blocks",
    type=click.IntRange(1),
    default=_RCCL_BLOCK_CAP,
    metavar="M",
    help="The cap on that grid; 24, as in RCCL.",
)
@options.output()
def launch(
    paths: tuple[Path, ...],
    kernel: str | None,
    lds: int | None,
    devices: tuple[str, ...],
    api: Any,
    format_name: str,
    output: Path | None,
    **geometry: Any,
) -> int:
    """Say whether a launch will work, and which block size is best. Exits with 1 if not."""
    from gfxlens.analysis.launch import Request
    from gfxlens.render.views.launch import launch_view
    from gfxlens.tools.launch import check_launch

    grid, block = _shape(api, **geometry)
    request = Request(grid=grid, block=block, dynamic_lds_bytes=lds or 0, api=api)
    names = [part for name in devices for part in ([name] if Path(name).is_file() else name.split(","))]
    with progress_bar():
        report = check_launch(paths, kernel, request, names, has_lds=lds is not None)
    emit(report, lambda: launch_view(report), format_name, output)
    return int(not report.launches)


def _shape(
    api: str, grid: Dim3 | None, block: Dim3 | None, elements: int | None, type_size: int | None, max_blocks: int
) -> tuple[Dim3, Dim3]:
    if grid and block and elements is None:
        return grid, block
    if grid or block or elements is None or type_size is None:
        raise UsageError("give --grid and --block, or --elements and --type-size")
    grid, block = grid_and_block_dims(elements, type_size, max_blocks)
    return (Dim3(grid.x * block.x) if api == "extended" else grid), block
