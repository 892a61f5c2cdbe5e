"""Output paths that would destroy another file."""

import pytest
from typer.testing import CliRunner

from brenier import BrenierError
from brenier.cli import app


def test_scores_do_not_replace_a_model_file(tmp_path):
    output = tmp_path / "other.brenier"
    output.write_bytes(b"model")
    arguments = ["score", str(tmp_path / "a.brenier"), str(tmp_path / "a.csv"), "-o", str(output)]
    with pytest.raises(BrenierError, match=r"Cannot write .* as \.brenier"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert output.read_bytes() == b"model"
