"""Everything that a set of binaries holds."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any

from msgspec import Struct, json

from gfxlens import progress
from gfxlens.analysis.selection import Selection, no_such_kernel, select
from gfxlens.binaries.blob import Blob, Place, Skipped
from gfxlens.binaries.kernel import Kernel
from gfxlens.binaries.program import Program, open_program
from gfxlens.binaries.walk import Found, is_binary, is_intermediate, is_listing_file, unreadable, walk_file
from gfxlens.errors import InputError
from gfxlens.files.finding import InputFile
from gfxlens.inputs.workers import batches, ordered_map
from gfxlens.wording import count, listing

_BATCH_BYTES = 6 << 20
Inspector = Callable[[Program, list[Kernel], Selection], Sequence[object]]


class Offer(Struct, frozen=True):
    """Code for one target, whether or not it was selected or can be read."""

    place: Place
    target: str


class Contents(Struct):
    """What one entry of a container gave."""

    offer: Offer | None = None
    skipped: Skipped | None = None
    selected: bool = False
    compiler: str | None = None
    kernels_json: bytes = b"[]"
    inspections: list[Any] = []


class Inventory(Struct, dict=True):
    kernels_json: list[bytes] = []
    """An array for each code object. Workers send kernels in this form, so JSON output need not decode them."""
    inspections: list[Any] = []
    """What the inspector made of each kernel, if there was one."""
    skipped: list[Skipped] = []
    offers: list[Offer] = []
    compilers: dict[str, int] = {}
    """How many of the selected code objects each one built."""
    code_objects: int = 0
    host_only_files: int = 0
    other_files: int = 0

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

    def add(self, contents: Contents) -> None:
        self.kernels_json.append(contents.kernels_json)
        self.inspections += contents.inspections
        self.code_objects += contents.selected
        if contents.offer:
            self.offers.append(contents.offer)
        if contents.skipped:
            self.skipped.append(contents.skipped)
        if contents.compiler:
            self.compilers[contents.compiler] = self.compilers.get(contents.compiler, 0) + 1


def take_inventory(files: Sequence[InputFile], selection: Selection, inspect: Inspector | None = None) -> Inventory:
    """`inspect` runs beside the reading, in the workers, on the kernels that may match the selection."""
    inventory = Inventory()
    jobs = batches(_entries(files, inventory), _size_bytes, _BATCH_BYTES)
    for batch in ordered_map(partial(_read_batch, selection=selection, inspect=inspect), jobs):
        for contents in batch:
            inventory.add(contents)
    return inventory


def narrow_to_kernel(inventory: Inventory, pattern: str | None) -> None:
    if pattern is not None and inventory.kernels:
        kernels = inventory.kernels
        chosen = select(range(len(kernels)), pattern, lambda index: (kernels[index].name, kernels[index].symbol))
        if not chosen:
            raise no_such_kernel(pattern, (kernel.name for kernel in kernels))
        inventory.kernels = [kernels[index] for index in chosen]
        inventory.inspections = [inventory.inspections[index] for index in chosen if inventory.inspections]


def open_programs(files: Sequence[InputFile], selection: Selection, source: str = "") -> Iterator[Program]:
    """Every program, or the one with this source."""
    for place, entry in _entries([file for file in files if not source or source.startswith(file.name)], Inventory()):
        if isinstance(entry, Blob) and source in ("", place.source):
            yield open_program(entry, selection.only_target)


def reopen(files: Sequence[InputFile], source: str, selection: Selection) -> Program:
    """The program that an earlier inventory called `source`."""
    for program in open_programs(files, selection, source):
        return program
    raise InputError(source, "changed while it was being read")


def holds_code(inventory: Inventory) -> bool:
    """Even if only as bitcode, or for another target."""
    return bool(inventory.offers) or any(one.kind not in ("no-gpu-code", "unreadable") for one in inventory.skipped)


def require_gpu_code(inventory: Inventory, paths: Sequence[object]) -> None:
    if holds_code(inventory):
        return
    broken = [one for one in inventory.skipped if one.kind == "unreadable"]
    if broken:
        others = f" ({count(len(broken) - 1, 'more file')} failed too)" if len(broken) > 1 else ""
        raise InputError(broken[0].source, broken[0].reason + others)
    sound = count(inventory.host_only_files, "intact host binary or archive", "intact host binaries or archives")
    kinds = [sound] * bool(inventory.host_only_files) + [count(inventory.other_files, "other file")] * bool(
        inventory.other_files
    )
    raise InputError(listing(map(str, paths), most=3), f"no AMD GPU code in {listing(kinds) or 'an empty folder'}")


def _entries(files: Sequence[InputFile], inventory: Inventory) -> Iterator[Found]:
    """Walks the binaries among the files, and counts in `inventory` those that give nothing."""
    binaries = []
    for file in files:
        if is_binary(file.head) or (is_intermediate(file.head) and not file.in_folder) or is_listing_file(file):
            binaries.append(file)
        elif file.in_folder:
            inventory.other_files += 1
        else:
            raise InputError(
                file.path,
                "not a format that this command reads" if file.head else "the file is empty",
            )
    total_bytes, done_bytes = sum(file.size_bytes for file in binaries), 0
    for file in binaries:
        gave_nothing = True
        for place, entry in walk_file(file):
            gave_nothing = False
            position = entry.mapped[1] if isinstance(entry, Blob) and entry.mapped else 0
            progress.report(f"Reading {place.source.rpartition('/')[2]}", (done_bytes + position) / total_bytes)
            yield place, entry
        done_bytes += file.size_bytes
        inventory.host_only_files += gave_nothing
        if gave_nothing and not file.in_folder:
            inventory.skipped.append(Skipped(file.name, "no-gpu-code", "intact, but holds no AMD GPU code"))


def _size_bytes(found: Found) -> int:
    return len(found[1]) if isinstance(found[1], Blob) else 0


def _read_batch(batch: list[Found], selection: Selection, inspect: Inspector | None) -> list[Contents]:
    return [_read(found, selection, inspect) for found in batch]


def _read(found: Found, selection: Selection, inspect: Inspector | None) -> Contents:
    place, entry = found
    if isinstance(entry, Skipped):
        return Contents(Offer(place, entry.target) if entry.target else None, entry)
    try:
        return _read_program(place, open_program(entry, selection.only_target), selection, inspect)
    except InputError as error:
        return Contents(skipped=unreadable(place, error))
    finally:
        entry.release()


def _read_program(place: Place, program: Program, selection: Selection, inspect: Inspector | None) -> Contents:
    contents = Contents(Offer(place, str(program.target)))
    devices = [device for device in selection.targets if program.target.runs_on(device)]
    if selection.targets and not devices:
        return contents
    kernels = program.kernels(devices[0] if len(devices) == 1 else None)
    if selection.workgroup_size or selection.launched:
        for kernel in kernels:
            if (launched := selection.launch_of(kernel)) and launched.lds_bytes is not None:
                kernel.lds_bytes = max(launched.lds_bytes, kernel.static_lds_bytes or 0)
            if threads := selection.launch_size(kernel):
                kernel.occupancy = kernel.occupancy_at(threads)
    contents.selected, contents.compiler, contents.kernels_json = True, program.compiler, json.encode(kernels)
    if inspect:
        is_wanted = list(map(selection.wants, kernels))
        results = iter(inspect(program, list(compress(kernels, is_wanted)), selection) if any(is_wanted) else ())
        contents.inspections = [next(results) if wanted else None for wanted in is_wanted]
    return contents
