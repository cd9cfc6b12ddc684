"""What is applied once to every profile, whichever reader it came from."""

from msgspec.structs import replace

from gfxlens.hardware.devices import Device
from gfxlens.profiles.profile import Profile


def on_device(profile: Profile, device: Device | None, target: str | None) -> Profile:
    """A device overrides what the profile says. A bare target only fills in what it leaves out."""
    gpus = [
        replace(gpu, target=device.target, device=device) if device else replace(gpu, target=gpu.target or target)
        for gpu in profile.gpus
    ]
    return replace(profile, gpus=gpus)
