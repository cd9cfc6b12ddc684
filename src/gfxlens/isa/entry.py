"""What a wave finds in its registers when it starts (LLVM's AMDGPUUsage, "Initial Kernel Execution State")."""

from msgspec import Struct


class KernelArgument(Struct, frozen=True):
    offset_bytes: int
    size_bytes: int
    kind: str
    """The metadata's: `global_buffer`, `by_value`, `hidden_group_size_x` and so on."""


class Entry(Struct, frozen=True, kw_only=True):
    """Each SGPR is the first of its value's, or None where the descriptor does not enable it."""

    dispatch_sgpr: int | None = None
    kernarg_sgpr: int | None = None
    preloaded_sgpr: int | None = None
    preloaded_offset_bytes: int = 0
    preloaded_dwords: int = 0
    """Arguments that arrive in registers."""
    start_offset_bytes: int = 0
    """With preloading, the hardware skips a prologue of this size. Adding it to the kernel's address gives the address
    of the first instruction that runs, also in assembly, whose addresses count four bytes for each instruction."""
    workgroup_id_registers: tuple[int | None, int | None, int | None] = (None, None, None)
    """On gfx12, y and z are the halves of one `ttmp` register."""
    workitem_dimensions: int = 1
    """How many of x, y and z the kernel asks for."""
    has_packed_ids: bool = False
    """All are in v0, ten bits each. Otherwise they are in v0, v1 and v2."""
    arguments: tuple[KernelArgument, ...] = ()
