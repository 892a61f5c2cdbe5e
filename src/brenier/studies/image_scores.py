"""Metrics of generated images, in pixels and in the features of a classifier trained here."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jax import Array

from brenier.critics import build_conv_critic
from brenier.distances.exact import compute_exact_wasserstein
from brenier.distances.gaussian import compute_gaussian_w2
from brenier.distances.neighbors import compute_nearest_distances, compute_precision_recall
from brenier.evaluation.critic import IdentityGenerator
from brenier.io.images import load_images
from brenier.io.images.registry import DATASETS
from brenier.nn import ImageSpec, InitBatch
from brenier.objectives import Batch, Networks, Objective, UpdateSpec
from brenier.objectives.base import Metrics
from brenier.training import ArrayDataset, TrainingConfig, train

MAX_TEST_IMAGE_COUNT = 2000
W1_BATCH_SIZE, W1_BATCH_COUNT = 64, 40
BRIGHT_QUANTILE = 0.9
CLASSIFIER_TRAINING = TrainingConfig(1000, 128, auxiliary_learning_rate=3e-3, averaging_fraction=0)


class _Classification(Objective):
    """The auxiliary network's cross-entropy. Each row's class label is its context."""

    def get_updates(self) -> tuple[UpdateSpec, ...]:
        return (UpdateSpec(self._compute_loss, ("auxiliary_network",)),)

    def _compute_loss(self, networks: Networks, batch: Batch) -> tuple[Array, Metrics]:
        logits = jax.vmap(networks.auxiliary_network)(batch.data)
        labels = batch.data_context[:, 0].astype(int)
        loss = optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()
        return loss, {"loss": loss}


@dataclass(frozen=True)
class FeatureExtractor:
    """A convolutional classifier of one data set's 8-bit images."""

    network: Any

    def compute_features(self, images: np.ndarray) -> np.ndarray:
        """Return the last hidden layer's activations."""
        return np.asarray(_apply_classifier(self.network, _scale_pixels(images))[0], np.float64)

    def predict_labels(self, images: np.ndarray) -> np.ndarray:
        return np.argmax(_apply_classifier(self.network, _scale_pixels(images))[1], axis=1)


@eqx.filter_jit
def _apply_classifier(network: Any, rows: Any) -> Any:
    return jax.lax.map(lambda x: (network.compute_features(x), network(x)), rows, batch_size=250)


@cache
def train_feature_extractor(dataset: str) -> FeatureExtractor:
    """Train a classifier on the training split of `dataset`, once per process."""
    class_count = len(DATASETS[dataset].classes)
    classes = [load_images(dataset, label) for label in range(class_count)]
    labels = np.repeat(range(class_count), [len(images) for images in classes])
    rows = np.concatenate(classes).reshape(len(labels), -1)
    data = ArrayDataset(rows, np.arange(len(rows)), lambda x, *_: _scale_pixels(x), labels[:, None])
    image_spec = ImageSpec((classes[0].shape[1], classes[0].shape[2], 1), rows[:0])
    init_batch = InitBatch(rows, rows, rows[0], image_spec=image_spec)
    build_classifier = partial(
        build_conv_critic, init_batch, channel_count=16, first_stride=2, output_size=class_count
    )
    objective, rng = _Classification(), np.random.default_rng(0)
    run = train(
        objective, IdentityGenerator(), build_classifier, data, data, CLASSIFIER_TRAINING, rng
    )
    if run.status == "interrupted":
        raise KeyboardInterrupt
    return FeatureExtractor(run.networks.auxiliary_network)


def compute_image_metrics(samples: np.ndarray, dataset: str, label: int | None) -> dict[str, Any]:
    """Compare `samples` with the class `label` of `dataset`, or with all classes if it is None.

    Returns:
        frechet: the Fréchet distance between the features of all samples and the test images.
        precision, recall: in the features, for as many samples as test images.
        dcr_ratio, diversity: the median pixel distance to the nearest training image and to the
            nearest other sample, each divided by its value for the test images.
        bright_fraction: of samples whose mean pixel exceeds `BRIGHT_QUANTILE` of training images'.
        batch_w1: the mean exact W1 between batches of samples and of test images.
        class_fractions: of the samples, by predicted class.
    """
    extractor = train_feature_extractor(dataset)
    training_images = load_images(dataset, label)
    test_images = load_images(dataset, label, split="test")[:MAX_TEST_IMAGE_COUNT]
    features, test_features = map(extractor.compute_features, (samples, test_images))
    precision, recall = compute_precision_recall(features[: len(test_images)], test_features)
    rows, test_rows, training_rows = map(_scale_pixels, (samples, test_images, training_images))

    def compute_distance_ratio(others: np.ndarray | None) -> float:
        generated = np.median(compute_nearest_distances(rows[: len(test_rows)], others))
        return float(generated / np.median(compute_nearest_distances(test_rows, others)))

    bright_threshold = np.quantile(training_rows.mean(axis=1), BRIGHT_QUANTILE)
    class_count = len(DATASETS[dataset].classes)
    class_counts = np.bincount(extractor.predict_labels(samples), minlength=class_count)
    return {
        "frechet": compute_gaussian_w2(features, test_features) ** 2,
        "precision": precision,
        "recall": recall,
        "dcr_ratio": compute_distance_ratio(training_rows),
        "diversity": compute_distance_ratio(None),
        "bright_fraction": float(np.mean(rows.mean(axis=1) > bright_threshold)),
        "batch_w1": compute_batch_w1(samples, test_images),
        "class_fractions": class_counts / len(samples),
    }


def compute_batch_w1(*image_sets: np.ndarray) -> float:
    """Return the mean exact W1 between random batches of two sets, with pixels on [0, 1]."""
    rng, distances = np.random.default_rng(0), []
    for _ in range(W1_BATCH_COUNT):
        a, b = (rng.choice(images, W1_BATCH_SIZE, replace=False) for images in image_sets)
        distances.append(compute_exact_wasserstein(_scale_pixels(a), _scale_pixels(b), 1) / 2)
    return float(np.mean(distances))


def _scale_pixels(images: np.ndarray) -> np.ndarray:
    """Flatten 8-bit `images` to rows on [−1, 1]."""
    return images.reshape(len(images), -1).astype(np.float32) / 127.5 - 1
