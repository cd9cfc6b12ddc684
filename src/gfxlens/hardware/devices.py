"""Cards by name, and by what a tool reported of them."""

import re

from msgspec.structs import replace

from gfxlens.errors import UnknownNameError
from gfxlens.hardware.cards import DEVICES, RYZEN_MODELS, UNSIZED, VARIANTS, Device
from gfxlens.wording import listing, suggestion

__all__ = ["DEVICES", "Device", "find_device", "observed_device"]

_PARTITIONS = {"SPX": 1, "DPX": 2, "TPX": 3, "QPX": 4}  # CPX makes one of each XCD
_MEMORY_TOLERANCE = 0.15  # ECC and the driver take their share


def _key(name: str) -> str:
    return re.sub(r"amd|instinct|radeon|rx|ai|pro|[\s_()-]", "", name.lower())


_BY_KEY = {_key(device.name): device for device in DEVICES}
_BY_KEY |= {_key(name): replace(_BY_KEY[_key(card)], memory_gib=gib) for name, (card, gib) in VARIANTS.items()}
_BY_RYZEN_MODEL = {model: _BY_KEY[_key(card)] for card, models in RYZEN_MODELS.items() for model in models.split()}


def find_device(name: str) -> Device:
    """A card by any usual spelling ("mi300x", "Radeon RX 7900 XTX"), or one partition of it ("MI300X:CPX")."""
    card, _, mode = name.partition(":")
    device = _BY_KEY.get(_key(card))
    if device is None and "ryzen" in card.lower():
        device = _BY_RYZEN_MODEL.get(re.split(r"[\s_+-]", card.strip().lower())[-1])
    if target := UNSIZED.get(_key(card).upper()):
        raise UnknownNameError(f"the size of {card} is unknown; give its target, {target}, or a saved rocminfo dump")
    if device is None:
        hint = suggestion(card, (device.name for device in DEVICES))
        raise UnknownNameError(f"unknown device {card!r}.{hint} `gfxlens devices` lists them.")
    return _partition(device, mode.strip().upper()) if mode else device


def _partition(device: Device, mode: str) -> Device:
    if mode not in device.partition_modes or device.xcds is None:
        modes = listing(device.partition_modes) or "none"
        raise UnknownNameError(f"{device.name} has no partition mode {mode!r}; it has {modes}")
    parts = _PARTITIONS.get(mode, device.xcds)
    if parts == 1:
        return device
    return replace(
        device,
        name=f"{device.name}:{mode}",
        compute_units=device.compute_units // parts,
        xcds=device.xcds // parts,
        l2_mib=device.l2_mib and device.l2_mib / parts,
        # A partition's share of the memory depends on the NPS mode, which is set apart from this one.
        memory_gib=None,
        memory_gb_per_s=None,
    )


def observed_device(
    target: str, compute_units: int, clock_mhz: float | None = None, memory_gib: float | None = None, name: str = ""
) -> Device:
    """A device that a tool reported, completed from the table when just one card fits.

    Product names are often generic or empty, so the target, CU count, clock and memory decide.
    """
    processor = target.partition(":")[0]
    family = [card for card in DEVICES if card.target == processor]
    cards = [card for card in family if card.compute_units == compute_units]
    if cards:  # half of an MI350X looks like an MI350P
        parts = (_partition(card, mode) for card in family for mode in card.partition_modes if mode != "SPX")
        cards += [part for part in parts if part.compute_units == compute_units]
    cards = _named(cards, name) or cards
    if memory_gib:
        fitting = [card for card in cards if abs((card.memory_gib or memory_gib) / memory_gib - 1) < _MEMORY_TOLERANCE]
        # Other memory means a card that is not listed, unless the name fits or the memory can be partitioned.
        cards = fitting or [card for card in cards if card.xcds or _named([card], name)]
    if clock_mhz and any(card.clock_mhz == clock_mhz for card in cards):
        cards = [card for card in cards if card.clock_mhz in (clock_mhz, None)]
    if len(cards) == 1:
        card = cards[0]
        return replace(
            card, target=target, clock_mhz=clock_mhz or card.clock_mhz, memory_gib=memory_gib or card.memory_gib
        )
    label = listing((card.name for card in cards), last="or") or f"{processor} with {compute_units} CUs"
    return Device(label, target, compute_units, clock_mhz, memory_gib)


def _named(cards: list[Device], name: str) -> list[Device]:
    """Those that a product name holds, but not as part of another model, as "W6600" and "6600 XT" hold "6600"."""
    models = (_key(card.name.partition(":")[0]) for card in cards)
    patterns = (rf"(?<![wv]){model}(?!x|gre|lp|s|m)" for model in models)
    return [card for card, pattern in zip(cards, patterns, strict=True) if re.search(pattern, _key(name))]
