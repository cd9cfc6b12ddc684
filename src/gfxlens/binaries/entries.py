"""A kernel's `Entry`, from its descriptor or its directives (LLVM's AMDGPUUsage, "Initial Kernel Execution State")."""

import struct
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Raw, Struct, field

from gfxlens.binaries.code_object import CodeObject
from gfxlens.binaries.interface import Argument
from gfxlens.binaries.metadata import decode_notes
from gfxlens.hardware.targets import Target
from gfxlens.isa.code import FIRST_TTMP
from gfxlens.isa.entry import Entry, KernelArgument
from gfxlens.isa.expressions import Symbols
from gfxlens.isa.listing import Listing

Fields = Mapping[str, int]
"""A descriptor's fields, named as the assembler's directives are after `.amdhsa_`."""

_DESCRIPTOR = struct.Struct("<52xIHH4x")  # COMPUTE_PGM_RSRC2, the code properties and the preload field
# How many SGPRs each takes. They are set up in this order, which is also that of their bits in the code properties.
_USER_SGPRS = {
    "user_sgpr_private_segment_buffer": 4,
    "user_sgpr_dispatch_ptr": 2,
    "user_sgpr_queue_ptr": 2,
    "user_sgpr_kernarg_segment_ptr": 2,
    "user_sgpr_dispatch_id": 2,
    "user_sgpr_flat_scratch_init": 2,
    "user_sgpr_private_segment_size": 1,
}
_WORKGROUP_IDS = [f"system_sgpr_workgroup_id_{axis}" for axis in "xyz"]
_ARCHITECTED_IDS = (FIRST_TTMP + 9, FIRST_TTMP + 7, FIRST_TTMP + 7)
_USER_SGPR_COUNT, _WORKITEM_ID = "user_sgpr_count", "system_vgpr_workitem_id"
_PRELOAD_LENGTH, _PRELOAD_OFFSET = "user_sgpr_kernarg_preload_length", "user_sgpr_kernarg_preload_offset"
_FIELDS = {*_USER_SGPRS, *_WORKGROUP_IDS, _USER_SGPR_COUNT, _WORKITEM_ID, _PRELOAD_LENGTH, _PRELOAD_OFFSET}
_PROLOGUE_BYTES = 256
_PROLOGUE_ENDS = ("s_branch", "s_trap", "s_endpgm", "s_nop")


class _EncodedKernel(Struct, rename=lambda name: f".{name}", gc=False):
    symbol: str = ""
    args: Raw = Raw()


class _Note(Struct):
    kernels: list[_EncodedKernel] = field(name="amdhsa.kernels", default_factory=list)


class _ListedKernel(Struct, rename=lambda name: f".{name}"):
    symbol: str = ""
    args: object = None


class _Document(Struct):
    kernels: list[_ListedKernel] = field(name="amdhsa.kernels", default_factory=list)


class ObjectEntries:
    def __init__(self, code_object: CodeObject) -> None:
        self._object = code_object
        notes = decode_notes(code_object.elf, msgspec.msgpack.Decoder(_Note))
        self._kernels = {kernel.symbol.removesuffix(".kd"): kernel for note in notes for kernel in note.kernels}

    def entry(self, symbol: str) -> Entry | None:
        target, kernel = self._object.constants, self._kernels.get(symbol)
        descriptor = self._object.exported.get(kernel.symbol) if kernel else None
        if target is None or kernel is None or descriptor is None:
            return None
        [words] = self._object.elf.at_symbols([descriptor], _DESCRIPTOR, "a descriptor")
        return _decoded_entry(target, words, bytes(kernel.args))


@lru_cache(maxsize=1 << 10)  # the instances of a template mostly share one
def _decoded_entry(target: Target, words: tuple[int, int, int], encoded_arguments: bytes) -> Entry:
    rsrc2, properties, preload = words
    fields = {name: properties >> bit & 1 for bit, name in enumerate(_USER_SGPRS)}
    fields |= {name: rsrc2 >> bit & 1 for bit, name in enumerate(_WORKGROUP_IDS, 7)}
    fields |= {_USER_SGPR_COUNT: rsrc2 >> 1 & 31, _WORKITEM_ID: rsrc2 >> 11 & 3}
    fields |= {_PRELOAD_LENGTH: preload & 127, _PRELOAD_OFFSET: preload >> 7}
    arguments = []
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # the registers are known without them
        arguments = msgspec.msgpack.decode(encoded_arguments, type=list[Argument])
    return _entry(target, fields, arguments, _PROLOGUE_BYTES if _skips_prologue(target, fields) else 0)


class ListedEntries:
    def __init__(self, listing: Listing, metadata: object, target: Target | None) -> None:
        """`metadata` is the listing's YAML document, if it has one."""
        self._listing, self._target = listing, target
        self._symbols = Symbols(listing.directives.definitions)
        kernels = msgspec.convert(metadata or {}, _Document).kernels
        self._arguments = {kernel.symbol.removesuffix(".kd"): kernel.args for kernel in kernels}

    def entry(self, symbol: str) -> Entry | None:
        directives = self._listing.directives.descriptors.get(symbol)
        if self._target is None or directives is None:
            return None
        fields = {_WORKGROUP_IDS[0]: 1}  # the only one that the assembler enables by default
        for name in _FIELDS & directives.keys():
            if (value := self._symbols.value(directives[name])) is None:
                return None
            fields[name] = value
        offset_bytes = self._after_prologue(symbol) if _skips_prologue(self._target, fields) else 0
        arguments = []
        with suppress(msgspec.ValidationError):
            arguments = msgspec.convert(self._arguments.get(symbol), list[Argument], strict=False)
        return None if offset_bytes is None else _entry(self._target, fields, arguments, offset_bytes)

    def _after_prologue(self, symbol: str) -> int | None:
        """Text has no sizes, so the prologue is known by its form: scalar code, a jump or a trap, and then padding."""
        lines, start = self._listing.lines, self._listing.functions[symbol]
        first = bisect_left(lines, start, key=lambda line: line.address)
        has_ended, destination = False, None
        for row, line in enumerate(lines[first : first + _PROLOGUE_BYTES // 4 + 1], first):
            is_full = row - first == _PROLOGUE_BYTES // 4
            if has_ended and (line.mnemonic != "s_nop" or line.address == destination or is_full):
                return line.address - start
            if not line.mnemonic.startswith("s_"):
                break
            if not has_ended and line.mnemonic in _PROLOGUE_ENDS:
                has_ended, destination = True, self._listing.destinations.get(row)
        return None


def _skips_prologue(target: Target, fields: Fields) -> bool:
    """The prologue serves firmware that cannot preload, which gfx125x never had (LLVM's `GCNSubtarget.h`)."""
    return bool(fields.get(_PRELOAD_LENGTH)) and target.generation < 12


def _entry(target: Target, fields: Fields, arguments: list[Argument], start_offset_bytes: int) -> Entry:
    user_sgprs, next_sgpr = {}, 0
    for name, sgprs in _USER_SGPRS.items():
        if fields.get(name):
            user_sgprs[name] = next_sgpr
            next_sgpr += sgprs
    preloaded_dwords = fields.get(_PRELOAD_LENGTH, 0)
    # The stated count may be higher than what is enabled: LLVM pads it on gfx11, to avoid a hardware bug.
    system_sgpr = fields.get(_USER_SGPR_COUNT, next_sgpr + preloaded_dwords)
    enabled = [name for name in _WORKGROUP_IDS if fields.get(name)]
    x, y, z = (
        None if name not in enabled else ttmp if target.generation >= 12 else system_sgpr + enabled.index(name)
        for name, ttmp in zip(_WORKGROUP_IDS, _ARCHITECTED_IDS, strict=True)
    )
    return Entry(
        dispatch_sgpr=user_sgprs.get("user_sgpr_dispatch_ptr"),
        kernarg_sgpr=user_sgprs.get("user_sgpr_kernarg_segment_ptr"),
        preloaded_sgpr=next_sgpr if preloaded_dwords else None,
        preloaded_offset_bytes=4 * fields.get(_PRELOAD_OFFSET, 0),
        preloaded_dwords=preloaded_dwords,
        start_offset_bytes=start_offset_bytes,
        workgroup_id_registers=(x, y, z),
        workitem_dimensions=min(fields.get(_WORKITEM_ID, 0) + 1, 3),
        has_packed_ids=target.has_packed_ids,
        arguments=tuple(KernelArgument(given.offset_bytes, given.size_bytes, given.kind) for given in arguments),
    )
