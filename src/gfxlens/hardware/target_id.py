"""Target IDs such as `gfx90a:sramecc+:xnack-`, and which code a device will load."""

from functools import cache

from msgspec import Struct

from gfxlens.errors import UsageError
from gfxlens.hardware.targets import GENERIC_OF

_FEATURES = ("sramecc", "xnack")


class TargetId(Struct, frozen=True):
    """A feature is None when code runs either way, or when a device's setting is not known."""

    processor: str
    sramecc: bool | None = None
    xnack: bool | None = None

    def __str__(self) -> str:
        settings = ((name, getattr(self, name)) for name in _FEATURES)
        return self.processor + "".join(f":{name}{'+' if on else '-'}" for name, on in settings if on is not None)

    def fits_processor(self, device: "TargetId") -> bool:
        return self.processor in (device.processor, GENERIC_OF.get(device.processor))

    def runs_on(self, device: "TargetId") -> bool:
        """Whether code built for this ID loads on `device`."""
        pairs = ((self.sramecc, device.sramecc), (self.xnack, device.xnack))
        return self.fits_processor(device) and all(None in pair or pair[0] == pair[1] for pair in pairs)


@cache
def parse_target_id(text: str, *, lenient: bool = False) -> TargetId:
    """Accepts any letter case, a leading triple and any processor. `lenient` passes over unknown features too."""
    processor, *features = text.strip().lower().rpartition("--")[2].split(":")
    settings = {}
    for feature in features:
        if feature[:-1] in _FEATURES and feature[-1] in "+-":
            settings[feature[:-1]] = feature[-1] == "+"
        elif not lenient:
            raise UsageError(f"{text!r} has an unknown feature {feature!r}; use xnack+, xnack-, sramecc+ or sramecc-")
    return TargetId(processor, **settings)
