"""Everything that a release made public keeps working. A release's file is never edited."""

import json
from pathlib import Path

import pytest

from release.compatibility import breaks
from release.python_api import parameters
from release.surface import PARTS, describe

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("part", PARTS)
def test_nothing_released_is_lost(request, part):
    current = describe(part, request.getfixturevalue)
    releases = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
    assert releases
    broken = [f"{name}: {fault}" for name, release in releases.items() for fault in breaks(release[part], current)]
    assert not broken, "\n".join(broken)


def edited(part, before, after):
    """The breaks from replacing some text in the first release's description."""
    released = json.loads((FOLDER / "fed81a2.json").read_text())[part]
    text = json.dumps(released)
    assert before in text
    return breaks(released, json.loads(text.replace(before, after)))


@pytest.mark.parametrize(
    ("part", "before", "after", "says"),
    [
        ("python", '"gfxlens.read_kernels"', '"gfxlens.kernels"', "/gfxlens.read_kernels is gone"),
        ("python", '"limiter": "str", ', "", "/occupancy/limiter is gone"),
        ("python", "READ_ONLY", "EXECUTION", "/gfxlens.analyze/tool_class was READ_ONLY, and is EXECUTION"),
        ("arguments", '"-k"', '"-n"', "/show/-k is gone"),
        ("arguments", '"sarif", ', "", "/analyze/--format/choices has lost sarif"),
        ("exit statuses", '"check fails": 1', '"check fails": 2', "/check fails was 1, and is 2"),
        ("csv", '["symbol"', '["id", "symbol"', "/kernels/positional was"),
        ("names", '"slower", ', "", "/rules has lost slower"),
        ("evidence", '"vgpr_cap"', '"cap"', "/default-launch-bounds has lost vgpr_cap"),
        ("json", '"flops_per_s"', '"flops"', "/analyze/summary/hotspots/bound/roofline/flops_per_s is gone"),
        ("json", '"calls": "integer"', '"calls": "string"', "/calls was integer, and is string"),
        ("agent tools", '"required": ["paths"', '"required": ["depth", "paths"', "/analyze/required has gained depth"),
    ],
)
def test_a_removal_or_rename_is_caught(part, before, after, says):
    assert says in "\n".join(edited(part, before, after))


def test_records_may_gain_fields_and_change_their_private_names():
    assert edited("json", '"calls": "integer"', '"more": "string", "calls": "integer"') == []
    assert edited("json", "Hotspot", "HotKernel") == []


@pytest.mark.parametrize(
    ("changed", "is_compatible"),
    [
        (lambda a, b=1, new=0, *, c=2, more=0: None, True),
        (lambda a=0, b=1, c=2: None, True),
        (lambda a, b=1, *, c=2, new: None, False),
        (lambda a, new=0, b=1, *, c=2: None, False),
        (lambda renamed, b=1, *, c=2: None, False),
        (lambda a, /, b=1, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, b=5, *, c=2: None, False),
        (lambda a, b=1: None, False),
    ],
)
def test_which_parameters_are_compatible(changed, is_compatible):
    assert (breaks(parameters(lambda a, b=1, *, c=2: None), parameters(changed)) == []) == is_compatible
