"""Constructed containers, for forms that LLVM 22 does not write and for broken ones."""

import hashlib
import io
import struct
import zipfile
import zlib

import msgspec
import zstandard


def bundle(entries):
    """A plain offload bundle from {target: content}."""
    named = {b"host-x86_64-unknown-linux-gnu-": b""}
    named |= {f"hipv4-amdgcn-amd-amdhsa--{target}".encode(): content for target, content in entries.items()}
    header = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(named))
    offset = len(header) + sum(24 + len(name) for name in named)
    for name, content in named.items():
        header += struct.pack("<QQQ", offset, len(content), len(name)) + name
        offset += len(content)
    return header + b"".join(named.values())


def compressed(plain, version=3, method="zstd", raw_bytes=None):
    """A compressed bundle, as in Clang's "Offload Bundler" document. `raw_bytes` overrides the true size."""
    packed = zlib.compress(plain) if method == "zlib" else zstandard.compress(plain)
    raw_bytes = len(plain) if raw_bytes is None else raw_bytes
    if version == 1:
        sizes = struct.pack("<I", raw_bytes)
    elif version == 2:
        sizes = struct.pack("<II", 24 + len(packed), raw_bytes)
    else:
        sizes = struct.pack("<QQ", 32 + len(packed), raw_bytes)
    return b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes + hashlib.md5(plain).digest()[:8] + packed


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    """A zip file from {name: content}, with a fixed date."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def kpack(entries, scheme="zstd-per-kernel"):
    """An archive of one library with one bundle, from {target: code object}."""
    return kpack_of({("lib.so#0", target): content for target, content in entries.items()}, scheme)


def kpack_of(entries, scheme="zstd-per-kernel"):
    """An archive in the layout of ROCm/rocm-kpack, from {(key, target): code object}."""
    table = {"compression_scheme": scheme, "toc": {}}
    for ordinal, (key, target) in enumerate(entries):
        table["toc"].setdefault(key, {})[target] = {"type": "hsaco", "ordinal": ordinal}
    if scheme == "none":
        body, table["blobs"] = b"", []
        for content in entries.values():
            table["blobs"].append({"offset": 16 + len(body), "size": len(content)})
            body += content
    else:
        frames = [zstandard.compress(content) for content in entries.values()]
        body = struct.pack("<I", len(frames)) + b"".join(struct.pack("<I", len(frame)) + frame for frame in frames)
        table |= {"zstd_offset": 16, "zstd_size": len(body)}
    return b"KPAK" + struct.pack("<IQ", 1, 16 + len(body)) + body + msgspec.msgpack.encode(table)


def kpack_reference(library, *search_paths):
    """The content of a `.rocm_kpack_ref` section."""
    return msgspec.msgpack.encode({"kpack_search_paths": search_paths, "kernel_name": library})


def patched(data, offset, layout, *values):
    changed = bytearray(data)
    struct.pack_into(layout, changed, offset, *values)
    return bytes(changed)
