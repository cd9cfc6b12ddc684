"""Reads one CSV through whichever reader takes it, and saves recorded ones again in other ways."""

import csv

from gfxlens.files.finding import list_files
from gfxlens.inputs.corrections import on_device
from gfxlens.profiles.formats import PROFILE_FORMATS, fitting, reader, shape_of
from gfxlens.profiles.source import ProfileFile


def profile_file(path):
    return ProfileFile.of(list_files([path])[0][0])


def candidates(file):
    return fitting(PROFILE_FORMATS, shape_of(file))


def read_csv_profile(path):
    file = profile_file(path)
    profiles = [profile for name in candidates(file) if (profile := reader(name)(file))]
    assert len(profiles) <= 1, "two readers took one file"
    return on_device(profiles[0], None, None) if profiles else None


def rows_of(path):
    with path.open(newline="") as stream:
        return list(csv.reader(stream))


def save(path, rows, *, encoding="utf-8", lineterminator="\n", **dialect):
    with path.open("w", newline="", encoding=encoding) as stream:
        csv.writer(stream, lineterminator=lineterminator, **dialect).writerows(rows)
    return path
