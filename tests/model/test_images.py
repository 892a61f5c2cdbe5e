"""Image models: the convex potential, round trips, ranks, interpolation and the commands."""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats
from scipy.signal import correlate2d
from typer.testing import CliRunner

import brenier
from brenier import BrenierError
from brenier.cli import app
from brenier.critics import build_conv_critic
from brenier.generators import build_image_potential
from brenier.generators.base import compute_value_grad_and_hessian
from brenier.nn import ImageSpec, InitBatch, apply_convolution, cast_module, use_precision
from brenier.preprocessing.images.schema import ImageSchema
from brenier.preprocessing.transforms.pixels import PixelLogit
from brenier.presets import PRESETS

IMAGE_SHAPE = (8, 10, 3)


def create_bar_images(count, seed=0):
    """Return images of a vertical red bar or a horizontal blue one, on black."""
    rng, images = np.random.default_rng(seed), np.zeros((count, *IMAGE_SHAPE), np.uint8)
    for image in images:
        offset, intensity = rng.integers(6), rng.integers(150, 256)
        if rng.random() < 0.5:
            image[:, offset : offset + 2, 0] = intensity
        else:
            image[offset : offset + 2, :, 2] = intensity
    return images


def create_init_batch(size, count=200):
    rows = np.random.default_rng(0).standard_normal((2, count, np.prod(size)), np.float32)
    return InitBatch(*rows, np.ones(rows.shape[2]), image_spec=ImageSpec(size, np.zeros((0, 0))))


def convert_to_float_model(model, dtype):
    """Return the model that a fit on the same images in a floating-point `dtype` would give."""
    data = model.coordinates.data
    quantization = replace(data.steps[0], is_integer=False)
    data = replace(
        data, schema=replace(data.schema, dtype=dtype), steps=(quantization, *data.steps[1:])
    )
    return replace(model, coordinates=replace(model.coordinates, data=data))


@pytest.fixture(scope="module")
def grid_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("previews")


@pytest.fixture(scope="module")
def model(grid_directory):
    return brenier.fit(create_bar_images(2000), steps=300, previews=grid_directory)


def test_samples_match_the_training_images(model, grid_directory):
    samples = model.sample(1000, 0)
    assert (samples.shape, samples.dtype) == ((1000, *IMAGE_SHAPE), np.uint8)
    red, green, blue = (samples > 100).sum(axis=(1, 2)).T
    assert green.max() == 0
    assert np.mean((red == 16) & (blue == 0)) == pytest.approx(0.5, abs=0.15)
    assert np.mean((red == 0) & (blue == 20)) == pytest.approx(0.5, abs=0.15)
    assert len(list(grid_directory.glob("step-*.png"))) > 5


def test_transport_undoes_inverse_and_log_prob_is_higher_for_real_images(model):
    images = create_bar_images(4, seed=1)
    np.testing.assert_allclose(model.transport(model.inverse(images)), images, atol=1e-3)
    noise_images = np.random.default_rng(0).integers(256, size=images.shape, dtype=np.uint8)
    assert model.log_prob(images).min() > model.log_prob(noise_images).max() > -np.inf
    for invalid_images, message in [(images[:, :4], "shape"), (images / 255, "rescale")]:
        with pytest.raises(BrenierError, match=message):
            model.rank(invalid_images)


@pytest.mark.parametrize("noise_std", [1, 30])
def test_inverse_undoes_transport_of_noise(model, noise_std):
    noise = np.random.default_rng(0).normal(0, noise_std, (8, *IMAGE_SHAPE))
    images = model.transport(noise)
    assert -0.5 < images.min() < 0 and images.max() < 255.5
    np.testing.assert_allclose(model.inverse(images), noise, atol=1e-4 * noise_std)


@pytest.mark.parametrize(
    ("scale", "coordinates"), [(1, "auto"), (np.float32(1 / 255), "auto"), (1, "raw")]
)
def test_inverse_undoes_transport_of_saturated_source_images(scale, coordinates):
    rng = np.random.default_rng(0)
    source, data = (
        scale * rng.normal(mean, 200, (100, 4, 4)).clip(0, 255).astype(np.uint8)
        for mean in (180, 40)
    )
    model = brenier.fit(data, source, coordinates=coordinates, steps=25)
    transported = model.transport(source)
    assert transported.min() < 0
    np.testing.assert_allclose(model.inverse(transported), source, atol=1e-4 * scale)


def test_pixel_logit_is_a_bijection_with_the_stated_jacobian():
    transform, logits = PixelLogit(0.0, 255.0), np.array([[-900, -40, -6.3, -6.2, 0, 3, 7, 900]])
    pixels = transform.inverse(logits, None)
    actual_logits, log_det = transform.forward_and_log_det(pixels, None)
    np.testing.assert_allclose(actual_logits, logits, rtol=1e-8, atol=1e-12)
    with use_precision(np.float64):
        derivatives = jax.grad(lambda y: transform.inverse(y, None).sum())(jnp.asarray(logits))
    assert log_det == pytest.approx(-np.log(np.asarray(derivatives)).sum())


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_ranks_of_samples_are_uniform(model, dtype):
    if dtype != "uint8":
        model = convert_to_float_model(model, dtype)
    samples = model.sample(1000, seed=0)
    assert samples.dtype == dtype and (samples == 0).any()
    ranks = model.rank(samples)
    assert stats.kstest(ranks, "uniform").statistic < 0.06
    np.testing.assert_allclose(model.rank(samples[7:2:-1]), ranks[7:2:-1], atol=1e-9)


def test_ranks_are_uniform_when_samples_repeat():
    images = np.random.default_rng(0).random((200, 2, 2)) < 0.3
    model = brenier.fit(images, steps=25)
    assert stats.kstest(model.rank(model.sample(1000, seed=0)), "uniform").statistic < 0.06


def test_rank_is_exact_for_transported_noise_and_high_for_outliers(model):
    rng = np.random.default_rng(0)
    noise, outliers = rng.normal(size=(3, 240)), rng.integers(256, size=(2, *IMAGE_SHAPE))
    missing = np.full((1, *IMAGE_SHAPE), np.nan)
    ranks = model.rank(np.concatenate([missing, model.transport(noise), outliers]))
    expected = [np.nan, *stats.chi2.cdf((noise**2).sum(axis=1), 240), 1, 1]
    np.testing.assert_allclose(ranks, expected, atol=1e-4)


def test_interpolate_starts_and_ends_at_images(model, tmp_path):
    start, end = create_bar_images(2, seed=1)
    path = model.interpolate(7, start, end)
    np.testing.assert_allclose(path[[0, -1]], [start, end], atol=1e-3)
    assert path.min() >= 0 and path.mean(axis=(1, 2, 3)).max() < 2 * max(start.mean(), end.mean())
    Image.fromarray(start).save(tmp_path / "start.png")
    for endpoints in [(tmp_path / "start.png", end * 1.0), model.inverse(np.stack([start, end]))]:
        np.testing.assert_allclose(model.interpolate(7, *endpoints), path, atol=1e-2)
    np.testing.assert_allclose(model.interpolate(2, end=end, seed=0)[1], end, atol=1e-3)


def test_interpolate_between_noise_keeps_its_norm(model):
    start, end = (
        240**0.5 * x / np.linalg.norm(x)
        for x in np.random.default_rng(0).normal(size=(2, *IMAGE_SHAPE))
    )
    midpoint = 240**0.5 * (start + end) / np.linalg.norm(start + end)
    expected = model.transport(np.stack([start, midpoint, end])).clip(0, 255)
    np.testing.assert_allclose(model.interpolate(3, start, end), expected, atol=1e-6)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255), (-8, 8)])
def test_endpoints_are_classified_in_any_pixel_range(low, high):
    schema, rng = ImageSchema((12, 12), False, low, high, "float64"), np.random.default_rng(0)
    gradient = np.add.outer(*rng.uniform(0.05, 0.45, (2, 1)) * np.linspace(0.1, 1, 12))
    for fractions in (gradient, np.eye(12), np.eye(12) * 0.9 - 1e-3):
        assert schema.is_data_endpoint(low + (high - low) * fractions, 0)
    assert schema.is_data_endpoint(np.zeros((12, 12), np.uint8), 0)
    for noise_std in (0, 0.1, 1, 3):
        assert not schema.is_data_endpoint(rng.normal(0, noise_std, (12, 12)), 0)


def test_commands_read_and_write_images(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    for command in (
        "sample m -n 4 --seed 0 -o samples",
        "sample m -o grid.png",
        "interpolate m --steps 5 --paths 2 -o paths.png",
        "score m samples -o scores.csv",
    ):
        assert CliRunner().invoke(app, command.split(), catch_exceptions=False).exit_code == 0
    samples, scores = model.sample(4, 0), pd.read_csv("scores.csv")
    np.testing.assert_array_equal(brenier.load_images("samples"), samples)
    assert Image.open("paths.png").size == (5 * 11 - 1, 2 * 9 - 1)
    assert list(scores) == ["image", "log_prob", "rank"]
    np.testing.assert_allclose(scores["rank"], model.rank(samples), atol=1e-5)


@pytest.mark.parametrize("channel_count", [0, 2])
def test_potential_is_convex_for_any_weights(channel_count):
    rng = np.random.default_rng(0)
    potential = build_image_potential(
        create_init_batch((5, 6, 1)),
        rng,
        prototype_count=4,
        shared_axis_count=3,
        channel_count=channel_count,
    )
    with use_precision(np.float64):
        compute_hessians = jax.jit(
            lambda f, u: compute_value_grad_and_hessian(f, u.T, u.T[:0])[2].T
        )
        for _ in range(5):
            perturbed = jax.tree.map(lambda w: w + rng.normal(size=w.shape), potential)
            assert (
                np.linalg.eigvalsh(compute_hessians(perturbed, rng.normal(size=(20, 30)))).min()
                > 0.0099
            )


def test_parameter_count_is_linear_in_the_pixel_count():
    def count_parameters(side):
        rng, init_batch = np.random.default_rng(0), create_init_batch((side, side, 3), count=40)
        networks = (
            build_image_potential(init_batch, rng, prototype_count=1, shared_axis_count=8),
            build_conv_critic(init_batch, rng),
        )
        return sum(x.size for x in jax.tree.leaves(eqx.filter(networks, eqx.is_array)))

    assert count_parameters(64) < 4 * count_parameters(32)


def test_convolution_matches_scipy():
    rng = np.random.default_rng(0)
    image, kernel = rng.normal(size=(7, 8)), rng.normal(size=(4, 4))
    layer = np.append(kernel.reshape(2, 2, 2, 2).swapaxes(1, 2), 0.5)[None]
    expected = correlate2d(np.pad(image, ((1, 2), (1, 1))), kernel, "valid")[::2, ::2] + 0.5
    actual = apply_convolution(cast_module(layer, np.float32), image[..., None], 2)
    np.testing.assert_allclose(actual[..., 0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "activation", "gamma", "kappa", "epochs"),
    [
        ("paper-mnist", "recu", 1, 1e-6, 2000),
        ("paper-fashion", "recu", 1, 1e-4, 2000),
        ("paper-norb", "requ", 1e-3, 1e-5, 4000),
    ],
)
def test_presets_have_the_published_settings(name, activation, gamma, kappa, epochs):
    config, rng = PRESETS[name], np.random.default_rng(0)
    potential = config.generator(create_init_batch((4, 4, 1)), rng)
    assert [len(layer) for layer in potential.layers] == [1050, 1096, 512, 128, 1]
    assert [len(layer) for layer in config.critic(create_init_batch((4, 4, 1)), rng).layers] == [
        512,
        256,
        1,
    ]
    penalty = config.penalty
    assert (penalty.gamma, penalty.kappa, penalty.pairs) == (gamma, kappa, 10)
    assert (potential.activation, config.epochs, config.noise) == (activation, epochs, "cube")


def test_samples_keep_the_layout_dtype_and_range():
    images = np.moveaxis(create_bar_images(20), -1, 1).astype(np.float32) / 127.5 - 1
    samples = brenier.fit(images, preset="vanilla-gan", steps=2, batch_size=4).sample(3)
    assert (samples.shape, samples.dtype) == ((3, 3, 8, 10), np.float32)
    assert samples.min() >= -1 and samples.max() <= 1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.zeros((3, 300, 300, 3), np.uint8), {}, "--size"),
        (np.ones((9, 4, 4)), {}, "equal"),
        (np.full((9, 4, 4), np.nan), {}, "missing"),
        (create_bar_images(9), {"given": 0}, "no columns"),
        (create_bar_images(9), {"source": np.eye(3)}, "one kind"),
        (np.eye(9), {"generator": "conv"}, "needs images"),
    ],
)
def test_fit_rejects_invalid_image_input(data, options, message):
    with pytest.raises(BrenierError, match=message):
        brenier.fit(data, **options)
