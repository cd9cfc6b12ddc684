"""The bits that change which pieces an instruction has. Each setting of them is learnt as a form of its own."""

from itertools import product
from typing import NamedTuple

from gfxlens.hardware.targets import Target
from gfxlens.isa.decoder.boundaries import extension_codes
from gfxlens.isa.decoder.encodings import Encoding


class Variant(NamedTuple):
    mask: int = 0
    value: int = 0
    added_words: int = 0
    extension: int = 0
    """The code of the first source that calls for the added word."""


def _either(bit: int) -> list[Variant]:
    return [Variant(1 << bit, 1 << bit), Variant(1 << bit, 0)]


def _code_or_other(bit: int, code: int) -> list[Variant]:
    return [Variant(0x7F << bit, code << bit), Variant()]


def _extensions(bit: int, generation: int) -> list[Variant]:
    return [*(Variant(0x1FF << bit, code << bit, 1, code) for code in extension_codes(generation)), Variant()]


def _choices(encoding: Encoding, mnemonic: str, target: Target) -> list[list[Variant]]:
    generation = target.generation
    match encoding.name:
        case "VOP1" | "VOP2" | "VOPC":
            return [_extensions(0, generation)]
        case "VOP3" | "VOP3P" if generation >= 11:
            return [_extensions(32, generation)]
        case "SMEM" if generation <= 9:  # whether there is an immediate offset, and one in an SGPR
            return [_either(17), _either(14)] if generation == 9 else [_either(17)]
        case "SMEM":
            return [_code_or_other(57, 0x7D if generation == 10 else 0x7C)]
        case "FLAT":
            no_base = {9: (48, 0x7F), 10: (48, 0x7D), 11: (48, 0x7C), 12: (0, 0x7C)}
            choices = [_code_or_other(*no_base[generation])] if generation in no_base else []
            if "atomic" in mnemonic:  # whether it returns a value
                choices.append(_either({11: 14, 12: 52}.get(generation, 16)))
            elif generation >= 9:  # whether it loads into LDS, or has a scratch offset in a VGPR
                choices.append(_either({11: 55, 12: 49}.get(generation, 13)))
            return choices
        case "BUFFER" if generation <= 10 and mnemonic.startswith("buffer_load"):  # whether it loads into LDS
            return [_either(16)]
        case "IMAGE" if generation == 10:  # how many words of addresses follow
            return [[Variant(6, words << 1, words) for words in range(4)]]
        case "IMAGE" if generation == 11:
            return [[Variant(1, words, words) for words in range(2)]]
    return []


def variants(encoding: Encoding, mnemonic: str, target: Target) -> list[Variant]:
    """The first that fits an instruction applies."""
    combined = product([Variant()], *_choices(encoding, mnemonic, target))
    return [Variant(*map(sum, zip(*parts, strict=True))) for parts in combined]


def crashes_llvm(instruction: int, encoding: Encoding) -> bool:
    """For SDWA: LLVM's printer has no case for the reserved values of the selectors."""
    selectors = (48, 56) if encoding.name == "VOPC" else (40, 48, 56)
    if encoding.name != "VOPC" and instruction >> 43 & 3 == 3:
        return True
    return any(instruction >> bit & 7 == 7 for bit in selectors)
