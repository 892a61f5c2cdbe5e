"""The conclusions of a comparison, as text."""

from typing import Literal, NamedTuple

import numpy as np

from brenier.errors import format_name_list
from brenier.evaluation.classifier import MAX_COLUMN_COUNT, MIN_ROW_COUNT
from brenier.preprocessing.columns.base import Role
from brenier.report.comparison import Comparison

MAX_CLOSE_AUC, MIN_SEPARABLE_AUC = 0.65, 0.8
MAX_MEMORIZED_DCR_RATIO, MAX_SUSPICIOUS_DCR_RATIO = 0.5, 0.8
MIN_CONCLUSIVE_SET_SIZE = 100  # With fewer rows, the tests have too little power for a pass.
MAX_LISTED_DISCLOSURE_COUNT = 5


class CheckResult(NamedTuple):
    """One conclusion: its severity, a one-line summary, and the evidence."""

    tone: Literal["good", "fair", "poor", "unknown"]
    title: str
    detail: str


class Assessment(NamedTuple):
    """The result of `judge`.

    Attributes:
        closeness: the fidelity of the generated rows, by classifier AUC.
        baselines: how the model ranks against the Gaussian, or the linear and identity maps.
        copying: the memorization check.
        held_out: whether the data was held out from the fit.
    """

    closeness: CheckResult
    baselines: CheckResult
    copying: CheckResult
    held_out: CheckResult

    @property
    def headline(self) -> str:
        """The main conclusion. Memorization takes precedence, since it improves fidelity."""
        if self.copying.tone == "poor":
            return self.copying.title
        is_biased = self.closeness.tone in ("good", "fair") and self.held_out.tone != "good"
        return self.closeness.title + (", on data that the fit may have seen" if is_biased else "")

    def __str__(self) -> str:
        return "\n".join(f"{result.title}. {result.detail}" for result in self)


def judge(comparison: Comparison) -> Assessment:
    """Assess a comparison for fidelity, baselines, memorization and held-out data.

    Args:
        comparison: a result of `compare`.

    Returns:
        A `headline`, and four results that each have a `tone`, a `title` and a `detail`.

    Raises:
        BrenierError: if the model overflows while it is sampled.

    Example:
        >>> from brenier.report import compare
        >>> judge(compare(model, model.sample(40, seed=0))).copying.title
        "No sign of copying the data's rows"
    """
    checks = (_check_fidelity, _check_baselines, _check_memorization, _check_held_out)
    return Assessment(*(check(comparison) for check in checks))


def _compute_auc_margin(set_size: int) -> float:
    """Return three standard errors of the null AUC, increased for correlation between folds."""
    return 3 * 1.2 / np.sqrt(6 * set_size)


def _check_fidelity(comparison: Comparison) -> CheckResult:
    scores, rows, set_size = comparison.scores[0], comparison.row_noun, comparison.set_size
    notes, has_column_error = _describe_worst_column(comparison)
    notes += _describe_weights(comparison)
    if "auc" not in scores:
        detail = (
            f"A classifier needs {2 * MIN_ROW_COUNT} real {rows} and {MIN_ROW_COUNT} generated "
            f"ones.{notes}"
        )
        if has_column_error:
            return CheckResult("poor", "Different from the data", detail)
        return CheckResult("unknown", f"Too few {rows} to say how close to real", detail)
    auc, noise_floor = scores["auc"][:2]
    detail = (
        f"A classifier separates {set_size:,} generated {rows} from real ones with an AUC of "
        f"{auc:.2f}, where 0.5 is chance and 1 is perfect. Between two sets of real {rows} it "
        f"scores {noise_floor:.2f}.{notes}"
    )
    if comparison.model.schema.value_count > MAX_COLUMN_COUNT:
        detail += f" The classifier uses only {MAX_COLUMN_COUNT} principal components."
    is_at_chance = auc < 0.5 + _compute_auc_margin(set_size)
    if is_at_chance and not has_column_error:
        if set_size < MIN_CONCLUSIVE_SET_SIZE:
            title = f"No difference found, but in only {set_size} {rows}"
            return CheckResult("unknown", title, detail)
        return CheckResult("good", "No difference found at this sample size", detail)
    if is_at_chance or auc < MAX_CLOSE_AUC:
        return CheckResult("fair", "Close to the data, with a detectable difference", detail)
    is_raw_map = comparison.source and comparison.model.coordinates.kind == "raw"
    if is_raw_map and comparison.column_names:
        detail += " Try a longer fit or, for skewed or unequal columns, --coordinates marginal."
    else:
        detail += f" Try a longer fit, or more training {rows}."
    if auc < MIN_SEPARABLE_AUC:
        return CheckResult("fair", "Noticeably different from the data", detail)
    return CheckResult("poor", "Easy to tell from the data", detail)


def _describe_weights(comparison: Comparison) -> str:
    weighted_roles, rows = comparison.weighted_roles, comparison.row_noun
    if missing := sorted(set(comparison.model.record.get("weights", ())) - weighted_roles):
        return (
            f" The fit weighted the {' and the '.join(missing)}, and this report does not; if "
            f"these {rows} have weights, give them with --weights or --source-weights."
        )
    expected_size = min(MIN_CONCLUSIVE_SET_SIZE, len(comparison.data.values) // 2)
    if weighted_roles and comparison.set_size < expected_size:
        return f" Uneven weights leave few {rows} to compare."
    return ""


def _describe_worst_column(comparison: Comparison) -> tuple[str, bool]:
    """Return a sentence, and whether the error exceeds Kolmogorov's 1% bound over all columns."""
    if not (errors := comparison.column_errors):
        return "", False
    name, error = next(iter(errors.items()))
    variance = 1 / len(comparison.generated.values) + 1 / len(comparison.reference.values)
    critical_value = np.sqrt(np.log(200 * len(errors)) / 2 * variance)
    if error <= critical_value:
        return " No single column differs significantly.", False
    return (
        f" The worst column is {name!r}: its distribution has an error of {error:.0%}, where up to "
        f"{critical_value:.0%} is expected by chance."
    ), True


def _check_baselines(comparison: Comparison) -> CheckResult:
    scores = comparison.scores[0]
    baselines = [x if x == "doing nothing" else f"the {x}" for x in comparison.set_names[2:]]

    def format_values(key: str, format_spec: str) -> str:
        pairs = zip(["the model", "real data", *baselines], scores[key], strict=True)
        return ", ".join(f"{value:{format_spec}} for {name}" for name, value in pairs)

    detail = f"The energy distance is {format_values('energy', '.3g')}."
    if fallback := comparison.model.record["fallback"]:
        detail += f" The fit selected {fallback}."
    if "auc" not in scores:
        title = f"Too few {comparison.row_noun} to rank against baselines"
        return CheckResult("unknown", title, detail)
    by_outcome: dict[str, list[str]] = {
        outcome: [] for outcome in ("worse than", "better than", "level with", "mixed against")
    }
    for set_index, name in enumerate(baselines, 2):
        by_outcome[_rank_against_baseline(comparison, set_index)].append(name)
    title = "; ".join(f"{key} {' and '.join(names)}" for key, names in by_outcome.items() if names)
    is_best = by_outcome["better than"] == baselines
    return CheckResult(
        "poor" if by_outcome["worse than"] else "good" if is_best else "fair",
        title[0].upper() + title[1:],
        f"The AUC is {format_values('auc', '.2f')}. {detail}",
    )


def _rank_against_baseline(comparison: Comparison, set_index: int) -> str:
    """Rank by the AUC and, where that is high, also by a twofold difference in energy distance."""
    model, auc, energy = comparison.model, *map(comparison.scores[0].__getitem__, ("auc", "energy"))
    is_linear = model.record["fallback"] and model.coordinates.kind != "marginal"
    if is_linear and comparison.set_names[set_index] == "linear map":
        return "level with"
    mean_auc, auc_gain = max((auc[0] + auc[set_index]) / 2, 0.5), auc[set_index] - auc[0]
    margin = 2 * np.sqrt(mean_auc * (1 - mean_auc)) * _compute_auc_margin(comparison.set_size)
    low, high = sorted((energy[0], energy[set_index]))
    is_better = set()
    if abs(auc_gain) > max(margin, 0.01):
        is_better.add(auc_gain > 0)
    if mean_auc >= MIN_SEPARABLE_AUC and high > max(2 * low, 5 * energy[1]):
        is_better.add(energy[0] == low)
    if len(is_better) != 1:
        return "mixed against" if is_better else "level with"
    return "better than" if True in is_better else "worse than"


def _check_memorization(comparison: Comparison) -> CheckResult:
    nearest, rows, disclosures = (
        comparison.nearest_records,
        comparison.row_noun,
        comparison.disclosures,
    )
    records = f"the data's {rows}" if comparison.train is None else f"the training {rows}"
    radii = nearest.tolerance, nearest.near_copy_distance
    exact, near = map(nearest.compute_fractions_within, radii)
    detail = _describe_disclosures(comparison) + (
        f"Of the generated {rows}, {exact[0]:.1%} equal one of {records} and {near[0]:.1%} nearly "
        f"do; of real ones, {exact[1]:.1%} and {near[1]:.1%}."
    )
    if nearest.dcr_ratio is not None:
        detail += (
            f" Their median distance to the closest one is {nearest.dcr_ratio:.2f} times that of "
            f"{'held-out' if nearest.is_held_out else 'real'} {rows}."
        )
    if nearest.searched_count < nearest.record_count:
        detail += f" Only {nearest.searched_count:,} of {nearest.record_count:,} were searched."
    if comparison.train is None and not comparison.has_training_size:
        detail += f" Training {rows} outside the data were not searched; give them with --train."
    elif comparison.train is None:
        detail += f" If the fit used other {rows}, give those with --train."
    has_copies, has_near_copies = map(nearest.has_excess_within, radii)
    is_close = has_near_copies or nearest.has_ratio_below(MAX_MEMORIZED_DCR_RATIO)
    # Under a record's own numerical conditions, an exact model may generate rows close to it.
    is_confounded = not nearest.is_held_out and any(
        column.role is Role.CONTINUOUS for column in comparison.model.conditions.columns
    )
    if has_copies or (is_close and not is_confounded):
        detail += " Do not treat the samples as new or anonymous; use more data or fewer steps."
        if comparison.source is not None:
            detail += " If the source and the data are the same subjects, this is expected."
        return CheckResult("poor", f"Signs of copying {records}", detail)
    if any(disclosure.is_certain for disclosure in disclosures):
        detail += " Do not treat the model or its samples as anonymous."
        return CheckResult("poor", f"Signs of copying individual values of {records}", detail)
    if disclosures:
        return CheckResult("fair", "The model may store individual values", detail)
    if is_close or nearest.has_ratio_below(MAX_SUSPICIOUS_DCR_RATIO):
        detail += (
            " The cause can be memorization or informative conditions; held-out data would tell."
            if is_confounded
            else " The cause can be mild memorization or too little variance: see the recall."
        )
        return CheckResult("fair", f"Nearer to {records} than real ones are", detail)
    is_conclusive = comparison.has_training_records
    return CheckResult(
        "good" if is_conclusive else "unknown", f"No sign of copying {records}", detail
    )


def _describe_disclosures(comparison: Comparison) -> str:
    disclosures = sorted(comparison.disclosures, key=lambda disclosure: not disclosure.is_certain)
    listed = disclosures[:MAX_LISTED_DISCLOSURE_COUNT]
    text = "".join(f"In {format_name_list(x.column_names)}, {x.description}. " for x in listed)
    if others := [name for x in disclosures[len(listed) :] for name in x.column_names]:
        text += f"Also affected: {format_name_list(others)}. "
    if comparison.stored_categories:
        text += "Refit without naming such columns in --categories, or exclude them. "
    return text


def _check_held_out(comparison: Comparison) -> CheckResult:
    rows, nearest = comparison.row_noun, comparison.nearest_records
    record_count, training_count = nearest.record_count, comparison.model.record["rows"]
    advice = (
        f"Scores on training {rows} are optimistic; for a held-out result, give {rows} that the "
        "fit never used as the data, and the training ones with --train."
    )
    if comparison.train is None:
        title = "Unknown whether the fit saw the data"
        if comparison.has_training_size:
            title = f"The data is probably the training {rows}"
        detail = (
            f"It has {record_count:,} {rows}, and the model was fitted on {training_count:,}. "
            f"{advice}"
        )
    elif not nearest.is_held_out:
        title = f"The data overlaps the training {rows}"
        detail = f"About {nearest.overlap:.0%} of it also occurs among them. {advice}"
    elif not comparison.has_training_records:
        title = f"Some training {rows} are missing"
        detail = (
            f"{record_count:,} were given and the model was fitted on {training_count:,}, so the "
            "others may be in the data, or copied."
        )
    else:
        detail = f"{nearest.overlap:.1%} of its {rows} occur among the training {rows} given."
        if comparison.source is not None:
            detail += " Whether the fit used the source is not checked."
        return CheckResult("good", "Judged on held-out data", detail)
    return CheckResult("unknown", title, detail)
