"""PNG and JPEG files as one stack of grayscale or color images."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from brenier.errors import BrenierError, log_warning
from brenier.io.images.shapes import Size, check_value_count, resize_images

if TYPE_CHECKING:
    from PIL.Image import Image

# Images saved from the web often have the suffix of another format.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP")


def read_raster_files(paths: list[Path], size: Size | None, pad: bool) -> np.ndarray:
    """Read and stack `paths`, in color if any file has color and as uint16 if any has 16 bits."""
    images: list[np.ndarray] = []
    reduced_depth_paths = []
    shape: tuple[int, ...] = ()
    for path in paths:
        pixels, is_depth_reduced = _read_raster_file(path, None if pad else size)
        if is_depth_reduced:
            reduced_depth_paths.append(path)
        if size is not None:
            pixels = resize_images(pixels[None], size, pad)[0]
        if images and pixels.shape[:2] != shape[:2]:
            raise BrenierError(
                f"The images differ in size: {str(paths[0])!r} is {_format_size(shape)} and "
                f"{str(path)!r} is {_format_size(pixels.shape)}. Resize them with "
                "size= or `brenier images --size`."
            )
        shape = max(shape, pixels.shape, key=len)
        check_value_count((len(paths), *shape), f"the stack of images like {str(path)!r}")
        images.append(pixels)
    if reduced_depth_paths:
        log_warning(
            f"Read 16-bit files with color or alpha ({len(reduced_depth_paths):,}, such as "
            f"{str(reduced_depth_paths[0])!r}) at 8 bits. Give a .npy file to keep all 16."
        )
    stack = np.empty((len(paths), *shape), np.result_type(*{image.dtype for image in images}))
    for target, pixels in zip(stack, images, strict=True):
        target[...] = pixels if pixels.ndim == target.ndim else pixels[..., None]
        if pixels.dtype != stack.dtype:
            target *= 257
    return stack


def _read_raster_file(path: Path, size: Size | None) -> tuple[np.ndarray, bool]:
    """Return the pixels in EXIF orientation, and whether Pillow reduced them to 8 bits."""
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore"):  # Of large images and invalid EXIF tags.
            with Image.open(path, formats=_FORMATS) as image:
                image.verify()  # Decoding alone skips PNG's checksums.
            with Image.open(path, formats=_FORMATS) as image:
                raw_mode = str(image.tile[0].args) if image.format == "PNG" else ""
                if size is not None:  # JPEG decodes several times faster at a fraction of its size.
                    image.draft(None, (4 * max(size), 4 * max(size)))
                ImageOps.exif_transpose(image, in_place=True)
                pixels = _convert_to_pixels(image, raw_mode)
    except Image.DecompressionBombError as error:
        raise BrenierError(f"{str(path)!r} is too large; downsample it first. {error}") from error
    except Exception as error:  # Pillow's decoders raise many exception types.
        cause = getattr(error, "strerror", None) or "it is corrupt, or not a PNG or JPEG file"
        raise BrenierError(f"Cannot read {str(path)!r}: {cause}. Replace or remove it.") from error
    return pixels, ";16" in raw_mode and pixels.dtype == np.uint8


def _convert_to_pixels(image: Image, raw_mode: str) -> np.ndarray:
    """Return grayscale or RGB values, alpha-composited over white."""
    import PIL.Image

    if image.mode == "I;16":
        values = np.array(image, np.uint16)
        values[values == image.info.get("transparency", -1)] = 65535
        return values
    is_grayscale = image.mode in ("1", "L", "LA") or raw_mode.startswith("LA")
    has_palette = image.mode == "P"
    if image.has_transparency_data:
        background = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(background, image.convert("RGBA"))
    values = np.asarray(image.convert("L" if is_grayscale else "RGB"))
    has_gray_palette = has_palette and (values == values[..., :1]).all()
    return values[..., 0].copy() if has_gray_palette else values


def _format_size(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} high by {shape[1]} wide"
