"""`gfxlens.hip` and `launch`, against the behaviour of ROCm's clr and public reports of failed launches."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import EXAMPLES
from support.toolchain import run

from gfxlens import hip

DYNAMIC_LDS, CARVEOUT = hip.FuncAttribute
SOURCE = """
__device__ float table[100];
namespace n { __constant__ double scale; }
extern "C" __global__ void empty() {}
extern "C" __global__ void __launch_bounds__(256) bounded(float* x, short n) { x[n] = table[n] * n::scale; }
extern "C" __global__ void tiled(float* x) { __shared__ float t[3250];
  t[threadIdx.x] = *x; __syncthreads(); *x = t[9]; }
extern "C" __global__ void heavy() { asm volatile("" ::: "v95"); }
"""
STATIC_LDS = 13_000


@pytest.fixture
def binary(compile_hip):
    return compile_hip(SOURCE, ["gfx942", "gfx1201"], host=True)


@pytest.fixture
def module(binary):
    return hip.load_module(binary, device="MI300X")


def error_of(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except hip.HipError as error:
        return error.name.removeprefix("hipError")
    return None


def test_functions_globals_and_arguments_of_a_static_library(binary, llvm, tmp_path):
    run(llvm("llvm-ar"), "rc", tmp_path / "libk.a", binary)
    module = hip.load_module(tmp_path / "libk.a")
    assert {one.name: one.size_bytes for one in module.globals} == {"table": 400, "n::scale": 8}
    arguments = module.get_function("bounded").arguments
    assert [(one.kind, one.offset_bytes, one.size_bytes) for one in arguments] == [
        ("global_buffer", 0, 8),
        ("by_value", 8, 2),
    ]
    assert (error_of(module.get_function, "bound"), error_of(module.get_global, "tab")) == ("NotFound", "NotFound")


def test_loading_fails_as_hip_does(binary, tmp_path):
    (tmp_path / "junk").write_text("junk")
    assert error_of(hip.load_module, binary, device="MI210") == "NoBinaryForGpu"
    assert [error_of(hip.load_module, tmp_path / name) for name in ("junk", "absent")] == [
        "InvalidImage",
        "FileNotFound",
    ]


def test_device_properties():
    cards = [hip.get_device_properties(name) for name in ("MI355X", "RX 7900 XTX")]
    assert [
        (one.major, one.minor, one.multi_processor_count, one.warp_size, one.shared_mem_per_block) for one in cards
    ] == [
        (9, 5, 256, 64, 163840),
        (11, 0, 48, 32, 65536),
    ]


def test_attributes():
    function = hip.load_module(EXAMPLES / "built/gemm.o").get_function("gemm_bounded")
    attributes = hip.func_get_attributes(function)
    assert (attributes.max_threads_per_block, attributes.num_regs) == (256, function.kernel.total_vgprs)
    assert (attributes.binary_version, attributes.ptx_version, attributes.max_dynamic_shared_size_bytes) == (
        94,
        94,
        65536,
    )
    assert error_of(hip.func_get_attributes, None) == "InvalidDeviceFunction"


@pytest.mark.parametrize(
    ("attribute", "value", "error", "stored"),
    [
        (DYNAMIC_LDS, 0, None, (0, 0)),
        (DYNAMIC_LDS, 65536 - STATIC_LDS, None, None),
        (DYNAMIC_LDS, 65536 - STATIC_LDS + 1, "InvalidValue", None),
        (DYNAMIC_LDS, -1, "InvalidValue", None),
        (CARVEOUT, -1, None, (65536 - STATIC_LDS, -1)),
        (CARVEOUT, 100, None, (65536 - STATIC_LDS, 100)),
        (CARVEOUT, -2, "InvalidValue", None),
        (CARVEOUT, 101, "InvalidValue", None),
        (-1, 0, "InvalidValue", None),
        (11, 0, "InvalidValue", None),
        (3, 7, None, None),
    ],
)
def test_set_attribute(module, attribute, value, error, stored):
    assert error_of(hip.func_set_attribute, module.get_function("tiled"), attribute, value) == error
    after = hip.func_get_attributes(module.get_function("tiled"))
    assert (after.max_dynamic_shared_size_bytes, after.preferred_shmem_carveout) == (stored or (65536 - STATIC_LDS, 0))


@pytest.mark.parametrize("function", [None, "a host function"])
def test_set_attribute_needs_a_function(function):
    assert error_of(hip.func_set_attribute, function, CARVEOUT, 1) == "InvalidDeviceFunction"


@pytest.mark.parametrize(("strict", "error"), [(False, None), (True, "NotSupported")])
def test_old_runtimes_ignore_the_call(binary, strict, error):
    function = hip.load_module(binary, rocm="6.3.3", strict=strict).get_function("tiled")
    before = hip.func_get_attributes(function)
    assert [error_of(hip.func_set_attribute, function, DYNAMIC_LDS, value) for value in (1024, -5)] == [error] * 2
    assert hip.func_get_attributes(function) == before


def test_occupancy_queries(module):
    empty, heavy, tiled, bounded = map(module.get_function, ("empty", "heavy", "tiled", "bounded"))
    assert [hip.max_active_blocks(one, 256) for one in (empty, heavy, tiled)] == [8, 5, 5]
    assert (hip.max_active_blocks(empty, 1025), error_of(hip.max_active_blocks, empty, 0)) == (0, "InvalidValue")
    assert hip.max_potential_block_size(bounded) == (304 * 2, 1024)  # above the kernel's bound
    assert hip.max_potential_block_size(tiled, limit=100) == (304 * 5, 128)
    assert hip.best_block_size(bounded).block_size == 256
    assert hip.best_block_size(tiled).block_size == 512
    assert hip.best_block_size(empty, lambda threads: 32768 + 16 * threads).block_size == 1024


@pytest.mark.parametrize(
    ("name", "grid", "block", "options", "kernel_error", "module_error"),
    [
        ("empty", 1, 64, {}, None, None),
        (None, 1, 64, {}, "InvalidDeviceFunction", "InvalidResourceHandle"),
        ("empty", (1, 65537), 64, {}, None, "InvalidValue"),
        ("empty", (1, 65536), 64, {}, None, None),
        ("empty", 2**31, 1, {}, None, "InvalidValue"),
        ("empty", 2**24, 256, {}, "InvalidConfiguration", "InvalidValue"),
        ("empty", (2**24 - 1, 4096), 256, {}, None, None),
        ("tiled", 1, 64, {"extra_bytes": 8}, "InvalidValue", "InvalidValue"),
        ("empty", 0, 64, {}, "InvalidConfiguration", "InvalidValue"),
        ("empty", 1, (64, 0), {}, "InvalidConfiguration", "InvalidValue"),
        ("empty", 1, 64, {"dynamic_lds_bytes": 65537}, "InvalidValue", "InvalidValue"),
        ("empty", 1, (32, 33), {}, "InvalidConfiguration", "InvalidValue"),
        ("tiled", 1, 64, {"has_kernel_params": False}, "InvalidValue", "InvalidValue"),
        (
            "empty",
            1,
            64,
            {"has_kernel_params": False, "extra_bytes": 8},
            "LaunchOutOfResources",
            "LaunchOutOfResources",
        ),
        ("bounded", 1, 257, {}, "LaunchFailure", "LaunchFailure"),
    ],
)
def test_launch_errors(module, name, grid, block, options, kernel_error, module_error):
    function = name and module.get_function(name)
    errors = [error_of(hip.validate_launch, function, grid, block, api=api, **options) for api in ("kernel", "module")]
    assert errors == [kernel_error, module_error]


def test_launch_errors_that_depend_on_the_runtime_or_gpu(binary, module):
    on_rdna4, old = (
        hip.load_module(binary, **one).get_function("empty") for one in ({"device": "9070XT"}, {"rocm": "6.2"})
    )
    assert error_of(hip.validate_launch, on_rdna4, (1, 65537), 64) == "InvalidConfiguration"
    assert error_of(hip.validate_launch, old, 1, 2048) == "InvalidValue"
    extended = [error_of(hip.validate_launch, module.get_function("empty"), n, 64, api="extended") for n in (128, 100)]
    assert extended == [None, "InvalidValue"]


@pytest.mark.parametrize(
    ("name", "threads", "block", "error"),
    [
        ("empty", 100, 256, None),
        ("empty", (100, 8), (256, 4), None),
        ("empty", (100, 6), (256, 4), "InvalidValue"),
        ("empty", 100, 2048, "InvalidConfiguration"),
        ("empty", 0, 256, "InvalidValue"),
        ("bounded", 100, 512, "LaunchFailure"),  # the bound is checked before the block shrinks
        ("bounded", 600, 512, "LaunchFailure"),  # and before the remainder
    ],
)
def test_an_extended_launch_shrinks_its_block_to_the_grid(module, name, threads, block, error):
    assert error_of(hip.validate_launch, module.get_function(name), threads, block, api="extended") == error


def test_a_shrunken_block_is_told_and_judged(cli, compile_hip, tmp_path):
    shutil.copy(compile_hip('extern "C" __global__ void __launch_bounds__(256) k() {}'), tmp_path / "k.hsaco")
    launch = ("launch", tmp_path, "--api", "extended", "--grid", "100", "--block", "256")
    result = cli(*launch)
    assert (result.code, "shrinks the block to 100" in result.out) == (0, True)
    (tmp_path / "k.json").write_text(json.dumps({"shared": 0}))  # constructed: Triton's code needs its exact block
    result = cli(*launch)
    assert (result.code, "wrong results with 100" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("target", "flags", "clobber", "lds_bytes", "before", "after"),
    [
        ("gfx1100", (), "v1", 32768, 2, 4),  # a WGP has twice the LDS
        ("gfx1100", (), "v1", 21600, 3, 5),  # in granules of 1,024 B
        ("gfx1100", ("-mcumode",), "v1", 32768, 2, 4),  # two on each CU
        ("gfx1100", ("-mcumode",), "v1", 0, 4, 8),
        ("gfx942", (), "v1", 13000, 5, 4),
        ("gfx942", (), "s85", 0, 8, 7),  # 92 SGPRs: pull request 10618 measured 28 waves on a CU, where HIP said 32
    ],
)
def test_occupancy_by_rocm_version(compile_hip, target, flags, clobber, lds_bytes, before, after):
    path = compile_hip(f'extern "C" __global__ void k() {{ asm volatile("" ::: "{clobber}"); }}', target, flags)
    device, units = ("MI300X", 304) if target == "gfx942" else ("RX 7900 XTX", 48)
    functions = [hip.load_module(path, device, rocm=rocm).get_function("k") for rocm in (None, "7.2", "10.0", "10.1")]
    assert [hip.max_active_blocks(function, 256, lds_bytes) for function in functions] == [before] * 3 + [after]
    assert hip.max_potential_block_size(functions[-1], lds_bytes, limit=256) == (units * after, 256)
    hip.validate_launch(functions[-1], units * after, 256, lds_bytes, api="cooperative")
    too_large = error_of(hip.validate_launch, functions[-1], units * after + 1, 256, lds_bytes, api="cooperative")
    assert too_large == "CooperativeLaunchTooLarge"


def test_a_grid_in_cu_mode_counts_cus(compile_hip):
    path = compile_hip('extern "C" __global__ void k() {}', "gfx1100", "-mcumode")
    assert hip.max_potential_block_size(hip.load_module(path, "RX 7900 XTX").get_function("k")) == (96, 1024)


def test_what_hip_lets_through(module):
    tiled = module.get_function("tiled")
    assert "Static plus dynamic LDS" in hip.validate_launch(tiled, 1, 64, 60_000)[0]
    assert hip.validate_launch(tiled, 4 * 304, 256, api="cooperative") == []
    assert "Only 1,216 workgroups" in hip.validate_launch(tiled, 5 * 304, 256, api="cooperative")[0]
    assert error_of(hip.validate_launch, tiled, 5 * 304 + 1, 256, api="cooperative") == "CooperativeLaunchTooLarge"


@pytest.mark.parametrize(
    ("flags", "error", "cause"),
    [
        ("-k empty --grid 1 --block 256 --lds 73728", "hipErrorInvalidValue", "8 KiB over"),
        (f"-k empty --grid {2**33 // 256} --block 256", "hipErrorInvalidConfiguration", "grid-stride loop"),
        ("-k empty --grid 1 --block 2048", "hipErrorInvalidConfiguration", "64 wide here, so that is 16"),
        ("-k bounded --grid 1 --block 16x32", "hipErrorLaunchFailure", "launch bound of 256"),
    ],
)
def test_public_failures_are_refused(cli, binary, flags, error, cause):
    result = cli("launch", binary, "--device", "MI300X", *flags.split())
    assert (result.code, result.out.splitlines()[0]) == (1, f"No: {error} on MI300X.")
    assert cause in " ".join(result.out.split())


def test_a_workgroup_that_misses_the_register_file(cli, compile_hip, llvm, tmp_path):
    """Constructed from assembly: LLVM 22 keeps within the bound."""
    source = 'extern "C" __global__ void __launch_bounds__(512) k() { asm volatile("" ::: "v131"); }'
    assembly = compile_hip(source, flags="-S").read_text().replace("workgroup_size: 512", "workgroup_size: 1024")
    (tmp_path / "k.s").write_text(assembly)
    assert cli("launch", tmp_path / "k.s", "--grid", "1", "--block", "512").code == 0
    result = cli("launch", tmp_path / "k.s", "--grid", "1", "--block", "1024")
    assert (result.code, "does not fit the register file" in result.out) == (1, True)


def test_tritons_lds_comes_from_its_json(cli, compile_hip, tmp_path):
    shutil.copy(compile_hip('extern "C" __global__ void __launch_bounds__(256) k() {}'), tmp_path / "k.hsaco")
    (tmp_path / "k.json").write_text(json.dumps({"shared": 73728}))  # constructed
    assert (
        cli("launch", tmp_path, "--grid", "8", "--block", "256", "-f", "json").json["devices"][0]["error"]
        == "hipErrorInvalidValue"
    )


def test_a_table_by_device(cli, binary):
    result = cli(
        "launch", binary, "-k", "heavy", "--grid", "2000", "--block", "256", "-d", "MI300X,MI210", "-f", "json"
    )
    mi300x, mi210 = result.json["devices"]
    assert (result.code, mi210["error"]) == (1, "hipErrorInvalidDevice")
    assert (mi300x["resident_workgroups"], mi300x["full_rounds"], mi300x["last_round_share"]) == (1520, 1, 480 / 1520)


def test_a_proposed_geometry(cli):
    result = cli("launch", EXAMPLES / "built/saxpy.o", "--elements", "2049", "--type-size", "4", "-f", "json").json
    assert (result["grid"], result["block"]) == ([2, 1, 1], [320, 1, 1])


@pytest.mark.parametrize(
    ("count", "blocks", "threads"),
    [(4, 1, 64), (2048, 1, 512), (2049, 2, 320), (4096, 2, 512), (4097, 3, 384), (100_000, 24, 512)],
)
def test_rccl_geometry(count, blocks, threads):
    assert hip.grid_and_block_dims(count, 4, 24) == ((blocks, 1, 1), (threads, 1, 1))


def test_rccl_rounding():
    assert [hip.div_round_up(*pair) for pair in ((0, 8), (9, 8), (2**32, 1), (2**32 + 5, 1))] == [1, 2, 1, 5]
    assert [hip.calc_block_count(n, 512, 24) for n in (0, 513, 10**9)] == [1, 2, 24]


@given(st.integers(0, 2**45), st.sampled_from([1, 2, 4, 8, 16]), st.integers(1, 256))
def test_geometry_stays_in_range(count, type_size, cap):
    grid, block = hip.grid_and_block_dims(count, type_size, cap)
    assert 1 <= grid.x <= cap
    assert block.x in range(64, 513, 64)
