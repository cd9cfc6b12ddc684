import json

import pytest

from gfxlens.hardware.devices import observed_device
from gfxlens.hardware.target_id import parse_target_id


def describe(cli, name):
    (device,) = cli("devices", name, "--format", "json").json["devices"]
    return device


@pytest.mark.parametrize(
    ("name", "unit", "kind", "tflops"),
    [  # AMD's data sheets
        ("mi100", "matrix", "fp16", 184.6),
        ("MI210", "vector", "fp64", 22.6),
        ("AMD Instinct MI300X", "matrix", "bf16", 1307.4),
        ("mi300a", "matrix", "fp64", 122.6),
        ("MI355X", "matrix", "fp4", 10066),
        ("Radeon RX 7900 XTX", "vector", "fp32", 61.4),
        ("9070xt", "matrix", "fp16", 194.6),
    ],
)
def test_peaks(cli, name, unit, kind, tflops):
    assert describe(cli, name)[f"{unit}_tflops"][kind] == pytest.approx(tflops, abs=0.05 if tflops < 1e4 else 0.5)


@pytest.mark.parametrize(
    ("name", "target", "compute_units", "memory_gib", "l2_mib", "infinity_cache_mib"),
    [  # as ROCm's gpu-specs.rst spells and states them
        ("MI50", "gfx906", 60, None, 4, None),
        ("MI50 (32GB)", "gfx906", 60, 32, 4, None),
        ("Radeon PRO V710", "gfx1101", 54, 28, 4, 56),
        ("Radeon PRO W7800", "gfx1100", 70, 32, 6, 64),
        ("Radeon PRO W7800 48GB", "gfx1100", 70, 48, 6, 96),
        ("Radeon RX 7800 XT", "gfx1101", 60, 16, 4, 64),
        ("Radeon RX 7900 XT", "gfx1100", 84, 20, 6, 80),
        ("Radeon RX 9060 XT", "gfx1200", 32, 16, 4, 32),
        ("Radeon RX 9070", "gfx1201", 56, 16, 8, 64),
        ("Ryzen AI 9 HX 370", "gfx1150", 16, None, 2, None),
        ("Ryzen 7 7840U", "gfx1103", 12, None, 2, None),
    ],
)
def test_cards_of_rocms_specifications(cli, name, target, compute_units, memory_gib, l2_mib, infinity_cache_mib):
    device = describe(cli, name)
    figures = [device[key] for key in ("target", "compute_units", "memory_gib", "l2_mib", "infinity_cache_mib")]
    assert figures == [target, compute_units, memory_gib, l2_mib, infinity_cache_mib]
    assert (device["clock_mhz"], device["memory_gb_per_s"], device["vector_tflops"]) == (None, None, {})


def test_cards_of_rocprof_compute(cli):
    names = ("MI308X", "MI308X:CPX", "MI350P", "MI350P:DPX")
    assert [describe(cli, name)["xcds"] for name in names] == [4, 1, 4, 2]
    assert describe(cli, "MI308X:CPX")["compute_units"] == 20
    assert "give its target, gfx950" in cli("devices", "mi358").err


def test_every_card_is_found_by_its_own_name(cli):
    for device in cli("devices", "--format", "json").json["devices"]:
        assert describe(cli, device["name"]) == device
        figures = (device[key] for key in ("target", "compute_units", "clock_mhz", "memory_gib", "name"))
        assert observed_device(*figures).name == device["name"]


@pytest.mark.parametrize(
    ("reported", "card"),
    [
        # As the recordings in ../shared report their GPUs.
        (("gfx90a", 104, None, 63.984375, "AMD Radeon Graphics"), "MI210 or MI250"),
        (("gfx942", 304, None, 191.984375, ""), "MI300X"),
        (("gfx942", 304, 2100, None, "AMD Instinct MI325X"), "MI325X"),
        (("gfx942", 228, 2100, None, "MI300A_A1"), "MI300A"),
        (("gfx942", 80, 1420, None, "MI300"), "MI308X"),
        (("gfx950", 256, 2200, None, "AMD Radeon Graphics"), "MI350X"),
        (("gfx950", 128, None, None, "MI350"), "MI350P, MI350X:DPX or MI355X:DPX"),
        (("gfx1201", 64, 2460, None, "AMD Radeon RX 9070 XT"), "RX 9070 XT"),
        # Constructed.
        (("gfx950", 128, None, 144, "AMD Instinct MI350P"), "MI350P"),
        (("gfx1101", 54), "RX 7700 XT or PRO V710"),
        (("gfx1101", 54, None, 11.9), "RX 7700 XT"),
        (("gfx1201", 64, 2920, 31.9), "AI PRO R9700 or AI PRO R9700S"),
        (("gfx1102", 32, None, 15.9, "AMD Radeon RX 7600 XT"), "gfx1102 with 32 CUs"),
        (("gfx803", 36, None, 8, "Radeon RX 590 Series"), "gfx803 with 36 CUs"),
    ],
)
def test_a_reported_gpu_is_named_only_as_far_as_its_figures_tell(reported, card):
    assert observed_device(*reported).name == card


def test_lds_per_workgroup_is_not_the_pool(cli):
    device = describe(cli, "W7900")
    assert (device["lds_per_workgroup_bytes"], device["lds_per_wgp_bytes"]) == (65536, 131072)


def test_partitions(cli):
    names = ("MI300X:SPX", "mi300x:cpx", "MI300A:TPX", "MI355X:DPX")
    assert [describe(cli, name)["compute_units"] for name in names] == [304, 38, 76, 128]
    assert "it has SPX, TPX and CPX" in cli("devices", "MI300A:QPX").err


def test_rocminfo_dumps(cli, shared, tmp_path):
    expected = json.loads((shared / "profiles/expected.json").read_text())
    dumps = {name: facts for name, facts in expected.items() if name.startswith("rocminfo/")}
    assert len(dumps) == 4
    for name, facts in dumps.items():
        device = describe(cli, shared / "profiles" / name)
        found = device["target"].partition(":")[0], device["compute_units"], device["clock_mhz"]
        assert found == (facts["arch"], facts["compute_units"], facts["max_clock_mhz"])
        resaved = tmp_path / "windows.txt"
        resaved.write_text((shared / "profiles" / name).read_text(), encoding="utf-8-sig", newline="\r\n")
        assert describe(cli, resaved) == device


def test_a_file_that_is_no_dump(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    result = cli("devices", tmp_path / "notes.txt")
    assert result.code == 2
    assert "notes.txt: not the output of rocminfo" in result.err


@pytest.mark.parametrize(
    ("code", "device", "runs"),
    [
        ("gfx90a", "gfx90a:sramecc+:xnack-", True),
        ("gfx90a:xnack+", "gfx90a", True),
        ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", False),
        ("gfx906:sramecc-", "gfx906:sramecc+", False),
        ("gfx11-generic", "gfx1151", True),
        ("gfx9-generic", "gfx90a", False),
        ("gfx9-4-generic", "gfx950", True),
        ("gfx12-generic", "gfx1250", False),
        ("gfx1100", "gfx1101", False),
    ],
)
def test_which_code_loads(code, device, runs):
    assert parse_target_id(code).runs_on(parse_target_id(device)) is runs
