"""The tests are laid out as the source is."""

from collections import Counter

from support import ROOT

TESTS = ROOT / "tests"


def test_each_folder_mirrors_a_package():
    folders = {path.parent.relative_to(TESTS) for path in TESTS.glob("*/**/*.py")}
    mirrors = [folder for folder in folders if folder.parts[0] not in ("support", "release")]
    assert mirrors
    assert [folder for folder in mirrors if not (ROOT / "src/gfxlens" / folder / "__init__.py").is_file()] == []


def test_file_names_are_unique():
    """The folders are not packages, so pytest imports each file by its bare name."""
    names = Counter(path.name for path in TESTS.rglob("test_*.py"))
    assert [name for name, uses in names.items() if uses > 1] == []
