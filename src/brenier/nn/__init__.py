"""Layers, numerical precision and initialization inputs shared by generators and critics."""

from brenier.nn.initialization import ImageSpec, InitBatch, NetworkBuilder
from brenier.nn.layers import (
    ACTIVATIONS,
    apply_affine,
    apply_convolution,
    apply_mlp,
    init_layer,
    init_layers,
    stop_parameter_gradients,
)
from brenier.nn.precision import cast_module, use_precision

__all__ = [
    "ACTIVATIONS",
    "ImageSpec",
    "InitBatch",
    "NetworkBuilder",
    "apply_affine",
    "apply_convolution",
    "apply_mlp",
    "cast_module",
    "init_layer",
    "init_layers",
    "stop_parameter_gradients",
    "use_precision",
]
