"""Builders of small image files."""

import gzip
import struct
import zlib

import numpy as np
from PIL import Image

LABELS = np.arange(20, dtype=np.uint8) % 10


def create_random_pixels(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


DIGITS = create_random_pixels(20, 28, 28)


def encode_idx(values):
    return struct.pack(f">3sB{values.ndim}I", b"\0\0\x08", values.ndim, *values.shape) + bytes(
        values.data
    )


def encode_norb(values):
    magic = 0x1E3D4C55 if values.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*values.shape, 1, 1][: max(3, values.ndim)]
    return struct.pack(f"<{2 + len(sizes)}i", magic, values.ndim, *sizes) + values.tobytes()


def encode_png(width, height, depth, color_type, rows):
    """Encode a PNG file by hand, for bit depths and color types that Pillow cannot write."""
    header = struct.pack(">2I5B", width, height, depth, color_type, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def write_file(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        image = Image.fromarray(content) if isinstance(content, np.ndarray) else content
        image.save(path, **options)
    return path


def write_digit_files(directory, prefix="train", labels=LABELS, suffix=".gz"):
    compress = gzip.compress if suffix else bytes
    return (
        write_file(directory / f"{prefix}-images-idx3-ubyte{suffix}", compress(encode_idx(DIGITS))),
        write_file(directory / f"{prefix}-labels-idx1-ubyte{suffix}", compress(encode_idx(labels))),
    )
