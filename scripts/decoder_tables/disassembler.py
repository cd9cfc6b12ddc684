"""LLVM 22's disassembler through its C interface, which answers the millions of probes far sooner than llvm-mc."""

import ctypes
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from gfxlens.hardware.targets import Target
from gfxlens.isa.decoder.boundaries import MAX_WORDS
from gfxlens.isa.decoder.syntax import ILLEGAL

_LLVM = "libLLVM.so.22.1"
_TEXT_BYTES = 1024
_WRONG_CLASS = re.compile(r"/\*Invalid register.*?\*/")
_OTHER_COMMENT = re.compile(r"/\*.*?\*/")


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


class Llvm:
    """Reads instructions as llvm-objdump does with these features."""

    def __init__(self, processor: str, features: str) -> None:
        create, triple = _library().LLVMCreateDisasmCPUFeatures, b"amdgcn-amd-amdhsa"
        self._context = ctypes.c_void_p(create(triple, processor.encode(), features.encode(), None, 0, None, None))
        self._disassemble = _library().disassemble
        self._text = ctypes.create_string_buffer(_TEXT_BYTES)

    def read(self, instruction: int) -> tuple[str, int]:
        """The text and the length in words, which is 0 if LLVM rejects the instruction."""
        data = instruction.to_bytes(4 * MAX_WORDS + 8, "little")
        size_bytes = self._disassemble(self._context, data, len(data), self._text, _TEXT_BYTES)
        return (self._text.value.decode().partition(";")[0].strip(), size_bytes // 4) if size_bytes else ("", 0)


class Disassembler:
    """LLVM's reading, without its comments, and with the register halves that it drops or rejects from gfx12 on."""

    def __init__(self, target: Target, wave_size: int) -> None:
        features = f"+wavefrontsize{wave_size}"
        self._usual = Llvm(target.name, features)
        self._with_halves = Llvm(target.name, f"{features},+real-true16") if target.generation >= 12 else None

    def read(self, instruction: int) -> tuple[str, int]:
        text, words = self._usual.read(instruction)
        if self._with_halves and (not text or (text[0] == "v" and "16" in text.partition(" ")[0])):
            halved, halved_words = self._with_halves.read(instruction)
            if not text or ("op_sel" not in text and (".h" in halved or "op_sel" in halved)):
                text, words = halved, halved_words
        return _OTHER_COMMENT.sub(ILLEGAL, _WRONG_CLASS.sub("", text)) if "/*" in text else text, words
