"""The kernels of a set of inputs, listed once. Questions about one kernel then parse only the objects that hold it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2s

from gfxlens.analysis.selection import matches, select
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import short_name
from gfxlens.binaries.walk import is_binary, is_listing_file, only_sources
from gfxlens.errors import InputError, UnknownNameError
from gfxlens.files.finding import list_files
from gfxlens.mcp.cache import Cache
from gfxlens.tools.kernels import KernelList, list_kernels, make_selection

_ID = re.compile(r"#[0-9a-f]{12}")


def kernel_id(symbol: str) -> str:
    """Short, the same in every build, and usable where a name had to be cut."""
    return f"#{blake2s(symbol.encode(), digest_size=6).hexdigest()}"


def kernel_list(
    cache: Cache, paths: tuple[str, ...], target: str | None = None, workgroup_size: int | None = None
) -> KernelList:
    return cache.get(
        ("kernels", paths, target, workgroup_size),
        lambda: list_kernels(paths, make_selection(target, None, None, workgroup_size)),
        lambda found: len(found.kernels),
    )


def pattern_of(cache: Cache, paths: tuple[str, ...], kernel: str | None) -> str | None:
    """For an id, the name, since many profiles hold no symbols; the symbol if the name is shared."""
    if kernel is None or not _ID.fullmatch(kernel):
        return kernel
    names = {one.symbol: one.name for one in known_kernels(cache, paths)}
    for symbol, name in names.items():
        if kernel_id(symbol) == kernel:
            named = select(list(names), short_name(name), lambda one: (names[one], one))
            return short_name(name) if named == [symbol] else symbol
    raise UnknownNameError(f"no binary among the paths has a kernel with the id {kernel}; give its name")


@contextmanager
def reading_only(cache: Cache, paths: tuple[str, ...], pattern: str | None) -> Iterator[None]:
    kernels = known_kernels(cache, paths) if pattern else []
    sources = frozenset(one.source for one in kernels if matches(pattern or "", one.name, one.symbol))
    token = only_sources.set(sources or None)
    try:
        yield
    finally:
        only_sources.reset(token)


def known_kernels(cache: Cache, paths: tuple[str, ...]) -> list[Kernel]:
    """Profiles and traces may be among the paths, or be all that there is."""

    def has_code(path: str) -> bool:
        return any(is_binary(file.head) or is_listing_file(file) for file in list_files([path])[0])

    binaries = tuple(filter(has_code, paths))
    try:
        return kernel_list(cache, binaries).kernels if binaries else []
    except InputError:  # if it matters to the question, the tool that answers will meet it too
        return []
