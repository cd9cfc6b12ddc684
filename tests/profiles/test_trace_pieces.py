"""A PyTorch trace gives the same profile wherever it is cut into pieces."""

import gzip
import json
import re
from decimal import Decimal

import pytest
from polars.testing import assert_frame_equal

from gfxlens import progress
from gfxlens.errors import InputError
from gfxlens.files.finding import list_files
from gfxlens.profiles import formats, source
from gfxlens.profiles.kineto import pieces
from gfxlens.profiles.readers.kineto import read

DEVICES = [{"id": number, "name": "AMD Instinct MI300X", "computeMajor": 9, "computeMinor": 4} for number in range(8)]


def opened(path):
    return source.ProfileFile.of(list_files([path])[0][0])


def kernel(number, **arguments):
    times = {"ts": 1000 + 10 * number, "dur": 2.5}
    return {"ph": "X", "cat": "kernel", "name": f"k{number}", **times, "args": {"correlation": number, **arguments}}


def saved(tmp_path, trace, name="trace.json"):
    path = tmp_path / name
    path.write_bytes(trace if isinstance(trace, bytes) else json.dumps(trace).encode())
    return opened(path)


@pytest.fixture(params=["pieces", "parts", "both"])
def chunk_bytes(request, monkeypatch):
    """Sets the size of the pieces that workers get, or of the parts in which they decode one."""

    def cut(size_bytes):
        piece_bytes, part_bytes = {"pieces": (1, 1 << 20), "parts": (1 << 20, 1), "both": (4, 1)}[request.param]
        monkeypatch.setattr(source, "CHUNK_BYTES", min(piece_bytes * size_bytes, 1 << 28))
        monkeypatch.setattr(pieces, "_PART_BYTES", part_bytes * size_bytes)

    return cut


@pytest.mark.parametrize("name", ["qwen_chat/trace.json.gz", "vllm_decode/graph_execution.json.gz"])
def test_a_recording_in_pieces_has_what_json_finds_in_it(shared, chunk_bytes, name):
    path = shared / "recordings/models" / name
    events = json.loads(gzip.decompress(path.read_bytes()), parse_float=Decimal)["traceEvents"]
    chunk_bytes(1 << 30)
    whole = read(opened(path))
    chunk_bytes(20_000)
    profile = read(opened(path))
    for frame, categories in ((profile.dispatches, ["kernel"]), (profile.ranges, ["cpu_op", "user_annotation"])):
        expected = [(e["name"], e["ts"] * 1000, e["dur"] * 1000) for e in events if e.get("cat") in categories]
        assert frame.select("name", "start_ns", "duration_ns").rows() == expected
    for table in ("dispatches", "api_calls", "copies", "ranges", "frames"):
        assert_frame_equal(getattr(profile, table), getattr(whole, table))
    assert (profile.arguments, profile.gpus) == (whole.arguments, whole.gpus)


@pytest.mark.parametrize("size_bytes", [1, 7, 50, 64, 301])
@pytest.mark.parametrize("order", [sorted, reversed], ids=["events last", "events first"])
def test_what_only_looks_like_the_end_of_an_event_does_no_harm(tmp_path, chunk_bytes, size_bytes, order):
    lookalikes = {"nested": [kernel(100), kernel(101), kernel(102)], "text": "},{", "é": "}, {"}
    keys = {
        "deviceProperties": DEVICES,
        "distributedInfo": {"rank": 3},
        "others": [kernel(200), kernel(201), kernel(202)],
        "traceEvents": [kernel(number, **lookalikes) for number in range(12)],
    }
    file = saved(tmp_path, json.dumps({key: keys[key] for key in order(keys)}, ensure_ascii=False).encode())
    chunk_bytes(size_bytes + 3)
    profile = read(file)
    assert profile.dispatches["name"].to_list() == [f"k{number}" for number in range(12)]
    assert [(gpu.label, gpu.target) for gpu in profile.gpus] == [("rank 3", "gfx942")]


def test_pieces_that_do_not_fit_the_shared_memory(tmp_path, chunk_bytes, monkeypatch):
    chunk_bytes(500)
    monkeypatch.setattr(pieces, "CHUNK_BYTES", 400)
    monkeypatch.setattr(pieces, "_SEAM_WINDOW_BYTES", 100)
    events = [kernel(number, text="x" * (number % 7 * 100)) for number in range(200)]
    assert read(saved(tmp_path, events)).dispatches["name"].to_list() == [event["name"] for event in events]


def test_a_bare_array_is_cut_too(tmp_path, chunk_bytes):
    chunk_bytes(200)
    assert len(read(saved(tmp_path, [kernel(number) for number in range(40)])).dispatches) == 40


def test_starts_in_the_unix_epoch_keep_their_nanoseconds(tmp_path):
    text = json.dumps([kernel(0)]).replace("1000", "1773709742341309.551")
    assert read(saved(tmp_path, text.encode())).dispatches["start_ns"].item() == 1773709742341309551


def test_a_fault_is_placed_in_the_file(tmp_path, chunk_bytes):
    chunk_bytes(500)
    text = json.dumps({"traceEvents": [kernel(number) for number in range(90)]}).encode()
    with pytest.raises(InputError, match=re.escape("$.traceEvents[70].name")):
        read(saved(tmp_path, text.replace(b'"k70"', b"70")))
    broken = text.replace(b'"k70"', b"?")
    with pytest.raises(InputError, match=rf"corrupt.*byte {broken.index(b'?')}\b"):
        read(saved(tmp_path, broken))
    with pytest.raises(InputError, match="cut off"):
        read(saved(tmp_path, text[:-40]))


@pytest.mark.parametrize(
    ("category", "argument", "value"),
    [("kernel", "grid dim", "[1.5]"), ("kernel", "Group size", "1e999"), ("cpu_op", "Input Dims", "[[1e999]]")],
)
def test_a_faulty_argument_is_named(tmp_path, category, argument, value):
    event = kernel(1, **{"Collective name": "allreduce", argument: "VALUE"}) | {"cat": category}
    with pytest.raises(InputError, match=f"at an event's argument `{argument}"):
        read(saved(tmp_path, json.dumps([kernel(0), event]).replace('"VALUE"', value).encode()))


@pytest.mark.parametrize("size_bytes", [60, 300, 1 << 20])
def test_a_second_array_of_events_is_refused_wherever_the_cuts_are(tmp_path, chunk_bytes, size_bytes):
    events = json.dumps([kernel(number, traceEvents=1) for number in range(9)])
    chunk_bytes(size_bytes)
    assert len(read(saved(tmp_path, f'{{"traceEvents": {events}}}'.encode())).dispatches) == 9
    with pytest.raises(InputError, match="`traceEvents` twice"):
        read(saved(tmp_path, f'{{"traceEvents": {events}, "traceEvents": {events}}}'.encode()))


def test_a_fault_among_leading_python_frames_is_named(tmp_path, chunk_bytes):
    chunk_bytes(500)
    frame = {"ph": "X", "cat": "python_function", "name": "f", "ts": 1, "dur": 1}
    with pytest.raises(InputError, match=re.escape("$[0].name")):
        read(saved(tmp_path, [frame | {"name": 5}, *[frame] * 20, kernel(0)]))


@pytest.mark.parametrize("chunk_bytes", ["pieces"], indirect=True)
def test_text_without_events_is_not_held_without_end(tmp_path, chunk_bytes, monkeypatch):
    chunk_bytes(500)
    monkeypatch.setattr(pieces, "_MOST_UNCUT_BYTES", 4096)
    for filler in ("x" * 10_000, [kernel(0)] * 200):
        with pytest.raises(InputError, match="over 4 KiB in one event"):
            read(saved(tmp_path, {"traceEvents": [kernel(0), kernel(1, filler=filler)]}))


def test_a_trace_past_the_limit_is_refused_before_it_is_read(tmp_path):
    file = saved(tmp_path, {"traceEvents": [kernel(number) for number in range(100)]})
    with file.path.open("r+b") as stream:
        stream.truncate(65 << 30)
    with pytest.raises(InputError, match="has 65 GiB, over the limit of 64 GiB"):
        read(opened(file.path))


@pytest.mark.parametrize("chunk_bytes", ["pieces"], indirect=True)
def test_a_packed_one_is_refused_once_its_ratio_is_known(tmp_path, chunk_bytes, monkeypatch):
    text = json.dumps({"traceEvents": [kernel(number) for number in range(200_000)]}).encode()
    chunk_bytes(1 << 20)
    monkeypatch.setattr(source, "_QUIET_BYTES", 0)
    monkeypatch.setattr(source, "_TELLING_BYTES", 4 << 20)
    monkeypatch.setattr(pieces, "MAX_STREAM_BYTES", 10 << 20)
    shares = []
    token = progress.listener.set(lambda _, share: shares.append(share))
    with pytest.raises(InputError, match=r"unpacks to about .* over the limit of 10 MiB"):
        read(saved(tmp_path, gzip.compress(text, 1), "trace.json.gz"))
    progress.listener.reset(token)
    assert len(shares) == 4
    assert shares == sorted(shares)


def test_a_trace_is_told_by_its_start_whatever_key_comes_first(tmp_path, monkeypatch):
    monkeypatch.delattr(source.ProfileFile, "read")
    file = saved(tmp_path, {"baseTimeNanoseconds": 0, "traceEvents": [kernel(number) for number in range(500)]})
    assert "kineto" in formats.fitting(formats.PROFILE_FORMATS, formats.shape_of(file))


@pytest.mark.parametrize("size_bytes", [60, 1 << 20])
def test_an_event_of_another_phase_leaves_no_trace(tmp_path, chunk_bytes, size_bytes):
    def operator(phase, length):
        return {"ph": phase, "cat": "cpu_op", "name": "op", "ts": 1, "dur": 1, "args": {"Input Dims": [[length]]}}

    chunk_bytes(size_bytes)
    events = [operator("i", 3), operator("i", 2), operator("X", 1), operator("X", 2), kernel(0)]
    profile = read(saved(tmp_path, {"traceEvents": events}))
    assert [arguments.inputs[0].dims for arguments in profile.arguments] == [(1,), (2,)]


@pytest.mark.parametrize("size_bytes", [60, 1 << 20])
def test_rare_arguments_are_found_in_any_part(tmp_path, chunk_bytes, size_bytes):
    plain = {"ph": "X", "cat": "cpu_op", "name": "op", "ts": 1, "dur": 1, "args": {"Input Dims": [[4]]}}
    generated = plain | {"args": plain["args"] | {"kernel_file": "k.py", "num_warps": 2}}
    collective = kernel(1, **{"Collective name": "allreduce", "In msg nelems": 3, "dtype": "Float", "Group size": 8})
    chunk_bytes(size_bytes)
    profile = read(saved(tmp_path, [plain, kernel(0), plain, generated, collective, plain, kernel(2)]))
    assert profile.ranges["arguments"].to_list() == [0, 0, 1, 0]
    assert (profile.arguments[1].kernel_file, profile.arguments[1].kernel_options) == ("k.py", "num_warps=2")
    assert profile.collectives.select("operation", "size_bytes", "group_size").rows() == [("allreduce", 12, 8)]


def test_a_gpu_without_a_rank_always_comes_before_that_of_rank_0(tmp_path):
    file = saved(tmp_path, {"traceEvents": [kernel(0, rank=0, device=2), kernel(1, device=2)]})
    assert {tuple(gpu.label for gpu in read(file).gpus) for _ in range(8)} == {("GPU 2", "rank 0")}
