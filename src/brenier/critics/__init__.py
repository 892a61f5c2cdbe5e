"""Critics: Equinox modules that map one row, with its context appended, to a vector.

Most objectives read only the first entry of that vector.
"""

from brenier.critics.conv import ConvCritic, build_conv_critic
from brenier.critics.dense import DenseCritic, build_dense_critic
from brenier.critics.gated import GatedCritic, build_gated_critic
from brenier.critics.groupsort import (
    GroupSortNetwork,
    build_groupsort_critic,
    build_groupsort_network,
)

__all__ = [
    "ConvCritic",
    "DenseCritic",
    "GatedCritic",
    "GroupSortNetwork",
    "build_conv_critic",
    "build_dense_critic",
    "build_gated_critic",
    "build_groupsort_critic",
    "build_groupsort_network",
]
