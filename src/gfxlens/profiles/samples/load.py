"""Finds the thread traces and PC samples among the input files, each dispatch once."""

from collections.abc import Sequence

from msgspec import Struct

from gfxlens.errors import InputError
from gfxlens.files.finding import InputFile
from gfxlens.profiles.formats import sample_format
from gfxlens.profiles.samples import code_json, tables
from gfxlens.profiles.samples.records import Trace
from gfxlens.profiles.source import ProfileFile

_READERS = {"code_json": code_json.read, "trace_csv": tables.read_thread_trace, "samples_csv": tables.read_samples}


class LoadedTraces(Struct):
    traces: list[Trace] = []
    other_files: list[InputFile] = []
    failures: list[InputError] = []
    """Broken files in folders. One that the user names raises instead."""


def load_traces(files: Sequence[InputFile]) -> LoadedTraces:
    loaded = LoadedTraces()
    distinct: dict[object, Trace] = {}
    for file in files:
        source = ProfileFile.of(file)
        name = sample_format(source)
        if name is None:
            loaded.other_files.append(file)
            continue
        try:
            traces = _READERS[name](source)
            if not traces:
                raise source.error("holds no instructions: no wave was traced or sampled")
        except InputError as error:
            if not file.in_folder:
                raise
            loaded.failures.append(error)
            continue
        for trace in traces:
            figures = tuple((row.address, row.text, row.cost.hits, row.cost.time) for row in trace.rows)
            if name == "code_json" or figures not in distinct:
                distinct[figures] = trace
    loaded.traces = list(distinct.values())
    return loaded
