"""The classifier two-sample test."""

from collections.abc import Sequence

import numpy as np

from brenier.distances.geometry import normalize_samples
from brenier.preprocessing.spelling import normalize_string

MIN_ROW_COUNT = 50
MAX_COLUMN_COUNT = 64
_FOLD_COUNT = 5
_MAX_CATEGORY_COUNT = 255  # scikit-learn's limit.


def compute_classifier_auc(
    a: np.ndarray, b: np.ndarray, rng: np.random.Generator, extra_columns: Sequence[np.ndarray] = ()
) -> float:
    """Return the cross-validated AUC of gradient-boosted trees: 0.5 is chance, 1 is separable.

    Each sample needs `MIN_ROW_COUNT` rows. Above `MAX_COLUMN_COUNT` columns, the features are that
    many principal components of the pooled rows. Each of `extra_columns` is one more feature, for
    the rows of `a` and then of `b`: numerical, or categorical if its dtype is object.
    """
    from sklearn.decomposition import PCA
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    rows = np.concatenate(normalize_samples(a, b)[:2])
    labels = np.repeat([0, 1], [len(a), len(b)])
    extra_features = [_encode_by_frequency(x) if x.dtype == object else x for x in extra_columns]
    features = np.column_stack([rows, *extra_features])
    if not features.any():
        return 0.5
    folds, seed = _assign_folds(features, labels, rng), int(rng.integers(2**31))
    if rows.shape[1] > MAX_COLUMN_COUNT:
        rows = PCA(MAX_COLUMN_COUNT, random_state=seed).fit(rows).transform(rows)
        features = np.column_stack([rows, *extra_features])
    is_categorical = [False] * rows.shape[1] + [x.dtype == object for x in extra_columns]
    classifier = HistGradientBoostingClassifier(
        categorical_features=is_categorical, random_state=seed
    )
    aucs = []
    for is_test in (folds == fold for fold in range(_FOLD_COUNT)):
        classifier.fit(features[~is_test], labels[~is_test])
        aucs.append(roc_auc_score(labels[is_test], classifier.decision_function(features[is_test])))
    return float(np.mean(aucs))


def _encode_by_frequency(values: np.ndarray) -> np.ndarray:
    """Return each value's frequency rank. The ranks above scikit-learn's limit share one code."""
    strings = [normalize_string(value) for value in values]
    _, codes, counts = np.unique(strings, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[codes].clip(max=_MAX_CATEGORY_COUNT - 1)


def _assign_folds(rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each row's fold, stratified by label, with duplicate rows in the same fold.

    Duplicates in different folds would leak labels. A row with many duplicates is instead a point
    mass, which the classifier should learn, so those are assigned individually. That also leaves
    rows of both samples in every fold.
    """
    _, groups, sizes = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    is_point_mass = sizes[groups] > MIN_ROW_COUNT // _FOLD_COUNT
    groups = np.where(is_point_mass, -1 - np.arange(len(rows)), groups)
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(sizes)), np.bincount(groups, labels) / sizes))
    return (np.argsort(order) % _FOLD_COUNT)[groups]
