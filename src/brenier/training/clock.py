"""The progress of a run that may have a deadline."""

import time
from typing import Any

import numpy as np


class ProgressClock:
    """Progress is the larger of the elapsed fractions of the steps and of the time budget.

    After `extend_steps`, progress stays constant until the elapsed fraction reaches it again.
    """

    def __init__(self, steps: int, deadline: float | None) -> None:
        self.steps, self.deadline = steps, deadline
        self.time_fraction = self.min_progress_fraction = 0.0
        self._first_reading: tuple[float, float] | None = None

    def get_elapsed_fraction(self, step: Any) -> Any:
        return np.maximum(step / self.steps, self.time_fraction)

    def get_progress_fraction(self, step: Any) -> Any:
        return np.maximum(self.get_elapsed_fraction(step), self.min_progress_fraction)

    def extend_steps(self, step: int, steps: int) -> None:
        """Set the run's length to `steps`, after `step` completed steps."""
        self.min_progress_fraction, self.steps = float(self.get_progress_fraction(step)), steps

    def get_state(self) -> list[Any]:
        return [self.steps, self.time_fraction, self.min_progress_fraction]

    def set_state(self, state: list[Any]) -> None:
        self.steps, self.time_fraction, self.min_progress_fraction = state

    def measure_time_fraction(self) -> float:
        """Return the next `time_fraction`. Timing starts at the first call, after compilation."""
        if self.deadline is None:
            return 0.0
        now = time.monotonic()
        start, fraction = self._first_reading = self._first_reading or (now, self.time_fraction)
        if now >= self.deadline:
            return 1.0
        return fraction + (1 - fraction) * (now - start) / (self.deadline - start)
