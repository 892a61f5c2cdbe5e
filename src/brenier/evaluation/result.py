"""The result of `evaluate`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, astuple, dataclass
from typing import Any

SCORE_LABELS = {
    "w1": ("W1", "lower is better"),
    "w2": ("W2", "lower is better"),
    "energy": ("energy distance", "lower is better"),
    "auc": ("classifier AUC", "0.5 is indistinguishable"),
    "precision": ("precision", "higher is better"),
    "recall": ("recall", "higher is better"),
    "variety": ("variety", "well below 1 is repetitive"),
    "closeness": ("closeness to train", "well below 1 is memorised"),
    "copies": ("copies of train", "fraction of rows"),
}


@dataclass(frozen=True)
class Score:
    """One metric, for three sets of rows.

    Attributes:
        value: The metric of the samples. `float(score)` returns it.
        floor: The noise floor: the metric of other reference rows.
        gaussian: The metric of a Gaussian fitted to the reference.
    """

    value: float
    floor: float
    gaussian: float

    def __float__(self) -> float:
        return self.value


@dataclass(frozen=True)
class Evaluation(Mapping[str, Score]):
    """Scores by name, as `result["auc"]` or `result.auc`.

    Attributes:
        scores: "w1", "w2", "energy", "auc", "precision" and "recall"; for images, "variety"; with
            training rows, "closeness" and "copies".
        omitted: The reason for each of those that could not be computed.
        rows: The size of every compared set.
        coordinates: The coordinates of the distances, "standardized" or "raw".
    """

    scores: dict[str, Score]
    omitted: dict[str, str]
    rows: int
    coordinates: str

    def __getitem__(self, name: str) -> Score:
        return self.scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.scores)

    def __len__(self) -> int:
        return len(self.scores)

    def __getattr__(self, name: str) -> Score:
        if name not in SCORE_LABELS:
            raise AttributeError(f"'Evaluation' object has no attribute {name!r}")
        if name not in self.scores:
            default_reason = "it needs images" if name == "variety" else "it needs train"
            raise AttributeError(f"No {name} score: {self.omitted.get(name, default_reason)}.")
        return self.scores[name]

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to JSON types.

        Returns:
            A dictionary with one key for each attribute, and a dictionary for each score.

        Example:
            >>> Evaluation({"w1": Score(0.3, 0.2, 0.9)}, {}, 100, "raw").to_dict()["scores"]
            {'w1': {'value': 0.3, 'floor': 0.2, 'gaussian': 0.9}}
        """
        return asdict(self)

    def __str__(self) -> str:
        lines = [f"{'':<18}{'samples':>11}{'floor':>11}{'Gaussian':>11}"]
        for name, score in self.scores.items():
            label, hint = SCORE_LABELS[name]
            values = "".join(f"{value:>#11.4g}" for value in astuple(score))
            lines.append(f"{label:<18}{values}   {hint}")
        lines.append(f"Sets of {self.rows:,} rows, in {self.coordinates} coordinates.")
        lines.append("The floor is the score of other rows of the reference.")
        lines += [f"No {SCORE_LABELS[name][0]}: {reason}." for name, reason in self.omitted.items()]
        return "\n".join(lines)
