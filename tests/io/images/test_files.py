"""Reading and writing arrays, PNG and JPEG files, and directories."""

import errno
import gzip
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import typer
from PIL import Image
from typer.testing import CliRunner

from brenier.cli.images import convert_images
from brenier.errors import BrenierError
from brenier.io.images import (
    check_image_output,
    is_image_input,
    list_image_names,
    load_images,
    shapes,
    tile_images,
    write_images,
    writing,
)
from tests.io.images.builders import (
    DIGITS,
    LABELS,
    create_random_pixels,
    encode_idx,
    encode_png,
    write_digit_files,
    write_file,
)


def test_is_image_input_distinguishes_images_from_tables(tmp_path):
    np.save("stack.npy", DIGITS)
    np.save("rows.npy", DIGITS[0])
    write_file(tmp_path / "renamed.bin", gzip.compress(encode_idx(DIGITS)))
    write_file(tmp_path / "labels", encode_idx(LABELS))
    write_file(tmp_path / "rows.csv.gz", gzip.compress(b"a,b\n1,2\n"))
    write_file(tmp_path / "smallnorb", b"a,b\n1,2\n")
    write_file(tmp_path / "cut.npy", b"\x93NUMPY")
    arrays = [DIGITS, DIGITS[..., None], list(DIGITS), DIGITS.tolist(), [Image.new("L", (2, 2))]]
    names = ["mnist", "MNIST-test:4", "fashion-mnist:t-shirt", "smallnorb:truck"]
    for data in [*arrays, *names, "stack.npy", "renamed.bin", "a.JPG", tmp_path]:
        assert is_image_input(data)
    files = ["rows.npy", "cut.npy", "labels", "rows.csv.gz", "smallnorb", "mnist.csv", ""]
    for data in [*files, "book.xlsx:Sheet2", "a.npz:x", DIGITS[0], [[1, 2]], [], ["ab"], None, {}]:
        assert not is_image_input(data)


def test_table_directories_and_lists_of_frames_are_not_images(tmp_path):
    write_file(tmp_path / "table/site=a/part-0.parquet", b"PAR1")
    write_file(tmp_path / "store/zarr.json", b"{}")
    for data in ("table", "store", [pd.DataFrame(DIGITS[0])] * 3):
        assert not is_image_input(data)


def test_pad_centers_images_on_zeros_without_resampling(tmp_path):
    expected = np.pad(DIGITS, ((0, 0), (2, 2), (2, 2)))
    write_digit_files(tmp_path / "data")
    assert np.array_equal(load_images("mnist", pad=True, folder="data"), expected)
    assert np.array_equal(load_images(DIGITS[:, None], size=32, pad=True), expected[:, None])
    write_file(tmp_path / "in/a.png", DIGITS[0])
    write_file(tmp_path / "in/b.png", expected[1, 1:-1])
    assert np.array_equal(load_images("in", size=32, pad=True), expected[:2])


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32, np.float64, bool])
@pytest.mark.parametrize("shape", [(2, 8, 6), (2, 8, 6, 1), (2, 8, 6, 3), (2, 3, 8, 6)])
def test_arrays_keep_dtype_and_layout(dtype, shape):
    values = create_random_pixels(*shape).astype(dtype)
    assert load_images(values) is values
    write_images(values, "values.NPY")
    for actual in (load_images("values.NPY"), load_images(list(values))):
        assert actual.dtype == dtype and np.array_equal(actual, values)
    resized = load_images(np.ones(shape, dtype), size=(5, 7))
    assert resized.shape == tuple({8: 5, 6: 7}.get(side, side) for side in shape)
    assert resized.dtype == dtype and np.allclose(resized, 1)


def test_resizing_crops_the_center_and_matches_pillow(monkeypatch):
    monkeypatch.setattr(shapes, "_CHUNK_VALUE_COUNT", 7000)
    wide = create_random_pixels(5, 28, 40, 3)
    for image, actual in zip(wide, load_images(wide, size=32), strict=True):
        expected = Image.fromarray(image[:, 6:34]).resize((32, 32), Image.Resampling.BILINEAR)
        assert np.abs(actual - np.asarray(expected, float)).max() <= 1


def test_directory_is_read_in_natural_order_without_hidden_files(tmp_path, logged_warnings):
    names = ["a2.png", "A10.PNG", "cats/1.png", "cats/2/x.png", "dogs/1.png"]
    for name, digit in zip(names, DIGITS, strict=False):
        write_file(tmp_path / "in" / name, digit)
    for name in ("._a2.png", ".git/a.png", "__MACOSX/a.png", "Thumbs.db", "notes.txt", "a.tif"):
        write_file(tmp_path / "in" / name, b"ignored")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert list_image_names("in") == names
    assert np.array_equal(load_images("in"), DIGITS[:5])
    assert len(logged_warnings) == 1 and "a.tif" in logged_warnings[0]
    assert list_image_names("in", "cats") == names[2:4]
    assert np.array_equal(load_images("in", "cats"), DIGITS[2:4])
    assert (
        list_image_names("in/a2.png")
        is list_image_names(DIGITS)
        is list_image_names("mnist")
        is None
    )
    with pytest.raises(BrenierError, match="no subdirectory 'cows'; choose one of 'cats', 'dogs'"):
        load_images("in", "cows")
    with pytest.raises(BrenierError, match="split does not apply"):
        load_images("in", split="test")


def create_palette_image(*color):
    image = Image.new("P", (4, 4))
    image.putpalette(color)
    return image


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.png", Image.new("1", (4, 4), 1), {}, 255),
        ("a.png", Image.new("LA", (4, 4), (0, 51)), {}, 204),
        ("a.png", Image.new("RGBA", (4, 4), (255, 0, 0, 51)), {}, (255, 204, 204)),
        ("a.png", create_palette_image(9, 9, 9), {}, 9),
        ("a.png", create_palette_image(9, 8, 7), {}, (9, 8, 7)),
        ("a.png", create_palette_image(9, 8, 7), {"transparency": 0}, 255),
        ("a.png", np.full((4, 4), 300, np.uint16), {}, 300),
        ("a.png", np.full((4, 4), 300, np.uint16), {"transparency": 300}, 65535),
        ("a.jpeg", Image.new("L", (4, 4), 128), {}, 128),
        ("a.JPG", Image.new("CMYK", (4, 4), (255, 0, 0, 0)), {}, (0, 255, 255)),
        ("a.jpg", Image.new("RGB", (4, 4), (9, 8, 7)), {"format": "PNG"}, (9, 8, 7)),
    ],
)
def test_color_modes_are_converted_to_grayscale_or_rgb(tmp_path, name, content, options, expected):
    actual = load_images(write_file(tmp_path / name, content, **options))
    assert np.array_equal(actual, np.full((1, 4, 4, *np.shape(expected)), expected))


def test_reading_16_bit_color_at_8_bits_logs_a_warning(tmp_path, logged_warnings):
    write_file(tmp_path / "rgb.png", encode_png(1, 1, 16, 2, b"\0\x01\xff\x02\xff\x03\xff"))
    write_file(tmp_path / "alpha.png", encode_png(1, 1, 16, 4, b"\0\x07\x00\xff\xff"))
    assert load_images("rgb.png").tolist() == [[[[1, 2, 3]]]]
    assert load_images("alpha.png").tolist() == [[[7]]]
    assert len(logged_warnings) == 2 and "at 8 bits" in logged_warnings[0]


def test_mixed_files_are_promoted_to_color_and_16_bits(tmp_path):
    write_file(tmp_path / "in/1.png", np.full((2, 2), 255, np.uint8))
    write_file(tmp_path / "in/2.png", Image.new("RGB", (2, 2), (1, 2, 3)))
    assert load_images("in")[:, 0, 0].tolist() == [[255] * 3, [1, 2, 3]]
    write_file(tmp_path / "in/3.png", np.full((2, 2), 300, np.uint16))
    assert load_images("in")[:, 0, 0].tolist() == [[65535] * 3, [257, 514, 771], [300] * 3]


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_exif_orientation_is_applied(tmp_path, name):
    stored = np.zeros((64, 128), np.uint8)
    stored[:, :64] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # A quarter turn clockwise.
    path = write_file(tmp_path / name, stored, exif=exif)
    assert np.array_equal(load_images(path)[0], np.rot90(stored, -1))
    assert load_images(path, size=(8, 4))[0, [0, -1], 0].tolist() == [255, 0]


def test_differing_sizes_name_two_files_and_the_remedy(tmp_path):
    write_file(tmp_path / "in/a.png", create_random_pixels(8, 6))
    write_file(tmp_path / "in/b.jpg", create_random_pixels(5, 9, 3))
    with pytest.raises(BrenierError, match=r"a.png' is 8 high by 6.*b.jpg' is 5 high.*--size"):
        load_images("in")
    assert load_images("in", size=(4, 5)).shape == (2, 4, 5, 3)


@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
def test_corrupt_raster_file_is_named(tmp_path, file_format):
    Image.fromarray(create_random_pixels(40, 40)).save(buffer := io.BytesIO(), file_format)
    valid_content = buffer.getvalue()
    bit_flipped = (
        [valid_content[:99] + bytes([valid_content[99] ^ 1]) + valid_content[100:]]
        if file_format == "PNG"
        else []
    )
    for content in (b"", b"<html>", valid_content[:30], valid_content[:-200], *bit_flipped):
        write_file(tmp_path / f"in/bad.{file_format}", content)
        with pytest.raises(BrenierError, match=f"bad.{file_format}'.*corrupt"):
            load_images("in")


def test_sizes_past_a_limit_raise_before_decoding(tmp_path, monkeypatch):
    with pytest.raises(BrenierError, match=r"huge.png' is too large"):
        load_images(write_file(tmp_path / "huge.png", encode_png(10**5, 10**5, 8, 0, b"\0")))
    with pytest.raises(BrenierError, match="past the limit"):
        load_images(DIGITS, size=16_000)
    write_file(tmp_path / "in/a.png", DIGITS[0])
    write_file(tmp_path / "in/b.png", b"never opened")
    monkeypatch.setattr(shapes, "MAX_VALUE_COUNT", 1000)
    with pytest.raises(BrenierError, match="past the limit of 1,000"):
        load_images("in")


@pytest.mark.parametrize(
    "values",
    [
        DIGITS,
        create_random_pixels(3, 5, 6, 3),
        create_random_pixels(3, 5, 6, 1),
        create_random_pixels(3, 5, 6, dtype=np.uint16),
    ],
)
def test_written_images_round_trip(values):
    write_images(values, "out")
    write_images(values, "grid.png")
    write_images(values, "grid.JPG")
    assert sorted(os.listdir("out")) == [f"{i:04}.png" for i in range(len(values))]
    assert load_images("out").dtype == values.dtype
    assert np.array_equal(load_images("out"), values.squeeze())
    assert np.array_equal(load_images("grid.png")[0], tile_images(values.squeeze()))
    assert load_images("grid.JPG").shape == load_images("grid.png").shape


def test_writing_16_bit_color_scales_to_8_bits_with_a_warning(logged_warnings):
    write_images(np.full((1, 2, 2, 3), 257 * 9, np.uint16), "deep.png")
    assert (load_images("deep.png") == 9).all() and "at 8 bits" in logged_warnings[0]


def test_tile_images_places_gray_gaps_between_images():
    tiles = np.arange(3, dtype=np.uint8).reshape(3, 1, 1)
    assert tile_images(tiles).tolist() == [[0, 127, 1], [127, 127, 127], [2, 127, 127]]
    assert tile_images(tiles, columns=9).tolist() == [[0, 127, 1, 127, 2]]
    assert tile_images(np.zeros((4, 3, 8, 8))).shape == (17, 17, 3)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("in", "already contains images"),
        ("grid.png", "at most 1,024.*directory"),
        ("out.csv", "Cannot write images"),
        ("notes", "Cannot write images"),
        ("missing/out", "does not exist"),
        ("in/a.png", "also an input"),
        ("in/small", "inside the input"),
    ],
)
def test_check_image_output_rejects_invalid_paths(tmp_path, path, message):
    write_file(tmp_path / "in/a.png", DIGITS[0])
    write_file(tmp_path / "notes", b"")
    with pytest.raises(BrenierError, match=message):
        check_image_output(path, 1025, ["in", "in/a.png", None])
    assert len(list(tmp_path.rglob("*"))) == 3


@pytest.mark.parametrize("path", ["new", "empty", "old.png"])
def test_full_disk_leaves_no_partial_output(tmp_path, monkeypatch, path):
    def fill_disk(pixels, target):
        target.write_bytes(b"half")
        if target.name != "0000.png":
            raise OSError(errno.ENOSPC, "No space left on device")

    os.mkdir("empty")
    previous_path = write_file(tmp_path / "old.png", b"old")
    monkeypatch.setattr(writing, "_save_raster_file", fill_disk)
    with pytest.raises(BrenierError, match="No space left"):
        write_images(DIGITS, path)
    assert sorted(p.name for p in tmp_path.rglob("*")) == ["empty", "old.png"]
    assert previous_path.read_bytes() == b"old"


def test_images_command_converts_a_named_dataset(tmp_path):
    app = typer.Typer()
    app.command()(convert_images)
    write_digit_files(tmp_path / "data/mnist", "t10k")
    command_line = "mnist --label 4 --split test --size 28 --folder data -n 1 -o out"
    assert "Wrote 1 image of 28x28" in CliRunner().invoke(app, command_line).output
    assert np.array_equal(load_images("out"), DIGITS[4:5])
    assert "already contains images" in str(CliRunner().invoke(app, command_line).exception)


def test_importing_images_does_not_import_jax_pandas_pillow_or_pooch():
    code = (
        "import sys, brenier.io.images;"
        "assert not {'PIL', 'pooch', 'pandas', 'jax'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_written_files_keep_source_names_unless_they_collide(tmp_path):
    images = np.zeros((2, 3, 3), np.uint8)
    write_images(images, tmp_path / "named", names=["a.jpg", "cats/b.1.png"])
    write_images(images, tmp_path / "clash", names=["a.jpg", "A.png"])
    assert {path.name for path in (tmp_path / "named").iterdir()} == {"a.png", "cats-b.1.png"}
    assert {path.name for path in (tmp_path / "clash").iterdir()} == {"0000.png", "0001.png"}
