"""Every tool, over ggml and real recordings, through the official client and under an audit hook."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mcp_client import connect


def test_every_tool_answers_and_only_reads(library, shared, llvm, tmp_path, cli):
    llvm("llvm-objdump")
    ggml, profiles, log = library("ggml"), shared / "profiles", tmp_path / "effects"
    program = (Path(__file__).with_name("audited_server.py"), log)
    with connect(profiles, ggml.parent, tmp_path, program=program) as agent:
        ask_about_ggml(agent, ggml)
        ask_about_profiles(agent, profiles, cli)
        ask_about_an_unfinished_database(agent, profiles, tmp_path)
        # LLVM: 512 registers in granules of 8 hold five waves of 88 or 96, and six of 80.
        assert agent.ask("occupancy", target="MI300X", arch_vgprs=88)["occupancy"]["waves_per_simd"] == 5
        advice = agent.ask("vgpr_advice", target="gfx942", total_vgprs=88, occupancy_share=0.5, kernel_time_share=0.9)
        assert (advice["waves_per_simd"], advice["advice"]["target_vgpr"]) == (5, 80)
        matrix = agent.ask("instruction", mnemonic="v_mfma_f32_16x16x16_f16", target="gfx942")["instruction"]
        assert matrix["unit"] == "matrix"
        assert agent.ask("device", name="MI300X")["devices"][0]["compute_units"] == 304
        assert agent.ask("device", name="rocminfo/mi50_gfx906/rocminfo.txt")["devices"][0]["target"].startswith(
            "gfx906:"
        )
        assert len(agent.all_rows("device")) == len(cli("devices", "--format", "json").json["devices"])
        names = agent.ask("explain")
        assert not names["left_out"]
        assert all(agent.ask("explain", name=name)["rule"]["name"] == name for name in names["rules"])
        assert agent.ask("explain", name=next(iter(names["metric_units"])))["metric"]["passes"]
        assert agent.called == {tool.name for tool in agent.tools()}

    effects = {tuple(json.loads(line)) for line in log.read_text().splitlines()}
    databases = {
        (event, what)
        for event, what in effects
        if event == "sqlite3.connect" and (what == ":memory:" or what.endswith("?mode=ro&immutable=1"))
    }
    assert databases
    assert effects == databases


def ask_about_ggml(agent, ggml):
    where = {"paths": [ggml], "target": "gfx942"}
    analysis = agent.ask("analyze", **where)
    assert len(analysis["findings"]) == 10 and analysis["page"]["next_offset"] == 10
    assert any(row.get("folded_findings", 1) > 1 for row in analysis["findings"])
    rule, number = next(iter(analysis["finding_counts"]["warning"].items()))
    rows = agent.all_rows("analyze", rule=rule, **where)
    assert sum(row.get("folded_findings", 1) for row in rows if row["severity"] == "warning") == number

    listed = agent.ask("list_kernels", limit=500, **where)
    assert listed["page"]["total"] == analysis["binaries"]["kernels"]
    worst = listed["kernels"][0]
    where["kernel"] = worst["kernel_id"]
    assert {row["kernel_id"] for row in agent.ask("analyze", **where)["findings"]} == {worst["kernel_id"]}
    shown = agent.ask("show_kernel", **where)
    assert shown["kernel"]["vgpr_spills"] == worst["vgpr_spills"] > 0
    loop = shown["loops"][0]
    code = agent.ask("show_kernel", section="instructions", loop=loop["address"], limit=500, **where)
    assert code["instruction_count"] == loop["instructions"]
    assert any(" v" in line["text"] for line in code["instructions"])
    launch = {"paths": [ggml], "kernel": worst["kernel_id"], "grid": [1024], "devices": ["MI300X"]}
    assert agent.ask("check_launch", block=[64], **launch)["launches"]
    assert not agent.ask("check_launch", block=[2048], **launch)["launches"]


def ask_about_profiles(agent, profiles, cli):
    run = "rocprofv3_csv/mi350x_flydsl_hgemm_splitk"
    dispatches = len((profiles / run / "discover_kernel_trace.csv").read_text().splitlines()) - 1
    assert agent.ask("analyze", paths=[run])["run"]["dispatches"] == dispatches
    expected = cli("analyze", profiles / run, "--format", "json").json["summary"]["hotspots"]
    hotspots = agent.all_rows("analyze", paths=[run], section="hotspots")
    assert [one["total_ns"] for one in hotspots] == [one["total_ns"] for one in expected]
    for path in (
        "rocpd/gfx1250_flydsl_gemm",
        "rpd/mixtral_8rank/trace_0.rpd",
        "kineto/mi300x_normalization_layers",
        "rocprof_compute/mi300x_bank_conflict_pair_conflict",
    ):
        assert agent.ask("analyze", paths=[path], section="hotspots")["hotspots"]
    trace = ["att/mi350x_flydsl_softmax"]
    assert agent.ask("analyze", paths=trace, section="traces")["traces"]
    assert agent.ask("show_kernel", paths=trace, section="instructions")["trace_verdict"]
    old, new = (f"rocprof_v1/laplacian_series_kernel{number}/results.csv" for number in (1, 2))
    assert agent.ask("diff", old=[old], new=[new], section="times")["overall"]["old_calls"]


def ask_about_an_unfinished_database(agent, profiles, folder):
    path = shutil.copyfile(profiles / "rpd/mixtral_8rank/trace_0.rpd", folder / "open.rpd")
    before = agent.ask("analyze", paths=[path])
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("pragma journal_mode = wal; create table later (x)")
        assert "recovering open.rpd-wal needs a write" in agent.refusal("analyze", paths=[path])
    assert agent.ask("analyze", paths=[path]) == before
