"""Objectives and penalties. They define losses; only the training loop updates parameters."""

from brenier.objectives.adversarial import GAN, Adversarial
from brenier.objectives.base import (
    Batch,
    Networks,
    Objective,
    UpdateSpec,
    compute_real_and_generated,
)
from brenier.objectives.conjugate import Likelihood, SemiDual
from brenier.objectives.integral import WGAN, ClippedWGAN, Fisher, PenalisedWGAN, Sobolev
from brenier.objectives.kernel import MMD, LearnedMMD, Sinkhorn
from brenier.objectives.penalties import Curvature, Midpoint, Penalty

__all__ = [
    "GAN",
    "MMD",
    "WGAN",
    "Adversarial",
    "Batch",
    "ClippedWGAN",
    "Curvature",
    "Fisher",
    "LearnedMMD",
    "Likelihood",
    "Midpoint",
    "Networks",
    "Objective",
    "PenalisedWGAN",
    "Penalty",
    "SemiDual",
    "Sinkhorn",
    "Sobolev",
    "UpdateSpec",
    "compute_real_and_generated",
]
