"""`evaluate`: scores of generated rows, each with its noise floor and a Gaussian baseline."""

from typing import Any

import numpy as np

from brenier.distances.energy import compute_energy_distance
from brenier.distances.exact import compute_exact_wasserstein
from brenier.distances.gaussian import sample_fitted_gaussian
from brenier.distances.geometry import have_equal_rows
from brenier.distances.neighbors import (
    NEIGHBOR_COUNT,
    compute_nearest_distances,
    compute_precision_recall,
)
from brenier.distances.weights import resample_indices
from brenier.errors import BrenierError, require_choice, require_count
from brenier.evaluation.classifier import MIN_ROW_COUNT, compute_classifier_auc
from brenier.evaluation.inputs import MODALITY_RULES, read_compared_samples
from brenier.evaluation.result import Evaluation, Score
from brenier.evaluation.scaling import ColumnScaler, compute_copy_tolerance
from brenier.preprocessing.inputs import ColumnSelection
from brenier.preprocessing.sample import ReadOptions, Sample

MAX_SET_SIZE = 2000

type ScoreValues = tuple[dict[str, list[float]], dict[str, str]]
"""By score name: its value for each set; and the reason for each omitted score."""


def evaluate(
    samples: Any,
    reference: Any,
    train: Any = None,
    *,
    columns: ColumnSelection = None,
    coordinates: str = "auto",
    sample_weights: Any = None,
    reference_weights: Any = None,
    seed: int = 0,
) -> Evaluation:
    """Score generated rows or images against real ones.

    Three sets are scored against one random split of the reference: the samples, other reference
    rows (the noise floor), and samples of a Gaussian fitted to those other rows. All have the same
    size: the minimum of the number of samples, half the reference, and 2,000.

    Args:
        samples: The generated rows: an (n, d) array, a data frame, a table's path, or images.
        reference: Real rows that the generator was not trained on.
        train: The training rows, to measure memorization. All of them are searched.
        columns: The columns to compare; by default all numerical columns and shared categories.
        coordinates: "standardized" divides each column by its standard deviation in the
            reference; "raw" keeps the units. "auto" is the first for tables, the second for images.
        sample_weights: A column's name or index, or one number per row of `samples`. The set is
            then sampled by weight.
        reference_weights: The same for `reference`.
        seed: The seed of the split, the subsamples and the baseline.

    Returns:
        The scores by name, and the reason for each one that the inputs are too small for.

    Raises:
        BrenierError: If an argument is invalid, the inputs' columns or image sizes do not match,
            or `reference` has fewer than 4 rows.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> result = evaluate(rng.normal(3, 1, (40, 2)), rng.normal(0, 1, (80, 2)))
        >>> result.w1.value > 5 * result.w1.floor
        True
    """
    require_choice("coordinates", coordinates, ["auto", "standardized", "raw"])
    require_count("seed", seed, minimum=0)
    inputs = {"samples": (samples, sample_weights), "reference": (reference, reference_weights)}
    inputs |= {} if train is None else {"training rows": (train, None)}
    options = ReadOptions(columns, infers_categories=True, min_row_count=1)
    generated, real, *training = read_compared_samples(options, inputs)
    supported_coordinates = MODALITY_RULES[real.schema.modality].coordinates
    coordinates = supported_coordinates[0] if coordinates == "auto" else coordinates
    if coordinates not in supported_coordinates:
        raise BrenierError(
            f"coordinates is {coordinates!r}, but {real.schema.row_noun} are compared in their "
            "common units; leave it out."
        )

    rng = np.random.default_rng(seed)
    real_indices = shuffle_reference_indices(real, "reference", rng)
    generated_indices = resample_indices(len(generated.values), generated.weights, rng)
    size = min(len(generated_indices), len(real_indices) // 2, MAX_SET_SIZE)
    scaler = ColumnScaler(real.values[real_indices], coordinates)
    reference_split = scaler.transform_sample(real.take(real_indices[:size]))
    remainder = scaler.transform_sample(real.take(real_indices[size:]))
    if _are_equal_samples(generated, real):
        generated = reference_split
    else:
        generated = scaler.transform_sample(generated.take(generated_indices[:size]))
    categories = {name: rng.choice(x, size) for name, x in remainder.condition_values.items()}
    gaussian = Sample(sample_fitted_gaussian(remainder.values, size, rng), real.schema, categories)
    sets = [generated, remainder.take(np.arange(size)), gaussian]

    results = [compute_fidelity_scores(sets, reference_split, rng)]
    for sample in training:
        training_rows = scaler.transform_rows(sample.values)
        results.append(_compute_memorization_scores(sets, reference_split, training_rows))
    scores = {name: Score(*x) for values, _ in results for name, x in values.items()}
    omitted = {name: reason for _, reasons in results for name, reason in reasons.items()}
    return Evaluation(scores, omitted, size, coordinates)


def _are_equal_samples(a: Sample, b: Sample) -> bool:
    if not have_equal_rows(a.values, b.values, a.weights, b.weights):
        return False
    a, b = (sample.take(np.lexsort(sample.values.T)) for sample in (a, b))
    names = a.condition_values.keys() & b.condition_values.keys()
    return all((a.condition_values[name] == b.condition_values[name]).all() for name in names)


def shuffle_reference_indices(
    reference: Sample, input_role: str, rng: np.random.Generator
) -> np.ndarray:
    """Return shuffled row indices, sampled by weight. Raise if they are too few to split."""
    indices = resample_indices(len(reference.values), reference.weights, rng)
    if len(indices) < 4:
        qualifier = "" if reference.weights is None else "weights that leave "
        raise BrenierError(
            f"{input_role} has {qualifier}{len(indices)} rows; give at least 4, as half of them "
            "measure the noise floor."
        )
    return indices


def compute_fidelity_scores(
    sets: list[Sample], reference_split: Sample, rng: np.random.Generator
) -> ScoreValues:
    """Score each of `sets`. Only the classifier uses conditions: those that all the sets have."""

    def describe_min_size(size: int) -> str:
        return f"it needs {size} samples and {2 * size} reference rows"

    def compute_auc(sample: Sample) -> float:
        extra_columns = [
            np.concatenate([sample.condition_values[name], values])
            for name, values in reference_split.condition_values.items()
            if all(name in other.condition_values for other in sets)
        ]
        return compute_classifier_auc(sample.values, reference, rng, extra_columns)

    arrays, reference = [sample.values for sample in sets], reference_split.values
    scores = {
        "w1": [compute_exact_wasserstein(rows, reference, 1) for rows in arrays],
        "w2": [compute_exact_wasserstein(rows, reference, 2) for rows in arrays],
        "energy": [compute_energy_distance(rows, reference) for rows in arrays],
    }
    omitted = {}
    if len(reference) >= MIN_ROW_COUNT:
        scores["auc"] = list(map(compute_auc, sets))
    else:
        omitted["auc"] = describe_min_size(MIN_ROW_COUNT)
    if len(reference) > NEIGHBOR_COUNT:
        pairs = [compute_precision_recall(rows, reference) for rows in arrays]
        scores["precision"], scores["recall"] = np.transpose(pairs).tolist()
    else:
        omitted |= dict.fromkeys(["precision", "recall"], describe_min_size(NEIGHBOR_COUNT + 1))
    if MODALITY_RULES[reference_split.schema.modality].has_diversity_score:
        if len(reference) > 1 and (reference_spacing := _compute_median_spacing(reference)):
            scores["variety"] = [_compute_median_spacing(x) / reference_spacing for x in arrays]
        else:
            omitted["variety"] = "it needs 2 samples, and a reference of mostly distinct images"
    return scores, omitted


def _compute_median_spacing(rows: np.ndarray) -> float:
    return float(np.median(compute_nearest_distances(rows)))


def _compute_memorization_scores(
    sets: list[Sample], reference_split: Sample, training_rows: np.ndarray
) -> ScoreValues:
    """Return each set's DCR ratio and fraction of copies. DCR: distance to the closest record."""
    rows = np.concatenate([sample.values for sample in (*sets, reference_split)])
    distances = compute_nearest_distances(rows, training_rows).reshape(len(sets) + 1, -1)
    is_copy = distances <= compute_copy_tolerance(reference_split.values)
    *copy_fractions, reference_copy_fraction = is_copy.mean(axis=1).tolist()
    if reference_copy_fraction >= 0.5:
        return {"copies": copy_fractions}, {
            "closeness": "half or more of the reference is in train"
        }
    medians = np.median(distances, axis=1)
    return {"closeness": (medians[:-1] / medians[-1]).tolist(), "copies": copy_fractions}, {}
