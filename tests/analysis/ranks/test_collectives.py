"""Which kernels are collectives, and their bandwidth. The traces are constructed, with ProcessGroupNCCL's arguments."""

import json

import pytest

from gfxlens.analysis.run.kinds import kind_of


@pytest.mark.parametrize(
    "name",
    [
        "void rcclGenericKernel<1, false>(ncclDevKernelArgsStorage<4096ul>)",
        "rccl_main_kernel(ncclDevComm*, unsigned long, ncclWork*)",
        "_Z22rccl_main_kernel_debugP11ncclDevCommmP8ncclWork",
        "ncclDevKernel_Generic_4(ncclDevKernelArgsStorage<4096ul>)",
        "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t(ncclDevComm*, unsigned long, ncclWork*)",
        "ncclSymkDevKernel_AllGather_ST",
        "mscclKernel_Sum_half_LL_false",
        "void vllm::cross_device_reduce_1stage<__half, 8>(vllm::RankData*)",
        "twoShotAllReduceKernel",
        "fused_all_reduce",
        "allreduce_fusion_kernel",
    ],
)
def test_collectives_by_name(name):
    assert kind_of(name) == "communication"


@pytest.mark.parametrize(
    "name",
    [
        "small_reduce",
        "smallReduce",
        "SMALL_REDUCE",
        "smallgather",
        "overall_reduce",
        "triton_poi_fused_all_reduce_mul_2",
    ],
)
def test_lookalikes_are_compute(name):
    assert kind_of(name) == "compute"


def analysed(cli, tmp_path, operation, elements, kernel="exchange"):
    """`elements` has each rank's counts of floats in and out. The transfer takes 1 ms, and the last rank is late."""
    for rank, (elements_in, elements_out) in enumerate(elements):
        work_us = 9000 if rank == len(elements) - 1 else 1000 + rank
        described = {"Collective name": operation, "In msg nelems": elements_in, "Out msg nelems": elements_out}
        described |= {"dtype": "Float", "Group size": len(elements), "Process Group Name": "0"}
        spans = [("work", 0, work_us, {}), (kernel, work_us, 10_000 - work_us, described)]
        events = [
            {
                "ph": "X",
                "cat": "kernel",
                "name": name,
                "pid": 0,
                "ts": 5 + at,
                "dur": us,
                "args": {"correlation": at, **more},
            }
            for name, at, us, more in spans
        ]
        trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
        (tmp_path / f"rank{rank}.json").write_text(json.dumps(trace))
    return cli("analyze", tmp_path, "--format", "json").json["summary"]


def test_a_recorded_collective_name_wins(cli, tmp_path):
    summary = analysed(cli, tmp_path, "allreduce", [(8, 8)] * 4)
    assert {each["name"]: each["kind"] for each in summary["hotspots"]} == {
        "work": "compute",
        "exchange": "communication",
    }
    assert summary["timeline"]["splits"][3]["communication_ns"] == 1_000_000
    assert [rank["arrived_last"] for rank in summary["ranks"]["ranks"]] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("operation", "elements", "size_bytes", "bus_gb_per_s"),
    [
        ("allreduce", [(1_000_000, 1_000_000)] * 4, 4_000_000, 6),
        ("all_to_all", [(1_000_000, 1_000_000)] * 4, 4_000_000, 3),
        ("all_to_allv", [(500_000, 500_000), (1_500_000, 1_500_000)] * 2, None, 3),
        ("gather", [(250_000, 1_000_000)] * 4, 4_000_000, 3),
        ("scatter", [(1_000_000, 250_000)] * 4, 4_000_000, 3),
    ],
)
def test_bus_bandwidth_is_that_of_rccl_tests(cli, tmp_path, operation, elements, size_bytes, bus_gb_per_s):
    [collective] = analysed(cli, tmp_path, operation, elements)["ranks"]["collectives"]
    assert (collective["size_bytes"], collective["algorithm_gb_per_s"]) == (size_bytes, 4)
    assert collective["bus_gb_per_s"] == bus_gb_per_s
