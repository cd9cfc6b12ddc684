"""What is applied once to every profile, whichever reader it came from."""

import polars as pl
from msgspec.structs import replace

from gfxlens.hardware.devices import Device
from gfxlens.profiles.profile import Profile
from gfxlens.profiles.registers import with_allocated_registers
from gfxlens.wording import listing


def on_device(profile: Profile, device: Device | None, target: str | None) -> Profile:
    """The profile on its GPUs, with the allocated registers worked out.

    A device overrides what the profile says. A bare target only fills in what it leaves out.
    """
    gpus = [
        replace(gpu, target=device.target, device=device) if device else replace(gpu, target=gpu.target or target)
        for gpu in profile.gpus
    ]
    recorded = {gpu.target.partition(":")[0] for gpu in profile.gpus if gpu.target}
    if device and recorded and device.target.partition(":")[0] not in recorded:
        note = (
            f"The profile was recorded on {listing(sorted(recorded))}, but is judged as {device.name}: check --device."
        )
        profile = replace(profile, notes=[*profile.notes, note])
    profile = with_allocated_registers(replace(profile, gpus=gpus))
    unknown = [index for index, gpu in enumerate(gpus) if gpu.target is None]
    if unknown and profile.dispatches.select((pl.col("gpu").is_in(unknown) & (pl.col("vgprs") > 0)).any()).item():
        note = "The profile does not name its GPU, so allocated registers and occupancy are unknown. Give --device."
        return replace(profile, notes=[*profile.notes, note])
    return profile
