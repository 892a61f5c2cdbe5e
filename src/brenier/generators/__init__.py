"""Generators: their interfaces, the potentials, the conjugate solver and the convexity check."""

from brenier.generators.base import (
    Direction,
    Generator,
    ModuleGenerator,
    ModulePotential,
    Potential,
    UnconstrainedGenerator,
    wrap_module,
)
from brenier.generators.conditional import ConditionalPotential, make_conditional
from brenier.generators.convex import ConvexPotential, build_convex_potential
from brenier.generators.image import ImagePotential, build_image_potential
from brenier.generators.inverted import InvertedPotential, make_inverted
from brenier.generators.modes import SeparatedModesPotential, add_separated_modes
from brenier.generators.rectified import (
    RectifiedPotential,
    build_rectified_image_potential,
    build_rectified_potential,
)
from brenier.generators.simple import (
    ICNN,
    MLPGenerator,
    QuadraticPotential,
    build_icnn,
    build_mlp_generator,
    build_vanilla_generator,
)

__all__ = [
    "ICNN",
    "ConditionalPotential",
    "ConvexPotential",
    "Direction",
    "Generator",
    "ImagePotential",
    "InvertedPotential",
    "MLPGenerator",
    "ModuleGenerator",
    "ModulePotential",
    "Potential",
    "QuadraticPotential",
    "RectifiedPotential",
    "SeparatedModesPotential",
    "UnconstrainedGenerator",
    "add_separated_modes",
    "build_convex_potential",
    "build_icnn",
    "build_image_potential",
    "build_mlp_generator",
    "build_rectified_image_potential",
    "build_rectified_potential",
    "build_vanilla_generator",
    "make_conditional",
    "make_inverted",
    "wrap_module",
]
