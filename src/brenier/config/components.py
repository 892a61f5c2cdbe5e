"""The objectives, critics, penalties and generators that options can name."""

from functools import partial

from brenier import critics, objectives
from brenier.config.options import FitOptions
from brenier.errors import require_choice
from brenier.nn import NetworkBuilder
from brenier.objectives import Objective, Penalty
from brenier.objectives.adversarial import DIVERGENCES
from brenier.presets import PRESETS, FitConfig

LIKELIHOOD = objectives.Likelihood(tolerance=0.01, max_unconverged_fraction=0.01)
OBJECTIVES: dict[str, Objective] = {
    "dual": objectives.SemiDual(),
    "likelihood": LIKELIHOOD,
    **{name: objectives.GAN(name) for name in DIVERGENCES},
    # This critic is unbounded below where there is no data, so it gets a larger gradient penalty.
    "reverse-kl": objectives.GAN("reverse-kl", smoothing=0.02),
    "wgan": objectives.WGAN(critic_steps=3),
    "wgan-clip": objectives.ClippedWGAN(critic_steps=3),
    "wgan-gp": objectives.PenalisedWGAN(weight=0.1, critic_steps=3),
    "fisher": objectives.Fisher(),
    "sobolev": objectives.Sobolev(),
    "mmd": objectives.MMD(),
    "mmd-learnt": objectives.LearnedMMD(),
    "sinkhorn": objectives.Sinkhorn(),
}
CRITICS: dict[str, NetworkBuilder] = {
    "fourier": critics.build_dense_critic,
    "plain": partial(critics.build_dense_critic, frequency_count=0),
    "conv": critics.build_conv_critic,
    "groupsort": critics.build_groupsort_critic,
    "groupsort-rows": partial(critics.build_groupsort_critic, constraint="rows"),
}
PENALTIES: dict[str, Penalty] = {
    "midpoint": objectives.Midpoint(),
    "curvature": objectives.Curvature(),
}
CONVEX_GENERATORS = ("convex", "conv", "icnn")
RECTIFIED_GENERATORS = ("recu", "requ")


def check_components(options: FitOptions) -> None:
    """Raise unless each component is a known name or an object of the right type."""
    if not isinstance(options.objective, Objective):
        require_choice("objective", options.objective, ["auto", *OBJECTIVES])
    if not callable(options.generator):
        names = ["auto", *CONVEX_GENERATORS, *RECTIFIED_GENERATORS, "free"]
        require_choice("generator", options.generator, names)
    if not callable(options.critic):
        require_choice("critic", options.critic, ["auto", *CRITICS])
    if not isinstance(options.penalty, Penalty):
        require_choice("penalty", options.penalty, ["auto", "none", *PENALTIES])
    if not isinstance(options.preset, FitConfig | None):
        require_choice("preset", options.preset, PRESETS)
