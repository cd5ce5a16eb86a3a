"""PNG for 8-bit pixels, so that images need no imaging library."""

import struct
import zlib
from typing import Any

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBBBB")
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_CHANNELS = {colour_type: channels for channels, colour_type in _COLOUR_TYPES.items()}


def encode(pixels: Any) -> bytes:
    """`pixels` is a NumPy uint8 array of shape (height, width, 1, 3 or 4)."""
    height, width, channels = pixels.shape
    header = _HEADER.pack(width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    unfiltered = b"".join(b"\0" + line.tobytes() for line in pixels)
    chunks = ((b"IHDR", header), (b"IDAT", zlib.compress(unfiltered)), (b"IEND", b""))
    return _SIGNATURE + b"".join(_chunk(kind, body) for kind, body in chunks)


def decode(data: bytes) -> Any:
    """Read what `encode` wrote. Anything else is a `ValueError`."""
    import numpy as np

    try:
        width, height, _, colour_type, *_ = _HEADER.unpack_from(data, len(_SIGNATURE) + 8)
        channels = _CHANNELS[colour_type]
        start = len(_SIGNATURE) + 12 + _HEADER.size + 8
        size = height * (1 + width * channels)
        unfiltered = zlib.decompressobj().decompress(data[start:], size + 1)
        lines = np.frombuffer(unfiltered, np.uint8).reshape(height, 1 + width * channels)
    except (struct.error, zlib.error, KeyError, ValueError, OverflowError):
        raise ValueError("the file is damaged, or is not a PNG that cfgutil wrote") from None
    if lines[:, 0].any():
        raise ValueError("the PNG was rewritten by another program")
    return lines[:, 1:].reshape(height, width, channels).copy()


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
