"""Triton's code objects, and the JSON beside each. That alone has the LDS size: the binary says 0."""

import codecs
from collections.abc import Callable, Sequence

import msgspec

from gfxlens.binaries.metadata import Count, KernelMetadata
from gfxlens.errors import InputError

MAX_SIDECAR_BYTES = 1 << 20


class TritonMetadata(msgspec.Struct):
    triton_version: str | None = None
    shared: Count | None = None


class _Argument(msgspec.Struct, rename=lambda name: f".{name}"):
    value_kind: str = ""
    name: str | None = None


class _Signature(msgspec.Struct, rename=lambda name: f".{name}"):
    args: list[_Argument] = []


class Signatures(msgspec.Struct):
    """The part of the metadata that `looks_like_triton` needs."""

    kernels: list[_Signature] = msgspec.field(name="amdhsa.kernels", default_factory=list)


def looks_like_triton(
    kernels: Sequence[KernelMetadata], comments: Sequence[str], read_signatures: Callable[[], Sequence[Signatures]]
) -> bool:
    """For code without the debug information that names Triton. `comments` name the tools that built it.

    Triton has LLVM compile one kernel, without clang, with a plain name, no static LDS and no required size. Its
    arguments have no names, and end in a pointer to scratch memory that Triton adds.
    """
    if len(kernels) != 1 or any("clang" in comment for comment in comments):
        return False
    (kernel,) = kernels
    is_hand_written = kernel.vgpr_spill_count is None
    is_from_source = kernel.language or kernel.symbol.startswith("_Z")
    if is_hand_written or is_from_source or kernel.group_segment_fixed_size or kernel.reqd_workgroup_size:
        return False
    every = (argument for note in read_signatures() for signature in note.kernels for argument in signature.args)
    arguments = [argument for argument in every if not argument.value_kind.startswith("hidden_")]
    ends_in_pointer = bool(arguments) and arguments[-1].value_kind == "global_buffer"
    return ends_in_pointer and not any(argument.name for argument in arguments)


def compiler_name(metadata: TritonMetadata) -> str:
    return f"Triton {metadata.triton_version}" if metadata.triton_version else "Triton"


def sidecar_name(name: str) -> str | None:
    stem, _, suffix = name.rpartition(".")
    return f"{stem}.json" if suffix in ("hsaco", "amdgcn") else None


def read_sidecar(content: bytes | None, source: str) -> TritonMetadata:
    if content is None:
        return TritonMetadata()
    try:
        return msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=TritonMetadata)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(source, f"the Triton JSON beside it cannot be read: {error}") from error
