"""One fit on several CPU devices, and in two processes on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import brenier
from brenier.cli import main
from brenier.fitting import session
from brenier.fitting.fingerprint import hash_fingerprint
from brenier.generators import build_convex_potential
from brenier.objectives import MMD, SemiDual
from brenier.presets import PRESETS, FitConfig
from brenier.training import TrainingConfig, loop
from brenier.training.devices import DeviceMesh

ROWS = np.random.default_rng(0).exponential(size=(1000, 1))
# Adam amplifies rounding errors less than SOAP, so results on different devices agree closely.
DUAL_CONFIG = FitConfig(
    SemiDual(tolerance=1e-3),
    partial(build_convex_potential, depth=0, logsumexp_count=1, component_count=4),
    TrainingConfig(100, 32, learning_rate=0.02, validation_count=2),
    use_validation_and_fallback=True,
)
# Each iteration of the solver is a round trip, which is slow where processes share a core.
CONFIGS = {"dual": DUAL_CONFIG, "mmd": replace(DUAL_CONFIG, objective=MMD())}
FIT_COMMAND = "fit rows.npy -o model --coordinates raw --preset"


def run_command(signal_number, step, device_count, *arguments):
    """Run `brenier` with small presets, and send `signal_number` to this process at `step`."""
    run_chunk = loop._TrainingLoop.run_chunk

    def signal_and_run_chunk(self):
        assert len(jax.tree.leaves(self.state)[0].devices()) == int(device_count)
        if self.run.step == int(step):
            os.kill(os.getpid(), int(signal_number))
        return run_chunk(self)

    loop._TrainingLoop.run_chunk = signal_and_run_chunk
    PRESETS.update(CONFIGS)
    sys.argv[1:] = arguments
    main()


@pytest.fixture
def start_process(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    children = []

    def start_process(command_line, device_count, signal_at_step=(0, -1), **environment):
        environment |= {"JAX_PLATFORMS": "cpu"}
        arguments = [
            sys.executable,
            Path(__file__),
            *map(int, signal_at_step),
            device_count,
            *command_line.split(),
        ]
        children.append(
            subprocess.Popen(
                list(map(str, arguments)),
                cwd=tmp_path,
                env=os.environ | environment,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return children[-1]

    yield start_process
    for child in children:
        child.kill()
        child.communicate()


def wait_for_process(child):
    stderr = child.communicate(timeout=240)[1]  # Less than JAX waits for a lost process at exit.
    return child.returncode, stderr


def assert_agrees_with_one_device(path, preset):
    model = brenier.load(path)
    with jax.default_device(jax.devices()[0]):
        expected = brenier.fit(ROWS, preset=CONFIGS[preset], coordinates="raw")
    assert (model.record["refitted"], expected.record["refitted"]) == (True, True)
    assert model.record["kept_step"] == expected.record["kept_step"]
    for a, b in zip(jax.tree.leaves(model.network), jax.tree.leaves(expected.network), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4)


def test_batch_size_need_not_be_divisible_by_device_count(start_process, tmp_path):
    status, stderr = wait_for_process(
        start_process(f"{FIT_COMMAND} dual", 3, JAX_NUM_CPU_DEVICES="3")
    )
    assert status == 0, stderr
    assert_agrees_with_one_device(tmp_path / "model", "dual")


@pytest.mark.skipif(sys.platform != "linux", reason="needs JAX's gloo collectives")
def test_two_processes_stop_together_survive_a_kill_and_agree(start_process, tmp_path):
    def run_two_processes(second_signal_at_step=(0, -1)):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = f"127.0.0.1:{server.getsockname()[1]}"
        command_line = f"{FIT_COMMAND} mmd --checkpoint run"
        start_rank = partial(
            start_process, device_count=2, BRENIER_COORDINATOR=address, BRENIER_PROCESSES="2"
        )
        first = start_rank(command_line, BRENIER_RANK="0")
        second = start_rank(command_line, signal_at_step=second_signal_at_step, BRENIER_RANK="1")
        return *wait_for_process(first), *wait_for_process(second)

    status, stderr, other_status, other_stderr = run_two_processes((signal.SIGTERM, 25))
    assert (status, other_status) == (130, 130), stderr + other_stderr
    assert "Interrupted at step 50" in stderr and "Saved the model" in stderr
    assert "note:" not in other_stderr and "Saved" not in other_stderr
    assert brenier.load(tmp_path / "model").record["stopped"] == "interrupted"

    status, stderr, other_status, _ = run_two_processes((signal.SIGKILL, 75))
    assert (status, other_status) == (1, -signal.SIGKILL), stderr
    assert "error: Lost contact with another process" in stderr and "Traceback" not in stderr

    status, stderr, other_status, other_stderr = run_two_processes()
    assert (status, other_status) == (0, 0), stderr + other_stderr
    assert "after 75 steps" in stderr
    assert_agrees_with_one_device(tmp_path / "model", "mmd")


def test_processes_with_different_options_are_rejected(monkeypatch):
    class MismatchedMesh(DeviceMesh):
        def __init__(self, devices):
            super().__init__()
            self.is_multiprocess = True

        def all_gather(self, values):
            seed = values == hash_fingerprint({"seed": "7"})
            return np.stack([values, values + seed])

    monkeypatch.setattr(session, "DeviceMesh", MismatchedMesh)
    with pytest.raises(brenier.BrenierError, match=r"processes differ in seed\."):
        brenier.fit(ROWS, seed=7)


if __name__ == "__main__":
    run_command(*sys.argv[1:])
