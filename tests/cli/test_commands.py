"""The commands, as a user runs them."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import brenier
from brenier.cli import COMMANDS, app, models, samples

COMMAND = [sys.executable, "-m", "brenier"]


def run_command(command_line):
    result = CliRunner().invoke(app, command_line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_fit_takes_every_option_of_the_library():
    from inspect import signature

    assert set(signature(models.fit_model).parameters) == {
        *signature(brenier.fit).parameters,
        "output",
    }
    for name, parameter in signature(brenier.fit).parameters.items():
        assert signature(models.fit_model).parameters[name].default == parameter.default


def test_sample_score_and_inspect_match_the_library():
    assert run_command("fit a.csv -o m") == ""
    run_command("sample m -n 7 --seed 1 -o s.csv")
    model = brenier.load("m")
    pd.testing.assert_frame_equal(pd.read_csv("s.csv"), model.sample(7, seed=1))
    run_command("score m a.csv -o scored.csv")
    scored = pd.read_csv("scored.csv")
    assert list(scored) == ["x", "y z", "id", "log_prob", "rank"]
    np.testing.assert_allclose(scored["log_prob"], model.log_prob("a.csv"))
    assert json.loads(run_command("inspect m --json"))["columns"] == ["x", "y z"]
    assert "guaranteed by construction" in run_command("inspect m")


def test_inverse_transport_recovers_the_source():
    run_command("fit b.csv --source a.csv -o m")
    run_command("transport m a.csv -o transported.csv")
    run_command("transport m transported.csv --inverse -o recovered.csv")
    assert pd.read_csv("transported.csv")["x"].mean() == pytest.approx(
        pd.read_csv("b.csv", sep=";")["x"].mean()
    )
    pd.testing.assert_frame_equal(pd.read_csv("recovered.csv"), pd.read_csv("a.csv", sep=";"))


def test_distance_evaluate_and_optimal_print_their_results():
    assert json.loads(run_command("distance a.csv b.csv -p 2 --json"))["value"] == pytest.approx(
        50**0.5, 0.1
    )
    assert "AUC" in run_command("evaluate a.csv b.csv --train a.csv").upper()
    result = json.loads(run_command("optimal a.csv --columns x --plot g.png -n 5 -o g.csv --json"))
    assert result["proven_optimal"]
    assert len(pd.read_csv("g.csv")) == 5
    assert os.path.getsize("g.png") > 1000


def test_optimal_writes_the_same_samples_in_chunks_as_the_library(monkeypatch):
    monkeypatch.setattr(samples, "_CHUNK_VALUE_COUNT", 4)
    run_command("optimal a.csv --columns x -n 9 --seed 3 -o samples.npy")
    expected = brenier.optimal_generator("a.csv", columns=["x"], seed=3).sample(9, seed=3)
    np.testing.assert_array_equal(np.load("samples.npy"), expected)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_prints_its_help(name):
    summary = COMMANDS[name].__doc__.splitlines()[0]
    assert summary in " ".join(run_command(f"{name} --help").split())


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("fit a.csv -o a.csv", "also an input"),
        ("fit a.csv -o absent/m", "does not exist"),
        ("fit absent.csv -o m", "absent.csv"),
        ("sample a.csv", "not a brenier model"),
        ("optimal absent.csv -n 10000001 -o g.csv", "the limit is 10,000,000 samples. For more"),
    ],
)
def test_invalid_input_gives_one_message_and_changes_no_file(command_line, message):
    file_sizes = {name: os.path.getsize(name) for name in ("a.csv", "b.csv")}
    result = subprocess.run(COMMAND + command_line.split(), capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert file_sizes == {name: os.path.getsize(name) for name in file_sizes}


def test_importing_cli_does_not_import_jax_numpy_or_pandas():
    program = "import sys, brenier.cli; print({'jax', 'numpy', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_sigterm_saves_the_best_model():
    rows = np.random.default_rng(0).exponential(size=20_000)
    np.save("rows.npy", rows)
    command_line = "fit rows.npy -o m --steps 20000 --progress"
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        COMMAND + command_line.split(), stderr=subprocess.PIPE, env=environment
    ) as child:
        stderr = b""
        while b"Training" not in stderr and child.poll() is None:
            stderr += child.stderr.read1()
        child.send_signal(signal.SIGTERM)
        assert b"keeping the best model" in child.stderr.read()
    assert b"\x1b[" in stderr  # The progress bar's own control characters are not escaped.
    assert child.returncode == 130
    assert brenier.load("m").record["stopped"] == "interrupted"


def test_demo_finds_seven_modes():
    stdout = run_command("demo --effort quick -o out")
    assert float(stdout.split("mixture: ")[1].split()[0]) < 0.06  # A Gaussian scores 0.3.
    assert brenier.load("out/mixture.brenier").record["objective"] == "gan"
    assert os.path.getsize("out/mixture.png") > 10_000
