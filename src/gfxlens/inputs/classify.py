"""Gives each input file its role. Nothing else decides what a file is."""

from collections.abc import Collection, Sequence

import msgspec

from gfxlens.binaries.walk import is_binary, is_intermediate
from gfxlens.errors import InputError, NotAFileError, UsageError
from gfxlens.files.finding import InputFile, list_files
from gfxlens.files.paths import PathLike
from gfxlens.inputs import names
from gfxlens.inputs.packed import packed_recording
from gfxlens.inputs.sources import Role, Source, Sources
from gfxlens.patterns import on_demand
from gfxlens.profiles.formats import PROFILE_FORMATS, SAMPLE_FORMATS, fitting, shape_of
from gfxlens.profiles.source import IS_UTF16, JSON_START, ProfileFile

NOT_GPU_DATA = "holds neither GPU code nor a profile"
FOR_ANALYZE = "not a format that this command reads: `gfxlens analyze` takes"
MISNAMED = "is named like a profile, but"
_OWN_TIMELINE = on_demand(rb'\{"displayTimeUnit":"ns","traceEvents":\[\{[^{}]*\{"name":"gfxlens findings"')
JAX_EXPORT = "is what JAX exports for trace viewers; gfxlens reads the .xplane.pb that it writes in the same folder"
_JAX_EXPORT = on_demand(
    rb'\{"displayTimeUnit": ?"ns",.{0,300}?"process_name", ?"args": ?\{"name": ?"[^"]{0,200}/(host:CPU|device:)'
)
_ROLE_WORDS = {"profile": "a profile", "samples": "a thread trace or PC samples"}


def classify(paths: Sequence[PathLike], recordings: Collection[Role] = ("profile", "samples")) -> Sources:
    """`recordings` are the kinds that the command reads besides code. A named file that it cannot use is an error."""
    if not paths:
        raise UsageError("give at least one file or folder")
    files, failures = list_files(paths)
    sources = Sources()
    for file in files:
        if is_binary(file.head) or (is_intermediate(file.head) and not file.in_folder):
            source = sources.add(file, "binary")
            if recordings and (reason := packed_recording(file, file.head)):
                sources.skip(source, "packed", reason)
            continue
        try:
            _add_text_or_data(sources, file, recordings)
        except InputError as error:
            if not file.in_folder:
                raise
            source = sources.add(file, "other")
            source.pass_over(error.cause)
            if recordings:  # it starts as a profile or a listing does
                sources.skip(source, "unreadable", error.cause)
    for failure in failures:
        sources.add_unopened(failure, "not-a-file" if isinstance(failure, NotAFileError) else "unreadable")
    _report_ruined_recordings(sources)
    return sources


def _add_text_or_data(sources: Sources, file: InputFile, recordings: Collection[Role]) -> None:
    if _is_blank(file):
        source = sources.add(file, "other")
        cause = "starts with zeros, not with a format that gfxlens reads" if file.head else "the file is empty"
        if not file.in_folder or names.is_binary_name(file.path):
            sources.fail(source, cause, "empty")
        else:
            source.pass_over(cause)
    elif _OWN_TIMELINE.match(file.head):
        _decline(sources.add(file, "other"), "is a timeline that gfxlens wrote, not a profile")
    elif names.is_listing_name(file.path) and _is_listing(file):
        source = sources.add(file, "listing")
        if file.in_folder and (built := names.object_beside(file.path)):
            source.use.role = "companion"
            source.pass_over(f"lists the same code as {built.name}")
    else:
        _add_by_structure(sources, file, recordings)


def _add_by_structure(sources: Sources, file: InputFile, recordings: Collection[Role]) -> None:
    content = ProfileFile.of(file)
    if _JAX_EXPORT.match(content.head):
        sources.add(file, "companion").pass_over(JAX_EXPORT)
        return
    # A command that reads only code does not search large files for the marks of a profile.
    shape = shape_of(content) if recordings or not file.in_folder or names.is_recording_name(file.path) else None
    samples, profiles = fitting(SAMPLE_FORMATS, shape), fitting(PROFILE_FORMATS, shape)
    if samples or profiles:
        role: Role = "samples" if samples else "profile"
        source = sources.add(file, role, samples or profiles)
        if role not in recordings:
            source.use.role = "companion"
            _decline(source, f"{FOR_ANALYZE} {_ROLE_WORDS[role]}")
    elif not file.in_folder and _is_listing(file):
        sources.add(file, "listing")
    elif content.is_utf16 and (not file.in_folder or _is_named_as_recording(file)):
        raise content.error(IS_UTF16)
    elif names.is_companion_name(file.path) and (recordings or file.in_folder):
        lack = "holds NUL bytes, which no CSV does" if b"\0" in content.head else "has no header that a profiler writes"
        is_misnamed = recordings and _is_named_as_recording(file)
        sources.add(file, "companion").pass_over(f"{MISNAMED} {lack}" if is_misnamed else names.UNUSED_COMPANION)
    elif reason := packed_recording(file, content.head):
        source = sources.add(file, "other")
        source.pass_over(reason)
        if not file.in_folder or (recordings and names.is_recording_name(file.path)):
            sources.fail(source, reason, "packed")
    elif names.is_jax_name(file.path):
        raise content.error("corrupt or cut off: it does not start as a JAX profile does")
    elif file.in_folder:
        sources.add(file, "other").pass_over(NOT_GPU_DATA if recordings else "holds no GPU code")
    else:
        is_no_json = ".json" in file.path.suffixes and not JSON_START.match(content.head)
        cause = ": it does not start with `{` or `[`, as JSON would" if is_no_json else ""
        raise InputError(file.name, f"not a format that this command reads{cause}")


def _is_named_as_recording(file: InputFile) -> bool:
    return names.is_recording_name(file.path) and not names.is_side_file_name(file.path)


def _decline(source: Source, reason: str) -> None:
    if not source.file.in_folder:
        raise InputError(source.name, reason)
    source.pass_over(reason)


def _is_blank(file: InputFile) -> bool:
    """No format that we read starts with 4 kB of zeros. A crash or a full disk leaves such files."""
    return not file.head.strip(b"\0")


def _is_listing(file: InputFile) -> bool:
    from gfxlens.isa.listing_marks import is_listing

    return is_listing(file)


def _report_ruined_recordings(sources: Sources) -> None:
    """A rank can be cut off before anything shows its format. Its name, like those of its peers, gives it away."""
    peers = {names.without_numbers(source.file.path): source for source in sources.with_role("profile")}
    if not peers:
        return
    reported = {skipped.source for skipped in sources.skipped}
    for source in sources.with_role("other"):
        peer = peers.get(names.without_numbers(source.file.path))
        is_suspect = peer or names.is_recording_name(source.file.path)
        if is_suspect and source.name not in reported and (cause := _damage(source.file, has_peer=bool(peer))):
            source.use.role, source.formats = "profile", []
            sources.skip(source, "unreadable", f"{cause}, though it is named like a profile")


def _damage(file: InputFile, *, has_peer: bool) -> str | None:
    """Without a peer of the same name, only broken JSON is evidence enough."""
    if _is_blank(file):
        return "it is empty" if has_peer else None
    content = ProfileFile.of(file)
    try:
        if content.head.lstrip().startswith((b"{", b"[")):
            msgspec.json.decode(content.read(), type=msgspec.Raw)
            return None
    except (InputError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return "it is cut off or corrupt"
    return "it is cut off" if has_peer and b"\n" not in content.head else None
