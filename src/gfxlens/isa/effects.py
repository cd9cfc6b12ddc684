"""What each instruction reads, writes and kills, in all register files. The decoder and listings both fill this."""

from enum import IntFlag

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray


class Use(IntFlag):
    """Each half of a register is read, written and killed on its own."""

    READ_LOW = 1
    READ_HIGH = 2
    WRITE_LOW = 4
    WRITE_HIGH = 8
    KEEPS_SOME = 16
    """The write leaves some bits or active lanes as they were, so it does not kill the old value."""
    READ = READ_LOW | READ_HIGH
    WRITE = WRITE_LOW | WRITE_HIGH


class Effects(Struct, frozen=True):
    """An entry for each run of registers that an instruction names or implies, in the order of the rows asked about.

    SCC, VCC, M0 and EXEC count wherever they are written or are an input, but EXEC as the mask of lanes does not.
    A call has only the registers that it names.
    """

    index: NDArray[np.intp]
    """The position of the instruction among the rows that were asked about."""
    first: NDArray[np.int16]
    length: NDArray[np.uint8]
    use: NDArray[np.uint8]
