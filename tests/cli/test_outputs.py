"""No command replaces a file that the user would miss, or starts an output past its limit."""

from dataclasses import replace
from pathlib import Path

import pytest
from typer import Exit
from typer.testing import CliRunner

import brenier
from brenier import BrenierError
from brenier.cli import app
from brenier.cli.models import save_and_report


def run_command(command_line):
    return CliRunner().invoke(app, command_line.split(), catch_exceptions=False)


def test_model_does_not_replace_another_kind_of_file():
    contents = Path("b.csv").read_bytes()
    with pytest.raises(BrenierError, match="is not a brenier model"):
        run_command("fit a.csv -o b.csv")
    with pytest.raises(BrenierError, match="is not a brenier model"):
        brenier.fit("a.csv").save("b.csv")
    assert Path("b.csv").read_bytes() == contents


def test_interrupted_fit_is_saved_beside_a_finished_model():
    finished, path = brenier.fit("a.csv"), Path("m.brenier")
    finished.save(path)
    contents = path.read_bytes()
    for seed in (1, 2):  # The second interrupted model replaces the first.
        record = finished.record | {"stopped": "interrupted", "seed": seed}
        with pytest.raises(Exit):
            save_and_report(replace(finished, record=record), path)
        assert path.read_bytes() == contents
        assert brenier.load("m.interrupted.brenier").record["seed"] == seed


@pytest.mark.parametrize(
    "command_line",
    ["interpolate m --steps 2000000000 -o out.csv", "sample m -n 2000000000 -o out.npz"],
)
def test_output_past_its_limit_is_rejected_before_any_work(command_line):
    brenier.fit("a.csv").save("m")
    with pytest.raises(BrenierError, match=r",000,000|16,777,216"):
        run_command(command_line)
    assert not list(Path().glob("*out*"))
