"""Pairs of an images file and a labels file: finding a split, and selecting a class."""

import os
import re
from pathlib import Path

import numpy as np

from brenier.errors import BrenierError
from brenier.io.images.matrix_files import read_images, read_labels
from brenier.io.images.registry import DATASETS, SMALLNORB, DatasetSpec

_IMAGES_FILE_PATTERN = re.compile(r"(?:images[-.]idx[34]-ubyte|(-dat\.mat))(?:\.gz)?$", re.I)
_TEST_FILE_PATTERN = re.compile(r"t10k|test", re.I)


def is_images_file_name(name: str) -> bool:
    """Return whether `name` is that of an IDX or NORB images file."""
    return not name.startswith(".") and _IMAGES_FILE_PATTERN.search(name) is not None


def is_norb_file_name(name: str) -> bool:
    """Return whether `name` is that of a NORB images file."""
    return "-dat.mat" in name.lower()


def list_images_files(directory: Path) -> list[Path]:
    """List the IDX and NORB images files in `directory` and in torchvision's subdirectory `raw`."""
    paths_by_name: dict[str, Path] = {}
    for path in sorted([*directory.glob("*"), *directory.glob("raw/*")]):
        if is_images_file_name(path.name) and path.is_file():
            paths_by_name.setdefault(path.name.removesuffix(".gz").replace(".", "-"), path)
    return list(paths_by_name.values())


def select_split_file(paths: list[Path], split: str) -> Path:
    """Return the one images file in `paths` that belongs to `split`."""
    is_test = split == "test"
    matches = [path for path in paths if bool(_TEST_FILE_PATTERN.search(path.name)) == is_test]
    if len(matches) != 1:
        raise BrenierError(
            f"{str(paths[0].parent)!r} has {len(matches)} images files for the {split} split among "
            f"{', '.join(path.name for path in paths)}; give the path of the one to read."
        )
    return matches[0]


def read_class_images(
    path: Path, label: int | str | None, dataset: DatasetSpec | None = None
) -> np.ndarray:
    """Read the images of class `label`, or all. Raise if they are not from `dataset`."""
    labels_path = _find_labels_file(path)
    if label is None and (dataset is None or labels_path is None):
        return np.ascontiguousarray(read_images(path))
    if labels_path is None:
        raise BrenierError(
            f"Found no labels file beside {str(path)!r}; put it there, named with 'labels-idx1' "
            "for 'images-idx3' or '-cat' for '-dat', or omit `label`."
        )
    labels = read_labels(labels_path)
    actual_dataset = SMALLNORB if is_norb_file_name(path.name) else _identify_dataset(labels)
    if dataset and actual_dataset and actual_dataset.name != dataset.name:
        raise BrenierError(
            f"{str(path)!r} belongs to {actual_dataset.name}, not {dataset.name}; "
            "give another directory."
        )
    class_index = None if label is None else parse_class_label(label, dataset or actual_dataset)
    images = read_images(path)
    if len(images) != len(labels):
        raise BrenierError(
            f"{str(path)!r} has {len(images):,} images but {str(labels_path)!r} has "
            f"{len(labels):,} labels; use the two files of one split."
        )
    if class_index is None:
        return np.ascontiguousarray(images)
    if class_index not in labels:
        choices = ", ".join(map(str, np.unique(labels)[:50]))
        raise BrenierError(f"{str(path)!r} has no image of class {label}; choose one of {choices}.")
    return images[labels == class_index]


def parse_class_label(label: int | str, dataset: DatasetSpec | None) -> int:
    """Return the index of the class that `label` gives by index or by name, singular or plural."""
    text = normalize_name(str(label))
    classes = dataset.classes if dataset else ()
    is_index = re.fullmatch(r"[0-9]{1,9}", str(label).strip())
    if is_index and (not classes or int(text) < len(classes)):
        return int(text)
    for index, synonyms in enumerate(classes):
        names = map(normalize_name, (synonyms, *synonyms.split("/")))
        if any(text in (name, f"{name}s", f"{name}es") for name in names):
            return index
    choices = ", ".join(f"{index} ({synonyms})" for index, synonyms in enumerate(classes))
    remedy = f"choose one of {choices}" if classes else "give the index of a class"
    raise BrenierError(f"label is {label!r}; {remedy}.")


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without whitespace, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", name.lower())


def _find_labels_file(images_path: Path) -> Path | None:
    match = _IMAGES_FILE_PATTERN.search(images_path.name)
    if match is None:
        return None
    prefix = images_path.name[: match.start()]
    endings = ["-cat.mat"] if match[1] else ["labels-idx1-ubyte", "labels.idx1-ubyte"]
    names = (prefix + ending + suffix for ending in endings for suffix in ("", ".gz"))
    return next(filter(os.path.isfile, map(images_path.with_name, names)), None)


def _identify_dataset(labels: np.ndarray) -> DatasetSpec | None:
    """Return the data set that has a split which starts with the same labels as `labels`."""
    for dataset in DATASETS.values():
        for split in dataset.splits.values():
            expected = split.first_labels
            if expected and expected == tuple(labels[: len(expected)]):
                return dataset
    return None
