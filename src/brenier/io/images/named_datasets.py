"""Data sets by name, such as "mnist-test:4", from a directory or from the download cache."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.io.images.downloads import download_split
from brenier.io.images.labeled_files import (
    is_norb_file_name,
    list_images_files,
    normalize_name,
    parse_class_label,
    read_class_images,
    select_split_file,
)
from brenier.io.images.matrix_files import count_images
from brenier.io.images.registry import DATASETS, SPLITS, DatasetSpec


class DatasetName(NamedTuple):
    """The parts of a name of the form DATASET[-SPLIT][:LABEL]."""

    dataset: DatasetSpec
    split: str | None
    label: str | None


def parse_dataset_name(text: str) -> DatasetName | None:
    """Parse `text`, or return None if it names no known data set."""
    prefix, colon, label = text.partition(":")
    for dataset in DATASETS.values():
        for split in (None, *SPLITS):
            if normalize_name(prefix) == normalize_name(dataset.name + (split or "")):
                return DatasetName(dataset, split, label if colon else None)
    return None


def read_named_dataset(
    name: DatasetName, label: int | str | None, split: str, directory: str | Path | None
) -> np.ndarray:
    """Read the images at their stored size. A split in `name` takes precedence over `split`."""
    dataset, split = name.dataset, name.split or split
    class_indices = {
        parse_class_label(value, dataset) for value in (name.label, label) if value is not None
    }
    if len(class_indices) > 1:
        raise BrenierError(f"The name selects class {name.label} but label is {label!r}; omit one.")
    directory = directory or os.environ.get("BRENIER_DATA")
    path = _find_split(dataset, split, directory) if directory else download_split(dataset, split)
    images = read_class_images(path, next(iter(class_indices), None), dataset)
    actual_count, expected_count = count_images(path), dataset.splits[split].image_count
    if actual_count != expected_count:
        log_warning(
            f"{str(path)!r} has {actual_count:,} images; the published file has {expected_count:,}."
        )
    return images


def _find_split(dataset: DatasetSpec, split: str, directory: str | Path) -> Path:
    """Find the images file of `split` in a subdirectory named as `dataset`, or in `directory`."""
    root = Path(os.path.expanduser(directory))
    name = normalize_name(dataset.name)
    subdirectories = sorted(path for path in root.glob("*") if normalize_name(path.name) == name)
    file_names = list(dataset.splits[split].checksums)
    is_norb = is_norb_file_name(file_names[0])
    for parent in (*subdirectories, root):
        if paths := [p for p in list_images_files(parent) if is_norb_file_name(p.name) == is_norb]:
            return select_split_file(paths, split)
    raise BrenierError(
        f"Found no {dataset.name} in {str(root)!r}. Put {' and '.join(file_names)} there or in "
        f"{str(root / dataset.name)!r}; or, to download them, omit `folder` and unset BRENIER_DATA."
    )
