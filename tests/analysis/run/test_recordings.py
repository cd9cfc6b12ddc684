"""Whole analyses of the real recordings, against totals that were computed independently."""

import json
from collections import defaultdict

import pytest

import gfxlens


def recordings(shared):
    expected = json.loads((shared / "profiles/expected.json").read_text())
    return {
        shared / "profiles" / name: facts
        for name, facts in expected.items()
        if "dispatches" in facts and not (name.startswith("rocprof_v1") and name.endswith(".json"))
    }


def test_every_file(cli, shared):
    for path, facts in recordings(shared).items():
        summary = cli("analyze", path, "--format", "json").json["summary"]
        assert summary["dispatches"] == facts["dispatches"], path
        assert summary["kernel_time_ns"] == pytest.approx(facts["total_kernel_ns"], abs=0.5), path
        assert sum(hotspot["calls"] for hotspot in summary["hotspots"]) == facts["dispatches"]
        for split in summary["timeline"]["splits"]:
            parts = [split[f"{part}_ns"] for part in ("compute", "communication", "copy", "idle")]
            assert (sum(parts), min(parts) >= 0) == (split["wall_ns"], True), path
        idle_ns = sum(split["idle_ns"] for split in summary["timeline"]["splits"])
        assert sum(part["total_ns"] for part in summary["timeline"]["idle"]) == idle_ns, path


def test_every_folder_of_one_run(cli, shared):
    totals = defaultdict(set)
    for path, facts in recordings(shared).items():
        totals[path.parent].add((facts["dispatches"], facts["total_kernel_ns"]))
    folders = {folder: pairs.pop() for folder, pairs in totals.items() if len(pairs) == 1}
    assert len(folders) > 50
    for folder, (dispatches, total_ns) in folders.items():
        result = cli("analyze", folder)
        assert result.code == 0, result.err
        assert f"\n{dispatches:,} dispatch" in result.out, folder
        if "merged" not in folder.name:
            assert gfxlens.analyze(folder).summary.kernel_time_ns == pytest.approx(total_ns, abs=0.5), folder


@pytest.mark.parametrize(
    ("case", "dispatches"),
    [
        ("rocprofv3_csv/gfx1151_llamacpp_decode", 144),  # a trace and two counter passes
        ("rocprofv3_csv/rx9070xt_multipass_default_power", 2),  # six passes
        ("rpd/mixtral_8rank", 8 * 5120),
    ],
)
def test_passes_count_once_and_ranks_add_up(shared, case, dispatches):
    assert gfxlens.analyze(shared / "profiles" / case).summary.dispatches == dispatches


def test_gfx950_registers_are_doubled(shared):
    hottest = gfxlens.analyze(shared / "profiles/rocprofv3_csv/mi350x_flydsl_flash_attn_func").summary.hotspots[0]
    assert (hottest.launches[0].allocated_vgprs, hottest.launches[0].occupancy.waves_per_simd) == (248, 2)


def test_a_run_of_collectives_leads_with_communication(shared):
    findings = gfxlens.analyze(shared / "profiles/rocprofv3_json/mi350x_43k_dispatches").findings
    assert findings[0].rule == "communication-bound"
    assert not any("nccl" in (finding.kernel or "") for finding in findings)


def test_ruined_timestamps(cli, shared):
    folder = shared / "profiles/rocprof_compute/vcopy_MI300X_A1"
    assert "spreadsheet" in cli("analyze", folder).out
    assert gfxlens.analyze(folder).summary.hotspots[0].total_ns is None


def test_operators(shared):
    summary = gfxlens.analyze(shared / "profiles/kineto/mi300x_resnet18_train").summary
    assert summary.hotspots[0].operator == "aten::native_batch_norm_backward"
    assert "batch_norm_backward_kernel" in summary.hotspots[0].name


def test_a_stated_device_makes_sense_of_a_trace_that_names_none(shared):
    analysis = gfxlens.analyze(shared / "profiles/rocprofv3_csv/gfx1151_llamacpp_decode", device="Radeon 8060S")
    assert all(hotspot.launches[0].occupancy for hotspot in analysis.summary.hotspots)
    assert [(one.rule, one.severity) for one in analysis.findings if not one.kernel] == [("host-stall", "note")]


def test_never_joins_across_targets(shared, library):
    run = shared / "profiles/rocprofv3_csv/gfx1151_llamacpp_decode"
    summary = gfxlens.analyze(run, library("ggml"), device="Radeon 8060S").summary
    assert (summary.join.matched_kernels, summary.join.matched_share) == (0, 0)
