"""Decompression that a small file cannot turn into a huge allocation."""

import bz2

import lz4.frame
import zstandard

from planet_ros.errors import PlanetError

MAX_BYTES = 2**29  # of a message or a chunk, decompressed; a 16-bit RGBA 8K frame has half


def check_size(size: int) -> int:
    if size > MAX_BYTES:
        raise PlanetError(f"a message or chunk of {size} bytes is over the limit of {MAX_BYTES}")
    return size


def decompress(codec: str, data: bytes, size: int = MAX_BYTES) -> bytes:
    """At most `size` bytes, which is what the container declares."""
    check_size(size)
    if codec == "zstd":
        check_size(zstandard.frame_content_size(data))
        return zstandard.decompress(data, max_output_size=size)
    if codec == "lz4":
        return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size))
    if codec == "bz2":
        return bz2.BZ2Decompressor().decompress(data, size)
    if codec in ("", "none"):
        return data
    raise PlanetError(f"its compression, '{codec}', is unknown")
