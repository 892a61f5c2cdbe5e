"""Builds models around a given potential, without a fit."""

import numpy as np

import brenier
from brenier.generators import wrap_module
from brenier.generators.categorical import CategoryRegressions
from brenier.preprocessing.conditions import Conditions
from brenier.preprocessing.moments import compute_moments
from brenier.preprocessing.preconditioning import NoiseSpec, Preconditioner, fit_preconditioner
from brenier.preprocessing.preprocessor import Coordinates, Preprocessor
from brenier.preprocessing.tables.schema import create_latent_schema
from brenier.preprocessing.transforms.affine import create_scaling


def create_model(potential, noise, rows=None):
    """Return a model in raw coordinates, preconditioned for `rows` if they are given."""
    identity = create_scaling(noise.dim)
    affines = Preconditioner(identity, identity, 1.0, np.full(noise.dim, noise.std))
    if rows is not None:
        spec = NoiseSpec(noise.mean, noise.std, is_bounded=noise.bounds is not None)
        affines = fit_preconditioner(compute_moments(rows), spec, np.ones(noise.dim))
    schema = create_latent_schema(noise.dim, Conditions())
    source, data = (Preprocessor(schema, (affine,)) for affine in affines[:2])
    coordinates = Coordinates("raw", source, data, affines.potential_scale, affines.source_std)
    generator = wrap_module(potential, noise.dim, 0)
    return brenier.Model(generator, coordinates, noise, CategoryRegressions(), {})
