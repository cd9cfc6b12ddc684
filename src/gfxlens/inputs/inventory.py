"""Reads the binaries among the inputs, on all cores."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pickle import PickleBuffer
from typing import Any, NamedTuple, SupportsIndex

from msgspec import Struct, json
from msgspec.structs import astuple

from gfxlens import progress
from gfxlens.binaries.blob import Blob, Place, Skipped
from gfxlens.binaries.containers.kpack import Reference
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.program import Chosen, open_program
from gfxlens.binaries.triton import sidecar_name
from gfxlens.binaries.walk import Found, unreadable, walk_file
from gfxlens.errors import InputError
from gfxlens.hardware.target_id import TargetId
from gfxlens.inputs.kpacks import Kpacks, SplitLibrary, without_code
from gfxlens.inputs.shelf import Shelf
from gfxlens.inputs.sources import Source, Sources
from gfxlens.wording import listing
from gfxlens.workers import batches, ordered_map

_BATCH_BYTES = 6 << 20
_BUFFERS_PROTOCOL = 5  # PEP 574
NO_GPU_CODE = "intact, but holds no AMD GPU code"

Visitor = Callable[[list[Chosen]], Sequence[Sequence[object]]]
"""Runs in the worker that read some programs. It may complete their kernels, and returns a result for each, or none."""


class Offer(Struct, frozen=True):
    """Code for one target, whether or not it was selected or can be read."""

    place: Place
    target: str


class _Entry(NamedTuple):
    source: Source
    place: Place
    content: Blob | Skipped


class _Contents(Struct):
    """What one entry of a container gave."""

    offer: Offer | None = None
    skipped: Skipped | None = None
    is_selected: bool = False
    compiler: str | None = None
    visits: Sequence[Any] = ()
    kernels_json: bytes | memoryview = b"[]"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """The JSON may travel beside the pickle. It then arrives as a view, which a cluster may have to send on."""
        wrap = PickleBuffer if int(protocol) >= _BUFFERS_PROTOCOL else bytes
        return _Contents, (*astuple(self)[:-1], wrap(self.kernels_json))


class Inventory(Struct, dict=True):
    """Everything that the binaries hold."""

    shelf: Shelf
    kernels_json: list[memoryview] = []
    """An array for each code object. Workers send kernels in this form, so JSON output need not decode them."""
    visits: list[Any] = []
    """What the visitor made of each kernel."""
    offers: list[Offer] = []
    split_libraries: list[SplitLibrary] = []
    followed: set[str] = set()
    """The `.kpack` archives that were read though they lie outside the user's paths."""
    compilers: dict[str, int] = {}
    """How many of the selected code objects each one built."""
    code_objects: int = 0
    has_code: bool = False
    """Even if only as bitcode, or for another target."""

    @cached_property
    def kernels(self) -> list[Kernel]:
        decode = json.Decoder(list[Kernel]).decode
        arrays, self.kernels_json = self.kernels_json[::-1], []
        kernels = []
        while arrays:  # each is freed as it is decoded
            kernels += decode(arrays.pop())
        return kernels

    @property
    def targets(self) -> list[str]:
        return sorted({offer.target for offer in self.offers})


def take_inventory(sources: Sources, targets: tuple[TargetId, ...], visit: Visitor | None = None) -> Inventory:
    """Only code that runs on one of `targets` is selected, if there are any."""
    binaries = sources.with_role("binary", "listing")
    inventory = Inventory(Shelf(targets[0] if len(targets) == 1 else None))
    unused: dict[Source, list[_Contents]] = {source: [] for source in binaries}
    sent: deque[list[_Entry]] = deque()
    kpacks = Kpacks(sources)

    def entries() -> Iterator[_Entry]:
        yield from _entries(dict.fromkeys(binaries), kpacks)
        followed = kpacks.follow()
        inventory.followed = {source.name for source in followed}
        unused.update({source: [] for source in followed})
        yield from _entries(followed, kpacks)

    def jobs() -> Iterator[list[Found]]:
        for batch in batches(entries(), _size_bytes, _BATCH_BYTES):
            sent.append(batch)
            yield [(entry.place, entry.content) for entry in batch]

    compilers = Counter[str]()
    for results in ordered_map(partial(_read, targets=targets, visit=visit), jobs()):
        for entry, contents in zip(sent.popleft(), results, strict=True):
            _add(inventory, sources, entry, contents)
            compilers.update([contents.compiler] if contents.compiler else [])
            if contents.is_selected:
                unused.pop(entry.source, None)
            elif entry.source in unused:
                unused[entry.source].append(contents)
    inventory.compilers = dict(compilers)
    inventory.split_libraries = kpacks.libraries()
    for library in inventory.split_libraries:
        _account_for_host(inventory, sources, library, unused, targets)
    for source, gave in unused.items():
        if not gave and source.name in inventory.followed:
            source.pass_over("holds no code of the libraries that were given")
        else:
            _explain_unused(sources, source, gave, targets)
    return inventory


def _account_for_host(
    inventory: Inventory,
    sources: Sources,
    library: SplitLibrary,
    unused: dict[Source, list[_Contents]],
    targets: tuple[TargetId, ...],
) -> None:
    if (host := library.host) is None:
        return
    inventory.has_code = True
    skipped = without_code(library, host, targets[0].processor if targets else "gfx942")
    if not library.entries:
        sources.skipped.append(skipped)
    if host.source not in unused:
        return
    if any(place.source in inventory.shelf for place in library.entries):
        del unused[host.source]
        host.source.use.role = "companion"  # no kernel lies in it
        host.source.mark_used()
    else:
        unused[host.source].append(_Contents(skipped=None if library.entries and targets else skipped))


def _add(inventory: Inventory, sources: Sources, entry: _Entry, contents: _Contents) -> None:
    source, blob = entry.source, entry.content
    if contents.offer:
        inventory.offers.append(contents.offer)
    if contents.skipped:
        sources.skipped.append(contents.skipped)
    inventory.has_code |= bool(contents.offer or (contents.skipped and contents.skipped.kind != "unreadable"))
    if contents.is_selected and isinstance(blob, Blob):
        source.mark_used()
        inventory.code_objects += 1
        inventory.kernels_json.append(memoryview(contents.kernels_json))
        inventory.visits += contents.visits
        inventory.shelf.put(source, blob)
        if blob.sidecar is not None and (name := sidecar_name(source.file.path.name)):
            sources.companion(source, source.file.path.with_name(name)).mark_used()


def _explain_unused(sources: Sources, source: Source, gave: list[_Contents], targets: tuple[TargetId, ...]) -> None:
    if reason := next((contents.skipped.reason for contents in gave if contents.skipped), None):
        source.pass_over(reason)
    elif gave:
        source.pass_over(f"has no code for {listing(map(str, targets), last='or')}")
    elif source.use.reason is None:  # or it is a zip of profiles, which has been reported
        if source.file.in_folder:
            source.pass_over(NO_GPU_CODE)
        else:
            sources.skip(source, "no-gpu-code", NO_GPU_CODE)


def _entries(binaries: Mapping[Source, Collection[str] | None], kpacks: Kpacks) -> Iterator[_Entry]:
    """Each file comes with the libraries to read from its archives, or None for all."""
    total_bytes, done_bytes = sum(source.file.size_bytes for source in binaries), 0
    for source, libraries in binaries.items():
        for place, content in walk_file(source.file, libraries):
            if isinstance(content, Reference):
                kpacks.add_host(source, content)
                continue
            kpacks.add_entry(place)
            position = content.mapped[1] if isinstance(content, Blob) and content.mapped else 0
            progress.report(f"Reading {place.source.rpartition('/')[2]}", (done_bytes + position) / total_bytes)
            yield _Entry(source, place, content)
        done_bytes += source.file.size_bytes


def _size_bytes(entry: _Entry) -> int:
    return len(entry.content) if isinstance(entry.content, Blob) else 0


def _read(pieces: list[Found], targets: tuple[TargetId, ...], visit: Visitor | None) -> list[_Contents]:
    """They are visited together, which saves small programs most of their cost."""
    try:
        if visit is None:  # each is done with while it is in the processor's cache
            return [_filled(*_open(place, content, targets)) for place, content in pieces]
        opened = [_open(place, content, targets) for place, content in pieces]
        visits = iter(visit([chosen for _, chosen in opened if chosen]))
        return [_filled(contents, chosen, next(visits) if chosen else ()) for contents, chosen in opened]
    except InputError as error:
        if len(pieces) == 1:
            return [_Contents(skipped=unreadable(pieces[0][0], error))]
    finally:
        for _, content in pieces:
            if isinstance(content, Blob):
                content.release()
    half = len(pieces) // 2  # one of them is broken
    return _read(pieces[:half], targets, visit) + _read(pieces[half:], targets, visit)


def _filled(contents: _Contents, chosen: Chosen | None, visits: Sequence[object] = ()) -> _Contents:
    if chosen:
        contents.is_selected, contents.visits = True, visits
        contents.compiler, contents.kernels_json = chosen.program.compiler, json.encode(chosen.kernels)
    return contents


def _open(place: Place, content: Blob | Skipped, targets: tuple[TargetId, ...]) -> tuple[_Contents, Chosen | None]:
    if isinstance(content, Skipped):
        return _Contents(Offer(place, content.target) if content.target else None, content), None
    program = open_program(content, targets[0] if len(targets) == 1 else None)
    contents = _Contents(Offer(place, str(program.target)))
    devices = [device for device in targets if program.target.runs_on(device)]
    if targets and not devices:
        return contents, None
    return contents, Chosen(program, program.kernels(devices[0] if len(devices) == 1 else None))
