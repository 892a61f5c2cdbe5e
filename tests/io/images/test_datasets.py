"""Named data sets: downloads, and IDX and NORB files."""

import dataclasses
import functools
import gzip
import hashlib
import http.server
import os
import struct
import threading
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from brenier.errors import BrenierError
from brenier.io.images import (
    is_image_input,
    list_image_names,
    load_images,
    registry,
)
from tests.io.images.builders import (
    DIGITS,
    LABELS,
    create_random_pixels,
    encode_idx,
    encode_norb,
    write_digit_files,
    write_file,
)


@pytest.fixture
def requested_paths(tmp_path, monkeypatch):
    """Serve site/first and site/second as MNIST's mirrors on loopback. Yield the request log."""
    requested_paths = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            if self.path.startswith("/first") and (tmp_path / "disconnect").exists():
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 9999\r\n\r\n" + bytes(2000))
            elif (tmp_path / "overloaded").exists() and requested_paths.count(self.path) <= 2:
                self.send_error(503)
            else:
                super().do_GET()

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        files = write_digit_files(tmp_path / "site/second")
        checksums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
        served_dataset = dataclasses.replace(
            registry.MNIST,
            mirrors=tuple(
                f"http://127.0.0.1:{server.server_port}/{m}/" for m in ("first", "second")
            ),
            splits={"train": registry.SplitSpec(20, (), checksums)},
        )
        monkeypatch.setitem(registry.DATASETS, "mnist", served_dataset)
        yield requested_paths
        server.shutdown()


def test_download_is_cached_and_corrupt_cache_file_is_replaced(
    tmp_path, requested_paths, logged_warnings
):
    (tmp_path / "site/second").rename(tmp_path / "site/first")
    for _ in range(2):
        assert np.array_equal(load_images("mnist:4", size=28), DIGITS[[4, 14]])
    assert len(requested_paths) == 2
    assert len(logged_warnings) == 1 and "CC BY-SA" in logged_warnings[0]
    write_file(tmp_path / "cache/brenier/mnist/train-images-idx3-ubyte.gz", b"cut")
    assert load_images("mnist").shape == (20, 32, 32)
    assert len(requested_paths) == 3


@pytest.mark.parametrize(
    "failure", ["missing", "disconnect", "site/first/train-images-idx3-ubyte.gz"]
)
def test_next_mirror_is_tried_after_retries_fail(tmp_path, requested_paths, failure):
    write_file(tmp_path / failure, b"<html>")
    assert np.array_equal(load_images("mnist", size=28), DIGITS)
    assert [path.split("/")[1] for path in requested_paths] == (["first"] * 3 + ["second"]) * 2
    assert len(os.listdir("cache/brenier/mnist")) == 2


def test_download_is_retried_after_transient_server_errors(tmp_path, requested_paths):
    (tmp_path / "site/second").rename(tmp_path / "site/first")
    (tmp_path / "overloaded").touch()
    assert np.array_equal(load_images("mnist", size=28), DIGITS)
    assert [path.split("/")[1] for path in requested_paths] == ["first"] * 6


def test_failed_download_leaves_no_file_and_names_the_cache_directory(tmp_path, requested_paths):
    write_file(tmp_path / "site/second/train-images-idx3-ubyte.gz", b"<html>")
    with pytest.raises(BrenierError, match=r"404.*wrong checksum.*Copy.*cache.*BRENIER_DATA"):
        load_images("mnist")
    assert os.listdir("cache/brenier/mnist") == []


def test_unwritable_cache_directory_raises(tmp_path, requested_paths):
    write_file(tmp_path / "cache", b"")
    with pytest.raises(BrenierError, match="could not be saved"):
        load_images("mnist")


@pytest.mark.parametrize("subdirectory", ["", "fashion-mnist", "FashionMNIST/raw"])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_named_dataset_is_read_from_directory_without_caching(
    tmp_path, monkeypatch, logged_warnings, subdirectory, suffix
):
    write_digit_files(tmp_path / "data" / subdirectory, suffix=suffix)
    write_digit_files(tmp_path / "data" / subdirectory, "t10k", LABELS[::-1].copy(), suffix)
    load = functools.partial(load_images, size=28)
    assert np.array_equal(load("fashion-mnist:T-shirts", folder="data"), DIGITS[[0, 10]])
    assert "has 20 images" in logged_warnings[0]
    monkeypatch.setenv("BRENIER_DATA", "data")
    assert np.array_equal(load("fashion-mnist", "ankle boot"), DIGITS[[9, 19]])
    assert np.array_equal(load("fashion-mnist-test:0"), DIGITS[[9, 19]])
    assert np.array_equal(load("fashion-mnist", 0, split="test"), DIGITS[[9, 19]])
    assert not os.path.exists("cache")


def test_norb_returns_left_camera_images_of_a_class(tmp_path):
    pairs = create_random_pixels(6, 2, 96, 96)
    path = write_file(tmp_path / "data/some-training-dat.mat.gz", gzip.compress(encode_norb(pairs)))
    write_file(tmp_path / "data/some-training-cat.mat", encode_norb(np.arange(6, dtype="<i4") % 5))
    assert np.array_equal(load_images(path), pairs[:, 0])
    assert np.array_equal(load_images("data", "animal"), pairs[[0, 5], 0])
    (truck,) = load_images("smallnorb:truck", folder="data")
    expected = Image.fromarray(pairs[3, 0]).resize((32, 32), Image.Resampling.BILINEAR)
    assert np.abs(truck - np.asarray(expected, float)).max() <= 1
    assert truck.std() < pairs.std() / 3  # Antialiasing averages noise away.


def test_existing_directory_takes_precedence_over_dataset_name(tmp_path):
    write_digit_files(tmp_path / "mnist")
    write_file(tmp_path / "mnist/train-images.idx3-ubyte", encode_idx(DIGITS))
    write_file(tmp_path / "mnist/preview.png", DIGITS[0])
    assert np.array_equal(load_images("mnist", 3), DIGITS[[3, 13]])
    assert list_image_names("mnist") is None


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("mnist:10", {}, r"choose one of 0 \(zero\)"),
        ("mnist:-1", {}, "choose one of"),
        ("smallnorb:boat", {}, r"3 \(truck\)"),
        ("mnist:4", {"label": 5}, "omit one"),
        ("mnist", {"split": "dev"}, "train, test"),
        ("mnist", {"size": 0}, "size is 0"),
        ("cifar", {}, "not a file, a directory or a data set"),
        ("smallnorb", {"folder": "short"}, "Found no smallnorb"),
        ("mnist-test", {"folder": "short"}, "0 images files for the test split"),
        ("mnist", {"folder": "short"}, "20 images but .* 19 labels"),
        ("mnist", {"folder": "clothes"}, "belongs to fashion-mnist"),
        ("clothes", {"label": "dress", "folder": "short"}, "folder does not apply"),
        ("clothes", {"label": "bag"}, "no image of class bag"),
        ("unlabeled", {"label": 1}, "no labels file"),
        ("short/train-labels-idx1-ubyte.gz", {}, "not images"),
        (DIGITS, {"label": 1}, "label does not apply"),
        (DIGITS, {"pad": True}, "pad needs a size"),
        (DIGITS, {"pad": "yes", "size": 32}, "pad is 'yes'"),
        (DIGITS, {"pad": True, "size": (32, 27)}, "Cannot pad"),
        (DIGITS[0], {}, r"shape \(28, 28\)"),
        (DIGITS[:0], {}, "at least 1"),
        (DIGITS + 1j, {}, "real numbers"),
        ([DIGITS[0], DIGITS[1, 1:]], {}, r"image 1 is \(27, 28\)"),
    ],
)
def test_invalid_arguments_raise_with_the_cause(tmp_path, source, options, message):
    write_digit_files(tmp_path / "short", labels=LABELS[:19])
    clothes = np.resize(np.uint8(registry.FASHION_MNIST.splits["train"].first_labels), 20)
    write_digit_files(tmp_path / "clothes", labels=clothes)
    write_file(tmp_path / "unlabeled", encode_idx(DIGITS))
    with pytest.raises(BrenierError, match=message):
        load_images(source, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an IDX"),
        (b"<html>", "not an IDX"),
        (encode_idx(DIGITS)[:9], "truncated"),
        (encode_idx(DIGITS)[:-1], "declares 15,680 bytes.* 15,679"),
        (gzip.compress(encode_idx(DIGITS))[:-9], "truncated"),
        (gzip.compress(encode_idx(DIGITS))[:-8] + bytes(8), "gzip data is invalid"),
        (b"\0\0\x08\x03" + b"\xff" * 12, "past the limit"),
        (b"\0\0\x08\x03" + struct.pack(">3I", 1000, 1000, 1000), "it has 0"),
        (b"\x55\x4c\x3d\x1e" + b"\xff" * 20, "axes"),
        (gzip.compress(encode_idx(DIGITS)) + gzip.compress(bytes(10**6)) * 1000, "it has more"),
    ],
    ids=range(10),
)
def test_corrupt_matrix_file_raises_without_large_allocation(tmp_path, content, message):
    path = write_file(tmp_path / "bad", content)
    tracemalloc.start()
    try:
        with pytest.raises(BrenierError, match=f"bad'.*{message}"):
            load_images(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("encode", [encode_idx, encode_norb])
def test_mutated_matrix_file_is_read_correctly_or_rejected(tmp_path, encode, is_compressed):
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(300):
        count, height, width = rng.integers(1, 5, 3)
        values = (
            create_random_pixels(count, height, width)
            if encode is encode_idx
            else create_random_pixels(count, 2, height, width)
        )
        data = bytearray(
            gzip.compress(encode(values), mtime=0) if is_compressed else encode(values)
        )
        offset = rng.integers(len(data))
        data[offset : offset + rng.choice([0, 1, 1, 4, 999])] = rng.bytes(rng.choice([0, 1, 1, 4]))
        path = write_file(tmp_path / "mutant", bytes(data))
        is_recognized = is_image_input(path)
        try:
            actual = load_images(path)
        except BrenierError:
            outcomes.add("rejected")
            continue
        outcomes.add("read")
        if not is_compressed:  # An uncompressed file has no checksum, so mutated pixels load.
            values = np.frombuffer(data[-values.size :], np.uint8).reshape(values.shape)
        assert is_recognized
        assert np.array_equal(actual, values if encode is encode_idx else values[:, 0])
    assert outcomes == {"read", "rejected"}
