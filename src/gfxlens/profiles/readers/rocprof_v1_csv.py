"""rocprof v1's results.csv."""

from gfxlens.profiles.csv_companions import Companions, is_compute_side_file
from gfxlens.profiles.csv_counters import is_counter, wide_counters
from gfxlens.profiles.csv_dispatches import Columns, agents_used, dispatches
from gfxlens.profiles.csv_legacy import legacy_rows
from gfxlens.profiles.csv_table import Table
from gfxlens.profiles.profile import Gpu, Profile
from gfxlens.profiles.source import ProfileFile

_HOST: Columns = {"process": ("pid", "integer"), "thread": ("tid", "integer")}


def read(file: ProfileFile) -> Profile | None:
    table = Table.of(file)
    if table is None or "queue-id" not in table.first_columns or not {"kernelname", "grd"} & table.first_columns:
        return None
    if is_compute_side_file(file):
        return None
    companions = Companions(file)
    rows = legacy_rows(table, "lds_bytes", _HOST, companions.notes)  # from the dispatch packet, rounded up to 512
    device = companions.rocprof_v1_device()
    target = device.target if device else None
    gpus = {agent: Gpu(f"GPU {agent}", target, device) for agent in agents_used(table, rows)}
    # rocprof puts counters between `obj` and the times. What a user added elsewhere is not one.
    names = list(table.columns)
    after_launch = names[names.index("obj") :] if "obj" in names else names
    before_times = after_launch[: after_launch.index("dispatchns")] if "dispatchns" in after_launch else after_launch
    counted = list(filter(is_counter, before_times))
    return Profile(
        sources=companions.sources,
        left_out=companions.left_out,
        format="rocprof v1 CSV",
        gpus=list(gpus.values()),
        dispatches=dispatches(rows, gpus),
        counters=wide_counters(table, rows, counted),
        is_counter_pass=bool(counted),
        notes=companions.notes,
    )
