"""The typed result of training, and its form in `Model.record`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from brenier.fitting.problem import Problem
from brenier.generators import Generator
from brenier.training import RunStatus


@dataclass(frozen=True)
class FitResult:
    """A generator in the coordinates of `problem`, and how it was obtained.

    Attributes:
        step_count: the steps of all stages of the first run.
        selected_step: the step of that run at which the generator was selected.
        gain: by how much its validation loss was below that of the Gaussian baseline.
        fallback_reason: why the generator is the Gaussian baseline, if it is.
        is_refitted: whether it comes from a second run, on all rows.
    """

    generator: Generator
    problem: Problem
    status: RunStatus = RunStatus.COMPLETED
    step_count: int = 0
    selected_step: int = 0
    rollback_count: int = 0
    reset_count: int = 0
    validation_row_count: int = 0
    gain: float | None = None
    fallback_reason: str | None = None
    is_refitted: bool = False
    history: list[dict[str, float]] = field(default_factory=list)

    @property
    def is_interrupted(self) -> bool:
        return self.status is RunStatus.INTERRUPTED

    def to_record(self) -> dict[str, Any]:
        """Return the result in JSON terms. The keys are stored, and read by users' programs."""
        return {
            "steps": self.step_count,
            "kept_step": self.selected_step,
            "rollbacks": self.rollback_count,
            "resets": self.reset_count,
            "held_out_rows": self.validation_row_count,
            "stopped": self.status.value,
            "gain": _get_finite(self.gain),
            "fallback": self.fallback_reason and f"the linear map, as {self.fallback_reason}",
            "refitted": self.is_refitted,
            "history": [{k: _get_finite(x) for k, x in entry.items()} for entry in self.history],
            "generator": self.generator.name,
        }


def _get_finite(number: float | None) -> float | None:
    return number if number is not None and np.isfinite(number) else None
