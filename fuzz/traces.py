"""PyTorch traces through `analyze`, and in pieces, which must give what one piece does. Byte 0 sets their size."""

import gzip
import json
from functools import cache
from unittest.mock import patch

from fuzz.common import analyze_and_render, compact, recorded, saved, unpacked, with_odd_json, with_odd_text
from gfxlens.errors import InputError
from gfxlens.files.finding import list_files
from gfxlens.profiles import source
from gfxlens.profiles.kineto import pieces
from gfxlens.profiles.readers.kineto import read

_MOST_KERNELS = 8
_CALLS = ("cuda_runtime", "Runtime")
_ARGUMENTS_NEVER_READ = ("Ev Idx", "Record function id", "Python id", "Python parent id", "cid", "kind", "stream")
_CAPTURE_NAME = "capture_traces/graph_capture_rank_0.json"


def _load(pattern):
    trace = json.loads(unpacked(recorded(pattern)[0]))
    head = {key: trace[key] for key in ("schemaVersion", "distributedInfo") if key in trace}
    head["deviceProperties"] = trace.get("deviceProperties", [])[:1]
    events = sorted((event for event in trace["traceEvents"] if event.get("ph") == "X"), key=lambda event: event["ts"])
    for event in events:
        arguments = event.get("args", {}).items()
        event["args"] = {key: _short(value) for key, value in arguments if key not in _ARGUMENTS_NEVER_READ}
        event["name"] = _short(event["name"])
    return head, events


def _short(value):
    return value[:80] if isinstance(value, str) else value


def _around(events, calls):
    """These calls, and the operators and innermost Python frames that made them."""
    kept = {id(call) for call in calls}
    for call in calls:
        lane = (event for event in events if event["tid"] == call["tid"])
        above = [event for event in lane if event["ts"] <= call["ts"] < event["ts"] + event["dur"]]
        frames = [event for event in above if event["cat"] == "python_function"]
        modules = [frame for frame in frames if frame["name"].startswith("nn.Module")]
        kept.update(
            map(id, [event for event in above if event["cat"] != "python_function"] + frames[-2:] + modules[-2:])
        )
    return [event for event in events if id(event) in kept]


def _excerpt(pattern, *words):
    """The first kernels of different names, or the first with each of these words in its name."""
    head, events = _load(pattern)
    ran = [event for event in events if event["cat"].lower() in ("kernel", "gpu_memcpy")]
    first = {event["name"]: event for event in reversed(ran)}
    chosen = [next(event for event in ran if word in event["name"]) for word in words]
    chosen = chosen or sorted(first.values(), key=ran.index)[:_MOST_KERNELS]
    links = {event["args"].get("correlation") for event in chosen}
    calls = [event for event in events if event["cat"] in _CALLS and event["args"].get("correlation") in links]
    return head | {"traceEvents": _around(events, calls) + chosen}


def _in_steps(trace):
    """Four copies, each under a step's marker."""
    events = trace["traceEvents"]
    start = min(event["ts"] for event in events)
    length = max(event["ts"] + event["dur"] for event in events) - start + 2
    steps = []
    for step in range(4):
        marker = {"cat": "user_annotation", "name": f"ProfilerStep#{step}", "ts": start - 1, "dur": length, "args": {}}
        for event in [events[0] | marker, *events]:
            links = {key: value + (step << 20) for key, value in event["args"].items() if key == "correlation"}
            steps.append(event | {"ts": event["ts"] + step * length, "args": event["args"] | links})
    return trace | {"traceEvents": steps}


@cache
def _graph():
    """The first nodes of vLLM's capture, and their replay."""
    head, events = _load("recordings/models/vllm_decode/capture_traces/*.gz")
    begin, end = (next(event for event in events if mark in event["name"]) for mark in ("BeginCapture", "EndCapture"))
    nodes = [event for event in events if "kernel" in event["args"] and begin["ts"] < event["ts"] < end["ts"]]
    capture = head | {"traceEvents": _around(events, [begin, *nodes[:_MOST_KERNELS], end])}
    head, events = _load("recordings/models/vllm_decode/graph_execution.json.gz")
    launch = next(event for event in events if event["name"] == "hipGraphLaunch")
    link = launch["args"]["correlation"]
    kernels = [event for event in events if event["cat"] == "kernel" and event["args"]["correlation"] == link]
    return compact(capture), compact(head | {"traceEvents": _around(events, [launch]) + kernels[:_MOST_KERNELS]})


def seeds():
    traces = [
        _excerpt("profiles/kineto/mi250_minitoy/*"),
        _excerpt("profiles/kineto/mi300x_torch_compile_triton/*"),
        _excerpt("profiles/kineto/mi300x_normalization_layers/*"),
        _excerpt("profiles/kineto/mi300x_resnet18_train/*"),
        _excerpt("recordings/models/bert_small/*"),
        _excerpt("recordings/models/old_kineto_gemm/*")["traceEvents"],
        _excerpt("recordings/models/qwen_chat/*", "Cijk", "attn", "reduce", "Memcpy"),
        _in_steps(_excerpt("recordings/models/bert_small/*", "Cijk", "elementwise")),
    ]
    head, events = _load("profiles/kineto/4rank_rccl_collectives_only/*")
    traces.append(head | {"traceEvents": events[: 2 * _MOST_KERNELS]})
    return [bytes([23 * index]) + content for index, content in enumerate([*map(compact, traces), *_graph()])]


def mutate(data, chance):
    content = data[1:]
    for _ in range(chance.choice((1, 1, 2, 4))):
        content = chance.choices((with_odd_json, with_odd_text), (9, 1))[0](content, chance)
    return chance.randbytes(1) + content


def _tables(path, chunk_bytes):
    """None if it is refused."""
    with patch.object(source, "CHUNK_BYTES", chunk_bytes), patch.object(pieces, "_PART_BYTES", chunk_bytes // 3):
        try:
            profile = read(source.ProfileFile.of(list_files([path])[0][0]))
        except InputError:
            return None
    names = ("dispatches", "api_calls", "copies", "ranges", "frames", "captured", "collectives")
    return profile and (repr([getattr(profile, name).rows() for name in names]), profile.arguments, profile.gpus)


def check(data, folder):
    content, chunk_bytes = data[1:], 200 + 20 * sum(data[:1])
    (folder / "run/capture_traces").mkdir(parents=True)
    path = saved(content, folder / "run/trace.json")
    if source.JSON_START.match(content):
        assert _tables(saved(gzip.compress(content, 1), folder / "trace.json.gz"), chunk_bytes) == _tables(
            path, 1 << 21
        )
    if b"BeginCapture" in content:
        saved(content, folder / "run" / _CAPTURE_NAME)
        saved(_graph()[1], path)
    elif b"hipGraphLaunch" in content:
        saved(_graph()[0], folder / "run" / _CAPTURE_NAME)
    analyze_and_render(folder / "run")
