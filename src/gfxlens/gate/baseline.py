"""The baseline file: sorted JSON with one line for each kernel, and no paths."""

import codecs
import json
from pathlib import Path
from typing import Literal

import msgspec

from gfxlens.analysis.compare.builds import Built, loads_by_width
from gfxlens.binaries.names import short_name
from gfxlens.errors import InputError
from gfxlens.files.reading import read_small_file
from gfxlens.files.writing import write_atomically

VERSION = 1
_MAX_BYTES = 512 << 20
# Only what a rule compares, so that the file does not change with every build.
_ALWAYS = ("total_vgprs", "waves_per_simd", "workgroup_size")
_UNLESS_ZERO = ("vgpr_spills", "scratch_accesses_in_loops", "lds_bytes", "matrix_instructions")


class _Header(msgspec.Struct):
    gfxlens_baseline: int


class _Known(msgspec.Struct, forbid_unknown_fields=True):
    severity: Literal["error", "warning"]
    measure: int | float


class _Entry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    name: str
    """For the reader; the symbol is what counts."""
    target: str
    findings: dict[str, _Known] = {}
    total_vgprs: int | None = None
    waves_per_simd: int | float | None = None
    workgroup_size: int | None = None
    vgpr_spills: int = 0
    scratch_accesses_in_loops: int = 0
    lds_bytes: int = 0
    matrix_instructions: int = 0
    loads: dict[int, int] = {}
    """By bytes per lane."""
    symbol: str


class _File(_Header, forbid_unknown_fields=True):
    kernels: list[_Entry]


def read_baseline(path: Path) -> list[Built]:
    content = read_small_file(path, _MAX_BYTES).removeprefix(codecs.BOM_UTF8)
    try:
        version = msgspec.json.decode(content, type=_Header).gfxlens_baseline
        if version > VERSION:
            raise InputError(
                path, f"a baseline of format {version}, but this gfxlens knows only {VERSION}; upgrade gfxlens"
            )
        entries = msgspec.json.decode(content, type=_File).kernels
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = "it has the marks of a merge conflict" if b"\n<<<<<<<" in content else str(error)
        raise InputError(path, f"not a valid baseline: {cause}. Restore it, or delete it and use --update") from error
    return [_built(entry) for entry in entries]


def write_baseline(path: Path, kernels: list[Built]) -> None:
    lines = sorted({json.dumps(msgspec.to_builtins(_entry(kernel)), ensure_ascii=False) for kernel in kernels})
    body = ",\n".join(f"    {line}" for line in lines)
    write_atomically(path, [f'{{\n  "gfxlens_baseline": {VERSION},\n  "kernels": [\n{body}\n  ]\n}}\n'.encode()])


def _entry(kernel: Built) -> _Entry:
    return _Entry(
        name=short_name(kernel.name),
        target=kernel.target,
        findings={rule: _Known(*known) for rule, known in sorted(kernel.findings.items())},  # type: ignore[arg-type]
        loads={width: int(number) for width, number in loads_by_width(kernel.figures).items() if number},
        symbol=kernel.symbol,
        **{name: kernel.figures[name] for name in _ALWAYS + _UNLESS_ZERO if name in kernel.figures},  # type: ignore[arg-type]
    )


def _built(entry: _Entry) -> Built:
    figures = {name: value for name in _ALWAYS + _UNLESS_ZERO if (value := getattr(entry, name)) is not None}
    figures |= {f"loads_of_{width}_bytes": entry.loads.get(width, 0) for width in loads_by_width({})}
    findings: dict[str, tuple[str, float]] = {rule: (one.severity, one.measure) for rule, one in entry.findings.items()}
    return Built(entry.symbol, entry.target, figures, findings)
