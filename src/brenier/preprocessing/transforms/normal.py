"""The standard normal distribution in log space, for NumPy and JAX arrays."""

from typing import Any

import jax
import jax.numpy as jnp

from brenier.preprocessing.transforms.base import Tensor, get_namespace


def compute_log_cdf(z: Tensor) -> Tensor:
    return _get_special_functions(z).log_ndtr(z)


def invert_log_tails(log_lower: Tensor, log_upper: Tensor) -> Tensor:
    """Return z with ln Φ(z) = `log_lower` and ln Φ(−z) = `log_upper`, from the smaller tail."""
    xp = get_namespace(log_lower)
    is_lower = log_lower < log_upper
    return xp.where(is_lower, 1, -1) * _invert_log_cdf(xp.where(is_lower, log_lower, log_upper))


def _invert_log_cdf(log_p: Tensor) -> Tensor:
    special = _get_special_functions(log_p)
    if not isinstance(log_p, jax.Array):
        return special.ndtri_exp(log_p)
    # JAX has no ndtri_exp. ln Φ is concave, so Newton's method converges from below.
    z = jax.lax.stop_gradient(-jnp.sqrt(-2 * log_p))
    for _ in range(6):
        log_cdf = special.log_ndtr(z)
        z -= (log_cdf - log_p) * jnp.exp(log_cdf - jax.scipy.stats.norm.logpdf(z))
    return z


def _get_special_functions(x: Tensor) -> Any:
    if isinstance(x, jax.Array):
        return jax.scipy.special
    import scipy.special

    return scipy.special
