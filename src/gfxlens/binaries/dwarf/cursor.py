"""Reads DWARF's numbers and attribute values (DWARF 5, sections 7.5.5 and 7.6)."""

FORM_ADDR, FORM_DATA4, FORM_IMPLICIT_CONST, FORM_RNGLISTX = 0x01, 0x06, 0x21, 0x23
FORM_ADDRX = 0x1B
ADDRESS_BYTES = 8
_STRING, _SDATA = 0x08, 0x0D
_FIXED_BYTES = {
    **dict.fromkeys((0x19, FORM_IMPLICIT_CONST), 0),  # flag_present
    **dict.fromkeys((0x0B, 0x0C, 0x11, 0x25, 0x29), 1),  # data1, flag, ref1, strx1, addrx1
    **dict.fromkeys((0x05, 0x12, 0x26, 0x2A), 2),  # data2, ref2, strx2, addrx2
    **dict.fromkeys((0x27, 0x2B), 3),  # strx3, addrx3
    **dict.fromkeys((FORM_DATA4, 0x13, 0x1C, 0x28, 0x2C), 4),  # ref4, ref_sup4, strx4, addrx4
    **dict.fromkeys((FORM_ADDR, 0x07, 0x14, 0x20, 0x24), 8),  # data8, ref8, ref_sig8, ref_sup8
    0x1E: 16,  # data16
}
_OFFSETS = (0x0E, 0x10, 0x17, 0x1D, 0x1F)  # strp, ref_addr, sec_offset, strp_sup, line_strp
_VARIABLE = (0x0F, 0x15, 0x1A, FORM_ADDRX, 0x22, FORM_RNGLISTX)  # udata, ref_udata, strx, loclistx
_BLOCK_LENGTH_BYTES = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}  # block1, 2 and 4; block and exprloc have a LEB128


class Cursor:
    """Reading past the end, or a form that does not exist, raises LookupError."""

    def __init__(self, data: bytes, position: int, offset_bytes: int = 4) -> None:
        self.data, self.position = data, position
        self._fixed_bytes = _FIXED_BYTES | dict.fromkeys(_OFFSETS, offset_bytes)

    def fixed(self, size_bytes: int) -> int:
        start = self.position
        self.position += size_bytes
        if self.position > len(self.data):
            raise IndexError(start)
        return int.from_bytes(self.data[start : self.position], "little")

    def unsigned(self) -> int:
        value = 0
        for shift in range(0, 140, 7):
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise IndexError(self.position)

    def signed(self) -> int:
        start, value = self.position, self.unsigned()
        bits = 7 * (self.position - start)
        return value - (value >> bits - 1 << bits)

    def value(self, form: int) -> int:
        """Strings and blocks are passed over, and give 0."""
        if (size_bytes := self._fixed_bytes.get(form)) is not None:
            return self.fixed(size_bytes)
        if form in _VARIABLE:
            return self.unsigned()
        if form == _SDATA:
            return self.signed()
        if form == _STRING:
            self.position = self.data.index(0, self.position) + 1
        else:
            length_bytes = _BLOCK_LENGTH_BYTES[form]
            block_bytes = self.fixed(length_bytes) if length_bytes else self.unsigned()
            self.position += block_bytes
        return 0
