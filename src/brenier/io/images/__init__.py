"""Image data: named data sets, IDX and NORB files, arrays, and PNG and JPEG files.

Pillow and pooch are imported only when a raster file or a download needs them.
"""

from brenier.io.images.loading import is_image_input, list_image_names, load_images
from brenier.io.images.writing import check_image_output, tile_images, write_images

__all__ = [
    "check_image_output",
    "is_image_input",
    "list_image_names",
    "load_images",
    "tile_images",
    "write_images",
]
