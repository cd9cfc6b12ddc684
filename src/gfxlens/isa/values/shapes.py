"""The workgroup shapes to evaluate a kernel with, where nothing states the real one."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gfxlens.hardware.geometry import Dim3
from gfxlens.isa.flow import Flow
from gfxlens.isa.values.accesses import Access
from gfxlens.isa.values.scenarios import Sample, Scenario

Basis = Literal["stated", "indexing", "usual"]
_PROBE = Dim3(256, 2)
_LEAST_WIDTH, _USUAL_WIDTHS, _WIDE = 8, (64, 32, 16), 128


class Shapes(NamedTuple):
    plausible: list[Dim3]
    """A figure is known if it is the same for all of these."""
    basis: Basis
    doubtful: tuple[Dim3, ...] = ()
    """A warning must hold for these too."""

    @property
    def all(self) -> list[Dim3]:
        return [*self.plausible, *self.doubtful]


def scenarios_for(shapes: Iterable[Dim3], wave_size: int, *, every_wave: bool) -> Iterator[Scenario]:
    """Otherwise the first and the last."""
    for shape in shapes:
        waves = range(-(-shape.total // wave_size))
        for wave in waves if every_wave else sorted({0, waves[-1]}):
            yield from (Scenario(shape, wave, sample) for sample in Sample)


def candidates(threads: int) -> list[Dim3]:
    """The shapes that `guess_shapes` mostly picks from. To evaluate them beside the probe costs little more."""
    return list(dict.fromkeys(_of_widths((threads, _WIDE, *_USUAL_WIDTHS), threads)))


def probe(wave_size: int) -> list[Scenario]:
    """A long row of threads, and the first of the next row. These must be the last scenarios."""
    return [Scenario(_PROBE, wave, Sample.ALIGNED) for wave in range(_PROBE.x // wave_size + 1)]


def guess_shapes(flow: Flow, probed: Iterable[Access], threads: int, lds_bytes: int) -> Shapes:
    width = _row_length(flow, probed, lds_bytes)
    if width is None:
        return Shapes([Dim3(threads)], "usual")
    usual = _of_widths([one for one in _USUAL_WIDTHS if one <= (width or threads)], threads)
    if not width or threads % min(width, threads):
        return Shapes(usual or [Dim3(threads)], "usual")
    (shape,) = _of_widths([min(width, threads)], threads)
    return Shapes([shape], "indexing", tuple(other for other in usual if other != shape))


def _of_widths(widths: Iterable[int], threads: int) -> list[Dim3]:
    return [Dim3(width, threads // width) for width in widths if threads % width == 0]


def _row_length(flow: Flow, probed: Iterable[Access], lds_bytes: int) -> int | None:
    """The widest workgroup whose threads keep out of each other's places and inside LDS, as a power of two.

    0 if the indexing sets no limit, and None if it does not use the thread's y.
    """
    limits, uses_y, seen = [], False, set()
    for row, parts, base in probed:
        if base is None or parts is None or (key := (base, parts.offsets[-1] - parts.offsets[0])) in seen:
            continue
        seen.add(key)
        wave_size = base.lanes.shape[1]
        addresses, is_on = (table.ravel()[-_PROBE.x - wave_size :] for table in (base.addresses, base.lanes))
        first_row, first, below = addresses[: _PROBE.x], addresses.item(0), addresses.item(_PROBE.x)
        uses_y |= below != first
        facts = flow.traits.facts(flow.code.opcode.item(row))
        is_clash = (first_row == below) & (below != first)
        if facts.writes_memory and key[1]:
            is_clash |= first_row - first == abs(key[1])
        if facts.space == "lds" and 0 <= first + parts.offsets[0] < lds_bytes and not base.has_arguments:
            is_clash |= first_row + parts.offsets[0] >= lds_bytes
        if (limit := int((is_clash & is_on[: _PROBE.x]).argmax())) >= _LEAST_WIDTH:
            limits.append(1 << limit.bit_length() - 1)
    if not uses_y:
        return None
    # Some accesses clash by design, or under a guard that is not known, so a quarter must agree.
    return sorted(limits)[len(limits) // 4] if limits else 0
