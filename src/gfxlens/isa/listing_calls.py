"""The calls that a line of assembly was inlined through, from the comment that LLVM prints on its `.loc`."""

import posixpath
import re
from collections.abc import Collection

_CALL = re.compile(r"@\[ (.*?):(\d+)(?::\d+)?(?= @\[| \])")


def calls_in(comment: str, paths: Collection[str], folder: str) -> tuple[str, ...]:
    """`path:line` of each call in `a.h:2:48 @[ b.h:3:49 @[ k.hip:4:136 ] ]`. Calls that were merged have line 0."""
    return tuple(f"{_path(name, paths, folder)}:{line}" for name, line in _CALL.findall(comment) if line != "0")


def _path(name: str, paths: Collection[str], folder: str) -> str:
    """The comment leaves out the file's folder, which its `.file` has. Triton's names have no folder at all."""
    if (in_folder := posixpath.join(folder, name)) in paths:
        return in_folder
    fitting = {path for path in paths if path.endswith(f"/{name}")}
    return fitting.pop() if len(fitting) == 1 else in_folder
