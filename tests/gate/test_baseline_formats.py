"""Each format of the baseline keeps opening, and can be updated in part."""

import json
import shutil
from pathlib import Path

import pytest
from support import EXAMPLES, ROOT

CHECK = ("check", EXAMPLES / "built", "--baseline", "baseline.json")
SAMPLES = ROOT / "tests/gate"


@pytest.fixture(autouse=True)
def in_an_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(path="baseline.json"):
    return {(line["symbol"], line["target"]): line for line in json.loads(Path(path).read_text())["kernels"]}


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_baseline_opens(cli, version):
    shutil.copy(SAMPLES / f"baseline_v{version}.json", "baseline.json")
    result = cli(*CHECK, "-f", "json").json
    assert (result["passed"], result["added_kernels"], result["removed_kernels"]) == (True, 0, 0)
    assert result["known_findings"] > 0


def test_the_hashes_are_still_those_of_the_stored_baseline(cli):
    """If this fails and the examples were not rebuilt, every user's kernels would count as changed."""
    cli(*CHECK, "--update")
    now, stored = (
        {key: line["hash"] for key, line in lines(path).items()} for path in (CHECK[-1], SAMPLES / "baseline_v2.json")
    )
    assert now == stored


@pytest.mark.parametrize(("flag", "key", "value"), [("--kernel", "name", "gemm"), ("--target", "target", "gfx942")])
def test_a_partial_update_leaves_the_other_lines_in_edition_1(cli, flag, key, value):
    shutil.copy(SAMPLES / "baseline_v1.json", "baseline.json")
    before = lines()
    for _ in range(2):
        assert cli(*CHECK, "--update", flag, value).code == 0
        assert lines().keys() == before.keys()
        for identity, line in lines().items():
            if line[key] == value:
                assert ("hash" in line, "edition" in line) == (True, False)
            else:
                assert line == before[identity] | {"edition": 1}
    assert cli(*CHECK).code == 0


def test_later_fields_rules_and_editions_are_no_obstacle(cli):
    file = json.loads((SAMPLES / "baseline_v2.json").read_text()) | {"edition": 99, "later": 1}
    for line in file["kernels"]:
        line["later"] = [{"cycles": 1}]
        line.setdefault("findings", {})["later-rule"] = {"severity": "warning", "measure": 1, "later": 1}
    Path("baseline.json").write_text(json.dumps(file))
    assert [cli(*CHECK).code, cli(*CHECK, "--update", "--kernel", "gemm").code, cli(*CHECK).code] == [0, 0, 0]
