"""The Jensen–Shannon divergence between the histograms of two low-dimensional samples."""

import numpy as np
from scipy.special import rel_entr


def compute_histogram_js(a: np.ndarray, b: np.ndarray, bins: int, limit: float) -> float:
    """Return JS in nats on a grid over [−limit, limit]^d. Rows outside count in the edge bins."""

    def compute_frequencies(rows: np.ndarray) -> np.ndarray:
        indices = np.clip((rows + limit) * (bins / (2 * limit)), 0, bins - 1).astype(int)
        flat_indices = np.ravel_multi_index(tuple(indices.T), (bins,) * rows.shape[1])
        return np.bincount(flat_indices, minlength=bins ** rows.shape[1]) / len(rows)

    p, q = compute_frequencies(a), compute_frequencies(b)
    return float((rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum() / 2)
