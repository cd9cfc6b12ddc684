"""`gfxlens analyze`."""

import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gfxlens.cli import options
from gfxlens.cli.output import emit, emit_csv, emit_page, refuse_terminal, write
from gfxlens.cli.progress_bar import progress_bar
from gfxlens.errors import UsageError
from gfxlens.imports import expecting

TABLES = ("findings", "kernels", "steps", "time", "shapes", "operators", "modules", "ranges", "ranks")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, type=options.PATH)
@click.option("--input", "-i", "inputs", multiple=True, type=options.PATH, help="The same as another PATH.")
@click.option("--att-dir", type=options.PATH, metavar="DIR", help="Thread traces; the same as another PATH.")
@options.selection
@click.option("--window", "window_ns", type=options.Window(), default=":", help="Part of a profile: 2s:2.5s, 100ms:.")
@click.option("--range", "range_name", metavar="NAME", help="Only what this ROCTx range or operator launched.")
@click.option("--gpu", metavar="N", help="Only this GPU or rank of a profile.")
@click.option("--min-duration", type=click.FloatRange(0), default=0, metavar="US", help="Leave out shorter dispatches.")
@options.top(5, "Findings to show, or rows of a --table; 0 for all. JSON always has all.")
@click.option("--top-kernels", type=click.IntRange(0), default=8, metavar="N", help="Hotspots to show; 0 for all.")
@click.option("--table", "tables", multiple=True, type=options.choice(*TABLES), help="Only this table. Repeatable.")
@click.option("--baseline", type=options.PATH, metavar="OLD", help="Compare with this build or profile, as diff does.")
@click.option("--scheduler", metavar="ADDRESS", help="Read on this Dask cluster, not on this machine's cores.")
@click.option("--deep", is_flag=True, help="Follow lane addresses in every kernel, also of a big library.")
@options.as_ranks
@options.threshold
@options.embedded_source
@options.output("csv", *options.CI_FORMATS, *options.HTML_FORMATS, "perfetto")
def analyze(
    paths: tuple[Path, ...],
    inputs: tuple[Path, ...],
    att_dir: Path | None,
    min_duration: float,
    baseline: Path | None,
    threshold: float,
    top: int,
    top_kernels: int,
    tables: tuple[str, ...],
    embed_source: bool,
    source_dirs: tuple[Path, ...],
    format_name: str,
    output: Path | None,
    **selection: Any,
) -> None:
    """Say what is wrong, and what to do first.

    Each PATH is a binary, a profile, a thread trace or a folder. Give a profile with the binaries that ran, to rank
    their faults by measured time.
    """
    from gfxlens.tools.analyze import analyze

    paths += (att_dir,) if att_dir else ()
    options.check_tables(tables, format_name)
    folders = options.source_folders(embed_source, source_dirs, format_name)
    if baseline:
        if embed_source:
            raise UsageError("--embed-source shows one build; leave out --baseline")
        if tables:
            raise UsageError("--table shows one run; leave out --baseline, or use diff")
        if format_name == "perfetto":
            raise UsageError("--format perfetto shows one profile; leave out --baseline")
        narrowing = [selection.pop("window_ns") != (None, None), selection.pop("range_name"), selection.pop("gpu")]
        if any(narrowing) or min_duration:
            raise UsageError(
                "--baseline compares whole profiles; leave out --window, --range, --gpu and --min-duration"
            )
        selection.pop("deep")  # a comparison goes deep wherever the code changed
        from gfxlens.cli.compare import run_diff
        from gfxlens.inputs.cluster import on_cluster

        with on_cluster(selection.pop("scheduler")):
            run_diff((baseline,), inputs + paths, threshold, top, format_name, output, **selection)
        return
    if format_name in (*options.HTML_FORMATS, "perfetto"):
        _report(inputs + paths, top, format_name, output, folders, min_duration_ns=1000 * min_duration, **selection)
        return
    with progress_bar(), expecting("gfxlens.render.views.analysis"):
        result = analyze(*inputs, *paths, min_duration_ns=1000 * min_duration, **selection)
    from gfxlens.render.views.analysis import analysis_view, omissions_view, table_csv, tables_view

    asked_top, asked_kernels = _if_given("top", top), _if_given("top_kernels", top_kernels)
    rows = asked_top or asked_kernels or 0
    if format_name == "csv":
        emit_csv(table_csv(result, tables[0] if tables else None, rows), omissions_view(result), output)
    elif tables:
        emit(result, lambda: tables_view(result, tables, rows), format_name, output)
    else:
        emit(result, lambda: analysis_view(result, asked_top, asked_kernels), format_name, output)


def _if_given(name: str, value: int) -> int | None:
    """Where the user gave no number, the view chooses one that suits the input."""
    return None if click.get_current_context().get_parameter_source(name) is ParameterSource.DEFAULT else value


def _report(
    paths: tuple[Path, ...],
    top: int,
    format_name: str,
    output: Path | None,
    folders: tuple[Path, ...] | None,
    **selection: Any,
) -> None:
    from gfxlens.tools.analyze import analysis_of, examine

    refuse_terminal(format_name, output)
    with progress_bar():
        workload = examine(paths, keeps_timeline=True, **selection)
    if format_name == "perfetto":
        from gfxlens.render import perfetto, text
        from gfxlens.render.views.skipped import skipped_view

        write(output, perfetto.render(workload))
        sys.stderr.write(text.render(skipped_view(workload.sources.skipped), width=120))  # a timeline has no place
    else:
        from gfxlens.render.html.given import Given
        from gfxlens.render.html.kernel_parts import CodeOptions
        from gfxlens.render.html.pages import analysis_page

        given = Given.of(paths, selection["target"], selection["device"])
        emit_page(analysis_page(analysis_of(workload), workload, CodeOptions(folders), given, top), output)
