"""What PyTorch records on a kernel, a copy or a HIP call."""

from msgspec import Struct

from gfxlens.profiles.kineto.events import number
from gfxlens.profiles.kineto.grids import Dimensions, Sizes

_ELEMENT_BYTES = {
    **dict.fromkeys(("Byte", "Char", "Bool", "Float8_e4m3fn", "Float8_e4m3fnuz", "Float8_e5m2", "Float8_e5m2fnuz"), 1),
    **dict.fromkeys(("Half", "BFloat16", "Short"), 2),
    **dict.fromkeys(("Float", "Int"), 4),
    **dict.fromkeys(("Double", "Long", "ComplexFloat"), 8),
    "ComplexDouble": 16,
}


class Details(Struct, array_like=True, gc=False):
    """The fields of EventArguments that recur. Those that any event may use for something else are loosely typed."""

    device: int | None
    grid: Dimensions | None
    block: Dimensions | None
    old_grid: Dimensions | None
    old_block: Dimensions | None
    bytes: int | str | None
    size: int | str | None  # of a copy, on its call
    kernel: object
    shared_bytes: object
    operation: object = None
    """It and those after it describe a collective."""
    elements_in: object = None
    elements_out: object = None
    dtype: object = None
    group: object = None
    group_size: object = None

    @property
    def sizes(self) -> Sizes:
        return self.grid or self.old_grid or (), self.block or self.old_block or ()

    def of_launch(self) -> tuple[int | None, int | None, str | None, int | None]:
        """The device, the bytes of a copy, and the kernel and the dynamic LDS that a call asks for."""
        return (
            self.device,
            number(self.bytes) or number(self.size),
            self.kernel if self.kernel and isinstance(self.kernel, str) else None,
            self.shared_bytes if isinstance(self.shared_bytes, int) else None,
        )

    def of_collective(self) -> tuple[str | None, str | None, int | None, int | None]:
        """The operation, group, size of the whole message, and size of the group."""
        if not isinstance(self.operation, str):
            return None, None, None, None
        elements = [number for number in (self.elements_in, self.elements_out) if isinstance(number, int)]
        each = _ELEMENT_BYTES.get(str(self.dtype))
        return (
            self.operation,
            None if self.group is None else str(self.group),
            max(elements) * each if elements and each else None,
            self.group_size if isinstance(self.group_size, int) else None,
        )
