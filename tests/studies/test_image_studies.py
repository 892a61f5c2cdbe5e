"""The image studies' claims, on synthetic 10 × 10 images and with narrow networks."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from brenier.io.images import load_images
from brenier.presets import PRESETS
from brenier.studies import image_scores, images
from brenier.studies.image_figures import PENALIZED, REAL, UNPENALIZED
from brenier.studies.image_scores import compute_image_metrics

LENGTH = 0.1


def load_blobs(source, label=None, *, split="train", size=10, pad=False):
    """Replace `load_images`: one blob per image, of random brightness, near its class position."""
    if not isinstance(source, str):
        return load_images(source, size=size)
    rng = np.random.default_rng([split == "train", label or 0])
    labels = rng.integers(10, size=256) if label is None else np.full(256, label)
    angles = labels * np.pi / 5
    centers = 2.5 + 2 * np.stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.25, (2, 256))
    rows, columns = np.exp(-((np.arange(6) - centers[:, :, None]) ** 2) / 2)
    blobs = rows[:, :, None] * columns[:, None] * rng.uniform(150, 255, (256, 1, 1))
    return load_images(blobs.astype(np.uint8), size=size, pad=pad)


@pytest.fixture(scope="module", autouse=True)
def shrink_studies():
    with pytest.MonkeyPatch.context() as patch:
        for module in (images, image_scores):
            patch.setattr(module, "load_images", load_blobs)
        patch.setattr(images, "SAMPLE_COUNT", 256)
        training = replace(image_scores.CLASSIFIER_TRAINING, steps=100)
        patch.setattr(image_scores, "CLASSIFIER_TRAINING", training)
        # smallNORB shares the other data sets' classifier, which saves a compilation.
        extractor = image_scores.train_feature_extractor.__wrapped__("mnist")
        patch.setattr(image_scores, "train_feature_extractor", lambda _: extractor)
        for name in ("paper-mnist", "paper-norb"):
            config = PRESETS[name]
            rates = {"learning_rate": 3e-4, "auxiliary_learning_rate": 1e-3}
            narrow_config = replace(
                config,
                generator=partial(config.generator, hidden_sizes=(64, 32, 16)),
                critic=partial(config.critic, hidden_sizes=(32, 16)),
                training=replace(config.training, batch_size=32, **rates),
                epochs=1000,
            )
            patch.setitem(PRESETS, name, narrow_config)
        yield


def create_paper_cases(subject, *methods):
    return [{"subject": subject, "method": x, "seed": 0, "length": LENGTH} for x in methods]


def test_metrics_detect_collapse_memorization_and_wrong_class():
    training_images = load_blobs("mnist", 4)
    copied = compute_image_metrics(training_images, "mnist", 4)
    assert copied["dcr_ratio"] == 0 and copied["diversity"] == pytest.approx(1, abs=0.15)
    assert copied["bright_fraction"] == pytest.approx(0.1, abs=0.01)
    assert min(copied["precision"], copied["recall"], copied["class_fractions"][4]) > 0.8

    brightest = training_images[training_images.mean(axis=(1, 2)).argmax()]
    collapsed = compute_image_metrics(np.tile(brightest, (256, 1, 1)), "mnist", 4)
    assert (collapsed["diversity"], collapsed["recall"], collapsed["bright_fraction"]) == (0, 0, 1)

    other_class = compute_image_metrics(load_blobs("mnist", 9), "mnist", 4)
    assert other_class["precision"] == 0 and other_class["frechet"] > 100 * copied["frechet"]


@pytest.mark.parametrize(
    ("study", "subject"),
    [("images", "fours"), ("images-untuned", "twos"), ("norb", "trucks"), ("boots", "ankle boots")],
)
def test_preset_generates_varied_images_of_its_class(run_cases, study, subject):
    (result,), _ = run_cases(study, create_paper_cases(subject, PENALIZED))
    assert result["class_fractions"][images.SUBJECTS[subject].label] > 0.8
    assert result["recall"] > 0.5 and result["diversity"] > 0.5


def test_penalty_lowers_convexity_loss_but_leaves_negative_eigenvalues(run_cases):
    _, findings = run_cases("image-convexity", create_paper_cases("fours", PENALIZED, UNPENALIZED))
    penalized, unpenalized = map(parse_convexity, findings.splitlines())
    assert penalized[0] < unpenalized[0] / 10
    assert penalized[1] < 0 < penalized[2]


@pytest.mark.parametrize(
    ("study", "subject"), [("norb-convexity", "trucks"), ("boots-convexity", "ankle boots")]
)
def test_penalized_requ_potential_has_negative_eigenvalues(run_cases, study, subject):
    _, findings = run_cases(study, create_paper_cases(subject, PENALIZED))
    _, min_eigenvalue, negative_fraction = parse_convexity(findings)
    assert min_eigenvalue < 0 < negative_fraction


def parse_convexity(finding):
    """Return the loss, the lowest eigenvalue and the negative fraction."""
    return [float(part.split()[-1]) for part in finding.rstrip(".").split(": ")[1].split(", ")]


def test_collapse_study_counts_seeds_where_penalty_raises_recall(run_cases):
    cases = create_paper_cases("fours", PENALIZED, UNPENALIZED)
    (penalized, unpenalized), findings = run_cases("image-collapse", cases)
    assert f"raises recall for {int(penalized['recall'] > unpenalized['recall'])}/1" in findings
    assert min(penalized["diversity"], unpenalized["diversity"]) > 0.5


def test_default_model_generates_every_class(run_cases):
    case = {"subject": "all digits", "method": "default", "seed": 0, "effort": "quick"}
    (result,), _ = run_cases("digits", [case])
    assert min(result["class_fractions"]) > 0.02


def test_minimizing_batch_w1_scores_below_real_images_by_losing_diversity(run_cases, monkeypatch):
    # Noise makes the images high-dimensional, which the effect requires.
    def load_noise(*_, split="train", **__):
        return np.random.default_rng(split == "train").integers(256, size=(256, 10, 10), dtype="u1")

    for module in (images, image_scores):
        monkeypatch.setattr(module, "load_images", load_noise)
    cases = [{"subject": "fours", "method": REAL, "seed": 0}]
    cases.append(cases[0] | {"method": "batch W1", "effort": "quick"})
    (real, minimized), _ = run_cases("image-critic", cases)
    assert minimized["batch_w1"] < real["batch_w1"] and minimized["diversity"] < 0.8
