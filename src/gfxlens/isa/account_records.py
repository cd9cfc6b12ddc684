"""The records of an account: issue cycles by what they are for."""

from typing import NamedTuple

from msgspec import Struct


class LineShare(Struct):
    purpose: str
    cycles: int
    location: str
    called_from: str | None
    """For inlined code, the line in the function's own body."""


class Account(NamedTuple):
    cycles: dict[str, int]
    """By purpose, most first."""
    lines: list[LineShare]
    """The main ones of each purpose, where there is debug information."""
