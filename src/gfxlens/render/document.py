"""The blocks that reports are made of. Every string in them is plain text, which each renderer escapes its own way."""

import re

from msgspec import Struct

from gfxlens.patterns import on_demand
from gfxlens.wording import figure

Cell = str | float | None
"""None is unknown."""


class Heading(Struct):
    text: str


class Paragraph(Struct):
    text: str
    quiet: bool = False


class Prose(Struct):
    """Our own text, never a user's: it may hold `code spans`."""

    text: str


class Table(Struct):
    """Numbers align right. The last column gives way when the line is too long, so names go there."""

    columns: list[str]
    rows: list[list[Cell]]
    remainder: str = ""
    droppable: tuple[str, ...] = ()
    """Columns to leave out, in this order, on a narrow terminal."""


class Facts(Struct):
    pairs: list[tuple[str, str]]


class Entry(Struct):
    """One finding, or the folded findings of one template."""

    severity: str
    rule: str
    subject: str
    extent: str
    worst: str
    message: str
    advice: str


class Verbatim(Struct):
    """Lines that must not be wrapped, such as a command or a listing."""

    lines: list[str]
    language: str = "text"


class Links(Struct):
    """Our own references, never a user's text: a title and an address for each."""

    links: list[tuple[str, str]]


Block = Heading | Paragraph | Prose | Table | Facts | Entry | Verbatim | Links
Document = list[Block]

# Control characters and the marks that reorder text, by which a name could rewrite the screen.
_UNPRINTABLE = on_demand("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def cell_text(cell: Cell) -> str:
    return "?" if cell is None else printable(cell) if isinstance(cell, str) else figure(cell)


def right_aligned(table: Table) -> list[bool]:
    """Columns of numbers, or of figures with a unit."""

    def is_figure(cell: Cell) -> bool:
        return not isinstance(cell, str) or bool(re.fullmatch(r"[-+<=>]{0,2}[\d.,/]*(%|x| \w+)?", cell))

    return [all(is_figure(row[column]) for row in table.rows) for column in range(len(table.columns))]


def known_columns(table: Table) -> Table:
    """Without the columns of which nothing is known."""
    known = [at for at in range(len(table.columns)) if any(row[at] is not None for row in table.rows)]
    rows = [[row[at] for at in known] for row in table.rows]
    return Table([table.columns[at] for at in known], rows, table.remainder, table.droppable)
