"""Which kernels the user asked about."""

import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from msgspec import Struct

from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.names import family, short_name
from gfxlens.errors import UnknownNameError
from gfxlens.hardware.target_id import TargetId
from gfxlens.wording import suggestion

T = TypeVar("T")


class Launched(Struct, frozen=True):
    """The most that a profile shows a kernel being launched with."""

    workgroup_size: int | None
    lds_bytes: int | None


class Selection(Struct, frozen=True):
    targets: tuple[TargetId, ...] = ()
    kernel: str | None = None
    workgroup_size: int | None = None
    """Work out occupancy at this size, for the kernels whose bounds allow it."""
    launched: dict[str, Launched] | None = None
    """With a recording: the kernels that a profile shows, by `profile_key`. The workers inspect only these."""
    workgroup_shape: tuple[int, int, int] | None = None
    """If the user gave `workgroup_size` with its dimensions."""

    def launch_of(self, kernel: Kernel) -> Launched | None:
        if self.launched is None:
            return None
        return next(filter(None, map(self.launched.get, name_keys(kernel.name, kernel.symbol))), None)

    def wants(self, kernel: Kernel) -> bool:
        if self.launched is not None and self.launch_of(kernel) is None:
            return False
        return self.kernel is None or matches(self.kernel, kernel.name, kernel.symbol)

    def launch_size(self, kernel: Kernel) -> int | None:
        """The workgroup size, if the binary fixes it, the user states it or a profile shows it."""
        if kernel.has_fixed_workgroup_size:
            return kernel.occupancy.workgroup_size
        launched = self.launch_of(kernel)
        threads = self.workgroup_size or (launched.workgroup_size if launched else None)
        return threads if threads and threads <= (kernel.max_workgroup_size or 0) else None

    @property
    def only_target(self) -> TargetId | None:
        return self.targets[0] if len(self.targets) == 1 else None


def profile_key(name: str) -> str:
    """Demanglers differ in their spaces, and in whether they give the return type."""
    return name.removeprefix("void ").replace(" ", "")


def name_keys(name: str, symbol: str) -> tuple[str, ...]:
    """All that a profiler may call a kernel: mangled, in full, without parameters, or by its bare name."""
    base = family(name)
    return tuple(dict.fromkeys(map(profile_key, (symbol, name, short_name(name), base, base.rpartition("::")[2]))))


def kernel_id(symbol: str) -> str:
    """Short, the same in every build, and usable where a name had to be cut."""
    from hashlib import blake2s

    return f"#{blake2s(symbol.encode(), digest_size=6).hexdigest()}"


def matches(pattern: str, name: str, symbol: str = "") -> bool:
    """An id, a substring or a glob. Signatures are full of `*`, so a pattern is always tried as plain text too."""
    if pattern in name or pattern in symbol or (pattern[:1] == "#" and pattern == kernel_id(symbol)):
        return True
    is_glob = any(character in pattern for character in "*?[")
    return is_glob and any(fnmatchcase(text, pattern) for text in (short_name(name), name, symbol))


def select(items: Sequence[T], pattern: str, names: Callable[[T], tuple[str, str]]) -> list[T]:
    """The items that `pattern` names exactly or, if there are none, all that it matches."""
    loose = [item for item in items if matches(pattern, *names(item))]
    return [item for item in loose if pattern in (*names(item), short_name(names(item)[0]))] or loose


def no_such_kernel(pattern: str, names: Iterable[str]) -> UnknownNameError:
    if re.fullmatch(r"#[0-9a-f]{12}", pattern):
        return UnknownNameError(f"no binary among the paths has a kernel with the id {pattern}; give its name")
    hint = suggestion(family(pattern), {family(name) for name in names})
    return UnknownNameError(f"no kernel matches {pattern!r}.{hint}")
