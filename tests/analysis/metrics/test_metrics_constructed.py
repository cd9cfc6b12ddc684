"""Constructed counters, for what no recording shows."""

import re
import tomllib
from pathlib import Path

import pytest
from support import ROOT

from gfxlens.analysis.metrics import METRICS, derive, passes_for
from gfxlens.hardware.devices import Device, find_device
from gfxlens.hardware.targets import TARGETS


def metrics_of(values, card="MI300X", durations=None):
    device = find_device(card)
    return derive(values, durations or dict.fromkeys(values, 1000), device.target, device).metrics


def test_nothing_gives_unknown():
    assert set(metrics_of({}).values()) == {None}
    assert set(metrics_of({"SQ_WAVES": float("nan")}).values()) == {None}


def test_each_rate_uses_its_own_pass():
    values = {"FETCH_SIZE": 1, "WRITE_SIZE": 1}
    rate = metrics_of(values, durations={"FETCH_SIZE": 1000, "WRITE_SIZE": 2000})["memory_bytes_per_s"]
    assert rate == pytest.approx(1024e6 + 512e6)
    assert metrics_of(values, durations={"FETCH_SIZE": 1000, "WRITE_SIZE": None})["memory_bytes_per_s"] is None


def test_fetch_size_is_not_trusted_on_gfx950():
    assert metrics_of({"FETCH_SIZE": 1}, "MI350X")["memory_read_bytes"] is None


def test_bank_conflict_percentage_differs_by_family():
    assert metrics_of({"LDSBankConflict": 50}, "RX 7900 XTX")["lds_conflict_share"] == 0.5
    instinct = metrics_of({"LDSBankConflict": 50})
    assert (instinct["lds_conflict_share"], instinct["lds_conflict_time_share"]) == (None, 0.5)


def test_whole_gpu_occupancy_stands_in_only_for_long_kernels():
    for cycles, expected in [(1e6, 8), (1e4, None)]:
        values = {"OccupancyPercent": 50, "GRBM_GUI_ACTIVE": cycles}
        assert metrics_of(values, "RX 7900 XTX")["achieved_waves_per_simd"] == expected


def test_xcds_of_an_unlisted_part():
    def cycles(device):
        return derive({"GRBM_GUI_ACTIVE": 800}, {}, "gfx942:xnack-", device).metrics["counted_cycles"]

    assert [cycles(Device("", "gfx942", cus)) for cus in (304, 80, 7)] == [100, 200, None]
    assert cycles(None) is None


def test_matrix_work_of_an_uncounted_type_is_unknown():
    counters = [name for one in passes_for(["flops"], "gfx90a") for name in one]
    assert metrics_of(dict.fromkeys(counters, 0))["flops"] == 0
    assert metrics_of(dict.fromkeys(counters, 0) | {"SQ_INSTS_MFMA": 5})["flops"] is None


@pytest.mark.parametrize("card", ["MI100", "MI210", "MI300X", "MI355X", "RX 7900 XTX", "RX 9070 XT"])
def test_the_suggested_passes_give_the_metric(card):
    device = find_device(card)
    for name in METRICS:
        counters = [counter for one in passes_for([name], device.target) for counter in one]
        values = {counter: 10 if "conflict" in counter.lower() else 1e7 for counter in counters}
        values |= {counter: 1e6 for counter in counters if counter.startswith("TA_")}
        assert (metrics_of(values, card)[name] is not None) == bool(counters), name


@pytest.mark.parametrize("architecture", sorted({target.architecture for target in TARGETS.values()}))
def test_every_suggested_counter_is_defined_by_rocprofiler(architecture):
    groups = tomllib.loads(Path(__file__).with_name("defined_counters.toml").read_text())
    processors = [target.name for target in TARGETS.values() if target.architecture == architecture]
    defined = {
        counter
        for holders, counters in groups.items()
        if set(holders.split()) & set(processors)
        for counter in counters.split()
    }
    suggested = {counter for name in processors for counters in passes_for(METRICS, name) for counter in counters}
    assert suggested <= defined
    assert bool(suggested) == bool(defined)


def test_derived_counters_run_alone():
    assert ["FETCH_SIZE"] in passes_for(["l2_hit_rate", "memory_bytes"], "gfx1100")
    assert passes_for(["l2_hit_rate"], "gfx803") == []


def test_explain(cli):
    assert "rocprofv3 --pmc TCC_HIT_sum TCC_MISS_sum" in cli("explain", "l2-hit-rate").out
    result = cli("explain", "VALU_utilization", "-t", "mi300x", "--format", "json").json
    assert result["passes"] == {"CDNA3": [["GRBM_GUI_ACTIVE", "SQ_ACTIVE_INST_VALU"]]}
    assert "no known counters" in cli("explain", "coalescing", "-t", "gfx1201").out
    assert "Did you mean l2_hit_rate" in cli("explain", "l2_hitrate").err
    assert "wait_share" in cli("explain").out


def test_the_manual_lists_every_metric():
    rows = re.findall(r"^\| `(\w+)` \| (.+?) \| (.+?) \|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    assert rows == [(metric.name, metric.unit, metric.description) for metric in METRICS.values()]
