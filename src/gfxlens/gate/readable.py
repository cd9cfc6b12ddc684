"""The edition that could first read a kernel. To an older baseline it is news, but no change of the build."""

import re

from gfxlens.binaries.containers import CONTAINERS
from gfxlens.binaries.kernel import Kernel
from gfxlens.inputs.inventory import Inventory

TARGET_SINCE = {"gfx1154": 2, "gfx12-5-generic": 2}
"""The targets whose constants came after edition 1. Until then their kernels were listed, but not judged."""

# Edition 1 looked for these in the first 4 kB only.
_LISTING_MARKS = re.compile(
    rb"\.amdgcn_target|\.amdhsa_(kernel|code_object_version)\s|Disassembly of section|// [0-9A-F]{12}: "
)


def listed_since(kernel: Kernel, inventory: Inventory) -> int:
    source = inventory.shelf.file_of(kernel.source)
    head = source.file.head
    if source.use.role == "listing":
        return 1 if _LISTING_MARKS.search(head) else 2
    editions: list[int] = [getattr(container, "SINCE", 1) for container in CONTAINERS if container.recognises(head)]
    return max([2 if source.name in inventory.followed else 1, *editions])


def judged_since(kernel: Kernel, inventory: Inventory) -> int:
    return max(listed_since(kernel, inventory), TARGET_SINCE.get(kernel.target.partition(":")[0], 1))
