"""Looks for a file that a crash or a full disk has ruined, to tell lost kernels from removed ones.

The readers refuse what cannot be valid. What is left can also be a placeholder or an odd but harmless file, so it
counts only when kernels are missing.
"""

import hashlib
import io
import os
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gfxlens.binaries import elf
from gfxlens.binaries.blob import HEAD_BYTES, MAX_NESTING, Blob, Place
from gfxlens.binaries.code_object import CodeObject, unsupported_reason
from gfxlens.binaries.containers import CONTAINERS, bundle
from gfxlens.errors import InputError
from gfxlens.files.finding import InputFile
from gfxlens.inputs import names
from gfxlens.inputs.sources import Sources
from gfxlens.wording import count

_ARCHIVE, _ZIP, _COMPRESSED = b"!<arch>\n", b"PK\x03\x04", b"CCOB"
_MAGICS = (
    elf.ELF64_LITTLE,
    bundle.MAGIC,
    _COMPRESSED,
    b"\x10\xff\x10\xad",
    _ARCHIVE,
    _ZIP,
    b"KPAK",
    b"MZ",
    b"\x64\x86",
)
_FATBIN = ".hip_fatbin"
_CHECKSUM_OFFSETS = {1: 12, 2: 16, 3: 24}  # by version, in Clang's "Offload Bundler" document
_SHT_RELA = 4
_WRAPPER_WORDS = 3  # a magic number and a version, the bundle's address, and one unused


def refuse_ruins(sources: Sources, removed_kernels: int) -> None:
    """Raises InputError for the first file that looks ruined, if any kernels were removed."""
    if not removed_kernels:
        return
    try:
        for source in sources.with_role("other"):
            if _may_be_binary(source.file) and (cause := _ruined_start(source.file.head)):
                raise InputError(source.name, cause)
        for source in sources.with_role("binary"):
            _examine(Blob.from_file(source.file.path, Place(source.name, source.name, source.name)), 0)
    except InputError as error:
        missing = f"{count(removed_kernels, 'kernel')} went missing"
        raise InputError(error.source, f"{error.cause}, and {missing}. Rebuild it, or delete it") from error


def _may_be_binary(file: InputFile) -> bool:
    """Build systems leave empty stamp files, which are not executable."""
    if names.is_binary_name(file.path) or names.is_listing_name(file.path):
        return True
    return not file.path.suffix and (len(file.head) >= HEAD_BYTES or os.access(file.path, os.X_OK))


def _ruined_start(head: bytes) -> str | None:
    if not head:
        return "the file is empty"
    for magic in _MAGICS:
        if not head.startswith(magic) and all(byte in (0, wanted) for byte, wanted in zip(head, magic, strict=False)):
            return "its start is cut off or zero-filled"
    return None


def _examine(blob: Blob, depth: int) -> None:
    head = bytes(blob.data[:HEAD_BYTES])
    if cause := _ruined_start(head) or next(_damage(blob, head), None):
        raise blob.error(cause)
    container = next((container for container in CONTAINERS if container.recognises(head)), None)
    if container and depth < MAX_NESTING:
        for entry in container.entries(blob):
            if isinstance(entry, Blob):
                _examine(entry, depth + 1)
    blob.release()


def _damage(blob: Blob, head: bytes) -> Iterator[str]:
    if head.startswith(elf.ELF64_LITTLE):
        file = elf.Elf(blob)
        yield from _elf_damage(file, head)
        yield from _code_object_damage(file, head) if elf.is_code_object(head) else _fatbin_damage(file)
    elif bundle.recognises(head):
        yield from _bundle_damage(blob)
    elif head.startswith(_ARCHIVE):
        yield from _archive_damage(blob)
    elif head.startswith(_ZIP):
        yield from _zip_damage(blob)


def _elf_damage(file: elf.Elf, head: bytes) -> Iterator[str]:
    if head[18:20] == b"\0\0" or not file.sections:
        yield "its ELF header is zero-filled, or it has no section table"
    for section in file.sections[1:]:
        if not section.type or (section.name != _FATBIN and _FATBIN.startswith(section.name)):
            yield "its section table is partly zero-filled"


def _code_object_damage(file: elf.Elf, head: bytes) -> Iterator[str]:
    program = CodeObject(file.blob)
    descriptors = sum(name.endswith(".kd") for name in program.exported)
    if descriptors and (unsupported_reason(head) or not file.flags & 0xFF):
        yield "its ELF header is partly zero-filled"
    elif descriptors > len(program.metadata.kernels):
        yield "it has kernels that its metadata does not describe"
    for section in file.sections:
        if section.type == elf.SHT_DYNSYM and len(_table(file, section, 3)) > len(program.exported):
            yield "its symbols are partly zero-filled"


def _fatbin_damage(host: elf.Elf) -> Iterator[str]:
    """Each translation unit registers its bundle through a wrapper, which holds the bundle's address."""
    fatbin, wrappers = host.named(_FATBIN), host.named(".hipFatBinSegment")
    if not fatbin or fatbin.type == elf.SHT_NOBITS or host.named(".rocm_kpack_ref"):
        return
    addresses = {fatbin.address}
    if wrappers and host.type != elf.ET_REL:
        magics, pointers, _ = _table(host, wrappers, _WRAPPER_WORDS).T
        if not magics.all():
            yield "its list of bundles is zero-filled"
        addresses.update(pointers.tolist())
        for section in host.sections:
            if section.type == _SHT_RELA:
                places, _, addends = _table(host, section, 3).T
                addresses.update(addends[places - np.uint64(wrappers.address) < wrappers.size_bytes].tolist())
        addresses.discard(0)
    content = host.content(fatbin)
    for offset in sorted(address - fatbin.address for address in addresses):
        if not content.view(offset, 1, "a bundle")[0]:
            yield f"its {_FATBIN} section is zero-filled"
        else:
            yield from _bundle_damage(content.part(offset, len(content) - offset, "a bundle"))


def _table(file: elf.Elf, section: elf.Section, columns: int) -> np.ndarray:
    content = file.content(section).data
    return np.frombuffer(content, "<u8", len(content) // (8 * columns) * columns).reshape(-1, columns)


def _bundle_damage(blob: Blob) -> Iterator[str]:
    if bytes(blob.data[:4]) == _COMPRESSED:
        yield from _compressed_damage(blob)
    elif blob.data[: len(bundle.MAGIC)] == bundle.MAGIC:
        yield from _table_damage(blob)


def _compressed_damage(blob: Blob) -> Iterator[str]:
    """Clang's zstd frames have no checksum, but its header has the start of the MD5 of the unpacked bundle."""
    (version,) = blob.fields("<4xH", 0, "the compressed bundle's header")
    entry = next(bundle.entries(blob), None)
    if entry is None:
        yield "a compressed bundle has no code"
    elif version in _CHECKSUM_OFFSETS:
        stated = bytes(blob.view(_CHECKSUM_OFFSETS[version], 8, "the compressed bundle's header"))
        if not hashlib.md5(entry.data.obj, usedforsecurity=False).digest().startswith(stated):
            yield "a compressed bundle does not match its checksum"


def _table_damage(blob: Blob) -> Iterator[str]:
    (number,) = blob.fields("<24xQ", 0, "the bundle's header")
    position, device_entries = 32, []
    for _ in range(number):
        length, id_bytes = blob.fields("<8xQQ", position, "the bundle's table")
        if bytes(blob.view(position + 24, id_bytes, "a bundle entry's name"))[:5] != b"host-":
            device_entries.append((length, id_bytes))
        position += 24 + id_bytes
    if not device_entries or not all(map(all, device_entries)):
        yield "the table of a bundle is zero-filled"


def _archive_damage(blob: Blob) -> Iterator[str]:
    """An archive that ends after any member is well formed, but its index of symbols still names the others."""
    if len(blob) == len(_ARCHIVE):
        yield "the archive has no members"
    elif bytes(blob.data[8:10]) == b"/ ":
        (symbols,) = blob.fields(">I", 68, "the archive's index")
        offsets = struct.iter_unpack(">I", blob.view(72, 4 * symbols, "the archive's index"))
        if any(offset >= len(blob) for (offset,) in offsets):
            yield "the archive is cut off"


def _zip_damage(blob: Blob) -> Iterator[str]:
    """The reader unpacks only the members that start like a binary."""
    is_whole_file = blob.mapped and blob.mapped[1] == 0
    with zipfile.ZipFile(blob.mapped[0].path if blob.mapped and is_whole_file else io.BytesIO(blob.data)) as archive:
        for member in archive.infolist():
            if not member.filename.endswith("/") and names.is_binary_name(Path(member.filename)):
                with archive.open(member) as stream:
                    if _ruined_start(stream.read(HEAD_BYTES)):
                        yield f"its member {member.filename} is empty, cut off or zero-filled"
