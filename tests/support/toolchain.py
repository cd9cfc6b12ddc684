"""LLVM 22, which makes the tests' inputs and gives their expected values."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import EXAMPLES

NEWER_THAN_LLVM = {"gfx1154", "gfx12-5-generic"}


def llvm_tool(name):
    path = shutil.which(name, path="/usr/lib/llvm-22/bin") or shutil.which(f"{name}-22")
    if path is None:
        pytest.skip(f"needs {name} of LLVM 22 (Debian: clang-22 llvm-22 lld-22 clang-tools-22)")
    return path


def run(*command, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} failed:\n{done.stderr}"
    return done.stdout


class HipCompiler:
    """Compiles each distinct request once. Results are shared, so copy one before changing it."""

    def __init__(self, new_folder):
        self._new_folder = new_folder
        self._built = {}

    def __call__(self, source, targets="gfx942", flags=(), *, host=False):
        """Source text or a Path into a bare code object, or with `host` a host object for one or more targets."""
        targets = (targets,) if isinstance(targets, str) else tuple(targets)
        key = (source, targets, (flags,) if isinstance(flags, str) else tuple(flags), host)
        if key not in self._built:
            self._built[key] = self._compile(*key)
        return self._built[key]

    def _compile(self, source, targets, flags, host):
        assert host or len(targets) == 1, "a bare code object has one target"
        clang = llvm_tool("clang")
        llvm_tool("ld.lld")
        folder = self._new_folder()
        if not isinstance(source, Path):
            (folder / "kernel.hip").write_text(source)
            source = folder / "kernel.hip"
        output = folder / (source.stem + (".o" if host else ".co"))
        command = [clang, "-x", "hip", "-nogpuinc", "-nogpulib", "-O3", "-I", EXAMPLES, "-include", "hip_lite.h"]
        command += [f"--offload-arch={target}" for target in targets]
        command += ["-fPIC"] if host and not any("windows" in flag for flag in flags) else []
        command += [] if host else ["--cuda-device-only", "--no-gpu-bundle-output"]
        run(*command, *flags, "-c", source, "-o", output)
        return output
