"""Paths as users give them, and as messages show them."""

import os

PathLike = str | os.PathLike[str]


def path_text(path: PathLike) -> str:
    """A path as text that any output can hold, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")
