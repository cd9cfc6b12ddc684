"""Cuts LLVM's text into pieces, and names them so that the same piece is found again when bits change."""

import re
from functools import cache

from gfxlens.isa.decoder.syntax import IMMEDIATE, MODIFIER

Tokens = dict[str, str]
"""In the order of the text. Each has its leading separator. An operand's name is its position, such as `0`."""

_TOKEN = re.compile(r",? +(?:[^ ,\[(]+|\([^)]*\)|\[[^\] ]*\]|[\[(])+")
_STARTS_WITH_MODIFIER = re.compile(r" (\w+:|(sc[01]|nt|nv|gds|glc|slc|dlc|scc|lds)$)")
# Modifiers that spell one field in different ways, or whose spellings depend on each other.
_SAME_PIECE = {
    "dpp_control": re.compile(r"quad_perm|row_(?!mask)|wave_|\?"),
    "output_modifier": re.compile(r"mul:|div:"),
    "cache_policy": re.compile(r"th:|scope:"),
    "0.1": re.compile(r"v\d+$|off$"),  # an export's first source, which follows its target without a comma
}


@cache
def _modifier_name(token: str) -> str:
    word = token.lstrip()
    return next((name for name, pattern in _SAME_PIECE.items() if pattern.match(word)), word.partition(":")[0])


def is_operand(name: str) -> bool:
    return name[:1].isdigit()


def role(name: str) -> int:
    """The `Piece.operand` of the piece with this name."""
    if is_operand(name):
        return int(name.partition(".")[0])
    return IMMEDIATE if name.startswith(("offset", "immediate", "lane")) else MODIFIER


def split(text: str, *, is_one_piece: bool) -> Tokens:
    mnemonic = text.partition(" ")[0]
    tokens, rest = {"mnemonic": mnemonic}, text[len(mnemonic) :]
    if is_one_piece:
        return tokens | {"immediate": rest}
    position, member, expects_operand = -1, 0, True
    for token in _TOKEN.findall(rest):
        if member:  # of a list of image addresses
            tokens[f"{position}.{member}"] = token
            member = 0 if token.endswith("]") else member + 1
        elif token[0] == "," or (expects_operand and not _STARTS_WITH_MODIFIER.match(token)):
            position += 1
            tokens[str(position)] = token
            member, expects_operand = int(token.startswith(", [") and not token.endswith("]")), False
        elif token.startswith(" dpp8:"):
            tokens |= {f"lane{lane}": part for lane, part in enumerate(re.findall(r",?[^,]+", token))}
        else:
            name = _modifier_name(token)
            tokens[name] = tokens.get(name, "") + token
            expects_operand = token.startswith(" \x02")  # the second mnemonic of a pair
    return tokens
