"""LLVM 22's disassembler through its C interface, which answers the millions of probes far sooner than llvm-mc."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from gfxlens.isa.decoder.boundaries import MAX_WORDS

_LLVM = "libLLVM.so.22.1"
_TEXT_BYTES = 1024


@cache
def _library() -> ctypes.CDLL:
    """guard.c, through which LLVM's own functions are found too."""
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("guard.c"), Path(folder, "guard.so")
        subprocess.run(["clang-22", "-O1", "-shared", "-fPIC", source, f"-l:{_LLVM}", "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        getattr(library, f"LLVMInitializeAMDGPU{part}")()
    library.LLVMCreateDisasmCPUFeatures.restype = ctypes.c_void_p
    return library


class Disassembler:
    def __init__(self, processor: str, wave_size: int) -> None:
        features = f"+wavefrontsize{wave_size}".encode()
        create = _library().LLVMCreateDisasmCPUFeatures
        self._context = ctypes.c_void_p(create(b"amdgcn-amd-amdhsa", processor.encode(), features, None, 0, None, None))
        self._disassemble = _library().disassemble
        self._text = ctypes.create_string_buffer(_TEXT_BYTES)

    def read(self, instruction: int) -> tuple[str, int]:
        """The text and the length in words, which is 0 if LLVM rejects the instruction."""
        data = instruction.to_bytes(4 * MAX_WORDS + 8, "little")
        size_bytes = self._disassemble(self._context, data, len(data), self._text, _TEXT_BYTES)
        return (self._text.value.decode().partition(";")[0].strip(), size_bytes // 4) if size_bytes else ("", 0)
