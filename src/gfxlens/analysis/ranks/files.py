"""Tells a set of ranks from other profiles, and numbers them, without reading them."""

import re
from collections import Counter
from collections.abc import Sequence

from gfxlens.files.finding import InputFile
from gfxlens.profiles.formats import candidates
from gfxlens.profiles.source import ProfileFile

_TIMELINE_FORMATS = ("rocpd", "rocprofv3_json", "kineto", "rocprofv3_csv")  # "rocpd" stands for any database
_NUMBERS = re.compile(r"\d{1,9}")


def rank_files(files: Sequence[InputFile]) -> list[InputFile]:
    """The traces, if at least two have one format. The best format comes first, since a rank counts once."""
    traces = []
    for file in files:
        source = ProfileFile.of(file)
        kind = next(iter(candidates(source)), None)
        is_companion = kind == "rocprofv3_csv" and (b"Kernel_Name" not in source.head or b"Counter_Name" in source.head)
        if kind in _TIMELINE_FORMATS and not is_companion:
            traces.append((_TIMELINE_FORMATS.index(kind), _numbers(file), file))
    if max(Counter(kind for kind, *_ in traces).values(), default=0) < 2:
        return []
    return [file for *_, file in sorted(traces, key=lambda trace: trace[:2])]


def _numbers(file: InputFile) -> tuple[int, ...]:
    """Those in its path, apart from the suffixes."""
    return tuple(
        map(int, _NUMBERS.findall(str(file.path.with_name(file.path.name.removesuffix(".gz")).with_suffix(""))))
    )


def number_ranks(files: Sequence[InputFile]) -> tuple[list[int], bool]:
    """Each file's rank, and whether the names state it. Otherwise, as with process IDs, the files are counted off."""
    stated = [re.findall(r"(?i)rank[-_ ]?(\d{1,7})", str(file.path)) for file in files]
    if all(stated) and len({found[-1] for found in stated}) > 1:
        return [int(found[-1]) for found in stated], True
    numbers = [_numbers(file) for file in files]
    distinct = sorted(set(numbers))
    if len(set(map(len, numbers))) == 1:
        for column in reversed(list(zip(*numbers, strict=True))):
            if len(set(column)) == len(distinct) > 1 and max(column) < 2 * len(distinct) + 6:
                return list(column), True
    positions = {key: position for position, key in enumerate(distinct)}
    return ([positions[key] for key in numbers] if len(distinct) > 1 else list(range(len(files)))), False
