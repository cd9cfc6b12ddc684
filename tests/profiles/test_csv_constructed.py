"""Constructed files, for what no recording has. Headers follow rocprofv3's documentation and rocpd's csv.py."""

import pytest
from support.csv_profiles import read_csv_profile

from gfxlens.errors import InputError

KERNELS = (
    "Kind,Agent_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,Lds_Block_Size,Scratch_Size,"
    "Vgpr_Count,Accum_Vgpr_Count,Sgpr_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,"
    "Grid_Size_X,Grid_Size_Y,Grid_Size_Z"
)
CALLS = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"
AGENTS = [
    "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Max_Engine_Clk_Fcompute,Name,Product_Name",
    "0,0,CPU,64,0,EPYC,EPYC",
    "1,1,GPU,304,2100,gfx942,AMD Instinct MI300X",
    "2,2,GPU,256,2200,gfx950,",
]
V1 = "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,wave_size,sig,obj"
V1_ROW = "0,k.kd,2,0,0,7,7,256,64,0,0,8,0,16,64,0x0,0x1"


def kernel(agent="Agent 1", thread=7, start=1000, end=2000, registers="16,0"):
    return f"KERNEL_DISPATCH,{agent},{thread},k.kd,5,{start},{end},512,0,{registers},32,64,1,1,100,2,1"


@pytest.fixture
def run(tmp_path):
    """Writes the files, and reads the first."""

    def read(**files):
        for name, lines in files.items():
            (tmp_path / f"7_{name}.csv").write_text("\n".join(lines) + "\n")
        return read_csv_profile(tmp_path / f"7_{next(iter(files))}.csv")

    return read


def test_companions_of_the_same_run_are_joined(run):
    profile = run(
        kernel_trace=[KERNELS, kernel()],
        agent_info=AGENTS,
        hip_api_trace=[CALLS, "HIP_COMPILER_API,__hipPush,7,7,1,1,2", "HIP_RUNTIME_API,hipMemcpy,7,7,5,100,1100"],
        marker_api_trace=[CALLS, "MARKER_CORE_API,step,7,7,2,50,3000", "MARKER_CORE_API,a mark,7,7,3,60,60"],
        memory_copy_trace=[
            "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp",
            "MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,Agent 0,Agent 1,200,300",
        ],
    )
    assert profile.api_calls.rows() == [("hipMemcpy", 100, 1000, 7, 7, 5)]
    assert profile.ranges.rows() == [("step", 50, 2950, 7, 7, False, None, None, None)]
    assert profile.copies.rows() == [("host to device", 200, 100, 7, 0, None)]
    assert profile.dispatches.select("name", "process", "workgroups").rows() == [("k", 7, 4)]
    assert (len(profile.sources), profile.notes) == (5, [])


def test_converted_from_rocpd_with_two_processes(run):
    profile = run(
        kernel_trace=[f"Guid,{KERNELS}", f"a,{kernel()}", f"b,{kernel(thread=9)}"],
        regions_trace=[
            f"Guid,{CALLS}",
            "a,HIP_RUNTIME_API_EXT,hipLaunchKernel,7,7,5,900,1100",
            "b,HIP_RUNTIME_API_EXT,hipLaunchKernel,8,9,5,900,1100",
            "b,HSA_CORE_API,hsa_signal_store,8,9,6,950,960",
        ],
    )
    assert profile.dispatches.select("process", "lds_bytes").rows() == [(7, 512), (8, 512)]
    assert profile.api_calls.height == 2


@pytest.mark.parametrize("agents", [("Agent 1", "Agent 2"), ("1", "2"), ("GPU 0", "GPU 1")])
def test_each_gpu_decodes_its_own_registers(run, agents):
    rows = kernel(agents[0], registers="12,4"), kernel(agents[1], registers="12,0")
    profile = run(kernel_trace=[KERNELS, *rows], agent_info=AGENTS)
    assert [gpu.target for gpu in profile.gpus] == ["gfx942", "gfx950"]
    assert profile.dispatches["allocated_vgprs"].to_list() == [16, 24]


def test_a_broken_companion_costs_only_itself(run):
    profile = run(kernel_trace=[KERNELS, kernel()], agent_info=AGENTS, hip_api_trace=[CALLS, "HIP_RUNTIME_API,hipM"])
    assert profile.dispatches.height == 1
    assert profile.notes[0].startswith("7_hip_api_trace.csv was left out: row 2 has no")


def test_late_timestamps_keep_every_nanosecond(run):
    profile = run(kernel_trace=[KERNELS, kernel(start=2**60 + 1, end=2**60 + 4)])
    assert profile.dispatches.select("start_ns", "duration_ns").row(0) == (2**60 + 1, 3)


def test_an_end_before_the_start_is_unknown(run):
    profile = run(kernel_trace=[KERNELS, kernel(end=10), kernel()], agent_info=AGENTS)
    assert profile.dispatches["duration_ns"].to_list() == [1000, None]
    assert "1 row" in profile.notes[0]


def test_v1_with_counters_and_no_timestamps(run):
    profile = run(results=[f"{V1},SQ_WAVES", f"{V1_ROW},4"])
    assert profile.is_counter_pass
    assert profile.dispatches.select("workgroups", "duration_ns").rows() == [(4, None)]
    assert "no timestamps" in profile.notes[0]


def test_marker_stats_are_not_kernels(run):
    lines = ["Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev", "step,2,30,15,100,10,20,7.07"]
    assert run(marker_api_stats=lines) is None
    assert run(kernel_stats=lines).totals.rows() == [("step", 2, 30, 10, 20, 7.07)]


def test_an_end_at_the_top_of_64_bits_is_refused(run):
    with pytest.raises(InputError, match="End_Timestamp has a value over"):
        run(kernel_trace=[KERNELS, kernel(start=255, end=2**63 - 1)], agent_info=AGENTS)


@pytest.mark.parametrize("rows", [0, 3])
def test_a_title_that_ends_in_another_way_is_named(run, rows):
    with pytest.raises(InputError, match="lines above the header end in another way"):
        run(kernel_trace=[f"Title\r{KERNELS}", *[kernel()] * rows])


def test_a_stray_quote_that_changes_the_number_of_rows_is_refused(run):
    with pytest.raises(InputError, match="a row has a stray quote"):
        run(results=[f'{V1},SQ_WAVES,x"', f'{V1_ROW},4,x"', f"{V1_ROW},4,5"])
