"""Kernels from text: compiler assembly, Triton's `.amdgcn` and the output of llvm-objdump."""

import io
import operator
import re
from bisect import bisect_left
from functools import partial, reduce
from typing import TypeVar

import msgspec
from msgspec import Struct

from gfxlens.binaries.blob import Blob
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.metadata import HOSTCALL_BUFFER, KernelMetadata, Metadata, Signatures, hostcall_users
from gfxlens.binaries.names import demangle
from gfxlens.binaries.resources import FP32_DENORMAL_SHIFT, WAVE32, unnamed_kernels
from gfxlens.binaries.triton import TritonMetadata, compiler_name, looks_like_triton, read_sidecar
from gfxlens.errors import InputError
from gfxlens.hardware.occupancy import Occupancy
from gfxlens.hardware.target_id import parse_target_id
from gfxlens.hardware.targets import MAX_WORKGROUP_SIZE, TARGETS, AgprFile, Target
from gfxlens.isa.expressions import Functions, Symbols
from gfxlens.isa.listing import Listing, parse_listing
from gfxlens.isa.listing_marks import DUMP_HEADER, UTF16_MARKS

_PROCESSOR = re.compile(r"gfx\d+(?:-\d+)?-generic|gfx\d{1,2}[0-9a-f]{2}")
_WAVE64_MASK = re.compile(r"s_\w+_b64 .*\b(exec|vcc)\b")
_WGP_MODE = 1 << 29
T = TypeVar("T")


class ListedKernels(Struct):
    kernels: list[Kernel]
    listing: Listing
    target: str
    compiler: str | None
    metadata: object
    """The YAML document, if there is one."""


def listing_text(blob: Blob) -> str:
    if bytes(blob.data[:2]) in UTF16_MARKS:
        raise blob.error("this listing is UTF-16 text, as PowerShell's `>` writes: save it as UTF-8")
    return io.TextIOWrapper(io.BytesIO(blob.data), encoding="utf-8-sig", errors="replace").read()


def read_listing(text: str, source: str, sidecar: bytes | None, target: str | None) -> ListedKernels:
    """`target` counts only for text that does not state its own."""
    listing = parse_listing(text)
    directives = listing.directives
    if directives.macro:
        raise InputError(source, f"uses {directives.macro}, which only an assembler can expand: give the code object")
    header = DUMP_HEADER.search(text) if listing.has_addresses else None
    named = _PROCESSOR.findall(header[1]) if header else []
    stated = listing.target or target or (named[-1] if named else None)
    if stated is None:
        raise InputError(source, "this listing does not say which GPU it is for: give --target, such as gfx942")
    target_id = parse_target_id(stated, lenient=True)
    built_for = str(target_id), target_id.processor
    triton = read_sidecar(sidecar, source)
    document = None
    if directives.descriptors or directives.metadata:
        document = _load_metadata(directives.metadata, source)
        kernels = _declared_kernels(listing, document, source, built_for, triton)
    elif listing.target and any(line.mnemonic == "s_endpgm" for line in listing.lines):
        raise InputError(source, "cut off: a kernel has no .amdhsa_kernel block")
    else:
        kernels = dumped_kernels(listing, source, built_for)
    compiler = next(iter(directives.compilers), None)  # device libraries come after the user's code
    if triton.triton_version or (compiler is None and any(kernel.producer == "triton" for kernel in kernels)):
        compiler = compiler_name(triton)
    return ListedKernels(kernels, listing, str(target_id), compiler, document)


def _load_metadata(lines: list[str], source: str) -> object:
    import yaml

    if not lines:
        raise InputError(source, "cut off or incomplete: there is no .amdgpu_metadata block")
    try:
        # The base loader leaves all values as text, and accepts the `!str` that LLVM puts before a name such as `y`.
        return yaml.load("\n".join(lines).expandtabs(), yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        # PyYAML passes on what `chr` raises for an escape beyond Unicode.
        raise _corrupt_metadata(source, error) from error


def _read_metadata(document: object, source: str, part: type[T]) -> T:
    try:
        return msgspec.convert(document, part, strict=False)
    except (ValueError, OverflowError, msgspec.ValidationError, RecursionError) as error:
        raise _corrupt_metadata(source, error) from error


def _corrupt_metadata(source: str, error: Exception) -> InputError:
    return InputError(source, f"cut off or corrupt kernel metadata: {' '.join(str(error).split())}")


def _declared_kernels(
    listing: Listing, document: object, source: str, built_for: tuple[str, str], triton: TritonMetadata
) -> list[Kernel]:
    directives, constants = listing.directives, TARGETS.get(built_for[1])
    symbols = _symbols(directives.definitions, constants)
    version = symbols.value(directives.code_object_version or "")
    described = _read_metadata(document, source, Metadata).kernels
    listed = {metadata.symbol.removesuffix(".kd"): metadata for metadata in described}
    has_triton_form = looks_like_triton(
        described, directives.compilers, lambda: [_read_metadata(document, source, Signatures)]
    )
    if missing := directives.descriptors.keys() - listed.keys():
        raise InputError(source, f"cut off or incomplete: the kernel {min(missing)} has no metadata")
    mentions_hostcall = any(HOSTCALL_BUFFER in line for line in directives.metadata)
    with_hostcall = hostcall_users([_read_metadata(document, source, Signatures)] if mentions_hostcall else [])
    kernels = []
    for symbol, metadata in listed.items():
        if symbol not in directives.descriptors or symbol not in listing.functions:
            raise InputError(source, f"cut off or incomplete: the kernel {symbol} has no code or no descriptor")
        fields = {name: symbols.value(expression) for name, expression in directives.descriptors[symbol].items()}
        descriptor = _descriptor(fields, metadata, constants, built_for[0]) if constants else (0, 0)
        is_triton = (
            triton.shared is not None or has_triton_form or (metadata.language is None and directives.names_triton)
        )
        [kernel] = unnamed_kernels((*built_for, version), [descriptor], [metadata], is_triton, triton.shared)
        kernel.symbol, kernel.name, kernel.source = symbol, demangle(symbol), source
        kernel.needs_hostcall, kernel.configuration = metadata.symbol in with_hostcall, triton.configuration
        kernels.append(kernel)
    return kernels


def _symbols(definitions: dict[str, str], target: Target | None) -> Symbols:
    """With the functions of LLVM's `AMDGPUMCExpr.cpp`."""
    is_unified = target is not None and target.agpr_file is AgprFile.UNIFIED

    def total_vgprs(agprs: int, vgprs: int) -> int:
        return (vgprs + 3 & ~3) + agprs if is_unified and agprs else max(agprs, vgprs)

    functions: Functions = {
        "max": lambda *values: max(values),
        "or": lambda *values: reduce(operator.or_, values),
        "totalnumvgprs": total_vgprs,
        "extrasgprs": partial(_extra_sgprs, target),
    }
    return Symbols(definitions, functions)


def _extra_sgprs(target: Target | None, vcc: object, flat_scratch: object, xnack: object) -> int:
    """The special registers that lie above the numbered ones (LLVM's `getNumExtraSGPRs`)."""
    if target and target.sgprs_limit_waves:
        if flat_scratch or target.architecture in ("CDNA3", "CDNA4"):
            return 6
        if xnack:
            return 4
    return 2 if vcc else 0


def _descriptor(
    fields: dict[str, int | None], metadata: KernelMetadata, target: Target, target_id: str
) -> tuple[int, int]:
    """COMPUTE_PGM_RSRC1 and the code properties, as the assembler would write them."""
    is_wave32 = bool(target.wave32 and fields.get("wavefront_size32", metadata.wavefront_size == 32))
    file = target.register_file(32 if is_wave32 else 64) or target.wave32
    vgprs, numbered_sgprs = fields.get("next_free_vgpr") or metadata.vgpr_count, fields.get("next_free_sgpr")
    has_xnack = target.generation == 9 and "xnack-" not in target_id
    reserved = (("vcc", True), ("flat_scratch", True), ("xnack_mask", has_xnack))
    extra_sgprs = _extra_sgprs(target, *(fields.get(f"reserve_{name}", default) for name, default in reserved))
    sgprs = metadata.sgpr_count if numbered_sgprs is None else numbered_sgprs + extra_sgprs
    rsrc1 = max(vgprs - 1, 0) // file.descriptor_granule & 63 if file else 0
    rsrc1 |= (max(sgprs - 1, 0) // 8 & 15) << 6
    rsrc1 |= ((fields.get("float_denorm_mode_32") or 0) & 3) << FP32_DENORMAL_SHIFT
    return rsrc1 | (_WGP_MODE if fields.get("workgroup_processor_mode", True) else 0), WAVE32 if is_wave32 else 0


def dumped_kernels(listing: Listing, source: str, built_for: tuple[str, str]) -> list[Kernel]:
    """Disassembly shows no resources. A function is a kernel if it can end the wave."""
    lines, constants = listing.lines, TARGETS.get(built_for[1])
    if lines and not listing.functions:
        raise InputError(source, "this listing names no function: keep the `<name>:` line above the instructions")
    rows = [bisect_left(lines, address, key=lambda line: line.address) for address in listing.functions.values()]
    kernels = []
    for symbol, start, stop in zip(listing.functions, rows, [*rows[1:], len(lines)], strict=False):
        body = lines[start:stop]
        if not any(line.mnemonic == "s_endpgm" for line in body):
            continue
        wave_size = constants.default_wave_size if constants else 64
        if any(_WAVE64_MASK.match(line.text) for line in body):
            wave_size = 64
        kernels.append(
            Kernel(
                symbol=symbol,
                name=demangle(symbol),
                target=built_for[0],
                processor=built_for[1],
                source=source,
                wave_size=wave_size,
                total_vgprs=None,
                agprs=None,
                allocated_vgprs=None,
                sgprs=None,
                allocated_sgprs=None,
                lds_bytes=None,
                static_lds_bytes=None,
                scratch_bytes=None,
                vgpr_spills=None,
                sgpr_spills=None,
                uses_dynamic_stack=None,
                max_workgroup_size=None,
                required_workgroup_size=None,
                cu_mode=not (constants and constants.has_wgp),
                code_bytes=None,
                code_object_version=None,
                producer="listing",
                occupancy=Occupancy(workgroup_size=MAX_WORKGROUP_SIZE),
            )
        )
    return kernels
