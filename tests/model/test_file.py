"""Loading of corrupt, unrecognized and missing model files."""

import struct

import numpy as np
import pytest
from safetensors.numpy import save_file

import brenier
from brenier import BrenierError
from brenier.storage.container import MODEL_FILE, write_container


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.brenier"
    brenier.fit(np.random.default_rng(0).normal(size=(20, 2))).save(path)
    return path


def test_corrupt_file_is_rejected_or_yields_identical_samples(model_path):
    content, expected_samples = model_path.read_bytes(), brenier.load(model_path).sample(3, 0)
    for offset in range(0, len(content), 7):
        model_path.write_bytes(content[:offset])
        with pytest.raises(BrenierError):
            brenier.load(model_path)
        model_path.write_bytes(
            content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :]
        )
        try:
            model = brenier.load(model_path)
        except BrenierError:
            continue
        np.testing.assert_array_equal(model.sample(3, 0), expected_samples)


def test_newer_version_unrecognized_format_and_missing_file_are_rejected(model_path):
    write_container(model_path, {}, {}, MODEL_FILE._replace(version=MODEL_FILE.version + 1))
    with pytest.raises(BrenierError, match="upgrade brenier"):
        brenier.load(model_path)
    save_file({"weights": np.zeros(3)}, model_path)
    with pytest.raises(BrenierError, match="not a brenier model"):
        brenier.load(model_path)
    model_path.write_bytes(struct.pack("<Q", 2**60) + b"{}")
    with pytest.raises(BrenierError, match="not a brenier model"):
        brenier.load(model_path)
    with pytest.raises(BrenierError, match="no model file"):
        brenier.load(model_path.with_name("absent"))
