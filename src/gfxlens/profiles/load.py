"""Finds the profiles among the input files, and makes one Profile of them with each run counted once."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from gfxlens import progress
from gfxlens.errors import InputError
from gfxlens.files.finding import InputFile
from gfxlens.profiles.formats import PROFILE_FORMATS, candidates, reader
from gfxlens.profiles.source import ProfileFile

if TYPE_CHECKING:
    from gfxlens.profiles.profile import Profile


class Loaded(Struct):
    profile: "Profile | None" = None
    other_files: list[InputFile] = []
    failures: list[InputError] = []
    """Broken profiles in folders. One that the user names raises instead."""


def load_profiles(files: Sequence[InputFile], stated_target: str | None = None) -> Loaded:
    loaded, ranked, companions = Loaded(), [], []
    for done, file in enumerate(files):
        source = replace(ProfileFile.of(file), stated_target=stated_target)
        formats = candidates(source)
        if not formats:
            loaded.other_files.append(file)
            continue
        progress.report(f"Reading {file.path.name}", done / len(files))
        try:
            profiles = ((list(PROFILE_FORMATS).index(name), reader(name)(source)) for name in formats)
            if found := next(((rank, profile) for rank, profile in profiles if profile), None):
                ranked.append(found)
            else:
                companions.append(file)
        except InputError as error:
            if not file.in_folder:
                raise
            loaded.failures.append(error)
    if ranked:
        from gfxlens.profiles.merge import merge

        loaded.profile = merge([profile for _, profile in sorted(ranked, key=lambda pair: pair[0])])
    used = {os.path.realpath(source) for _, profile in ranked for source in profile.sources}
    for file in companions:
        if file.in_folder:
            loaded.other_files.append(file)
        elif os.path.realpath(file.path) not in used:
            wanted = "a kernel trace, a results database or JSON, pmc_perf.csv, or the run's whole folder"
            raise InputError(file.name, f"holds no kernel dispatches that gfxlens reads; give {wanted}")
    return loaded
