"""Real tables, and the peers that synthesize them. Every method gets our preprocessing."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.environments import create_fit_in_environment
from benchmarks.peers import Fit, Rows
from benchmarks.problems import Task
from brenier.config.options import FitOptions
from brenier.distances.neighbors import compute_nearest_distances
from brenier.evaluation.classifier import compute_classifier_auc
from brenier.fitting.tasks import create_density_task
from brenier.preprocessing.preprocessor import Preprocessor
from brenier.preprocessing.transforms.quantization import Quantization

FILES: dict[str, tuple[str, dict[str, Any]]] = {
    "wine": ("tables/winequality-white.csv", {"sep": ";", "usecols": range(11)}),
    "magic": ("tables/magic04.data", {"names": [f"x{j}" for j in range(11)], "usecols": range(10)}),
    "abalone": ("tables/abalone.data", {"names": ["sex", *(f"x{j}" for j in range(8))]}),
    "housing": ("tables/housing.csv", {}),
    "red-wine": ("tables/winequality-red.csv", {"sep": ";"}),
    "sachs-pma": ("single_cell/sachs2005/8. pma.csv", {}),
}
MAX_SCORED_ROW_COUNT = 8000  # A small test set is compared with several samples, up to this total.
MAX_SAMPLE_COUNT = 6


class Preprocessing:
    """The marginal transforms, quantization and categories of a default fit on `data`."""

    def __init__(self, data: pd.DataFrame) -> None:
        task = create_density_task(FitOptions(data))
        training_mask = np.ones(len(task.plan.samples[0].values), bool)
        preprocessor = task.plan.fit_coordinates([training_mask]).coordinates.data
        self.schema, self.conditions = preprocessor.schema, preprocessor.schema.conditions
        self.categories, self.scale = task.categories, preprocessor.affine.scale
        self.column_steps = Preprocessor(self.schema, preprocessor.steps[:-1])
        quantizations = tuple(step for step in preprocessor.steps if isinstance(step, Quantization))
        self.quantization = Preprocessor(self.schema, quantizations)

    def split_columns(self, data: pd.DataFrame) -> tuple[Rows, Rows]:
        """Return the numeric columns, and the codes of the categorical ones."""
        values = data[self.schema.value_names].to_numpy(float)
        return values, self.conditions.encode(data, len(data), "the rows")

    def has_point_mass(self, values: Rows) -> Rows:
        """Return which rows have a value at a point mass."""
        mask = np.zeros(len(values), bool)
        for step in self.quantization.steps:
            for index, quantizer in zip(step.indices, step.quantizers, strict=True):
                mask |= np.isin(values[:, index], quantizer.point_masses)
        return mask

    def format_samples(self, values: Rows, codes: Rows, rng: np.random.Generator) -> pd.DataFrame:
        """Quantize `values`, and join them with the categories of `codes`."""
        return self.schema.format_rows(
            self.quantization.decode_samples(values, None, rng)[0], codes
        )


def create_table_task(name: str, seed: int, row_count: int, data_directory: Path | None) -> Task:
    """Return a table without duplicate or incomplete rows, scored on a held-out fifth."""
    assert data_directory is not None
    file_name, read_options = FILES[name]
    table = pd.read_csv(data_directory / file_name, **read_options)
    table = table.dropna().drop_duplicates().sample(frac=1, random_state=seed)
    test, train = table[: len(table) // 5], table[len(table) // 5 :]

    def compute_metrics(model: Any) -> dict[str, float]:
        preprocessing, rng = Preprocessing(train), np.random.default_rng(seed)
        std = preprocessing.split_columns(train)[0].std(axis=0)

        def compute_features(data: pd.DataFrame) -> Rows:
            values, codes = preprocessing.split_columns(data)
            return np.hstack([values / std, preprocessing.conditions.compute_context(codes)])

        train_features, test_features = compute_features(train), compute_features(test)
        sample_count = min(MAX_SCORED_ROW_COUNT // len(test), MAX_SAMPLE_COUNT)
        samples = [compute_features(model.sample(len(test), k)) for k in range(sample_count)]
        sample_dcr, test_dcr = (
            np.median(compute_nearest_distances(features, train_features))
            for features in (samples[0], test_features)
        )
        metrics = {
            "auc": np.mean([compute_classifier_auc(x, test_features, rng) for x in samples]),
            "closeness": sample_dcr / test_dcr,
        }
        if hasattr(model, "log_prob"):
            # The bin of a point mass is narrow, so its density would favor methods that model it.
            rows = test[~preprocessing.has_point_mass(preprocessing.split_columns(test)[0])].copy()
            values = preprocessing.quantization.encode(
                preprocessing.split_columns(rows)[0], rng=rng
            )
            rows[preprocessing.schema.value_names] = values
            metrics["nll"] = -np.mean(model.log_prob(rows))
        return {key: float(value) for key, value in metrics.items()}

    return Task(train, None, compute_metrics)


def create_mixture_fit() -> Fit:
    """Return a Gaussian mixture on transformed columns, with its size chosen on validation rows."""
    from sklearn.mixture import GaussianMixture

    def fit(data: pd.DataFrame, source: None, seed: int) -> Any:
        preprocessing = Preprocessing(data)
        values, codes = preprocessing.split_columns(data)
        steps, scale = preprocessing.column_steps, preprocessing.scale
        x = steps.encode(values, rng=np.random.default_rng(seed)) / scale
        validation, train = np.split(x, [len(x) // 8])
        sizes = [size for size in (2, 5, 10, 20, 30, 50) if 40 * size < len(x)]
        candidates = [GaussianMixture(size, reg_covar=1e-4, random_state=seed) for size in sizes]
        best = max(candidates, key=lambda mixture: mixture.fit(train).score(validation)).fit(x)
        factors, components = np.linalg.cholesky(best.covariances_), best.predict(x)

        def sample(n: int, seed: int) -> Any:
            rng = np.random.default_rng(seed)
            indices = rng.integers(len(x), size=n)  # A row gives its component and its categories.
            k, noise = components[indices], rng.standard_normal((n, x.shape[1]))
            points = best.means_[k] + np.einsum("nij,nj->ni", factors[k], noise)
            return preprocessing.format_samples(steps.decode(points * scale), codes[indices], rng)

        return SimpleNamespace(sample=sample)

    return fit


def create_flow_fit(flow_name: str) -> Fit:
    """Return a zuko flow on dequantized, standardized columns, conditional on the categories."""
    fit_flow = peers.create_zuko_fit(flow_name, epoch_count=200, max_bad_validation_count=10)

    def fit(data: pd.DataFrame, source: None, seed: int) -> Any:
        preprocessing, rng = Preprocessing(data), np.random.default_rng(seed)
        conditions, categories = preprocessing.conditions, preprocessing.categories
        values, codes = preprocessing.split_columns(data)
        values = preprocessing.quantization.encode(values, rng=rng)
        model = fit_flow(values, None, seed, conditions.compute_context(codes))

        def sample(n: int, seed: int) -> Any:
            codes = categories.sample(conditions, conditions.encode({}, n, "the samples"), rng)
            values = model.sample(n, seed, conditions.compute_context(codes))
            return preprocessing.format_samples(values, codes, rng)

        def log_prob(data: pd.DataFrame) -> Rows:
            values, codes = preprocessing.split_columns(data)
            log_density = model.log_prob(values, conditions.compute_context(codes))
            return log_density + categories.compute_log_prob(conditions, codes)

        return SimpleNamespace(sample=sample, log_prob=log_prob)

    return fit


def create_ctgan_fit() -> Fit:
    """Return CTGAN at its defaults, with its samples quantized like the others'."""
    fit_ctgan = create_fit_in_environment("ctgan", peers.create_raw_ctgan_fit)

    def fit(data: pd.DataFrame, source: None, seed: int) -> Any:
        preprocessing = Preprocessing(data)
        model = fit_ctgan(data.to_dict("list"), preprocessing.conditions.names, seed)

        def sample(n: int, seed: int) -> Any:
            values, codes = preprocessing.split_columns(pd.DataFrame(model.sample(n)))
            return preprocessing.format_samples(values, codes, np.random.default_rng(seed))

        return SimpleNamespace(sample=sample)

    return fit
