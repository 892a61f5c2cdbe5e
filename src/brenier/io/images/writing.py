"""Writing images as one grid, a .npy file or a directory of PNG files."""

import math
import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from brenier.errors import BrenierError, log_warning, require_count
from brenier.io.images.directories import find_first_raster_file, has_raster_suffix
from brenier.io.images.shapes import check_value_count, has_channels_first
from brenier.io.output_paths import check_output_path
from brenier.storage.paths import create_output_directory, write_atomically

MAX_GRID_IMAGE_COUNT = 1024


def check_image_output(
    path: str | Path, image_count: int, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Raise unless `image_count` images can be written to `path` without changing `inputs`."""
    path, name = Path(path), repr(str(path))
    input_paths = [input_path for input_path in inputs if input_path is not None]
    if os.path.isdir(path):
        create_output_directory(path)
        if existing_path := find_first_raster_file(path):
            raise BrenierError(
                f"The directory {name} already contains images, such as "
                f"{str(existing_path)!r}; choose a new or empty directory."
            )
    else:
        check_output_path(path, input_paths)
        if path.suffix.lower() == ".npy":
            return
        if not has_raster_suffix(path) and (path.suffix or os.path.lexists(path)):
            raise BrenierError(
                f"Cannot write images to {name}; give a .png or .jpg file for a grid, "
                "a .npy file, or a directory (a new one has no suffix)."
            )
        if has_raster_suffix(path) and image_count > MAX_GRID_IMAGE_COUNT:
            raise BrenierError(
                f"A grid has at most {MAX_GRID_IMAGE_COUNT:,} images, not {image_count:,}; request "
                f"fewer, or write them to a directory such as {str(path.with_suffix(''))!r}."
            )
    for input_path in filter(os.path.isdir, input_paths):
        is_inside = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(input_path))
        if is_inside and find_first_raster_file(Path(input_path)):
            raise BrenierError(
                f"The output {name} is inside the input {str(input_path)!r}, and would be "
                "read as one of its images next time; choose a path outside it."
            )


def write_images(
    images: np.ndarray, path: str | Path, columns: int | None = None, names: list[str] | None = None
) -> None:
    """Write a grid of `columns` (.png, .jpg), an array (.npy) or PNG files (a directory).

    The PNG files take their stems from `names` if those are distinct, and are otherwise numbered.
    """
    path = Path(path)
    check_image_output(path, len(images))
    if os.path.isdir(path) or not path.suffix:
        _write_directory(_convert_for_pillow(images, is_jpeg=False), path, names)
    elif has_raster_suffix(path):
        grid = tile_images(
            _convert_for_pillow(images, is_jpeg=path.suffix.lower() != ".png"), columns
        )
        with write_atomically(path) as temporary_path:
            _save_raster_file(grid, temporary_path)
    else:
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.save(file, images, allow_pickle=False)


def tile_images(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Tile (n, H, W) or (n, H, W, C) images in row-major order, with gray gaps between them."""
    images = _move_channels_last(images)
    image_count, height, width = images.shape[:3]
    columns = math.ceil(math.sqrt(image_count)) if columns is None else columns
    require_count("columns", columns)
    columns = min(columns, image_count)
    gap = max(1, min(height, width) // 32)
    row_pitch, column_pitch = height + gap, width + gap
    shape = (
        math.ceil(image_count / columns) * row_pitch - gap,
        columns * column_pitch - gap,
        *images.shape[3:],
    )
    check_value_count(shape, "the grid")
    if images.dtype in (np.uint8, np.uint16):
        gap_value = np.iinfo(images.dtype).max / 2
    else:
        gap_value = (float(np.nanmin(images)) + float(np.nanmax(images))) / 2
    grid = np.full(shape, gap_value, images.dtype)
    for index, image in enumerate(images):
        top, left = index // columns * row_pitch, index % columns * column_pitch
        grid[top : top + height, left : left + width] = image
    return grid


def _move_channels_last(images: np.ndarray) -> np.ndarray:
    images = np.asarray(images)
    if images.ndim not in (3, 4) or images.size == 0:
        raise BrenierError(
            f"The shape of the images is {images.shape}; give (n, height, width) or "
            "(n, height, width, channels), with n at least 1."
        )
    return np.moveaxis(images, 1, 3) if has_channels_first(images) else images


def _convert_for_pillow(images: np.ndarray, is_jpeg: bool) -> np.ndarray:
    """Convert `images` to an axis order and bit depth that Pillow can write as JPEG or PNG."""
    images = _move_channels_last(images)
    if images.shape[3:] == (1,):
        images = images[..., 0]
    channel_shapes = [(), (3,)] if is_jpeg else [(), (3,), (4,)]
    if images.dtype not in (np.uint8, np.uint16) or images.shape[3:] not in channel_shapes:
        raise BrenierError(
            f"Cannot write {images.dtype} values of shape {images.shape} as PNG or JPEG; give "
            "uint8 or uint16 in grayscale or RGB, or write a .npy file."
        )
    if images.dtype == np.uint16 and (is_jpeg or images.ndim == 4):
        log_warning("Wrote 16-bit images at 8 bits. A .npy file or a grayscale PNG keeps all 16.")
        return (images >> 8).astype(np.uint8)
    return images


def _write_directory(images: np.ndarray, directory: Path, source_names: list[str] | None) -> None:
    """Write every file to a staging directory first, so that a failure leaves no output."""
    digit_count = max(4, len(str(len(images) - 1)))
    names = [f"{os.path.splitext(name)[0].replace('/', '-')}.png" for name in source_names or ()]
    if len({name.casefold() for name in names}) != len(images):
        names = [f"{index:0{digit_count}}.png" for index in range(len(images))]
    is_new = not directory.exists()
    create_output_directory(directory)
    try:
        with ExitStack() as rollback:
            if is_new:
                rollback.callback(directory.rmdir)
            with tempfile.TemporaryDirectory(
                prefix=".brenier-", dir=directory
            ) as staging_directory:
                for name, image in zip(names, images, strict=True):
                    _save_raster_file(image, Path(staging_directory, name))
                for name in names:
                    rollback.callback((directory / name).unlink, missing_ok=True)
                    Path(staging_directory, name).rename(directory / name)
            rollback.pop_all()
    except OSError as error:
        raise BrenierError(
            f"Cannot write to {str(directory)!r}: {error.strerror or error}. "
            "Check the directory and the space left on its disk."
        ) from error


def _save_raster_file(pixels: np.ndarray, path: Path) -> None:
    from PIL import Image

    Image.fromarray(pixels).save(path, quality=95)
