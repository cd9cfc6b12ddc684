"""Pairs the kernels of one replay with the nodes of one graph. Names are codes here, and both sides are in order."""

import numpy as np
from numpy.typing import NDArray

from gfxlens.profiles.series import NO_ROW

Codes = NDArray[np.int64]
COPY, FILL, UNNAMED = -1, -2, -3
"""The codes that are no kernel's name. The runtime replays a copy or fill either with a kernel or without."""
UNPAIRED = NO_ROW
_MOST_LOST_SHARE = 0.01


def signature(names: Codes) -> bytes:
    """Equal for a graph and its replays, in whatever order independent nodes ran."""
    return np.sort(names[names >= 0]).tobytes()


def fits_in_order(replayed: Codes, captured: Codes) -> bool:
    """Whether the names agree though some are missing: on the capture's calls, or with their kernels in the replay."""
    return _embeddings(replayed[_is_kernel(replayed)], captured[_is_kernel(captured)]) is not None


def pair(replayed: Codes, captured: Codes) -> tuple[Codes, Codes]:
    """For each kernel of a replay that fits, the first and the last node that it may be, or UNPAIRED.

    If nothing is missing they are the same: the nth of a name on one side is the nth on the other.
    """
    first, last = np.full(len(replayed), UNPAIRED), np.full(len(replayed), UNPAIRED)
    kernels, nodes = np.flatnonzero(_is_kernel(replayed)), np.flatnonzero(_is_kernel(captured))
    if len(kernels) == len(nodes) and signature(replayed) == signature(captured):
        kernels, nodes = (
            kernels[replayed[kernels].argsort(kind="stable")],
            nodes[captured[nodes].argsort(kind="stable")],
        )
        first[kernels] = last[kernels] = nodes
    elif embeddings := _embeddings(replayed[kernels], captured[nodes]):
        first[kernels], last[kernels] = nodes[embeddings[0]], nodes[embeddings[1]]
    for code in (COPY, FILL):
        if (replayed == code).sum() == (captured == code).sum():
            first[replayed == code] = last[replayed == code] = np.flatnonzero(captured == code)
    return first, last


def _is_kernel(names: Codes) -> NDArray[np.bool_]:
    return ~np.isin(names, (COPY, FILL))


def _embeddings(replayed: Codes, captured: Codes) -> tuple[Codes, Codes] | None:
    """The earliest and the latest way to find the replay in the capture. Most of the graph must be seen to agree.

    A recording may stop during a replay, and the profiler loses a kernel now and then, often a graph's last.
    """
    if not len(captured) < 2 * min(len(replayed), (captured != UNNAMED).sum()) or len(replayed) > len(captured):
        return None
    start = captured[: len(replayed)]
    if ((start == replayed) | (start == UNNAMED)).all():
        return np.arange(len(replayed)), np.arange(len(replayed))
    if len(captured) - len(replayed) > _MOST_LOST_SHARE * len(captured):
        return None
    earliest, latest = _greedy(replayed, captured), _greedy(replayed[::-1], captured[::-1])
    return None if len(earliest) < len(replayed) else (earliest, len(captured) - 1 - latest[::-1])


def _greedy(replayed: Codes, captured: Codes) -> Codes:
    found: list[int] = []
    wanted = replayed.tolist()
    for node, name in enumerate(captured.tolist()):
        if len(found) < len(wanted) and name in (wanted[len(found)], UNNAMED):
            found.append(node)
    return np.array(found, np.int64)


def contested(replayed: Codes, nodes: Codes, owners: Codes, is_overlapping: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The kernels that may have changed places with a namesake of another owner, on a parallel branch.

    Branches show as kernels that overlap the one before, or that ran out of the order of capture. Such a stretch ends
    where all that has run is all that was captured so far. `owners` has a code for each node of the graph.
    """
    result, paired = np.zeros(len(nodes), np.bool_), np.flatnonzero(nodes != UNPAIRED)
    places = nodes[paired].argsort().argsort()
    is_complete = np.maximum.accumulate(places) == np.arange(len(places))
    starts = np.append(True, is_complete[:-1] & ~is_overlapping[paired[1:]])
    if not starts.all():
        _, namesakes = np.unique(np.stack([starts.cumsum(), replayed[paired]]), axis=1, return_inverse=True)
        distinct = np.unique(np.stack([namesakes, owners[nodes[paired]]]), axis=1)
        result[paired] = np.bincount(distinct[0])[namesakes] > 1
    return result
