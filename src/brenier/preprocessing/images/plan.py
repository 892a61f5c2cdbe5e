"""Fits the preprocessors of images."""

from typing import cast

import numpy as np

from brenier.errors import BrenierError
from brenier.nn import ImageSpec
from brenier.preprocessing.images.schema import ImageSchema
from brenier.preprocessing.plan import FittedCoordinates, PreprocessingPlan
from brenier.preprocessing.preprocessor import Coordinates, Preprocessor
from brenier.preprocessing.tables.schema import create_latent_schema
from brenier.preprocessing.transforms.affine import create_scaling
from brenier.preprocessing.transforms.pixels import PixelLogit, PixelQuantization, PixelScaling

MAX_ELEMENT_COUNT = 2**23  # Of the images that the moments are computed from.
MAX_LOGIT = 5.0  # Beyond it, a pixel looks black or white.


class ImagePlan(PreprocessingPlan):
    """Maps pixels onto [−1, 1] or to logits. Marginal transforms or `pixel_std` rescale them."""

    def fit_coordinates(self, training_masks: list[np.ndarray]) -> FittedCoordinates:
        options, schema = self.options, cast(ImageSchema, self.samples[0].schema)
        is_logit = options.use_marginal_transforms and options.coordinates != "raw"
        kind, dim = "marginal" if is_logit else "raw", schema.value_count
        if options.bounds or options.coordinates not in ("auto", kind):
            raise BrenierError(
                "Images take no bounds, and their coordinates are 'raw' or, with the generator "
                "'convex' or 'conv', 'marginal'; leave those options out."
            )
        transform = (PixelLogit if is_logit else PixelScaling)(schema.low, schema.high)
        means, std = [np.zeros(dim)] * len(self.samples), 1.0
        if target_std := 1 if options.use_marginal_transforms else options.pixel_std:
            subsamples = (x.values[:: -(-x.values.size // MAX_ELEMENT_COUNT)] for x in self.samples)
            sides = [transform.forward(x, None).clip(-MAX_LOGIT, MAX_LOGIT) for x in subsamples]
            means = [rows.mean(axis=0) for rows in sides]
            std = float(np.sqrt(np.mean([rows.var(axis=0) for rows in sides]))) / target_std
            if not std > 1e-9:
                raise BrenierError("All the images are equal, so there is no variation to learn.")
        quantization = PixelQuantization(
            schema.low, schema.high, np.dtype(schema.dtype).kind != "f"
        )
        data, *sources = (
            Preprocessor(schema, (quantization, transform, create_scaling(dim, mean, std)))
            for mean in means
        )
        if (noise := options.noise) is None:
            coordinates = Coordinates(kind, sources[0], data, std**2, np.ones(dim))
        else:
            latent_dim = noise.latent_dim or dim
            noise_schema = (
                create_latent_schema(latent_dim, schema.conditions)
                if noise.is_latent
                else schema.create_noise_schema()
            )
            source = Preprocessor(noise_schema, (create_scaling(latent_dim),))
            coordinates = Coordinates(kind, source, data, std, np.full(latent_dim, noise.std))
        statistics = np.stack([means[0], np.full(dim, std)])
        image_spec = ImageSpec(schema.size, statistics if is_logit else statistics[:0])
        return FittedCoordinates(coordinates, None, image_spec)
