"""Verdicts and rules from counters: real pairs, and constructed metrics for the faults that no recording shows."""

import pytest

import gfxlens
from gfxlens.analysis.run.bound import ceilings_of, find_bound
from gfxlens.analysis.run.fill import work_out_fill
from gfxlens.analysis.run.records import Hotspot, Launch
from gfxlens.hardware.devices import find_device
from gfxlens.rules.engine import judge_hotspot


def analyse(shared, case):
    return gfxlens.analyze(shared / "profiles/rocprof_compute" / case)


@pytest.mark.parametrize(
    ("case", "rules"),
    [
        ("mi300x_bank_conflict_pair_conflict", ["lds-bank-conflicts"]),
        ("mi300x_bank_conflict_pair_no_conflict", []),
        ("mi300x_coalescing_pair_uncoalesced", ["uncoalesced-access"]),
        ("mi300x_coalescing_pair_coalesced", []),
        *((f"vcopy_{gpu}", []) for gpu in ("MI100", "MI200", "MI300A_A1", "MI300X_A1", "MI300X_A1_rocpd", "MI350")),
    ],
)
def test_real_pairs_and_plain_copies(shared, case, rules):
    assert [finding.rule for finding in analyse(shared, case).findings] == rules


def test_the_padding_that_fits(shared):
    (finding,) = analyse(shared, "mi300x_bank_conflict_pair_conflict").findings
    assert finding.evidence["spare_lds_bytes"] == 65536 // 2 - 4096  # two workgroups of 1,024 threads fill a CU


def test_a_real_gemm_is_bound_by_compute(shared):
    bound = analyse(shared, "mi325x_gemm_pair_swizzle").summary.hotspots[0].bound
    assert (bound.by, bound.roofline.arithmetic, bound.roofline.is_measured) == ("compute", "matrix_bf16", False)
    assert bound.roofline.roof_flops_per_s == pytest.approx(1307.4e12, rel=1e-3)


def test_measured_ceilings_are_preferred(shared):
    assert analyse(shared, "mi300x_coalescing_pair_uncoalesced").summary.hotspots[0].bound.roofline.is_measured


def test_zeros_that_were_not_measured(cli, shared):
    assert "were not measured" in cli("analyze", shared / "profiles/rocprofv3_csv/rx9070xt_multipass_default_power").out


def test_missing_counters_give_the_passes(shared):
    command = gfxlens.analyze(shared / "profiles/rocprofv3_csv/gfx950_l2_hit_rate").summary.next_command
    assert all(line.startswith("rocprofv3 --pmc ") for line in command.splitlines())
    assert "SQ_ACTIVE_INST_VALU" in command


def constructed(metrics, workgroups=30400):
    shape = {"workgroups": workgroups, "workgroup_size": 256, "lds_bytes": 0, "has_all_lds": True, "scratch_bytes": 0}
    timing = {"calls": 10, "total_ns": 1e7, "median_ns": 1e6}
    launch = Launch(**timing, **shape, target="gfx942", allocated_vgprs=32, allocated_sgprs=32, compute_units=304)
    work_out_fill(launch)
    hotspot = Hotspot(**timing, name="k", kind="compute", share=1, launches=[launch], metrics=metrics)
    hotspot.bound = find_bound(hotspot, ceilings_of(find_device("MI300X"), {}))
    return hotspot


IDLE = {"memory_bytes_per_s": 1e11, "valu_utilisation": 0.05}
ATOMICS = {"atomic_instructions": 50, "vmem_instructions": 100, "memory_read_latency_cycles": 1000}
MISSES = {"l1_hit_rate": 0.05, "l2_hit_rate": 0.1}


@pytest.mark.parametrize(
    ("metrics", "by", "rules"),
    [
        (IDLE | {"memory_bytes_per_s": 4.5e12}, "memory", ["near-ceiling"]),
        (IDLE | {"memory_bytes_per_s": 4.5e12, "l1_accesses_per_instruction": 64}, "memory", ["uncoalesced-access"]),
        (IDLE | {"lds_utilisation": 0.9}, "lds", []),
        ({"valu_utilisation": 0.05}, None, []),
        (IDLE | ATOMICS | {"atomic_latency_cycles": 9000}, "latency", ["atomic-contention"]),
        (IDLE | ATOMICS | {"atomic_latency_cycles": 1500}, "latency", []),
        (IDLE | MISSES | {"l1_accesses_per_instruction": 28}, "latency", ["cache-misses"]),
        (IDLE | MISSES | {"l1_accesses_per_instruction": 16}, "latency", []),
        (IDLE | {"active_lanes": 20, "valu_utilisation": 0.7}, "compute", ["divergence"]),
        (IDLE | {"active_lanes": 60, "valu_utilisation": 0.7}, "compute", []),
        (IDLE | {"achieved_waves_per_simd": 2}, "latency", ["low-achieved-occupancy"]),
        (IDLE | {"achieved_waves_per_simd": 7}, "latency", []),
    ],
)
def test_constructed_metrics(metrics, by, rules):
    hotspot = constructed(metrics)
    assert (hotspot.bound.by, [finding.rule for finding in judge_hotspot(hotspot, None, [])]) == (by, rules)


def test_a_small_grid_is_the_bound_and_explains_low_occupancy():
    hotspot = constructed(IDLE | {"achieved_waves_per_simd": 1}, workgroups=16)
    assert (hotspot.bound.by, [finding.rule for finding in judge_hotspot(hotspot, None, [])]) == (
        "size",
        ["small-grid"],
    )
