"""What each instruction is for, by where its sources come from and where its result goes."""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import Literal

from gfxlens.isa.code import EXEC, FIRST_VGPR, M0, Rows
from gfxlens.isa.dependences import Dependences, Node
from gfxlens.isa.effects import Use
from gfxlens.isa.facts.operation import LANE_EXCHANGES, PAIR, classify
from gfxlens.isa.statement import Statement
from gfxlens.isa.values.addresses import addressing

Purpose = Literal[
    "arithmetic", "addressing", "conversion", "moves", "cross_lane", "memory", "control", "waits", "padding"
]


class Kind(Enum):
    """What an ALU instruction is by its name alone. Of a dual-issue pair, the earlier kind counts."""

    PRODUCT = auto()
    """Matrix and dot products."""
    FLOAT = auto()
    CONVERSION = auto()
    MULTIPLY = auto()
    INTEGER = auto()
    TEST = auto()
    BITS = auto()
    SELECT = auto()
    EXCHANGE = auto()
    MOVE = auto()


_KINDS = {
    Kind.PRODUCT: r"mfma|smfmac|s?wmma|swmmac|dot\d",
    Kind.MOVE: r"(pk_)?mov(k|rel\w*)?_[bi]|accvgpr|swap_|writelane",
    Kind.EXCHANGE: r"permlane|read(first)?lane",
    Kind.CONVERSION: r"cvt_|pack_b32_f16",
    Kind.TEST: r"(bit)?cmp",
    Kind.SELECT: r"cndmask|cselect|cmov",
    Kind.FLOAT: r".*_b?f(16|32|64)",
    Kind.MULTIPLY: r"(pk_)?(mul|mad)",
    Kind.BITS: r"(pk_)?(and|or|not|lsh[lr](rev)?_b|lshl_or|ashr|bf[eim]|perm_|align|sext|pack_|bitop|sat_pk)",
}
_PADDING = ("s_nop", "v_nop", "s_delay_alu", "s_wait_alu", "s_waitcnt_depctr")
_FULL_PRODUCT = re.compile(r"mul_(lo|hi)_[iu]32|[iu]64")  # unpacking multiplies by small constants only
_INTEGER_KINDS = (Kind.MULTIPLY, Kind.INTEGER, Kind.TEST, Kind.BITS, Kind.SELECT, Kind.MOVE)


@cache
def _by_name(mnemonic: str) -> Kind | Purpose:
    facts = classify(mnemonic)
    if mnemonic.startswith(_PADDING) or facts.unit is None:
        return "padding"
    if facts.unit == "wait" or mnemonic.startswith("s_barrier"):
        return "waits"
    if facts.unit == "control":
        return "control"
    if facts.unit in ("smem", "vmem", "lds", "export"):
        return "cross_lane" if mnemonic.startswith(LANE_EXCHANGES) else "memory"
    names = [half[2:].removeprefix("dual_") for half in mnemonic.split(PAIR)]
    kinds = (next((kind for kind, start in _KINDS.items() if re.match(start, name)), Kind.INTEGER) for name in names)
    return min(kinds, key=lambda kind: kind.value)


class Purposes:
    def __init__(self, dependences: Dependences, scratch: Rows) -> None:
        """`scratch` has the section's rows that access scratch memory."""
        self._dependences, self._reaching = dependences, dependences.reaching
        reaching, graph, code = self._reaching, self._reaching.graph, self._reaching.code
        opcodes = code.opcode[graph.first_row : graph.stop_row].tolist()
        self._named = {row: _by_name(code.mnemonics[opcode]) for row, opcode in enumerate(opcodes, graph.first_row)}
        self._scratch = set(graph.own(scratch).tolist())
        self._spills = reaching.slots.loads.keys() | reaching.slots.stores.keys()
        self._carriers = {row for row, named in self._named.items() if isinstance(named, Kind)} | self._spills
        self._carriers |= {row for row, named in self._named.items() if named == "cross_lane"}
        self._follow_to_uses()
        self._follow_data()

    def of(self, row: int) -> Purpose:
        kind = self._named[row]
        if row in self._spills or row in self._scratch:
            return "moves"
        if not isinstance(kind, Kind):
            return kind
        is_data = row in self._for_data
        is_from_data = row in self._from_data
        if row in self._switches:
            return "control"
        if row in self._for_addresses and not (is_data and (is_from_data or kind is Kind.MOVE)):
            return "addressing"
        if kind is Kind.EXCHANGE or self._reaching.statements(row)[0].is_shuffled:
            return "cross_lane"
        if kind is Kind.MOVE and row not in self._unpacking:
            return "moves"
        if row in self._for_control and kind not in (Kind.FLOAT, Kind.PRODUCT):
            is_scalar = self._reaching.statements(row)[0].mnemonic[0] == "s"
            if is_scalar or not is_from_data or (kind is Kind.TEST and not is_data):
                return "control"
        return "conversion" if kind is Kind.CONVERSION or row in self._unpacking else "arithmetic"

    def _follow_to_uses(self) -> None:
        """Finds what goes into addresses, into branches and masks of lanes, and into the data that is stored."""
        dependences, reaching = self._dependences, self._reaching
        addresses, data, control = list[Node](), list[Node](), list[Node]()
        self._switches, self._loads, self._lds_data = set[int](), list[int](), list[Node]()
        for row, named in self._named.items():
            if row not in dependences.sources or row in self._spills:
                continue
            if isinstance(named, Kind):
                if EXEC in reaching.registers(row, Use.WRITE):
                    self._switches.add(row)
                    control += dependences.sources[row]
            elif named == "control":
                control += dependences.sources[row]
            elif named in ("memory", "cross_lane"):
                statement, registers = reaching.statements(row)[0], reaching.registers(row, Use.READ)
                facts, in_address = classify(statement.mnemonic), _address_registers(statement, registers)
                addresses += dependences.writers(in_address, row)
                stored = dependences.writers([one for one in registers if one not in in_address], row)
                dependences.sources[row] = stored  # for an exchange, which carries its data on
                data += stored if facts.writes_memory else ()
                self._lds_data += stored if facts.writes_memory and facts.space == "lds" else ()
                self._loads += [row] if facts.reads_memory and facts.unit != "smem" else ()
        carries = self._carriers.__contains__
        self._for_addresses = dependences.behind(addresses, carries)
        self._for_control = dependences.behind(control, lambda row: carries(row) and row not in self._switches)
        products = [row for row, named in self._named.items() if named is Kind.PRODUCT]
        self._for_data = dependences.behind([*data, *products], carries)

    def _follow_data(self) -> None:
        """Finds the integer work that only changes the form of loaded data, or of a float result."""
        dependences, named = self._dependences, self._named
        self._from_data = dependences.ahead(self._loads, self._carriers.__contains__)
        is_loaded = self._from_data.union(self._loads)

        def of_kind(*kinds: Kind) -> list[int]:
            return [row for row, kind in named.items() if kind in kinds and row in self._from_data]

        def loaded_sources(row: int) -> int:
            return sum(source in is_loaded for source in dependences.sources.get(row, ()))

        def is_integer(row: int) -> bool:
            return (named[row] in _INTEGER_KINDS or row in self._spills) and row in self._from_data

        def is_plain(row: int) -> bool:
            return is_integer(row) and row not in computed

        products = of_kind(Kind.PRODUCT)
        sums = [
            row
            for row in of_kind(Kind.MULTIPLY)
            if loaded_sources(row) > 1 or _FULL_PRODUCT.search(self._mnemonic(row))
        ]
        sums += [row for row in products if "_i32_" in self._mnemonic(row) or "_u32_" in self._mnemonic(row)]
        computed = dependences.ahead(sums, is_integer).union(sums, self._accumulators(is_integer))
        consumed = [
            source
            for row in (*products, *sums, *of_kind(Kind.FLOAT, Kind.CONVERSION))
            for source in dependences.sources[row]
        ]
        leading_to_use = dependences.behind([*consumed, *(self._lds_data if products else ())], is_plain)
        from_floats = dependences.ahead(of_kind(Kind.FLOAT, Kind.CONVERSION, Kind.PRODUCT), is_plain)
        # Adding to a float's bits adjusts its last place, unless bits are cut out of it too.
        cuts = [row for row in from_floats if row >= 0 and named[row] is Kind.BITS]
        adjusting = from_floats - dependences.behind(cuts, is_plain) - dependences.ahead(cuts, is_plain)
        cut_out = dependences.ahead(self._loads, lambda row: is_plain(row) and named[row] in (Kind.BITS, Kind.MOVE))
        found = {row for row in (leading_to_use | from_floats | cut_out) - adjusting if row >= 0}
        # A comparison or a choice among floats is arithmetic, unless it is part of such work.
        choices = {row for row in found if named[row] in (Kind.TEST, Kind.SELECT)}
        work = {row for row in found - choices if self._is_work(row)}
        selects = {row for row in choices if not work.isdisjoint(dependences.sources[row])}
        tests = {source for row in selects for source in dependences.sources[row] if source in choices}
        self._unpacking = work | selects | tests

    def _is_work(self, row: int) -> bool:
        statement = self._reaching.statements(row)[0]
        if self._named[row] is Kind.MOVE:
            return "src0_sel" in statement.modifiers
        return row not in self._spills and not statement.mnemonic.startswith("s_")

    def _accumulators(self, is_integer: Callable[[int], bool]) -> set[int]:
        """Integer additions that take their own earlier result, by way of other additions."""
        dependences, named = self._dependences, self._named

        def is_sum(row: int) -> bool:
            return is_integer(row) and named[row] in (Kind.INTEGER, Kind.MULTIPLY)

        merges = [node for node in dependences.sources if node < 0]
        entering = [source for node in merges for source in dependences.sources[node] if source >= 0]
        on_the_way = dependences.ahead(merges, is_sum) & dependences.behind(entering, is_sum)
        return {row for row in on_the_way if row >= 0}

    def _mnemonic(self, row: int) -> str:
        return self._reaching.statements(row)[0].mnemonic


def _address_registers(statement: Statement, read: list[int]) -> set[int]:
    """Everything in a scalar register is part of the address. So is the lane that an exchange reads from."""
    found = {register for register in read if register < FIRST_VGPR} | {M0}
    parts = addressing(statement)
    vector = parts.vector if parts else None
    if parts is None and statement.mnemonic.startswith(("ds_bpermute", "ds_permute")) and len(statement.operands) > 1:
        vector = statement.operands[1]
    elif parts is None and not classify(statement.mnemonic).writes_memory and not statement.mnemonic.startswith("ds_"):
        return found.union(read)
    return found.union(range(vector.first, vector.first + vector.length)) if vector else found
