"""The command that fetches, converts and resizes images."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from brenier.errors import require_count


def convert_images(
    source: Annotated[
        str,
        Argument(
            help="mnist, fashion-mnist or smallnorb (as in mnist:4 or mnist-test:4), a directory, "
            "or a PNG, JPEG, IDX, NORB or .npy file."
        ),
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", help="A .png or .jpg grid, a .npy file, or a directory for PNGs."),
    ],
    label: Annotated[
        str | None, Option(help="A class by number or name, or a subdirectory.")
    ] = None,
    split: Annotated[str, Option(help="train or test.")] = "train",
    size: Annotated[
        int | None, Option(help="Crop to a square and resize to this side. Names default to 32.")
    ] = None,
    pad: Annotated[
        bool, Option("--pad", help="Reach --size by padding with zeros instead of resizing.")
    ] = False,
    folder: Annotated[
        Path | None,
        Option(help="Read a named data set from this directory instead of downloading it."),
    ] = None,
    n: Annotated[int | None, Option("-n", help="Keep only the first N images.")] = None,
) -> None:
    """Fetch, convert or resize images."""
    from brenier.io.images import check_image_output, load_images, write_images

    if n is not None:
        require_count("-n", n)
    check_image_output(output, 1, [os.path.expanduser(source)])  # The count is not known yet.
    images = load_images(source, label, split=split, size=size, pad=pad, folder=folder)[:n]
    write_images(images, output)
    shape = "x".join(map(str, images.shape[1:]))
    noun = "image" if len(images) == 1 else "images"
    print(f"Wrote {len(images):,} {noun} of {shape} to {str(output)!r}.")
