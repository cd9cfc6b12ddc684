"""A value of EXEC, as lanes."""

from functools import cached_property

import numpy as np

from gfxlens.isa.values.value import ITERATION, UNKNOWN, Lanes, Value, packed, unpacked


class Mask:
    def __init__(self, words: list[Value], is_launched: Lanes) -> None:
        self.words, self._is_launched = words, is_launched
        self.depends_on = (words[0].depends_on | words[-1].depends_on) & (UNKNOWN | ITERATION)
        self.actual: Lanes = unpacked([word.bits[:, :1] for word in words]) & is_launched
        """The lanes that are on with the sample's arguments."""
        self.is_forced: Lanes = np.logical_not(self.actual.any(axis=1, keepdims=True))
        """By scenario: no lane gets here, but the code is evaluated as if all that could did."""
        self.active: Lanes = np.where(self.is_forced, self.may, self.actual) if self.is_forced.any() else self.actual
        self._covered = {self: True}

    @cached_property
    def may(self) -> Lanes:
        """The lanes that the thread's id alone does not rule out."""
        return unpacked([word.may[:, :1] for word in self.words]) & self._is_launched

    @cached_property
    def must(self) -> Lanes:
        return unpacked([word.must[:, :1] for word in self.words]) & self._is_launched

    @cached_property
    def active_words(self) -> list[Value]:
        """`active` as registers, with what is certain of them."""
        bits = packed(self.active)
        return [
            Value(
                bits[:, index : index + 1],
                word.depends_on,
                (word.must, word.may) if word.depends_on & UNKNOWN else word.bounds,
            )
            for index, word in enumerate(self.words)
        ]

    @cached_property
    def first_lane(self) -> np.ndarray:
        return np.asarray(self.active.argmax(axis=1))[:, None]

    def lanes_as_seen_by(self, reader: "Mask") -> Lanes:
        """Code that is only forced leaves no mark on code that really runs."""
        return np.where(reader.is_forced, self.active, self.actual)

    def covers(self, reader: "Mask") -> bool:
        if reader not in self._covered:
            self._covered[reader] = not (reader.active & ~self.lanes_as_seen_by(reader)).any()
        return self._covered[reader]

    def joined(self, other: "Mask") -> "Mask":
        if self.covers(other) or other.covers(self):
            return self if self.covers(other) else other
        words = [
            Value(
                ours.bits | theirs.bits,
                ours.depends_on | theirs.depends_on,
                (ours.must | theirs.must, ours.may | theirs.may),
            )
            for ours, theirs in zip(self.words, other.words, strict=True)
        ]
        return Mask(words, self._is_launched)
