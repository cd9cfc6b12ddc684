"""File formats that hold code objects. Each module tells its format from the first bytes, and lists its entries."""

from collections.abc import Iterator
from typing import Protocol

from gfxlens.binaries import elf
from gfxlens.binaries.blob import Blob, Skipped
from gfxlens.binaries.containers import archive, bundle, coff, host_elf, kpack, offload_binary, zip_file


class Container(Protocol):
    def recognises(self, head: bytes) -> bool: ...
    def entries(self, blob: Blob) -> Iterator[Blob | Skipped]: ...


def is_binary(head: bytes) -> bool:
    """Whether a file that starts like this can hold machine code for a GPU."""
    return elf.is_code_object(head) or any(container.recognises(head) for container in CONTAINERS)


CONTAINERS: tuple[Container, ...] = (host_elf, bundle, offload_binary, archive, zip_file.Zip(is_binary), kpack, coff)
