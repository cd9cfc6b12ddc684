"""Tunes the allocator of a process that is ours alone."""

import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # malloc.h
_KEPT_BYTES = 32 << 20  # its largest threshold for mapping


def keep_freed_memory() -> None:
    """glibc would hand big temporaries back, such as numpy's and a pipe's buffers, and fault each page in again."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 4 * _KEPT_BYTES)
        libc.mallopt(_M_ARENA_MAX, 1)  # or what a thread allocated would be of no use to the others
