"""The schema of images. A row lists an image's pixels by height, width and then channel."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from brenier.errors import BrenierError
from brenier.io.images import (
    check_image_output,
    is_image_input,
    list_image_names,
    load_images,
    write_images,
)
from brenier.io.reading import open_rows
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.schema import AlignedInput, Schema
from brenier.storage.layout import register_layout

if TYPE_CHECKING:
    import pandas as pd

MAX_CHANNEL_COUNT = 4
MAX_OUTPUT_ELEMENT_COUNT = 2**31
MAX_OVERSHOOT_STDS = 0.5  # Resampling overshoots the pixel range by less, and noise by more.
MAX_AUTOCORRELATION_Z_SCORE = 4.5
STANDARD_RANGES = ((0, 1), (-1, 1), (0, 255), (0, 65535))


@register_layout("image_schema", "shape", "channels_first", "low", "high", "dtype", "is_noise")
@dataclass(frozen=True)
class ImageSchema(Schema):
    """The images of one model.

    Attributes:
        shape: that of one image, in the user's layout.
        low, high: the values of black and white.
        dtype: the name of the samples' dtype.
        is_noise: whether the values are noise in the shape of images, and not pixels.
    """

    modality = "image"
    row_noun = "images"
    default_sample_count = 64
    preserves_noise_norm = True  # Such noise lies near a sphere, and a chord far inside it.
    conditions = Conditions()
    shape: tuple[int, ...]
    channels_first: bool
    low: float
    high: float
    dtype: str
    is_noise: bool = False

    @classmethod
    def infer(cls, images: np.ndarray, input_name: str) -> ImageSchema:
        """Return the schema of `images`, with the first standard range that suits their pixels."""
        shape = images.shape[1:]
        channels_first = len(shape) == 3 and shape[2] > MAX_CHANNEL_COUNT
        if channels_first and shape[0] > MAX_CHANNEL_COUNT:
            raise BrenierError(
                f"The shape of {input_name} is {images.shape}; give images as (n, height, width), "
                f"with up to {MAX_CHANNEL_COUNT} channels on a last or second axis."
            )
        if images.dtype.kind not in "biuf" or not images.size:
            raise BrenierError(f"Found no pixels in {input_name}; give images of real numbers.")
        low, high = float(images.min()), float(images.max())
        if not np.isfinite(high - low):
            index = np.isfinite(images.reshape(len(images), -1)).all(axis=1).argmin()
            raise BrenierError(
                f"Image {index} (counting from 0) of {input_name} has missing or infinite pixels; "
                "fill them or remove it."
            )
        ranges = [r for r in STANDARD_RANGES if r[0] <= low and r[1] / 4 < high <= r[1]]
        if images.dtype == np.uint8 and high > 1:
            ranges = [(0, 255)]
        low, high = ranges[0] if ranges else _extend_range(low, high, images.dtype)
        return cls(shape, channels_first, float(low), float(high), images.dtype.name)

    @property
    def size(self) -> tuple[int, int, int]:
        """The height, width and channel count."""
        shape = (*self.shape[1:], self.shape[0]) if self.channels_first else (*self.shape, 1)
        return shape[0], shape[1], shape[2]

    @property
    def value_count(self) -> int:
        return math.prod(self.shape)

    def align(self, data: Any, given: Any = None) -> AlignedInput:
        images = load_images(data) if is_image_input(data) else open_rows(data, "images")[0]
        if not isinstance(images, np.ndarray):
            raise BrenierError("This model was fitted on images; give images, not a table.")
        values = self.read_rows(images, "the input").astype(np.float64)
        is_complete = np.isfinite(values).all(axis=1)
        names = list_image_names(data)
        return AlignedImages(values[is_complete], values[:, :0], is_complete, 0, self, names)

    def read_rows(self, images: np.ndarray, input_name: str) -> np.ndarray:
        """Return images of this size as rows. 8-bit pixels are rescaled to a range up to 1."""
        rows = self.flatten(images, input_name)
        if self.is_noise or not rows.size:
            return rows
        if rows.dtype == np.uint8 and self.high <= 1 < rows.max():
            return self.low + (self.high - self.low) * (rows / 255)
        minimum, maximum = np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)
        is_unit_range = rows.dtype.kind == "f" and self.high >= 255 and 0 < maximum <= 1
        is_transported = -0.5 < minimum < 0  # Such an image may be nearly all black.
        if (is_unit_range and not is_transported) or maximum > 2 * self.high - self.low:
            raise BrenierError(
                f"The pixels of {input_name} reach {maximum:g}, but white is expected at "
                f"{self.high:g}; rescale them."
            )
        return rows

    def flatten(self, images: np.ndarray, input_name: str = "the images") -> np.ndarray:
        """Return images of this size, in either channel layout, as rows of unchanged values."""
        flat_shape = (self.value_count,)
        if images.shape in (self.shape, flat_shape) or images.shape[1:] == flat_shape:
            images = images.reshape(-1, *self.shape)
        if images.shape[1:] == self.shape:
            ordered = np.moveaxis(images, 1, -1) if self.channels_first else images
            return ordered.reshape(-1, self.value_count)
        actual = ImageSchema.infer(images, input_name) if images.ndim > 2 else None
        if actual is not None and actual.size == self.size:
            return actual.flatten(images)
        remedy = (
            "save both in grey, or both in colour"
            if actual is not None and actual.size[:2] == self.size[:2]
            else "resize them with `brenier images --size` or brenier.load_images"
        )
        raise BrenierError(
            f"The images in {input_name} have shape {images.shape[1:]}, but {self.shape} is "
            f"expected; {remedy}."
        )

    def unflatten(self, rows: np.ndarray) -> np.ndarray:
        if self.channels_first:
            return np.moveaxis(rows.reshape(-1, *self.size), -1, 1)
        return rows.reshape(-1, *self.shape)

    def render_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return rows as images that a PNG file can hold: integers, with any channels last."""
        dtype = np.uint16 if self.high > 255 and self.size[2] == 1 else np.uint8
        fractions = ((rows - self.low) / (self.high - self.low)).clip(0, 1)
        images = (fractions * np.iinfo(dtype).max).round().astype(dtype).reshape(-1, *self.size)
        return images[..., 0] if self.size[2] < 3 else images[..., :3]

    def format_rows(self, values: np.ndarray, codes: np.ndarray, are_samples: bool = False) -> Any:
        return self.unflatten(values.astype(self.dtype) if are_samples else values)

    def clip_rows(self, rows: np.ndarray) -> np.ndarray:
        return rows.clip(self.low, self.high)

    def is_quantized(self, rows: np.ndarray) -> np.ndarray:
        """Return which `rows` have a saturated pixel, or are rounded as integer samples are."""
        bounds = np.array([self.low, self.high])
        is_saturated = np.isin(rows, [bounds, bounds.astype(self.dtype)]).any(axis=1)
        is_rounded = np.asarray((rows == rows.round()).all(axis=1))
        return is_saturated | (is_rounded & (np.dtype(self.dtype).kind != "f"))

    def is_data_endpoint(self, endpoint: Any, noise_mean: float) -> bool:
        """Noise has the shape of an image, so decide by the values."""
        values = self.create_noise_schema().align(endpoint).values.ravel()
        if not values.any():  # An array of float zeros is the center of Gaussian noise.
            return np.asarray(endpoint).dtype.kind != "f"
        if (values == values.round()).all():
            return True
        if np.abs(values - self.clip_rows(values)).max() > MAX_OVERSHOOT_STDS * values.std():
            return False
        return self.is_quantized(values[None]).item() or not _is_white_noise(values - noise_mean)

    def create_noise_schema(self) -> Schema:
        return replace(self, is_noise=True)

    def describe(self) -> dict[str, str]:
        return {"images": f"{' x '.join(map(str, self.shape))}, from {self.low:g} to {self.high:g}"}

    def is_well_formed(self) -> bool:
        is_sized = min(self.shape) > 0 and math.prod(self.size) == self.value_count
        return is_sized and np.dtype(self.dtype).kind in "biuf"

    def open_chunks(self, path: Path) -> Iterable[Any]:
        return [os.fspath(path)]

    def check_output(
        self, path: Path | None, row_count: int, input_paths: Iterable[Path | None]
    ) -> None:
        if path is None:
            raise BrenierError(
                "Images cannot be printed; give -o a .png or .npy file, or a directory."
            )
        if self.is_noise and path.suffix.lower() != ".npy":
            raise BrenierError("The inverse of an image is noise, not an image; write a .npy file.")
        if row_count * self.value_count > MAX_OUTPUT_ELEMENT_COUNT:
            raise BrenierError(
                f"{row_count:,} images exceed the limit of {MAX_OUTPUT_ELEMENT_COUNT:,} values in "
                "one output; ask for fewer, with another seed for each run."
            )
        check_image_output(path, row_count, input_paths)

    def write_chunks(
        self,
        chunks: Iterable[Any],
        path: Path | None,
        origin: Path | None = None,
        rows_per_line: int | None = None,
    ) -> None:
        assert path is not None
        images = np.concatenate(list(chunks))
        if path.suffix.lower() != ".npy":
            images = self.render_rows(self.flatten(images))
        write_images(images, path, rows_per_line, list_image_names(origin))


@dataclass(frozen=True, eq=False)
class AlignedImages(AlignedInput):
    """Images in a schema, with the names of their files if they came from a directory."""

    schema: ImageSchema
    file_names: list[str] | None

    def replace_values(self, values: np.ndarray) -> Any:
        return self.schema.unflatten(values)

    def format_series(self, values: np.ndarray, name: str) -> Any:
        return values

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"image": self.file_names or range(len(self.is_complete))})


def _is_white_noise(values: np.ndarray) -> bool:
    """Return whether `values` spread to both sides of 0, with no autocorrelation at lag 1."""
    products = values[1:] * values[:-1]
    is_uncorrelated = abs(products.sum()) <= MAX_AUTOCORRELATION_Z_SCORE * np.linalg.norm(products)
    return bool(is_uncorrelated and min(-values.min(), values.max()) > values.std())


def _extend_range(low: float, high: float, dtype: np.dtype) -> tuple[float, float]:
    """Return a range around the pixels, rounded outward so that it discloses no pixel."""
    length = high - low or 1
    margin = length / 4 if dtype.kind == "f" else 0  # New images will go further.
    step = max(2.0 ** np.floor(np.log2(length / 8)), dtype.kind != "f")
    new_low = step * np.floor(max(low - margin, 0 if low >= 0 else -np.inf) / step)
    new_high = step * np.ceil((low + length + margin) / step)
    if dtype.kind in "iu":
        return max(new_low, np.iinfo(dtype).min), min(new_high, np.iinfo(dtype).max)
    return new_low, new_high
