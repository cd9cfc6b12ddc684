"""PyTorch traces of 1 and 5 GB, and how far a real one is from the floor of only decoding its JSON.

The big ones are constructed: the events of `sglang_prefill`, our densest recording, one copy after another.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import msgspec
from isal import igzip

from bench.harness import GFXLENS, Check, in_own_process, peaks_mib, wall_s
from scripts.fetch_libraries import cache
from tests.support import ROOT

SOURCE = ROOT.parent / "shared/recordings/models/sglang_prefill/trace.json.gz"
_MIB_PER_MB = 1e6 / 2**20
_DECODERS = {
    "gzip and json": "import gzip, json, sys; json.loads(gzip.open(sys.argv[1]).read())",
    "ISA-L and msgspec": "import gc, sys, msgspec; from isal import igzip; gc.disable(); "
    "msgspec.json.decode(igzip.open(sys.argv[1]).read())",
}
_SHIFTED = re.compile(rb'("(?:ts|correlation|External id|Sequence number)": *|"ProfilerStep#)(\d+)')
_IDS_PER_COPY = 10**7


def run(runs: int) -> Iterator[Check]:
    if not SOURCE.exists():
        sys.exit("This benchmark needs the ../shared folder of recordings.")
    floors = ([sys.executable, "-c", script, SOURCE] for script in _DECODERS.values())
    ours_s, *floors_s = wall_s([GFXLENS, "analyze", SOURCE], *floors, runs=runs)
    for name, floor_s in zip(_DECODERS, floors_s, strict=True):
        yield Check(True, f"sglang_prefill: {ours_s:.2f} s, {ours_s / floor_s:.1f}x {name} alone ({floor_s:.2f} s)")
    small, large = ([GFXLENS, "analyze", constructed(*which)] for which in (("1gb.json", 1), ("5gb.json.gz", 5)))
    total, largest = (mib / _MIB_PER_MB for mib in peaks_mib(small))
    yield Check(largest < 700, f"1 GB: peak {largest:.0f} MB in one process (target under 700)")
    yield Check(total < 1200, f"1 GB: peak {total:.0f} MB in all (target under 1,200)")
    total = peaks_mib(large).total / _MIB_PER_MB
    yield Check(total < 2500, f"5 GB, gzipped: peak {total:.0f} MB in all (target under 2,500)")
    small_s, large_s = wall_s(small, large, runs=runs)
    figures = f"{small_s:.1f} to {large_s:.1f} s, {large_s / small_s:.1f}x (target at most 6x)"
    yield Check(large_s <= 6 * small_s, f"from 1 GB to 5 GB, gzipped: {figures}")


def constructed(name: str, gigabytes: int) -> Path:
    path = cache() / "traces" / f"constructed_{name}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            in_own_process(repeat, SOURCE, Path(folder) / name, gigabytes * 10**9)
            (Path(folder) / name).rename(path)
    return path


def repeat(source: Path, path: Path, size_bytes: int) -> None:
    """Each copy keeps the events' text, but for its times and its ids."""
    keys = msgspec.json.decode(igzip.decompress(source.read_bytes()), type=dict[str, msgspec.Raw])
    events = bytes(keys.pop("traceEvents")).strip()[1:-1]
    starts_us = [Decimal(start.decode()) for start in re.findall(rb'"ts": *([\d.]+)', events)]
    period_us = int(max(starts_us) - min(starts_us)) + 1000
    parts = _SHIFTED.split(events)
    numbers = list(map(int, parts[2::3]))
    steps = [period_us if b'"ts"' in key else 1 if b"#" in key else _IDS_PER_COPY for key in parts[1::3]]
    with (igzip.open if path.suffix == ".gz" else open)(path, "wb") as stream:
        stream.write(msgspec.json.encode(keys)[:-1] + b',"traceEvents": [')
        for copy in range(-(-size_bytes // len(events))):
            parts[2::3] = (b"%d" % (number + copy * step) for number, step in zip(numbers, steps, strict=True))
            stream.write(b"," * (copy > 0) + b"".join(parts))
        stream.write(b"]}")
