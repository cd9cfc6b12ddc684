"""Metrics of real recordings, against rocprof-compute's own output and against what the kernels are known to do."""

import csv
from collections import Counter
from functools import cache

import pytest
from support.profiles import read_run

from gfxlens.analysis.metrics import METRICS, derive, passes_for

PERCENT, GIGA, PER_WAVE = 100, 1e-9, "per wave"
# By the number of AMD's table: its row, our metric, and the factor from our unit to its own.
SHARED = {
    "2.1": [
        ("VALU IOPs", "vector_integer_operations_per_s", GIGA),
        ("MFMA FLOPs (BF16)", "matrix_bf16_flops_per_s", GIGA),
        ("MFMA FLOPs (F16)", "matrix_fp16_flops_per_s", GIGA),
        ("MFMA FLOPs (F32)", "matrix_fp32_flops_per_s", GIGA),
        ("MFMA FLOPs (F64)", "matrix_fp64_flops_per_s", GIGA),
        ("MFMA IOPs (Int8)", "matrix_int8_flops_per_s", GIGA),
        ("VALU FLOPs", "vector_fp32_flops_per_s", GIGA),  # these kernels use no other type
        ("SALU Utilization", "salu_utilisation", PERCENT),
        ("VALU Utilization", "valu_utilisation", PERCENT),
        ("MFMA Utilization", "matrix_utilisation", PERCENT),
        ("Branch Utilization", "branch_utilisation", PERCENT),
        ("VALU Active Threads", "active_lanes", 1),
        ("IPC", "instructions_per_cycle", 1),
        ("Wavefront Occupancy", "resident_waves", 1),
        ("Theoretical LDS Bandwidth", "lds_bytes_per_s", GIGA),
        ("LDS Bank Conflicts/Access", "lds_conflicts_per_access", 1),
        ("vL1D Cache Hit Rate", "l1_hit_rate", PERCENT),
        ("vL1D Cache BW", "l1_bytes_per_s", GIGA),
        ("L2 Cache Hit Rate", "l2_hit_rate", PERCENT),
        ("L2 Cache BW", "l2_bytes_per_s", GIGA),
        ("L2-Fabric Read BW", "memory_read_bytes_per_s", GIGA),
        ("L2-Fabric Write BW", "memory_write_bytes_per_s", GIGA),
        ("L2-Fabric Read Latency", "memory_read_latency_cycles", 1),
        ("L2-Fabric Write Latency", "memory_write_latency_cycles", 1),
        ("sL1D Cache Hit Rate", "scalar_cache_hit_rate", PERCENT),
        ("L1I Hit Rate", "instruction_cache_hit_rate", PERCENT),
    ],
    "7.1": [("Total Wavefronts", "waves", 1)],
    "7.2": [("Kernel Time (Cycles)", "counted_cycles", 1), ("Instructions per wavefront", "instructions_per_wave", 1)],
    "10.1": [
        ("VALU", "valu_instructions", PER_WAVE),
        ("VMEM", "vmem_instructions", PER_WAVE),
        ("LDS", "lds_instructions", PER_WAVE),
        ("MFMA", "matrix_instructions", PER_WAVE),
        ("SALU", "salu_instructions", PER_WAVE),
    ],
    "12.1": [("Utilization", "lds_utilisation", PERCENT)],
    "12.2": [("LDS Latency", "lds_latency_cycles", 1)],
    "15.1": [
        ("Address Processing Unit Busy", "address_unit_utilisation", PERCENT),
        ("Global/Generic Atomic Instructions", "atomic_instructions", PER_WAVE),
    ],
    "16.1": [("Coalescing", "coalescing", PERCENT)],
    "17.2": [
        ("Read BW", "memory_read_bytes", PER_WAVE),
        ("Write and Atomic BW", "memory_write_bytes", PER_WAVE),
        ("Atomic Latency", "atomic_latency_cycles", 1),
    ],
    "17.3": [("Atomic Req", "l2_atomic_requests", PER_WAVE)],
}
ANALYSED = [
    "mi300x_bank_conflict_pair_conflict",
    "mi300x_bank_conflict_pair_no_conflict",
    "mi300x_coalescing_pair_coalesced",
    "mi300x_coalescing_pair_uncoalesced",
]


@cache
def derived(folder, kernel=""):
    profile = read_run(folder)
    name = min(name for name in profile.counters["name"].unique() if name.startswith(kernel))
    rows = profile.counters.filter(name=name)
    values, durations = (dict(zip(rows["counter"], rows[column], strict=True)) for column in ("value", "duration_ns"))
    return derive(values, durations, profile.gpus[0].target, profile.gpus[0].device)


def amd_table(folder, number):
    (path,) = folder.glob(f"analyze/{number}_*.csv")
    rows = csv.DictReader(path.read_text().splitlines())
    return {row["Metric"]: float(row["Avg"]) if row["Avg"] else None for row in rows}


@pytest.mark.parametrize("case", ANALYSED)
def test_agrees_with_rocprof_compute(shared, case):
    folder = shared / "profiles/rocprof_compute" / case
    metrics = derived(folder).metrics
    ours, theirs = {}, {}
    for number, rows in SHARED.items():
        table = amd_table(folder, number)
        for row, name, factor in rows:
            theirs[name] = table[row]
            ours[name] = metrics[name] and metrics[name] * (1 / metrics["waves"] if factor == PER_WAVE else factor)
    cycles = amd_table(folder, "7.2")
    for row, name in [("Dependency Wait Cycles", "wait_share"), ("Issue Wait Cycles", "issue_wait_share")]:
        theirs[name], ours[name] = cycles[row], metrics[name] * cycles["Wave Cycles"]
    # AMD prints two decimals.
    assert ours == {name: None if x is None else pytest.approx(x, rel=0.01, abs=0.005) for name, x in theirs.items()}
    assert len(theirs) == 45
    assert sum(map(bool, theirs.values())) >= 20


@pytest.mark.parametrize("card", ["MI100", "MI200", "MI300A_A1", "MI300X_A1", "MI300X_A1_rocpd", "MI350"])
def test_a_copy_reads_its_array_once(shared, card):
    result = derived(shared / f"profiles/rocprof_compute/vcopy_{card}")
    assert result.metrics["memory_read_bytes"] == pytest.approx(8 * 1024 * 1024, rel=0.01)  # 2^20 doubles
    assert result.metrics["vmem_instructions"] == 2 * result.metrics["waves"]
    assert result.unmeasured == []


def test_lost_timestamps_give_no_rates(shared):
    metrics = derived(shared / "profiles/rocprof_compute/vcopy_MI300X_A1").metrics
    assert {value for name, value in metrics.items() if name.endswith("_per_s")} == {None}


def test_a_gemm_with_a_wrong_sysinfo(shared):
    metrics = derived(shared / "profiles/rocprof_compute/mi325x_gemm_pair_swizzle", "Cijk").metrics
    # A 16x16x16 BF16 instruction does 8,192 operations in 16 cycles, on one of 304 x 4 SIMDs.
    assert metrics["flops"] == pytest.approx(8192 * metrics["matrix_instructions"], rel=0.01)
    busy_cycles = 16 * metrics["matrix_instructions"] / (304 * 4)
    assert metrics["matrix_utilisation"] == pytest.approx(busy_cycles / metrics["counted_cycles"], rel=0.01)
    assert metrics["matrix_utilisation"] > 0.5  # sysinfo.csv's single XCD would give an eighth of it


def test_an_unknown_target_gives_only_what_holds_everywhere(shared):
    metrics = derived(shared / "profiles/rocprofv3_csv/gfx1151_llamacpp_decode", "scale_f32").metrics
    assert {name for name, value in metrics.items() if value is not None} == {"waves", "l2_hit_rate"}


def test_zeros_at_the_default_power_level(shared):
    result = derived(shared / "profiles/rocprofv3_csv/rx9070xt_multipass_default_power", "read_f4")
    assert {"SQ_INSTS_VALU", "GL2C_HIT_sum", "GL2C_EA_WRREQ_sum", "FETCH_SIZE"} <= set(result.unmeasured)
    assert {name for name, value in result.metrics.items() if value is not None} == {"waves"}


def test_zeros_at_the_profiling_power_level(shared):
    result = derived(shared / "profiles/rocprofv3_csv/rx9070xt_multipass_profile_standard", "read_f4")
    assert result.unmeasured == ["FETCH_SIZE", *(f"GL2C_EA_RDREQ_{size}B_sum" for size in (128, 32, 64))]
    assert result.metrics["valu_instructions"] == 5_242_880
    assert result.metrics["l2_hit_rate"] == pytest.approx(1_055_645 / (1_055_645 + 1_051_803))
    assert result.metrics["memory_read_bytes"] is None


@pytest.mark.parametrize(
    ("target", "card"), [("gfx908", "MI100"), ("gfx90a", "MI200"), ("gfx942", "MI300X_A1"), ("gfx950", "MI350")]
)
def test_passes_fit_and_use_recorded_names(shared, target, card):
    with (shared / f"profiles/rocprof_compute/vcopy_{card}/pmc_perf.csv").open() as file:
        recorded = set(next(csv.reader(file)))
    if target == "gfx908":  # recorded by rocprof v1; rocprofv3 spells these four with TCC_EA0
        renamed = {f"TCC_EA_{kind}_sum" for kind in ("ATOMIC", "ATOMIC_LEVEL", "RDREQ_LEVEL", "WRREQ_LEVEL")}
        recorded = {name.replace("TCC_EA_", "TCC_EA0_") if name in renamed else name for name in recorded}
    passes = passes_for(set(METRICS) - {"lds_latency_cycles"}, target)
    asked = [name for one in passes for name in one]
    assert len(asked) == len(set(asked))
    newer_than_the_recordings = {"SQ_INSTS_VALU_MFMA_MOPS_F8", "TCC_EA0_RDREQ_128B_sum"}
    assert set(asked) - recorded <= newer_than_the_recordings
    limits = {"SQ": 8, "TA": 2, "TCP": 4, "TCC": 4, "GRBM": 2}
    for one in passes:
        assert Counter(name.replace("SQC_", "SQ_").split("_")[0] for name in one) <= Counter(limits)
