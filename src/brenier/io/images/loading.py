"""Detecting image inputs of every kind, and loading them as one array."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from brenier.errors import BrenierError, require_choice
from brenier.io.arrays import read_npy
from brenier.io.images.directories import has_raster_suffix, list_raster_files
from brenier.io.images.labeled_files import (
    is_images_file_name,
    list_images_files,
    read_class_images,
    select_split_file,
)
from brenier.io.images.matrix_files import count_images
from brenier.io.images.named_datasets import parse_dataset_name, read_named_dataset
from brenier.io.images.raster_files import read_raster_files
from brenier.io.images.registry import DATASETS, DEFAULT_SIZE, SPLITS
from brenier.io.images.shapes import Size, check_value_count, parse_size, resize_images
from brenier.io.path_spec import is_table_directory


def is_image_input(data: Any) -> bool:
    """Return whether `data` is images rather than a table. Read a file's header at most."""
    if not isinstance(data, str | os.PathLike):
        return _count_axes(data) in (3, 4)
    path = _expand_path(data)
    if os.path.isdir(path):
        return os.fspath(data) != "" and not is_table_directory(path)
    if not os.path.exists(path) and parse_dataset_name(os.fspath(data)):
        return True
    if has_raster_suffix(path) or is_images_file_name(path.name):
        return True
    if not os.path.isfile(path):  # Reading from a pipe would consume its data.
        return False
    return len(_read_npy_shape(path)) in (3, 4) if _is_npy(path) else count_images(path) > 0


def load_images(
    source: Any,
    label: int | str | None = None,
    *,
    split: str = "train",
    size: int | Sequence[int] | None = None,
    pad: bool = False,
    folder: str | Path | None = None,
) -> np.ndarray:
    """Load images from a named data set, files or an array.

    Args:
        source: A data set's name ("mnist", "fashion-mnist:t-shirt", "smallnorb-test:truck"), a
            directory, a PNG, JPEG, IDX, NORB or .npy file, or an array. An existing path takes
            precedence over a name.
        label: A class, by index or name; or a subdirectory of a directory of PNG and JPEG files.
        split: "train" or "test", for a name or a directory of IDX or NORB files.
        size: A side length or (height, width). Each image is center-cropped to that aspect
            ratio and resampled. The default is 32 for a name, and otherwise the stored size.
        pad: Reach `size` by centering each image on zeros, without cropping or resampling.
        folder: The directory to read a named data set from, instead of downloading it. The
            default is the environment variable BRENIER_DATA.

    Returns:
        An array of shape (n, height, width) for grayscale or (n, height, width, 3) for color.
        Its dtype is uint8, or uint16 if any file is a 16-bit grayscale PNG. Arrays and .npy
        files keep their dtype and axis order.

    Raises:
        BrenierError: If `source` is missing, corrupt, or has over 2,000,000,000 pixel values; a
            download fails; the images differ in size and `size` is None; an image is larger than
            `size` with `pad`; or an option is invalid or does not apply to `source`.

    Example:
        >>> images = np.full((5, 2, 2), 9, np.uint8)
        >>> load_images(images, size=8).shape
        (5, 8, 8)
        >>> load_images(images, size=(2, 4), pad=True)[0].tolist()
        [[0, 9, 9, 0], [0, 9, 9, 0]]
    """
    require_choice("split", split, SPLITS)
    if not isinstance(pad, bool):
        raise BrenierError(f"pad is {pad!r}; give True or False.")
    target_size = parse_size(size)
    if not isinstance(source, str | os.PathLike):
        _reject_options("an array", label, split, folder)
        images = _convert_to_stack(source, "the images")
    elif os.path.exists(path := _expand_path(source)) and os.fspath(source):
        _reject_options(f"the existing path {str(path)!r}", folder=folder)
        images = _read_path(path, label, split, target_size, pad)
    elif name := parse_dataset_name(os.fspath(source)):
        images = read_named_dataset(name, label, split, folder)
        target_size = target_size or DEFAULT_SIZE
    else:
        raise BrenierError(
            f"{os.fspath(source)!r} is not a file, a directory or a data set; check the path, or "
            f"choose one of {', '.join(DATASETS)}."
        )
    if pad and target_size is None:
        raise BrenierError("pad needs a size to pad to; give size= or --size.")
    return images if target_size is None else resize_images(images, target_size, pad)


def list_image_names(source: Any, label: int | str | None = None) -> list[str] | None:
    """List a directory's PNG and JPEG files, relative to it, in the order of `load_images`.

    Return None for any other kind of `source`.
    """
    if not isinstance(source, str | os.PathLike):
        return None
    directory = _expand_path(source)
    if not os.path.isdir(directory) or list_images_files(directory):
        return None
    paths = list_raster_files(directory, label, quiet=True)
    return [Path(os.path.relpath(path, directory)).as_posix() for path in paths]


def _read_path(
    path: Path, label: int | str | None, split: str, size: Size | None, pad: bool
) -> np.ndarray:
    input_name = repr(str(path))
    if path.is_dir():
        if paths := list_images_files(path):
            return read_class_images(select_split_file(paths, split), label)
        _reject_options(f"the files in {input_name}, where label is a subdirectory", split=split)
        return read_raster_files(list_raster_files(path, label), size, pad)
    if not (has_raster_suffix(path) or _is_npy(path)):
        _reject_options(input_name, split=split)
        return read_class_images(path, label)
    _reject_options(input_name, label, split)
    if has_raster_suffix(path):
        return read_raster_files([path], size, pad)
    check_value_count(_read_npy_shape(path), input_name)
    return _convert_to_stack(read_npy(path), input_name)


def _reject_options(
    input_name: str, label: object = None, split: str = "train", folder: object = None
) -> None:
    """Raise if any of these options differs from its default."""
    is_set = {"label": label is not None, "split": split != "train", "folder": folder is not None}
    if options := [option for option in is_set if is_set[option]]:
        raise BrenierError(f"The option {options[0]} does not apply to {input_name}; omit it.")


def _convert_to_stack(data: Any, input_name: str) -> np.ndarray:
    try:
        if isinstance(data, list | tuple):
            _require_equal_shapes(data := [_convert_to_numpy(image) for image in data])
        images = _convert_to_numpy(data)
    except (TypeError, ValueError, RuntimeError) as error:
        raise BrenierError(
            f"Cannot convert {input_name} to an array; give images of equal size, in CPU memory."
        ) from error
    if images.ndim not in (3, 4) or images.size == 0 or images.dtype.kind not in "biuf":
        raise BrenierError(
            f"Found {images.dtype} values of shape {images.shape} in {input_name}; give real "
            "numbers of shape (n, height, width) or (n, height, width, channels), with n at "
            "least 1."
        )
    check_value_count(images.shape, input_name)
    return images


def _convert_to_numpy(data: Any) -> np.ndarray:
    if hasattr(data, "detach"):  # A PyTorch tensor, which may require gradients.
        data = data.detach()
    if "bfloat16" in str(getattr(data, "dtype", "")):  # NumPy has no such type.
        data = data.float() if hasattr(data, "detach") else data.astype(np.float32)
    return np.asarray(data)


def _require_equal_shapes(images: list[np.ndarray]) -> None:
    for index, image in enumerate(images):
        if image.shape != images[0].shape:
            raise BrenierError(
                f"The images differ in shape: image 0 is {images[0].shape} and image {index} is "
                f"{image.shape}. Resize each with load_images([image], size=...)."
            )


def _count_axes(data: Any) -> int:
    """Count the axes of `data`, following the first item of up to five nested lists."""
    depth = 0
    while isinstance(data, list | tuple) and data and depth < 5:
        data, depth = data[0], depth + 1
    if depth and hasattr(data, "getbands"):  # A Pillow image.
        return depth + 2
    if hasattr(data, "columns"):  # A list of data frames is not a stack of images.
        return 2
    ndim = getattr(data, "ndim", 0)
    return depth + ndim if isinstance(ndim, int) else depth


def _read_npy_shape(path: Path) -> tuple[int, ...]:
    try:
        return np.lib.format.open_memmap(path, mode="r").shape
    except Exception:  # `read_npy` reports the cause.
        return ()


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _expand_path(source: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(source))
