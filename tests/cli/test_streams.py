"""Standard output and standard error of the `brenier` process."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import brenier

COMMAND = [sys.executable, "-m", "brenier"]
NAME = "µ水\x1b]0;title\x07\x9b2J"
ESCAPED_NAME = r"µ水\x1b]0;title\x07\x9b2J"


def run_process(*arguments, stdout=subprocess.PIPE):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    command = [*COMMAND, *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, env=environment)


@pytest.fixture
def model():
    model = brenier.fit(pd.DataFrame({NAME: np.random.default_rng(0).normal(size=20)}))
    model.save("model")
    return model


@pytest.mark.parametrize(
    "arguments",
    [["inspect", "model"], ["distance", "a.csv", "b.csv", NAME], ["images", NAME, "-o", "x.png"]],
    ids=["summary", "usage error", "error"],
)
def test_text_is_utf8_with_control_characters_escaped(model, arguments):
    result = run_process(*arguments)
    text = (result.stdout + result.stderr).decode("utf-8")
    assert ESCAPED_NAME in text
    assert all(character.isprintable() for character in "".join(text.splitlines()))


def test_piped_table_is_utf8_and_not_escaped(model):
    header = run_process("sample", "model", "-n", "1").stdout.decode("utf-8").split("\n")[0]
    assert header.strip('"') == NAME


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command_line", ["--help", "study", "optimal a.csv --columns x --json", "sample model -n 2"]
)
def test_full_disk_on_standard_output_gives_one_message(model, command_line):
    with open("/dev/full", "wb") as full_device:
        result = run_process(*command_line.split(), stdout=full_device)
    (message,) = result.stderr.decode().splitlines()
    assert result.returncode == 1
    assert message.startswith("error: Cannot write") and "No space left" in message


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX pipes")
@pytest.mark.parametrize("command_line", ["study", "sample model -n 2"])
def test_closed_pipe_on_standard_output_gives_no_message(model, command_line):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as pipe:
        assert run_process(*command_line.split(), stdout=pipe).stderr == b""
