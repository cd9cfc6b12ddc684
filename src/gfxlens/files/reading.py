"""Reads the small files that options name: baselines, configuration and device files."""

import os
from pathlib import Path

from gfxlens.errors import InputError
from gfxlens.files.confinement import admit
from gfxlens.files.guard import claim


def read_small_file(path: Path, most_bytes: int) -> bytes:
    admit(path)
    claim(path)
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > most_bytes:
                raise InputError(path, f"larger than the limit of {most_bytes >> 20} MiB")
            return stream.read(most_bytes)
    except OSError as error:
        raise InputError(path, (error.strerror or str(error)).lower()) from error
