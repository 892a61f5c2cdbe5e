"""The shape of a stack of images: its limits, its axis order, and resizing."""

import math
from collections.abc import Sequence

import numpy as np

from brenier.errors import BrenierError, require_count

MAX_VALUE_COUNT = 2_000_000_000
MAX_SIDE_LENGTH = 16_384
_CHANNEL_COUNTS = (1, 3, 4)
_CHUNK_VALUE_COUNT = 500_000

type Size = tuple[int, int]


def check_value_count(shape: Sequence[int], array_name: str) -> None:
    """Raise if an array of `shape`, not yet allocated, would exceed `MAX_VALUE_COUNT`."""
    if math.prod(shape) > MAX_VALUE_COUNT:
        raise BrenierError(
            f"The shape of {array_name} is {tuple(shape)}, past the limit of {MAX_VALUE_COUNT:,} "
            "pixel values; use fewer or smaller images."
        )


def parse_size(size: int | Sequence[int] | None) -> Size | None:
    """Validate a `size` argument, and return it as (height, width)."""
    if size is None:
        return None
    sides = tuple(size) if isinstance(size, Sequence) and len(size) == 2 else (size, size)
    for side in sides:
        require_count("size", side, maximum=MAX_SIDE_LENGTH)
    height, width = np.array(sides).tolist()
    return height, width


def has_channels_first(images: np.ndarray) -> bool:
    """Return whether the axis order can only be (n, channels, height, width)."""
    shape = images.shape
    return len(shape) == 4 and shape[1] in _CHANNEL_COUNTS and shape[3] not in _CHANNEL_COUNTS


def resize_images(images: np.ndarray, size: Size, pad: bool = False) -> np.ndarray:
    """Center-crop and resample `images` to `size`, or `pad` them. Keep dtype and axis order.

    The filter is bilinear, with antialiasing when it downsamples.
    """
    if has_channels_first(images):
        return np.moveaxis(resize_images(np.moveaxis(images, 1, 3), size, pad), 3, 1)
    if images.shape[1:3] == size:
        return images
    shape = (len(images), *size, *images.shape[3:])
    check_value_count(shape, "the resized images")
    resized = np.zeros(shape, images.dtype)
    if pad:
        if np.greater(images.shape[1:3], size).any():
            raise BrenierError(
                f"Cannot pad images of size {images.shape[1:3]} to {size}; give a larger size."
            )
        _crop_center(resized, images.shape[1], images.shape[2])[...] = images
        return resized
    scale = min(images.shape[1] / size[0], images.shape[2] / size[1])
    images = _crop_center(images, *(max(1, round(side * scale)) for side in size))
    chunk_size = max(1, _CHUNK_VALUE_COUNT // max(images[0].size, resized[0].size))
    for start in range(0, len(images), chunk_size):
        indices = slice(start, start + chunk_size)
        chunk = _resample_axis(_resample_axis(images[indices], 2, size[1]), 1, size[0])
        resized[indices] = chunk if images.dtype.kind == "f" else np.rint(chunk)
    return resized


def _crop_center(images: np.ndarray, height: int, width: int) -> np.ndarray:
    top, left = (images.shape[1] - height) // 2, (images.shape[2] - width) // 2
    return images[:, top : top + height, left : left + width]


def _resample_axis(images: np.ndarray, axis: int, length: int) -> np.ndarray:
    """Resample `axis` of all `images` in one Pillow call, as the rows of a single image."""
    from PIL import Image

    rows = np.ascontiguousarray(np.moveaxis(images, axis, -1), np.float32)
    image = Image.fromarray(rows.reshape(-1, rows.shape[-1]))
    image = image.resize((length, image.height), Image.Resampling.BILINEAR)
    return np.moveaxis(np.asarray(image).reshape(*rows.shape[:-1], length), -1, axis)
