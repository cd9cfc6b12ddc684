"""Recordings inside archives, which are not read. The user is told to unpack them."""

from gfxlens.files.finding import InputFile
from gfxlens.inputs.names import is_recording_name
from gfxlens.wording import listing

_PACKERS = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz", b"BZh": "bzip2", b"7z\xbc\xaf\x27\x1c": "7-Zip"}
_TAR_MAGIC = slice(257, 262)


def packed_recording(file: InputFile, unpacked_head: bytes) -> str | None:
    """Why what the file holds cannot be read as it is, or None."""
    if file.head.startswith(b"PK\x03\x04"):
        members = [] if file.path.suffix == ".whl" else _recordings_in_zip(file)
        if members:
            return f"holds {listing(members, most=2)}, but profiles are not read inside a zip; unpack it first"
    elif unpacked_head[_TAR_MAGIC] == b"ustar":
        return "a tar archive; unpack it first"
    elif packer := next((name for magic, name in _PACKERS.items() if file.head.startswith(magic)), None):
        return f"packed with {packer}; unpack it first, or use gzip"
    return None


def _recordings_in_zip(file: InputFile) -> list[str]:
    import zipfile

    try:
        with zipfile.ZipFile(file.path) as archive:
            return list(filter(is_recording_name, archive.namelist()))
    except (zipfile.BadZipFile, OSError, ValueError, OverflowError, NotImplementedError):
        return []  # the walk through its members names the fault
