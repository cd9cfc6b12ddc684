"""Which GPU a PyTorch trace ran on. It holds no gfx name, only HIP's device properties."""

from gfxlens.hardware.devices import DEVICES
from gfxlens.profiles import launches
from gfxlens.profiles.kineto.events import Properties
from gfxlens.profiles.profile import Gpu

# gfx940 and gfx941 also say 9.4, but were engineering samples, which LLVM 21 dropped.
_ONLY_TARGET = {(9, 4): "gfx942", (9, 5): "gfx950"}


def describe(label: str, listed: list[Properties]) -> Gpu:
    """Events number GPUs by HSA node and the properties by HIP device, so only a list of like GPUs tells."""
    if not are_alike(listed):
        return Gpu(label)
    first = listed[0]
    major, minor = first.compute_major, first.compute_minor
    has_wgp = major >= 10
    compute_units = first.num_sms * (
        2 if has_wgp else 1
    )  # HIP counts WGPs: see `enableWgpMode_` in clr's rocdevice.cpp
    # A gfx name ends in its minor version and stepping. The stepping is not recorded, but the size can settle it.
    fitting = {
        card.target
        for card in DEVICES
        if card.target[:-1] == f"gfx{major}{minor}" and card.compute_units == compute_units
    }
    target = _ONLY_TARGET.get((major, minor)) or (fitting.pop() if len(fitting) == 1 else None)
    if target is None:
        return Gpu(label, stated_compute_units=compute_units if compute_units > 0 else None, has_wgp=has_wgp)
    return launches.gpu(label, target, compute_units, None, first.total_global_mem / 2**30 or None, first.name)


def are_alike(listed: list[Properties]) -> bool:
    return len({(each.name, each.compute_major, each.compute_minor, each.num_sms) for each in listed}) == 1
