"""PNG for 8-bit pixels. Pillow does the work where it is installed, and images do not depend on that."""

import functools
import importlib
import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">IIBBBBB")
_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_CHANNELS = {colour_type: channels for channels, colour_type in _COLOUR_TYPES.items()}
_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)


@functools.cache
def pillow() -> Any:
    """`PIL.Image`, or None."""
    try:
        return importlib.import_module("PIL.Image")
    except ImportError:
        return None


def encode(pixels: Any) -> bytes:
    """`pixels` is a NumPy uint8 array of shape (height, width, 1, 3 or 4)."""
    height, width, channels = pixels.shape
    if pillow() is not None:
        buffer = io.BytesIO()
        pillow().fromarray(pixels[..., 0] if channels == 1 else pixels).save(buffer, "PNG")
        return buffer.getvalue()
    header = _HEADER.pack(width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    unfiltered = b"".join(b"\0" + line.tobytes() for line in pixels)
    chunks = ((b"IHDR", header), (b"IDAT", zlib.compress(unfiltered)), (b"IEND", b""))
    return _SIGNATURE + b"".join(_chunk(kind, body) for kind, body in chunks)


def decode(data: bytes) -> Any:
    """The pixels, as `encode` takes them. A file that cannot be read is a `ValueError`."""
    try:
        return _decode_alone(data) if pillow() is None else _decode_with_pillow(data)
    except Exception:  # Pillow has many kinds of error for a damaged file.
        advice = "" if pillow() else ", or is a kind of PNG that needs Pillow"
        raise ValueError(f"the file is damaged{advice}") from None


def _decode_with_pillow(data: bytes) -> Any:
    import numpy as np

    with pillow().open(io.BytesIO(data), formats=["PNG"]) as image:
        # An optimiser may have given the file a palette.
        other_mode = "RGBA" if "A" in image.mode or "transparency" in image.info else "RGB"
        return np.atleast_3d(np.array(image if image.mode == "L" else image.convert(other_mode)))


def _decode_alone(data: bytes) -> Any:
    import numpy as np

    width, height, depth, colour_type, _, _, is_interlaced = _HEADER.unpack_from(data, len(_SIGNATURE) + 8)
    if depth != 8 or is_interlaced:
        raise ValueError
    channels = _CHANNELS[colour_type]
    size = height * (1 + width * channels)
    filtered = zlib.decompressobj().decompress(b"".join(_bodies(data, b"IDAT")), size + 1)
    lines = np.frombuffer(filtered, np.uint8).reshape(height, 1 + width * channels)
    pixels = lines[:, 1:].reshape(height, width, channels).copy()
    above = np.zeros((width, channels), np.uint8)
    for kind, line in zip(lines[:, 0].tolist(), pixels, strict=True):
        if kind == _SUB:
            np.cumsum(line, axis=0, dtype=np.uint8, out=line)
        elif kind == _UP:
            line[:] = line + above
        elif kind != _NONE:
            line.flat[:] = _unfiltered(kind, line.ravel().tolist(), above.ravel().tolist(), channels)
        above = line
    return pixels


def _unfiltered(kind: int, line: list[int], above: list[int], channels: int) -> list[int]:
    """Each byte was predicted from the one to its left, so NumPy cannot do them all at once."""
    predict = {_AVERAGE: lambda left, up, _: (left + up) // 2, _PAETH: _paeth}[kind]
    done = [0] * channels
    for byte, up, corner in zip(line, above, done + above, strict=False):
        done.append((byte + predict(done[-channels], up, corner)) % 256)
    return done[channels:]


def _paeth(left: int, up: int, corner: int) -> int:
    estimate = left + up - corner
    return min(left, up, corner, key=lambda neighbour: abs(estimate - neighbour))


def _bodies(data: bytes, kind: bytes) -> Iterator[bytes]:
    start = len(_SIGNATURE)
    while start < len(data):
        length, found = struct.unpack_from(">I4s", data, start)
        if found == kind:
            yield data[start + 8 : start + 8 + length]
        start += 12 + length


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
