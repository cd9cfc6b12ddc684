"""Many ranks: the real 4- and 8-rank recordings, and jobs constructed from them."""

import gzip
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLES
from support.ranks import make_job
from support.runs import Run

import gfxlens
from gfxlens import progress

MERGED = "profiles/kineto/4rank_rccl_merged"


def by_rule(analysis, rule):
    return [finding for finding in analysis.findings if finding.rule == rule]


def stragglers(analysis):
    return [finding.evidence["rank"] for finding in by_rule(analysis, "straggler")]


@pytest.fixture(scope="module")
def split(shared, tmp_path_factory):
    """The merged trace's GPU events and HIP calls as a file for each rank, each on a clock of its own."""
    folder = tmp_path_factory.mktemp("ranks")
    events = json.loads(gzip.decompress((shared / MERGED / "merged_all_events.json.gz").read_bytes()))["traceEvents"]
    events = [event for event in events if event.get("cat") in ("kernel", "cuda_runtime", "gpu_memcpy")]
    for rank, shift_us in enumerate((5e6, -3e6, 0, -9e6)):
        own = [event | {"ts": event["ts"] + shift_us} for event in events if event["args"].get("rank") == rank]
        own = [event | {"args": {key: value for key, value in event["args"].items() if key != "rank"}} for event in own]
        trace = {"schemaVersion": 1, "distributedInfo": {"rank": rank}, "traceEvents": own}
        (folder / f"host_{90210 - rank}.pt.trace.json").write_text(json.dumps(trace))
    return folder


def test_rank_3_alone_is_the_straggler(shared, split):
    for path in (shared / MERGED, split):
        analysis = gfxlens.analyze(path)
        assert (stragglers(analysis), analysis.findings[0].rule) == ([3], "straggler")
        assert analysis.findings[0].evidence["arrived_last"] == 21
        assert (analysis.summary.dispatches, analysis.summary.kernel_time_ns) == (12381, 341981881)
        assert [round(rank.collective_ns / 1e6) for rank in analysis.summary.ranks.ranks] == [64, 47, 50, 4]


def test_bandwidth_as_rccl_tests_defines_it(split):
    collectives = gfxlens.analyze(split, device="MI300X").summary.ranks.collectives
    (one,) = [one for one in collectives if one.size_bytes == 6822912 * 4]
    assert one.algorithm_gb_per_s == pytest.approx(one.size_bytes / (one.transfer_ns / 3))
    assert (one.bus_gb_per_s, one.link_gb_per_s) == pytest.approx((1.5 * one.algorithm_gb_per_s, 3 * 64))


def test_a_slow_collective(split, tmp_path):
    assert by_rule(gfxlens.analyze(split, device="MI300X"), "slow-collective") == []
    for path in split.iterdir():
        trace = json.loads(path.read_text())
        for event in trace["traceEvents"]:
            event["dur"] += 2000 * ("Collective name" in event["args"])
        (tmp_path / path.name).write_text(json.dumps(trace))
    assert [one.severity for one in by_rule(gfxlens.analyze(tmp_path, device="MI300X"), "slow-collective")] == [
        "warning"
    ]


def test_eight_healthy_ranks(cli, shared):
    analysis = gfxlens.analyze(shared / "profiles/rpd/mixtral_8rank")
    report = analysis.summary.ranks
    assert ([rank.rank for rank in report.ranks], report.is_partial, analysis.findings) == (list(range(8)), False, [])
    assert gfxlens.analyze(shared / "profiles/rpd/mixtral_8rank", gpu=3).summary.kernel_time_ns == 285105911
    assert "8 ranks" in cli("analyze", shared / "profiles/rpd/mixtral_8rank").out


def test_an_unreadable_and_a_missing_rank(cli, split, tmp_path):
    folder = shutil.copytree(split, tmp_path / "job")
    (folder / "host_90209.pt.trace.json").unlink()
    cut = folder / "host_90208.pt.trace.json"
    cut.write_bytes(cut.read_bytes()[:50_000])
    analysis = gfxlens.analyze(folder)
    assert (analysis.summary.ranks.missing_ranks, stragglers(analysis)) == ([1, 2], [3])
    out = cli("analyze", folder).out
    assert "Partial: no kernel was read for rank 1 and 2" in out
    assert "host_90208.pt.trace.json" in out


@pytest.mark.parametrize(
    ("compute_us", "transfer_us", "rules"),
    [
        ((100, 100, 100), 2, set()),
        ((100, 100, 100), 50, {"exposed-communication"}),
        ((100, 150, 100), 2, {"straggler", "rank-imbalance"}),
    ],
)
def test_constructed_steps(tmp_path, compute_us, transfer_us, rules):
    for rank, own_us in enumerate(compute_us):
        run = Run(tmp_path / f"rank{rank}")
        for _ in range(10):
            run.kernel("gemm", own_us)
            run.kernel("ncclDevKernel_Generic", max(compute_us) - own_us + transfer_us)
        run.save()
    analysis = gfxlens.analyze(tmp_path)
    assert {finding.rule for finding in analysis.findings} == rules
    for finding in by_rule(analysis, "straggler"):
        assert (finding.evidence["rank"], finding.evidence["delay_ns"]) == (1, 500_000)
        assert "longer than the median rank, most of all in gemm" in finding.message


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on the loopback interface. Yields the address and the workers."""
    dask, details = Path(sys.executable).with_name("dask"), tmp_path / "scheduler.json"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": tmp_path}
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        details,
    ]
    processes = [subprocess.Popen([dask, "scheduler", "--port", "0", *common], **quiet)]
    processes += [
        subprocess.Popen([dask, "worker", "--no-nanny", "--nthreads", "1", *common], **quiet) for _ in range(2)
    ]
    try:
        import distributed

        with distributed.Client(scheduler_file=details, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_result_even_if_a_worker_dies(cli, shared, cluster, tmp_path):
    address, workers = cluster
    job = make_job(shared, tmp_path / "job", 24, straggler=13)
    local = gfxlens.analyze(job)
    assert stragglers(local) == [13]
    assert gfxlens.analyze(job, scheduler=address) == local
    model = shared / "recordings/models/bert_small"
    remote, here = gfxlens.analyze(model, scheduler=address).summary, gfxlens.analyze(model).summary
    assert remote.shapes == here.shapes != []
    assert remote.step_groups == here.step_groups != []
    graphs = shared / "recordings/models/vllm_decode"
    assert gfxlens.analyze(graphs, scheduler=address) == gfxlens.analyze(graphs)
    model = shared / "recordings/models/qwen_chat"
    assert gfxlens.analyze(model, scheduler=address).summary.patterns == gfxlens.analyze(model).summary.patterns != []
    assert cli("analyze", EXAMPLES / "built", "--scheduler", address).out == cli("analyze", EXAMPLES / "built").out
    token = progress.listener.set(lambda _, share_done: share_done > 0.2 and workers[0].kill())
    try:
        assert gfxlens.analyze(job, scheduler=address) == local
    finally:
        progress.listener.reset(token)
    assert workers[0].wait(timeout=10) < 0


def test_an_unreachable_scheduler(cli):
    with socket.socket() as ours:  # bound, so that nothing else has the port, and not listening
        ours.bind(("127.0.0.1", 0))
        result = cli("analyze", EXAMPLES / "built", "--scheduler", f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    assert (result.code, result.err.count("\n"), "cannot reach a Dask scheduler" in result.err) == (2, 1, True)
