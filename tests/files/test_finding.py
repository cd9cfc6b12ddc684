import os
import socket
from pathlib import Path

import pytest

from gfxlens.errors import InputError, NotAFileError
from gfxlens.files.finding import list_files


def test_what_has_no_content_is_named_and_the_rest_is_read(tmp_path, monkeypatch):
    (tmp_path / "build").mkdir()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "build")  # a socket's path must be short
    Path("z.o").write_bytes(b"code")
    links = {"loop": "loop", "dangling": "gone", "through": "z.o/x", "away": "../elsewhere", "null": os.devnull}
    for name, target in links.items():
        Path(name).symlink_to(target)
    os.mkfifo("pipe")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    files, failures = list_files([tmp_path / "build"])
    assert [(file.path.name, file.head) for file in files] == [("z.o", b"code")]
    assert {type(failure) for failure in failures} == {NotAFileError}
    assert {Path(failure.source).name: failure.cause for failure in failures} == {
        "loop": "a link that loops",
        "dangling": "a link to nothing",
        "through": "a link to nothing",
        "away": "a link to a folder; name it as a PATH to read it",
        "null": "a link to a pipe, socket or device",
        "pipe": "a pipe, socket or device",
        "socket": "a pipe, socket or device",
    }


def test_a_second_path_to_what_is_read_is_silent(tmp_path):
    for name in ("bin", "lib"):
        (tmp_path / name).mkdir()
    (tmp_path / "lib/k.so.1").touch()
    for name, target in {"lib/k.so": "k.so.1", "lib64": "lib", "bin/later": "../lib", "lib/up": ".."}.items():
        (tmp_path / name).symlink_to(target)
    files, failures = list_files([tmp_path])
    assert ([file.path.name for file in files], failures) == (["k.so.1"], [])


def test_a_link_to_a_folder_is_read_when_it_is_named(tmp_path):
    for name in ("build", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/k.o").touch()
    (tmp_path / "build/link").symlink_to("../elsewhere")
    files, failures = list_files([tmp_path / "build", tmp_path / "build/link"])
    assert ([file.path for file in files], failures) == ([tmp_path / "build/link/k.o"], [])


def test_an_unreadable_folder_is_not_harmless(tmp_path, monkeypatch):
    (tmp_path / "locked").mkdir()
    (tmp_path / "z.o").touch()
    scandir = os.scandir

    def refuse(path):  # no mode keeps root out
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    files, [failure] = list_files([tmp_path])
    assert (len(files), type(failure), str(failure)) == (1, InputError, f"{tmp_path}/locked: permission denied")


def test_a_named_link_that_loops_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match="loop: too many levels of symbolic links"):
        list_files([tmp_path / "loop"])
