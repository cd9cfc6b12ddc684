"""What a file's name suggests. It finds a side file, but never decides how a main file is read."""

import re
from pathlib import Path

from gfxlens.patterns import on_demand

UNUSED_COMPANION = "a side file of a profiler or compiler, with nothing that this result needs"

_BINARY = on_demand(r"\.(o|obj|co|hsaco|out|a|lib|dll|exe|kpack|whl|so(\.\d+)*)$")
_RECORDING = on_demand(
    r"(kernel_trace|counter_collection|pmc_perf|stats|results|att_output)\.csv|results\.(db|json)|\.rpd"
    r"|trace\w*\.json|(^|/)code\.json|pc_sampling|\.xplane\.pb"
)
# Of rocprofv3 and its thread-trace decoder, rocprof-compute, rocprof v1 and vLLM's graph captures.
_COMPANION = on_demand(
    r"(.*(agent_info|_stats|_trace)|sysinfo|roofline|timestamps|SQC?_\w+|pmc_\w+|results_\w+)\.csv(\.gz)?"
    r"|(filenames|occupancy|realtime|snapshots|wstates\d*|se\d+_\w+|execution_details)\.json(\.gz)?"
    r"|.*\.(att|pftrace|sysinfo\.txt)|profiling_config\.yaml"
)
_CAPTURE = on_demand(r"capture_traces|graph_capture")  # vLLM's and SGLang's folders and files
_RANK = on_demand(r"(?i)(?<![a-z])rank[-_ ]?(\d{1,7})")
_WAVE = on_demand(r"se[0-9]{1,4}_sm[0-9]{1,4}_sl[0-9]{1,4}_wv[0-9]{1,9}\.json(\.gz)?")
_OBJECT_SUFFIXES = (".hsaco", ".co", ".o")


def is_binary_name(path: Path) -> bool:
    return bool(_BINARY.search(path.name))


def is_listing_name(path: Path) -> bool:
    return path.suffix in (".s", ".amdgcn")


def is_recording_name(path: Path | str) -> bool:
    return bool(_RECORDING.search(path.name if isinstance(path, Path) else path))


def is_companion_name(path: Path) -> bool:
    return bool(_COMPANION.fullmatch(path.name))


def is_jax_name(path: Path) -> bool:
    return path.name.endswith((".xplane.pb", ".xplane.pb.gz"))


def is_capture_name(path: Path) -> bool:
    return any(map(_CAPTURE.search, path.parts[-2:]))


def rank_in_path(path: Path) -> int | None:
    return next(map(int, reversed(_RANK.findall(str(path)))), None)


def is_wave_name(name: str) -> bool:
    return bool(_WAVE.fullmatch(name))


def object_beside(listing: Path) -> Path | None:
    return next((path for suffix in _OBJECT_SUFFIXES if (path := listing.with_suffix(suffix)).exists()), None)


def without_numbers(path: Path) -> str:
    """What the files of a job's ranks have in common."""
    return re.sub(r"\d+", "0", str(path))


def is_side_file_name(path: Path) -> bool:
    """A companion, or a small file that is not a run's timeline."""
    return "kernel_trace" not in path.name and (is_companion_name(path) or ".stats.csv" in path.name)
