"""One constructed input for each kind of fault that fuzzing, or an odd value put in by design, has shown."""

import gzip
import json
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing

import pytest

from gfxlens.errors import InputError
from gfxlens.gate.ruins import refuse_ruins
from gfxlens.inputs.classify import classify
from gfxlens.isa.expressions import Symbols
from gfxlens.isa.statement import parse
from gfxlens.tools.analyze import analyze
from gfxlens.tools.kernels import list_kernels, make_selection
from tests.support.containers import bundle, patched, zipped

MIB = 1 << 20
LISTING = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
k:
  s_endpgm
.amdhsa_kernel k
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.kernels:
  - .symbol: k.kd
    .language: HIP
    .vgpr_count: 128
    .sgpr_count: 8
    .vgpr_spill_count: 9
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 40
    .max_flat_workgroup_size: 256
    .wavefront_size: 64
.end_amdgpu_metadata
"""
RPD = """
create table rocpd_string (id, string);
create table rocpd_api (id, pid, tid, start, end, apiName_id, args_id);
create table rocpd_op (id, gpuId, start, end, description_id, opType_id);
create table rocpd_api_ops (api_id, op_id);
create table rocpd_kernelapi (api_ptr_id, gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ);
create table rocpd_copyapi (api_ptr_id, size);
insert into rocpd_string values (1, 'KernelExecution');
insert into rocpd_op values (1, 0, 1000, 2000, 99, 1);
"""
ROCPD = """
create table rocpd_kernel_dispatch as select 1 id;
create table rocpd_info_process as select 'a' guid, 7 pid;
create table rocpd_info_agent as select 1 id, 1 nid, 2 absolute_index, 'gfx942' name, 'GPU' type, '' product_name,
    '{"cu_count": 304}' extdata;
"""


@pytest.fixture
def save(tmp_path):
    def write(content):
        (path := tmp_path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def database(tmp_path):
    def write(script):
        with closing(sqlite3.connect(tmp_path / "input.db")) as connection:
            connection.executescript(script)
        return tmp_path / "input.db"

    return write


def torch_trace(**changes):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "pid": 2, "tid": 8, "ts": 10, "dur": 2}
    return json.dumps({"traceEvents": [kernel | {"args": {"correlation": 1}} | changes]})


def peak_of_refusal(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            analyze(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_gzip_bomb_is_refused_at_its_start(save):
    bomb = gzip.compress(b'{"code": [["s_nop", ') + 1000 * gzip.compress(bytes(MIB))
    assert peak_of_refusal(save(bomb), "over the limit") < 250 * MIB  # its size alone would allow 590 MiB


@pytest.mark.parametrize(("method", "name"), [(zipfile.ZIP_BZIP2, "bzip2"), (zipfile.ZIP_LZMA, "LZMA")])
def test_zip_methods_that_cannot_be_bounded(save, method, name):
    with pytest.raises(InputError, match=f"packed with {name}"):
        analyze(save(zipped({"a": bundle({})}, method)))


def test_deflated_member_over_the_limit(save):
    archive = zipped({"a": bundle({}) + bytes(8192)})
    with pytest.raises(InputError, match="over the limit"):
        analyze(save(patched(archive, archive.rindex(b"PK\1\2") + 24, "<I", 1000 * MIB)))


def test_sidecar_that_understates_its_size(save):
    archive = zipped({"a.hsaco": bundle({}), "a.json": bytes(64 * MIB)})
    lying = patched(archive, archive.rindex(b"PK\1\2") + 24, "<I", 100)
    assert peak_of_refusal(save(lying), "cannot be unpacked") < 48 * MIB


def test_workgroup_bound_of_zero_is_unknown(save):
    path = save(LISTING.replace("size: 256", "size: 0"))
    assert list_kernels([path], make_selection(None, None, None, None)).kernels[0].max_workgroup_size is None
    assert any("Spills 9 VGPRs" in finding.message for finding in analyze(path).findings)


@pytest.mark.parametrize("escape", [r"\U00110000", r"\UFFFFFFFF"])
def test_yaml_escape_beyond_unicode(save, escape):
    with pytest.raises(InputError, match="corrupt kernel metadata"):
        analyze(save(LISTING.replace("HIP", f'"{escape}"')))


def test_constant_has_64_bits():
    assert Symbols({}).value("0x" + "f" * 5000) == -1


def test_line_of_commas():
    assert len(parse("v_mov_b32 " + "v0," * 20_000 + "[(")[0].operands) == 20_001


def test_addresses_that_overflow(save):
    dump = "a: file format elf64-amdgpu\nDisassembly of section .text:\n<k>:\n"
    with pytest.raises(InputError, match="addresses are beyond"):
        analyze(save(dump + "\ts_endpgm // FFFFFFFFFFFFFF0: BF810000\n" * 20), target="gfx942")


def test_time_with_a_huge_exponent(save):
    with pytest.raises(InputError, match="out of range"):
        analyze(save(torch_trace(ts="1e999990")))


def test_thread_id_of_thousands_of_digits(save):
    assert [one.name for one in analyze(save(torch_trace(tid="9" * 5000))).summary.hotspots] == ["k"]


def test_dispatch_whose_name_is_missing(database):
    assert [one.name for one in analyze(database(RPD)).summary.hotspots] == ["unknown_kernel"]


@pytest.mark.parametrize("change", ["name = x'ff'", """extdata = '{"cu_count": "x"}'"""])
def test_agent_with_a_value_of_another_type(database, change):
    with pytest.raises(InputError, match="wrong type"):
        analyze(database(f"{ROCPD} update rocpd_info_agent set {change}"))


def test_counter_column_that_is_there_twice(save):
    def analysed(more_names, more_values):
        names = "Dispatch_ID,Kernel_Name,GPU_ID,Grid_Size,Workgroup_Size,LDS_Per_Workgroup"
        names += ",Start_Timestamp,End_Timestamp"
        return analyze(save(f"{names},SQ_WAVES{more_names}\n0,k,0,256,64,0,10,20,4{more_values}\n"))

    assert analysed(",SQ_WAVES", ",9") == analysed("", "")


def test_scratch_without_spills_on_an_unknown_target(save):
    findings = analyze(save(LISTING.replace("gfx942", "gfx1999").replace("spill_count: 9", "spill_count: 0"))).findings
    assert any(finding.message.startswith("Uses 40 B of scratch") for finding in findings)


@pytest.mark.parametrize("spills", [0, 9])
def test_scratch_access_without_operands(save, spills):
    text = LISTING.replace("  s_endpgm", "  scratch_load_dword\n" * 12 + "  s_endpgm").replace("size: 40", "size: 400")
    findings = analyze(save(text.replace("spill_count: 9", f"spill_count: {spills}"))).findings
    assert any("400 B of scratch" in finding.message for finding in findings)


@pytest.mark.parametrize("target", ["gfx942", "gfx1999"])
def test_wave_size_of_zero(save, target):
    path = save(LISTING.replace("size: 64", "size: 0").replace("gfx942", target))
    assert list_kernels([path], make_selection(None, None, None, None)).kernels[0].wave_size == 64


def test_two_instructions_at_one_address(save):
    """As when the files of two dispatches are joined."""
    rows = "1,256,s_nop 0,1,4\n1,260,s_endpgm,1,4\n"
    with pytest.raises(InputError, match="two instructions at address 256"):
        analyze(save(f"CodeObj,Vaddr,Instruction,Hitcount,Latency\n{rows}{rows}"))


def test_zip_member_without_a_name(save):
    sources = classify([save(zipped({"x": b"", "k.o": b""}).replace(b"x", b"\0"))], recordings=())
    with pytest.raises(InputError, match=r"k\.o is empty"):
        refuse_ruins(sources, removed_kernels=1)


def test_totals_whose_sum_is_infinite(save):
    with pytest.raises(InputError, match="'1e308' for TotalDurationNs"):
        analyze(save("Name,Calls,TotalDurationNs,AverageNs\na,1,1e308,1\nb,2,1e308,1\n"))
