"""Makes long names fit, and keeps the words that tell them apart."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from gfxlens.patterns import on_demand

_CUT = "..."
# A word brings the marks before it. `K=64` and `gemm.hip:7` are one word, and a mangled name comes in pieces.
_WORD = on_demand(r"[\W_]{0,8}[^\W_]{1,20}(?:=[^\W_]{1,20}|\.\w{1,4}:\d{1,6})?|[\W_]{1,8}")
# What people know a generated kernel or a shape by, even when it stands alone: `_MT256x128x64`, ` K=4096`.
_SIZE = on_demand(r"_[A-Za-z]{0,2}\d+x\d+|\W+\w+=\d")
_AFTER_FUNCTION = ("<", "(", " ")
_MOST_WORDS = 400
_FEWEST_TELLING = 5  # characters: `bmm_13` says more than `13`
# A function's name stays whole if it takes at most this much of the width. Names that then look alike get the second.
_FUNCTION_SHARES = (2 / 3, 0)

_Tree = dict[str, "_Tree"]


def shortened(names: Sequence[str], width: int) -> list[str]:
    """Each name in at most `width` characters. A name keeps its start, and each word at which another parts from it."""
    words_by_name = {name: _words(name) for name in names if len(name) > width}
    tree = _tree(words_by_name.values())
    short: dict[str, str] = {}
    for function_share in _FUNCTION_SHARES:
        uses = Counter(short.values())
        for name, words in words_by_name.items():
            if name not in short or uses[short[name]] > 1:
                short[name] = _shorten(words, _partings(words, tree), width, int(width * function_share))
    return [short.get(name, name) for name in names]


def elide(text: str, width: int) -> str:
    """One text in at most `width` characters, where nothing stands beside it."""
    return shortened([text], width)[0]


def telling_parts(names: Sequence[str], width: int) -> list[str]:
    """For very little room: each name from where it parts from the one most like it, cut at `width`."""
    words_of_each = list(map(_words, names))
    tree, parts = _tree(words_of_each), []
    for words in words_of_each:
        start = max(_partings(words, tree), default=0)
        while start and len("".join(words[start:])) < _FEWEST_TELLING:
            start -= 1
        parts.append(re.sub(r"^[\W_]*", "\u2026" if start else "", "".join(words[start:]))[:width])
    return parts


def _tree(words_of_each: Iterable[list[str]]) -> _Tree:
    tree: _Tree = {}
    for words in words_of_each:
        branch = tree
        for word in words:
            branch = branch.setdefault(word, {})
    return tree


def _words(name: str) -> list[str]:
    words = _WORD.findall(name.replace(", ", ",") if "<" in name else name)
    return words if len(words) <= _MOST_WORDS else [*words[:_MOST_WORDS], "".join(words[_MOST_WORDS:])]


def _partings(words: list[str], tree: _Tree) -> list[int]:
    partings = []
    for index, word in enumerate(words):
        if len(tree) > 1:
            partings.append(index)
        tree = tree[word]
    return partings


def _shorten(words: list[str], partings: list[int], width: int, function_width: int) -> str:
    if sum(map(len, words)) <= width:
        return "".join(words)
    choice = _Choice(words, width)
    function = _function(words)
    room = width if sum(len(words[index]) for index in function) <= function_width else function_width // 3
    for index in function:
        if choice.length > room + len(_CUT) or not choice.add(index):
            break
    if not any(choice.is_kept):
        return "".join(words)[: max(width - len(_CUT), 0)] + _CUT[:width]
    # The last parting is from the name that is most alike.
    kept_partings = [index for index in [*partings[-1:], *partings[:-1]] if choice.add(index)]
    for index, word in enumerate(words):
        if _SIZE.match(word):
            choice.add(index)
    after_parting = [(index, +1) for index in kept_partings[:1]]
    choice.fill([*after_parting, (function[0], +1), (function[0], +1), *([] if partings else [(len(words) - 1, -1)])])
    choice.fill([(function[0], -1), (len(words) - 1, -1)])
    return choice.text()


def _function(words: list[str]) -> range:
    """The words of the function's own name, without its namespaces and arguments."""
    stop = next((index for index, word in enumerate(words) if index and word.startswith(_AFTER_FUNCTION)), len(words))
    return range(max((index for index in range(stop) if words[index].startswith("::")), default=0), stop)


class _Choice:
    """The words of one name that are kept so far."""

    def __init__(self, words: list[str], width: int) -> None:
        self.words, self.width = words, width
        self.is_kept = [False] * len(words)
        self.length = len(_CUT)

    def add(self, index: int) -> bool:
        """Keeps the word if there is one and it fits."""
        if not 0 <= index < len(self.words) or self.is_kept[index]:
            return False
        missing_beside = sum(0 <= at < len(self.words) and not self.is_kept[at] for at in (index - 1, index + 1))
        length = self.length + len(self.words[index]) + len(_CUT) * (missing_beside - 1)
        if length <= self.width:
            self.is_kept[index], self.length = True, length
        return self.is_kept[index]

    def fill(self, growths: list[tuple[int, int]]) -> None:
        """Each growth is a word and a direction. They take turns until no more fits."""
        while sum(self.add(self.next_missing(start, step)) for start, step in growths):
            pass

    def next_missing(self, index: int, step: int) -> int:
        while 0 <= index < len(self.words) and self.is_kept[index]:
            index += step
        return index

    def text(self) -> str:
        pieces = (
            word if is_kept else _CUT if index == 0 or self.is_kept[index - 1] else ""
            for index, (word, is_kept) in enumerate(zip(self.words, self.is_kept, strict=True))
        )
        return "".join(pieces)
