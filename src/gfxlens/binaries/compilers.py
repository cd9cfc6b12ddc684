"""Which of the compilers that a code object names built its kernels."""

import re
from collections.abc import Sequence

_CLANG = re.compile(r"(.*?)clang version (\d{1,4})\.(\d{1,4})\.(\d{1,4})")
_LINKER = re.compile(r"Linker: (.*?)LLD (\d{1,4})\.(\d{1,4})\.(\d{1,4})")


def kernel_compiler(comments: Sequence[str]) -> str | None:
    """From the strings of `.comment`, among which linked device libraries name their own compiler.

    Their order says nothing, because lld merges them by hash. But LLVM cannot read bitcode of a later major version,
    and a compiler brings its own linker.
    """
    linker = next(filter(None, map(_LINKER.match, comments)), None)
    linker_vendor, linker_version = _vendor_and_version(linker) if linker else (None, None)

    def likelihood(clang: re.Match[str]) -> tuple[object, ...]:
        vendor, version = _vendor_and_version(clang)
        return version[0], version == linker_version, vendor == linker_vendor, version

    if clangs := list(filter(None, map(_CLANG.match, comments))):
        return max(clangs, key=likelihood).string
    return next((line for line in comments if "clang" in line), next(filter(None, comments), None))


def _vendor_and_version(tool: re.Match[str]) -> tuple[str, tuple[int, ...]]:
    return tool[1], tuple(map(int, tool.groups()[1:]))
