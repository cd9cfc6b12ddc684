"""One variant of one opcode, as something to put questions to."""

from collections.abc import Sequence

from gfxlens.isa.decoder.boundaries import DPP8, SDWA
from gfxlens.isa.decoder.encodings import Encoding
from gfxlens.isa.decoder.syntax import NAME_MARKS
from scripts.decoder_tables.disassembler import Disassembler
from scripts.decoder_tables.tokens import Tokens, split
from scripts.decoder_tables.variants import Variant, crashes_llvm

LITERAL_MARK = 0x2ABCDEF1_12345678
"""What follows a probe, unless the question is about the literal."""
# By format, the first bits of the fields that can hold a VGPR, an SGPR or a constant.
_VECTOR_SOURCES = {
    **dict.fromkeys(("VOP1", "VOP2", "VOPC"), (0,)),
    **dict.fromkeys(("VOP3", "VOP3P", "VINTERP"), (32, 41, 50)),
    **dict.fromkeys(("VOPD", "VOPD3"), (0, 32)),
    "SCALED": (32, 41, 96, 105, 114),
}
_SUFFIXES = ("", "_e32", "_e64", "_dpp", "_e64_dpp", "_sdwa")
_WHOLE_RESULT = 6 << 40  # the only dst_sel of an SDWA instruction with a 64-bit result


class Subject:
    def __init__(
        self, llvm: Disassembler, encoding: Encoding, mnemonic: str, variant: Variant, earlier: Sequence[Variant]
    ) -> None:
        self.encoding, self.variant = encoding, variant
        self.words = encoding.words + variant.added_words
        self.base = 0
        """A legal instruction, which the probes differ from."""
        self._llvm, self._earlier = llvm, [(other.mask, other.value) for other in earlier]
        self._names = list(zip(mnemonic.split(" :: "), NAME_MARKS, strict=False))
        self._head = ""
        fixed = variant.mask | sum(1 << bit for bit in encoding.opcode_bits)
        for prefix, end in ((encoding.prefix, 32), (encoding.third_word_prefix, 96)):
            fixed |= (1 << len(prefix)) - 1 << end - len(prefix)
        self.free_bits = [bit for bit in range(32 * self.words) if not fixed >> bit & 1]
        self.vector_sources = [bit for bit in _VECTOR_SOURCES.get(encoding.name, ()) if bit in self.free_bits]

    def find_base(self, candidates: Sequence[int]) -> bool:
        if self.variant.extension == SDWA:
            candidates = [*candidates, *(candidate | _WHOLE_RESULT for candidate in candidates)]
        elif self.variant.extension in DPP8:  # LLVM misprints lane selects whose number is an inline constant's code
            candidates = [candidate | 1 << 32 * self.words - 1 for candidate in candidates]
        for candidate in candidates:
            self.base = candidate & ~self.variant.mask | self.variant.value
            text, words = self.read(self.base)
            head = text.partition(" ")[0]
            if words >= self.words and head.removeprefix(NAME_MARKS[0]) in _SUFFIXES:
                self._head = head
                return True
        return False

    def read(self, instruction: int, literal: int = LITERAL_MARK) -> tuple[str, int]:
        """The text with marks for the mnemonics, and the length in words. Nothing if it is not this variant."""
        for mask, value in self._earlier:
            if instruction & mask == value:
                return "", 0
        if self.variant.extension == SDWA and crashes_llvm(instruction, self.encoding):
            return "", 0
        text, words = self._llvm.read(instruction | literal << 32 * self.words)
        for name, mark in self._names:
            text = text.replace(name, mark, 1)
        return (text, words) if text.startswith(self._head) else ("", 0)

    def split(self, text: str) -> Tokens:
        return split(text, is_one_piece=self.encoding.name == "SOPP") if text else {}

    def tokens(self, instruction: int, literal: int = LITERAL_MARK) -> Tokens:
        return self.split(self.read(instruction, literal)[0])
