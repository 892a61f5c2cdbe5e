"""The contract of every transform: it inverts, its log-determinant is exact, and JAX traces it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from brenier.preprocessing.tables.splines import fit_gaussianizing_spline
from brenier.preprocessing.transforms.affine import AffineTransform, create_scaling
from brenier.preprocessing.transforms.base import ScalarTransform, Transform
from brenier.preprocessing.transforms.constraints import LinearResidual
from brenier.preprocessing.transforms.marginal import MarginalTransform
from brenier.preprocessing.transforms.pixels import PixelLogit, PixelScaling
from brenier.preprocessing.transforms.spline import RationalQuadraticSpline
from brenier.preprocessing.transforms.support import ArcsinhTransform, LogitTransform, LogTransform
from brenier.storage.layout import LAYOUTS, deserialize, serialize

RNG = np.random.default_rng(0)
ROWS, CONTEXT = RNG.uniform(-3, 3, (40, 2)), RNG.normal(size=(40, 1))
MATRIX, PAIR = np.array([[2.0, 1.0], [-0.5, 3.0]]), np.array([0.5, 2.0])
BINS = np.array([[-1.0, -0.5], [1.0, 2.0]])


def fit_spline(**options):
    return fit_gaussianizing_spline(RNG.gamma(3, size=500) - 2, np.ones(500), **options)


TRANSFORMS = {
    "scaling": create_scaling(2, 1.0, 3.0),
    "affine": AffineTransform(PAIR, -PAIR, MATRIX, np.linalg.inv(MATRIX), PAIR, PAIR[None]),
    "linear residual": LinearResidual(1, np.array([2.0, 0.0, -1.0])),
    "marginal": MarginalTransform((None, fit_spline())),
    "pixel scaling": PixelScaling(-3.0, 5.0),
    "pixel logit": PixelLogit(-3.0, 3.0),
    "arcsinh": ArcsinhTransform(1.0, 0.5),
    "log, lower bound": LogTransform(-2.0, 1.0, 0.1),
    "log, upper bound": LogTransform(2.0, -1.0, 0.1),
    "logit": LogitTransform(-2.0, 1.0, 0.1),
    "spline": RationalQuadraticSpline(np.array([-2.0, 0.0, 0.5, 2]), np.array([-1.0, 1, 3, 4])),
    "gaussianizing spline with point masses": fit_spline(bins=BINS),
}


@pytest.fixture(params=TRANSFORMS)
def transform(request):
    with jax.enable_x64():
        yield TRANSFORMS[request.param]


def apply_forward(transform, rows, context):
    if isinstance(transform, Transform):
        return transform.forward_and_log_det(rows, context)
    outputs, log_derivatives = transform.forward_and_log_det(rows)
    return outputs, log_derivatives.sum(axis=1)


def apply_inverse(transform, rows, context):
    return transform.inverse(*(rows, context)[: 2 if isinstance(transform, Transform) else 1])


def test_inverse_recovers_the_rows(transform):
    outputs, _ = apply_forward(transform, ROWS, CONTEXT)
    np.testing.assert_allclose(apply_inverse(transform, outputs, CONTEXT), ROWS, atol=1e-7)


def test_traced_results_match_numpy_and_log_det_matches_autodiff(transform):
    def map_row(row, context):
        return apply_forward(transform, row[None], context[None])[0][0]

    @jax.jit
    def compute_results(rows, context):
        outputs, log_det = apply_forward(transform, rows, context)
        jacobians = jax.vmap(jax.jacfwd(map_row))(rows, context)
        return outputs, log_det, apply_inverse(transform, outputs, context), jacobians

    outputs, log_det, recovered, jacobians = compute_results(jnp.asarray(ROWS), CONTEXT)
    expected_outputs, expected_log_det = apply_forward(transform, ROWS, CONTEXT)
    np.testing.assert_allclose(outputs, expected_outputs, atol=1e-7)
    np.testing.assert_allclose(log_det, expected_log_det, atol=1e-7)
    np.testing.assert_allclose(recovered, ROWS, atol=1e-7)
    np.testing.assert_allclose(log_det, np.linalg.slogdet(jacobians)[1], atol=1e-7)


def test_stored_transform_gives_the_same_outputs(transform):
    restored = deserialize(serialize(transform))
    np.testing.assert_array_equal(
        apply_forward(restored, ROWS, CONTEXT)[0], apply_forward(transform, ROWS, CONTEXT)[0]
    )


def test_every_registered_transform_has_a_case():
    classes = {layout.cls for layout in LAYOUTS.values()}
    registered = {cls for cls in classes if issubclass(cls, Transform | ScalarTransform)}
    assert registered == set(map(type, TRANSFORMS.values()))
