"""The decision to join other processes. These tests open no socket."""

import os
from unittest import mock

import pytest

from brenier import BrenierError
from brenier.cli.cluster import get_distributed_options

SLURM_TASK = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_TASK_PID": str(os.getpid())}
CHILD_OF_SLURM_TASK = SLURM_TASK | {"SLURM_TASK_PID": str(os.getppid())}
SLURM_OPTIONS = {"cluster_detection_method": "slurm"}


def get_options(environment):
    with mock.patch.dict(os.environ, environment, clear=True):
        return get_distributed_options()


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        pytest.param({}, None, id="no cluster"),
        pytest.param({"SLURM_NTASKS": "4", "SLURM_TASK_PID": str(os.getpid())}, None, id="sbatch"),
        pytest.param(SLURM_TASK | {"SLURM_STEP_NUM_TASKS": "1"}, None, id="one task"),
        pytest.param(SLURM_TASK | {"BRENIER_PROCESSES": "1"}, None, id="separate fits"),
        pytest.param(SLURM_TASK, SLURM_OPTIONS, id="srun brenier"),
        pytest.param(
            CHILD_OF_SLURM_TASK | {"BRENIER_PROCESSES": "slurm"}, SLURM_OPTIONS, id="requested"
        ),
    ],
)
def test_slurm_step_is_joined_only_if_certain_or_requested(environment, expected, caplog):
    assert get_options(environment) == expected
    assert not caplog.records


def test_command_in_an_interactive_slurm_shell_runs_alone_with_a_warning(caplog):
    assert get_options(CHILD_OF_SLURM_TASK) is None
    assert "4 tasks" in caplog.text and "BRENIER_PROCESSES=slurm" in caplog.text


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"SLURM_GPUS_PER_TASK": "1", "CUDA_VISIBLE_DEVICES": "3"}, [0]),
        ({"SLURM_GPUS_PER_TASK": "a100:2", "CUDA_VISIBLE_DEVICES": "2,3"}, [0, 1]),
        ({"CUDA_VISIBLE_DEVICES": "0"}, [0]),  # --gpu-bind single:1
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),  # --gpus-per-node 4
        ({"SLURM_GPUS_PER_TASK": "1", "CUDA_VISIBLE_DEVICES": "0,1"}, None),  # --gpu-bind none
        ({"CUDA_VISIBLE_DEVICES": "0", "JAX_LOCAL_DEVICE_IDS": "0"}, None),
    ],
)
def test_task_uses_all_gpus_that_slurm_bound_to_it(environment, expected):
    assert get_options(SLURM_TASK | environment).get("local_device_ids") == expected


@pytest.mark.parametrize(
    ("address", "count", "rank", "message"),
    [
        ("127.0.0.1", "2", "0", "HOST:PORT"),
        ("127.0.0.1:9000", "2", "", "unset all three"),
        ("127.0.0.1:9000", "2", "2", "BRENIER_RANK is 2"),
        ("127.0.0.1:90000", "2", "0", "port"),
    ],
)
def test_invalid_environment_variable_is_named(address, count, rank, message):
    with pytest.raises(BrenierError, match=message):
        get_options(
            {"BRENIER_COORDINATOR": address, "BRENIER_PROCESSES": count, "BRENIER_RANK": rank}
        )
