"""Hands big jobs to this machine's workers in shared memory. A pipe would copy each of them four times."""

import mmap
from collections.abc import Sequence

Parcel = slice | bytes
"""A place in the shared memory, or the content itself where there was no room."""


class Parcels:
    """Make it before the workers are forked. Only the slots that get used take any memory."""

    def __init__(self, slots: int, slot_bytes: int) -> None:
        self._memory = memoryview(mmap.mmap(-1, slots * slot_bytes))
        self._slot_bytes = slot_bytes
        self._free = list(range(0, len(self._memory), slot_bytes))

    def pack(self, parts: Sequence[bytes | memoryview]) -> Parcel:
        if not self._free or sum(map(len, parts)) > self._slot_bytes:
            return b"".join(parts)
        start = stop = self._free.pop()
        for part in parts:
            self._memory[stop : stop + len(part)] = part
            stop += len(part)
        return slice(start, stop)

    def content(self, parcel: Parcel) -> memoryview:
        """Valid until the parcel is discarded."""
        return self._memory[parcel] if isinstance(parcel, slice) else memoryview(parcel)

    def discard(self, parcel: Parcel) -> None:
        if isinstance(parcel, slice):
            self._free.append(parcel.start)
