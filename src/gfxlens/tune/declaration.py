"""Finds a kernel's declarations in its source text, through whatever macros, and rewrites their launch bounds."""

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from gfxlens.files.guard import claim
from gfxlens.tune.macros import Changes, Macros, Node, depth_before, expand, leaves
from gfxlens.tune.preprocessed import Mention, Visit
from gfxlens.tune.tokens import Token, arguments, file_tokens, line_tokens, outermost, spelling, template_arguments

_BOUNDS, _SIZE, _WAVES = "__launch_bounds__", "amdgpu_flat_work_group_size", "amdgpu_waves_per_eu"
_KINDS = {_BOUNDS: _BOUNDS, _SIZE: _SIZE, f"__{_SIZE}__": _SIZE, _WAVES: _WAVES, f"__{_WAVES}__": _WAVES}
_ENDS = (";", "{", "}")


class _Attribute(Struct):
    kind: str
    arguments: list[list[Token]]
    inside: list[Token]
    """Its arguments, commas and closing bracket."""
    whole: list[Token]
    """With `__attribute__((` and `))` if it is alone in them. In a list it leaves an empty place, which is allowed."""

    @property
    def waves(self) -> list[list[Token]]:
        """The arguments that are numbers of waves."""
        return {_WAVES: self.arguments, _BOUNDS: self.arguments[1:]}.get(self.kind, [])


class Bounds(Struct):
    threads: int | None
    """None keeps the source's own expression."""
    waves: int | None
    """None asks for none."""
    condition: str | None = None
    """The instances of a template that get these. The others keep what they have."""
    default_threads: int = 1024


class Declaration(Struct, kw_only=True, eq=False):
    file: Path
    text: str
    line: int
    is_definition: bool
    parameters: list[list[Token]]
    """Those of its template."""
    instance: list[str]
    """The template arguments of an explicit instantiation or specialisation."""
    attributes: list[_Attribute]
    has_macro: bool
    """Whether `__launch_bounds__` means here what it does in HIP's headers."""
    anchor: Token
    """A new attribute goes in front of it."""
    nodes: list[Node]
    before: str
    after: str

    @property
    def asks_for_waves(self) -> bool:
        """A minimum of 1 wave, as in `__launch_bounds__(256, 1)`, asks for nothing."""
        return any(list(map(spelling, attribute.waves)) not in ([], ["1"]) for attribute in self.attributes)

    @property
    def has_bound(self) -> bool:
        return any(attribute.kind != _WAVES for attribute in self.attributes)

    def rewritten(self, bounds: Bounds) -> tuple[str, list[str]]:
        """The file with these bounds, and the macros that had to be written out."""
        changes, condition = Changes(), bounds.condition
        waves_to_add = None if any(attribute.waves for attribute in self.attributes) else bounds.waves
        changes_waves = bounds.waves or self.asks_for_waves
        for attribute in self.attributes:
            first, *others = attribute.arguments
            if attribute.kind == _SIZE and bounds.threads and others:
                # As a float, since `int` refuses thousands of digits.
                if not (spelling(first).isdecimal() and float(spelling(first)) <= bounds.threads):
                    _set(changes, first, 1, condition)
                _set(changes, attribute.inside[len(first) + 1 : -1], bounds.threads, condition)
            elif attribute.kind == _BOUNDS:
                if bounds.threads:
                    _set(changes, first, bounds.threads, condition)
                if not changes_waves:
                    continue
                if others and (bounds.waves or condition):
                    _set(changes, others[0], bounds.waves or 0, condition)
                elif others:
                    changes.replace(attribute.inside[len(first) : -1], "")
                elif waves_to_add and depth_before(attribute.inside[-1]) == 0:
                    changes.prefix(attribute.inside[-1], f", {_choice(waves_to_add, 0, condition)}")
                    waves_to_add = None
            elif not changes_waves:
                continue
            elif attribute.kind == _WAVES and (bounds.waves or condition):
                _set(changes, first, bounds.waves or 0, condition)
                if others and condition:
                    _set(changes, others[0], 0, condition)
                elif others:
                    changes.replace(attribute.inside[len(first) : -1], "")
            elif attribute.kind == _WAVES:
                changes.replace(attribute.whole, "")
        if added := self._new_attributes(bounds, waves_to_add):
            changes.prefix(self.anchor, f"{added} ")
        newline = "\r\n" if "\r\n" in self.text else "\n"
        return self.before + changes.text(self.nodes, newline) + self.after, changes.opened(self.nodes)

    def _new_attributes(self, bounds: Bounds, waves_to_add: int | None) -> str | None:
        is_new = bounds.threads and not self.has_bound
        threads = _choice(bounds.threads or 0, bounds.default_threads, bounds.condition) if is_new else None
        waves = _choice(waves_to_add, 0, bounds.condition) if waves_to_add else None
        if threads and self.has_macro:
            return f"{_BOUNDS}({', '.join(filter(None, (threads, waves)))})"
        listed = ", ".join(filter(None, (threads and f"{_SIZE}(1, {threads})", waves and f"{_WAVES}({waves})")))
        return f"__attribute__(({listed}))" if listed else None


def _choice(value: int, otherwise: int, condition: str | None) -> str:
    """Clang takes 0 waves as no request."""
    return f"{condition} ? {value} : {otherwise}" if condition else str(value)


def _set(changes: Changes, expression: list[Token], value: int, condition: str | None) -> None:
    while (inner := arguments(expression, 0)) and inner[1] == len(expression):  # so as to reach a macro's argument
        expression = expression[1:-1]
    if not condition:
        changes.replace(expression, str(value))
        return
    opening = [*(token.text for token in line_tokens(condition)), "?"]
    written = [token.text for token in expression]
    if written[: len(opening)] == opening and written[len(opening) + 1 :][:1] == [":"]:  # from an earlier sweep
        changes.replace([expression[len(opening)]], str(value))
    elif expression:
        changes.prefix(expression[0], f"{condition} ? {value} : ")


def find_declarations(mentions: list[Mention], name: str) -> list[Declaration]:
    files: dict[Visit, _File] = {}
    found = []
    for mention in mentions:
        if mention.visit not in files and mention.visit.file.is_file():
            files[mention.visit] = _File(mention.visit)
        if file := files.get(mention.visit):
            declared = list(file.declarations(name, mention))
            nearest = min((each.line for each in declared if each.line >= mention.line), default=0)
            found += [declaration for declaration in declared if declaration.line == nearest]
    return found


class _File:
    def __init__(self, visit: Visit) -> None:
        claim(visit.file)
        self._path = Path(os.path.normpath(visit.file))
        self._text = visit.file.read_bytes().decode("utf-8", "surrogateescape")
        self._tokens = file_tokens(self._text, visit.compiled_lines)
        self._ends = [index for index in outermost(self._tokens) if self._tokens[index].text in _ENDS]

    def declarations(self, name: str, mention: Mention) -> Iterator[Declaration]:
        """Those in the statements that touch its line."""
        start = max((end + 1 for end in self._ends if self._tokens[end].line < mention.line), default=0)
        stop = min((end + 1 for end in self._ends if self._tokens[end].line > mention.line), default=len(self._tokens))
        has_macro = _has_launch_bounds(mention.macros)
        nodes = expand(self._tokens[start:stop], mention.macros, _KINDS.keys() - (set() if has_macro else {_BOUNDS}))
        for head in _statements(leaves(nodes)):
            if (position := _name_position(head, name)) is None:
                continue
            first, last = (sum(len(each.space + each.text) for each in self._tokens[:end]) for end in (start, stop))
            explicit = template_arguments(head, position + 1)
            yield Declaration(
                file=self._path,
                text=self._text,
                line=head[position].line,
                is_definition=head[-1].text == "{",
                parameters=_parameters(head[:position]),
                instance=list(map(spelling, explicit[0])) if explicit else [],
                attributes=list(_attributes(head)),
                has_macro=has_macro,
                anchor=_anchor(head, position),
                nodes=nodes,
                before=self._text[:first],
                after=self._text[last:],
            )


def _has_launch_bounds(macros: Macros) -> bool:
    """Portable sources may define it as nothing, or with one parameter."""
    words = {token.text for token in leaves(expand(line_tokens(f"{_BOUNDS}(1, 2)"), macros))}
    return {_SIZE, _WAVES} <= {_KINDS.get(word) for word in words}


def _statements(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    for index in outermost(tokens):
        if tokens[index].text in _ENDS:
            yield tokens[start : index + 1]
            start = index + 1


def _name_position(head: list[Token], name: str) -> int | None:
    if any(token.text.strip("_") == "global" for token in head):
        for index in outermost(head):
            if head[index].text == name:
                explicit = template_arguments(head, index + 1)
                if head[explicit[1] if explicit else index + 1].text in ("(", "["):  # `[[` opens an attribute
                    return index
    return None


def _parameters(head: list[Token]) -> list[list[Token]]:
    parameters: list[list[Token]] = []
    end = 0
    for index in outermost(head):
        if index >= end and head[index].text == "template" and (found := template_arguments(head, index + 1)):
            parameters, end = found
    return [parameter for parameter in parameters if parameter]


def _attributes(head: list[Token]) -> Iterator[_Attribute]:
    words = [token.text for token in head]
    for index, word in enumerate(words):
        if word in _KINDS and (found := arguments(head, index + 1)):
            start, end = index - 2 if words[index - 1] == "::" else index, found[1]
            for opening, closing in ((["__attribute__", "(", "("], [")", ")"]), (["[", "["], ["]", "]"])):
                if words[:start][-len(opening) :] == opening and words[end : end + 2] == closing:
                    start, end = start - len(opening), end + 2
            yield _Attribute(_KINDS[word], found[0], head[index + 2 : found[1]], head[start:end])


def _anchor(head: list[Token], position: int) -> Token:
    """The start of the qualified name, or if a macro writes that, of the declaration where the grammar allows."""
    while position > 1 and head[position - 1].text == "::":
        position -= 2
        if head[position].text == ">":
            openings = (index for index in range(position) if (template_arguments(head, index) or (0, 0))[1] > position)
            position = max(openings, default=1) - 1
    if head[0].text in ("template", "extern", "["):
        return head[position]
    return min(head[position], head[0], key=depth_before)
