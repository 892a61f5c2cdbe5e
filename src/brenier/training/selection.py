"""Model selection by validation loss, allowing for its sampling error."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from brenier.nn import use_precision
from brenier.objectives import Batch, Networks, Objective
from brenier.training.checkpoint import Snapshot
from brenier.training.devices import DeviceMesh

_SCORE_ATTRIBUTES = ("best_score", "reference_score")


class ValidationScore(NamedTuple):
    """Per-row terms whose means sum to the validation loss. Lower is better."""

    terms: tuple[np.ndarray, ...]

    @property
    def value(self) -> float:
        total = float(sum(term.mean() for term in self.terms))
        return total if np.isfinite(total) else np.inf

    def is_better_than(self, other: ValidationScore, standard_error_count: float = 1) -> bool:
        """Whether this is below `other` by that many standard errors of the paired difference."""
        if np.inf in (self.value, other.value):
            return self.value < other.value
        pairs = zip(self.terms, other.terms, strict=True)
        standard_error = np.sqrt(sum((a - b).var() / len(a) for a, b in pairs))
        return bool(self.value + standard_error_count * standard_error < other.value)


class Candidate(NamedTuple):
    generator: Any
    step: int
    score: ValidationScore


@eqx.filter_jit
def _compute_terms(objective: Objective, networks: Networks, batch: Batch) -> tuple[Any, ...]:
    return objective.compute_validation_terms(networks, batch)


class ModelSelector:
    """Selects the latest generator whose validation loss is not significantly above the lowest.

    Late in a run, losses differ by less than their standard error. The later generator, trained at
    a lower learning rate, is then more likely to be better.
    """

    def __init__(
        self, objective: Objective, batches: list[Batch], device_mesh: DeviceMesh | None = None
    ) -> None:
        self.objective, self.batches = objective, batches
        self.device_mesh = device_mesh or DeviceMesh()
        self.best_score: ValidationScore | None = None
        self.selected: Candidate | None = None
        self.bad_validation_count = 0
        self.latest_score: ValidationScore | None = None
        self.reference_score: ValidationScore | None = None

    def compile_scoring(self, networks: Networks) -> None:
        """Compile `compute_score` in advance, so that it delays neither a deadline nor Ctrl-C."""
        self._compute_batch_terms(networks, self.batches[:1])

    def compute_score(self, networks: Networks) -> ValidationScore:
        batch_terms = self._compute_batch_terms(networks, self.batches)
        terms = tuple(np.concatenate(x) for x in zip(*batch_terms, strict=True))
        terms = self.device_mesh.broadcast_from_main(terms)
        return ValidationScore(tuple(term.astype(np.float64) for term in terms))

    def validate(self, networks: Networks, step: int) -> float:
        """Return the validation loss of `networks`, and update `selected`.

        The generator is selected if its loss is finite and at most 1.5 standard errors above the
        lowest so far. A loss more than 4 standard errors above it counts as a bad validation.
        """
        score = self.latest_score = self.compute_score(networks)
        if self.best_score is None or score.value < self.best_score.value:
            self.best_score = score
        if score.value < np.inf and not self.best_score.is_better_than(score, 1.5):
            self.selected = Candidate(networks.generator, step, score)
        is_bad = self.best_score.is_better_than(score, 4)
        self.bad_validation_count = self.bad_validation_count + 1 if is_bad else 0
        return score.value

    def update_reference(self) -> bool:
        """Make the latest loss the reference; return whether it is 4 standard errors lower."""
        previous, latest = self.reference_score, self.latest_score
        self.reference_score = latest
        return previous is not None and latest is not None and latest.is_better_than(previous, 4)

    def create_snapshot(self) -> Snapshot:
        generator, step, score = self.selected or (None, None, None)
        return Snapshot(
            {"bad_validation_count": self.bad_validation_count, "selected_step": step},
            {"selected": generator, "selected_score": score}
            | {name: getattr(self, name) for name in _SCORE_ATTRIBUTES},
        )

    def restore_snapshot(self, snapshot: Snapshot, template: Any) -> None:
        """Restore a `snapshot` read from a file. `template` has the generator's structure."""
        for name in _SCORE_ATTRIBUTES:
            terms = tuple(snapshot.pytrees[name])
            setattr(self, name, ValidationScore(terms) if terms else None)
        self.bad_validation_count = snapshot.metadata["bad_validation_count"]
        if (step := snapshot.metadata["selected_step"]) is not None:
            score = ValidationScore(tuple(snapshot.pytrees["selected_score"]))
            self.selected = Candidate(snapshot.restore_pytree("selected", template), step, score)

    def _compute_batch_terms(self, networks: Networks, batches: list[Batch]) -> list[Any]:
        networks = self.device_mesh.get_local_pytree(networks)
        with use_precision(np.float32):
            return [_compute_terms(self.objective, networks, batch) for batch in batches]
