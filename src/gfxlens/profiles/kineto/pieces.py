"""Decodes a Chrome trace of any size in pieces, on all cores.

The text is cut where one event seems to end and the next to begin, and each piece is completed to a trace of its own,
with an event added at each cut. A piece that starts between two events and then decodes, with an added event as its
last, has ended between two events too. One that does not is joined to those after it. A worker decodes its piece in
smaller parts in the same way.
"""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from gfxlens.files.limits import MAX_STREAM_BYTES
from gfxlens.parcels import Parcel, Parcels
from gfxlens.profiles.kineto.sorting import ADDED_PHASE, Sorted, Sorter
from gfxlens.profiles.source import CHUNK_BYTES, JSON_START, ProfileFile
from gfxlens.wording import size
from gfxlens.workers import most_under_way, ordered_map, worker_count

_SEAM = re.compile(rb'\}\s*+(,)\s*+\{\s*+"')
_SEAM_WINDOW_BYTES = 64 << 10
_PART_BYTES = 256 << 10  # its events then fit in a core's own cache
_MOST_UNCUT_BYTES = 256 << 20
_FEWEST_FOR_WORKERS = 4  # pieces. For fewer, starting the workers takes longer than they save
_KINETO_KEYS = re.compile(rb'"(deviceProperties|External id|correlation|python_function)"')
_BYTE, _EVENT = re.compile(r"(?<=\(byte )\d+"), re.compile(r"(?:(?<=`\$\.traceEvents\[)|(?<=`\$\[))\d+")


class _Ends(NamedTuple):
    """What completes the text on either side of a cut."""

    opening: bytes
    closing: bytes


_ADDED = b'{"ph":"%b"}' % ADDED_PHASE.encode()
_OF_ARRAY = _Ends(b"[%b," % _ADDED, b",%b]" % _ADDED)
_OF_OBJECT = _Ends(b'{"traceEvents":' + _OF_ARRAY.opening, _OF_ARRAY.closing + b"}")


class _Piece(NamedTuple):
    opening: bytes
    parcel: Parcel
    """The opening, the file's own text and the closing."""
    closing: bytes
    """Empty for the last."""
    offset: int


def sorted_pieces(file: ProfileFile) -> Iterator[Sorted]:
    """In the file's order. It stops early at what another tool has written."""
    slots = max(most_under_way(worker_count()), _FEWEST_FOR_WORKERS)
    parcels = Parcels(slots, CHUNK_BYTES + 2 * _SEAM_WINDOW_BYTES)
    under_way: deque[_Piece] = deque()
    ends = _OF_ARRAY if (start := JSON_START.match(file.head)) and start[1] == b"[" else _OF_OBJECT

    def noted() -> Iterator[_Piece]:
        for piece in _cut(file, parcels, ends):
            under_way.append(piece)
            yield piece

    held: list[_Piece] = []
    events, tried_bytes = 0, 0
    is_surely_long = file.is_gzipped and file.file.size_bytes > CHUNK_BYTES  # so the workers need not wait to see
    fewest_jobs = 1 if is_surely_long else _FEWEST_FOR_WORKERS
    for result in ordered_map(partial(_attempt, parcels, ends), noted(), fewest_jobs=fewest_jobs):
        piece = under_way.popleft()
        if held:
            held.append(piece)
            if piece.closing and sum(len(_text(parcels, each)) for each in held) < 2 * tried_bytes:
                continue
            piece = _joined(parcels, held)
            held, result = [], _attempt(parcels, ends, piece)
        if isinstance(result, Sorted):
            parcels.discard(piece.parcel)
            events += result.events
            yield result
            continue
        text = _text(parcels, piece)
        if result is None:
            held, tried_bytes = [piece], len(text)
            _check_length(file, tried_bytes)
        elif isinstance(result, msgspec.ValidationError) and not _KINETO_KEYS.search(text) and not events:
            return
        else:
            raise _placed(result, piece.offset - len(piece.opening), events - 1 if piece.opening else events)


def _cut(file: ProfileFile, parcels: Parcels, ends: _Ends) -> Iterator[_Piece]:
    reopening, closing = ends
    uncut: list[memoryview] = []
    opening, offset = b"", 0
    for chunk in file.utf8_chunks(MAX_STREAM_BYTES):
        if seam := _SEAM.search(chunk, max(len(chunk) - _SEAM_WINDOW_BYTES, 0)) or _SEAM.search(chunk):
            uncut.append(chunk[: seam.start(1)])
            yield _Piece(opening, parcels.pack([opening, *uncut, closing]), closing, offset)
            opening, offset, uncut = reopening, offset + sum(map(len, uncut)) + 1, [chunk[seam.end(1) :]]
        else:
            uncut.append(chunk)
            _check_length(file, sum(map(len, uncut)))
    yield _Piece(opening, parcels.pack([opening, *uncut]), b"", offset)


def _text(parcels: Parcels, piece: _Piece) -> memoryview:
    return parcels.content(piece.parcel)[len(piece.opening) : -len(piece.closing) or None]


def _joined(parcels: Parcels, pieces: list[_Piece]) -> _Piece:
    first, closing = pieces[0], pieces[-1].closing
    text = b",".join(_text(parcels, piece) for piece in pieces)
    for piece in pieces:
        parcels.discard(piece.parcel)
    return first._replace(parcel=parcels.pack([first.opening, text, closing]), closing=closing)


def _check_length(file: ProfileFile, uncut_bytes: int) -> None:
    if uncut_bytes > _MOST_UNCUT_BYTES:
        raise file.error(f"has over {size(_MOST_UNCUT_BYTES)} in one event, or outside its events, which is the limit")


def _attempt(parcels: Parcels, ends: _Ends, piece: _Piece) -> Sorted | Exception | None:
    """None if it was cut at a wrong place. A fault is not raised, since the piece may have started at one."""
    document, is_reopened, is_closed = parcels.content(piece.parcel), bool(piece.opening), bool(piece.closing)
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError, ArithmeticError):
        if result := _in_parts(document, ends, is_reopened=is_reopened, is_closed=is_closed):
            return result
    try:  # whole, which tells a fault from a wrong cut between the parts
        sorter = Sorter(document)
        return sorter.sorted() if sorter.add(document, is_reopened=is_reopened, is_closed=is_closed) else None
    except (msgspec.ValidationError, UnicodeDecodeError, RecursionError, ArithmeticError) as error:
        return error
    except msgspec.DecodeError as error:
        place = _BYTE.search(str(error))
        is_in_text = place and int(place[0]) < len(piece.opening) + len(_text(parcels, piece))
        return error if is_in_text or not piece.closing else None


def _in_parts(document: memoryview, ends: _Ends, *, is_reopened: bool, is_closed: bool) -> Sorted | None:
    sorter, opening, start = Sorter(document), b"", 0
    while seam := _SEAM.search(document, start + max(_PART_BYTES, len(ends.opening))):
        part = b"".join((opening, document[start : seam.start(1)], ends.closing))
        if not sorter.add(part, is_reopened=is_reopened, is_closed=True):
            return None
        opening, start, is_reopened = ends.opening, seam.end(1), True
    last = b"".join((opening, document[start:]))
    return sorter.sorted() if sorter.add(last, is_reopened=is_reopened, is_closed=is_closed) else None


def _placed(error: Exception, bytes_before: int, events_before: int) -> Exception:
    """With the place in the file, and not in the piece."""
    if not isinstance(error, msgspec.DecodeError):
        return error
    text = _BYTE.sub(lambda place: str(int(place[0]) + bytes_before), str(error))
    return type(error)(_EVENT.sub(lambda place: str(int(place[0]) + events_before), text))
