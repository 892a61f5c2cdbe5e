"""The training loop, with its configuration, batch loading, model selection and checkpoints."""

from brenier.training.config import CriticResetConfig, OptimizerConfig, TrainingConfig
from brenier.training.datasets import ArrayDataset, BatchLoader, NoiseDataset
from brenier.training.loop import RunStatus, TrainingRun, train

__all__ = [
    "ArrayDataset",
    "BatchLoader",
    "CriticResetConfig",
    "NoiseDataset",
    "OptimizerConfig",
    "RunStatus",
    "TrainingConfig",
    "TrainingRun",
    "train",
]
