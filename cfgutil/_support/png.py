"""PNG for 8-bit pixels. Pillow is imported with the first image, since most runs have none."""

import io
from typing import Any


def encode(pixels: Any) -> bytes:
    """`pixels` is a NumPy uint8 array of shape (height, width, 1, 3 or 4)."""
    import PIL.Image

    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(buffer, "PNG")
    return buffer.getvalue()


def decode(data: bytes) -> Any:
    """The pixels, as `encode` takes them. A file that cannot be read is a `ValueError`."""
    import numpy as np
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            # An optimiser may have given the file a palette.
            other_mode = "RGBA" if image.has_transparency_data else "RGB"
            return np.atleast_3d(np.array(image if image.mode == "L" else image.convert(other_mode)))
    except Exception:  # Pillow has many kinds of error for a damaged file.
        raise ValueError("the file is damaged") from None
