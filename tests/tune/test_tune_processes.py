"""However a sweep ends, it leaves no process and no file. The compiler here is a script that hangs in a child."""

import os
import select
import signal
import subprocess
import sys

import pytest


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM), (None, 2)])
def test_nothing_is_left(tmp_path, ending, status):
    compiler, pipe, temporary = tmp_path / "hipcc", tmp_path / "pipe", tmp_path / "tmp"
    compiler.write_text(f'#!/bin/sh\nexec 3>"{pipe}"\ntouch "$TMPDIR/part"\nsleep 60 &\necho started >&3\nwait\n')
    compiler.chmod(0o755)
    temporary.mkdir()
    (tmp_path / "k.hip").touch()
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([reader], [], [], 30)[0], "a child still holds the pipe"
        return os.read(reader, 100)

    command = [sys.executable, "-m", "gfxlens", "tune", tmp_path / "k.hip", "-t", "gfx942", "--compiler", compiler]
    with subprocess.Popen(
        [*command, "--timeout", "50" if ending else "1"],
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        assert read() == b"started\n"
        if ending:
            process.send_signal(ending)
        error = process.communicate()[1]
    assert process.returncode == status
    assert error.strip() == "" if ending else "timed out after 1 s" in error
    assert read() == b""  # the pipe ends when the last process that inherited it has gone
    os.close(reader)
    assert list(temporary.iterdir()) == []
