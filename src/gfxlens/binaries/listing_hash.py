"""A short hash of each kernel of a listing. Like `code_hash`, it must never change, so it does without the parser."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gfxlens.binaries.code_hash import short_hash

_COMMENT = re.compile(r"(;|//).*")
_NAME = re.compile(r"[A-Za-z_.$][\w.$]*")
_FUNCTION = re.compile(r'\.type "?([^",]+)"? ?, ?[@%]function|\.amdhsa_kernel "?([^"]+)')
_DEFINITION = re.compile(r'\.(?:set|equ) "?([^",]+)|([\w.$]+) ?=')
_LABEL = re.compile(r'"?([^":\s]+)"?:')
_DEBUG_LABEL = re.compile(r"\.L(tmp|func_begin|func_end)\d+:$")
_LOCAL_NAME = re.compile(r"\.L[\w.$]+")
_METADATA = re.compile(r"\.amdgpu_metadata\b(.*?)\.end_amdgpu_metadata", re.DOTALL)
_METADATA_ENTRY = re.compile(r"^ {0,2}- |^amdhsa\.", re.MULTILINE)
_METADATA_SYMBOL = re.compile(r"""\.symbol:\s*['"]?([^'"\s]+)\.kd""")
_DUMPED_LABEL = re.compile(r"(?:[0-9a-f]{8,16} )?<(.+)>:$|[0-9a-f]{16} (\S+):$")
_DUMPED_ADDRESS = re.compile(r"// ?[0-9A-Fa-f]{8,15}:")
_CALL = re.compile(r"s_(swap_?pc|set_?pc|call)_")
_PADDING = ("s_nop 0", "s_code_end")


def listing_hashes(text: str, kernels: Sequence[str], symbols: Sequence[str], triton_lds: int | None) -> list[str]:
    """The hashes of `symbols`, which are among all the `kernels` of the text."""
    parts = _Assembly(text, kernels) if ".amdhsa_kernel" in text else _Dump(text, kernels)
    return [short_hash("\n".join([str(triton_lds), *parts.lines(symbol)]).encode()) for symbol in symbols]


def _bare(line: str) -> str:
    return " ".join(_COMMENT.sub("", line).split())


class _Assembly:
    """A kernel's instructions, descriptor and metadata, and all functions and definitions that they name."""

    def __init__(self, text: str, kernels: Sequence[str]) -> None:
        self._metadata = {
            symbol[1]: " ".join(entry.split())
            for block in _METADATA.findall(text)
            for entry in _METADATA_ENTRY.split(block)
            if (symbol := _METADATA_SYMBOL.search(entry))
        }
        lines = [line for line in map(_bare, _METADATA.sub("", text).split("\n")) if line]
        functions = {found[1] or found[2] for line in lines if (found := _FUNCTION.match(line))}
        self._others = sorted(functions - set(kernels))
        self._target = [line for line in lines if line.startswith(".amdgcn_target")]
        self._parts: dict[str, list[str]] = defaultdict(list)
        function = descriptor = None
        for line in lines:
            label = _LABEL.match(line)
            if label and label[1] in functions:
                function = label[1]
            if line.startswith(".amdhsa_kernel "):
                descriptor = line.partition(" ")[2].strip('"')
            elif line.startswith(".amdhsa_") and descriptor:
                self._parts[descriptor].append(line)
            elif definition := _DEFINITION.match(line):
                self._parts[(definition[1] or definition[2]).strip()].append(line)
            elif function and line.startswith((f".size {function},", f'.size "{function}",')):
                function = None
            elif function and (label or line[0] != ".") and not _DEBUG_LABEL.match(line):
                self._parts[function].append(line)

    def lines(self, kernel: str) -> list[str]:
        metadata = self._metadata.get(kernel) or " ".join(self._metadata.values())
        lines = self._named_from([kernel])
        has_only_direct_calls = ".uses_dynamic_stack: false" in metadata  # as LLVM says it
        if not has_only_direct_calls and any(_CALL.match(line) for line in lines):
            lines = self._named_from([kernel, *self._others])
        numbers: dict[str, int] = {}  # LLVM numbers its labels by the function's position in the file
        code = _LOCAL_NAME.sub(lambda name: f".L{numbers.setdefault(name[0], len(numbers))}", "\n".join(lines))
        return [*self._target, metadata, code]

    def _named_from(self, roots: Iterable[str]) -> list[str]:
        names, lines = list(roots), []
        seen = set(names)
        for name in names:
            lines += (part := self._parts.get(name, []))
            for mentioned in dict.fromkeys(_NAME.findall("\n".join(part))):
                if mentioned in self._parts and mentioned not in seen:
                    seen.add(mentioned)
                    names.append(mentioned)
        return lines


class _Dump:
    """The instructions up to the next kernel. Disassembly does not name callees, so a caller stands for all of it."""

    def __init__(self, text: str, kernels: Sequence[str]) -> None:
        self._all: list[str] = []
        self._parts: dict[str, list[str]] = {kernel: [] for kernel in kernels}
        part: list[str] = []
        for line in text.split("\n"):
            if _DUMPED_ADDRESS.search(line):
                if (instruction := _bare(line)) not in _PADDING:
                    part.append(instruction)
                    self._all.append(instruction)
            elif label := _DUMPED_LABEL.match(line.strip()):
                part = self._parts.get(label[1] or label[2], part)
        self._whole = [short_hash("\n".join(self._all or text.split()).encode())]

    def lines(self, kernel: str) -> list[str]:
        own = self._parts[kernel]
        return own + self._whole if not own or any(_CALL.match(line) for line in own) else own
