"""The peers, each behind the same `transport`, `sample` and `log_prob` calls as a brenier model.

Each function imports its libraries and returns a fit function, so that timings exclude imports.
This module also runs in the peers' own environments, where only NumPy is certain to be installed.
"""

import copy
import os
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

type Rows = np.ndarray
type Fit = Callable[..., Any]  # Takes the data, the source or None, and a seed. Returns a model.
BATCH_SIZE = 256


def create_pot_linear_fit() -> Fit:
    """Return POT's optimal map between the Gaussians with the samples' moments."""
    for backend in ("PYTORCH", "JAX"):  # POT would spend seconds importing them.
        os.environ[f"POT_BACKEND_DISABLE_{backend}"] = "1"
    from ot.gaussian import empirical_bures_wasserstein_mapping

    def fit(data: Rows, source: Rows, seed: int) -> Any:
        matrix, shift = empirical_bures_wasserstein_mapping(source, data)
        return SimpleNamespace(transport=lambda x: x @ matrix + shift)

    return fit


def create_ott_fit(step_count: int | None = None) -> Fit:
    """Return ExpectileNeuralDual at its defaults, or with its tutorial's Adam for `step_count`."""
    import jax
    import optax
    from ott.neural.methods.expectile_neural_dual import ExpectileNeuralDual

    def fit(data: Rows, source: Rows, seed: int) -> Any:
        rng = np.random.default_rng(seed)

        def iterate_batches(rows: Rows) -> Iterator[Rows]:
            rows = rows.astype(np.float32)
            while True:
                yield rows[rng.integers(len(rows), size=BATCH_SIZE)]

        options = {}
        if step_count is not None:
            adam = optax.adam(optax.cosine_decay_schedule(5e-4, step_count, alpha=1e-4))
            options = {"optimizer_f": adam, "optimizer_g": adam, "num_train_iters": step_count}
        solver = ExpectileNeuralDual(data.shape[1], rng=jax.random.key(seed), **options)
        potentials = solver(
            iterate_batches(source),
            iterate_batches(data),
            iterate_batches(source),
            iterate_batches(data),
        )
        jax.block_until_ready(solver.state_f.params)
        return SimpleNamespace(transport=lambda x: np.asarray(potentials.transport(x)))

    return fit


def create_raw_ctgan_fit() -> Fit:
    """Return CTGAN at its defaults. Tables are dictionaries of columns, for any pandas version."""
    import pandas as pd
    from ctgan import CTGAN

    def fit(columns: dict[str, list[Any]], categorical_names: list[str], seed: int) -> Any:
        model = CTGAN()
        model.set_random_state(seed)
        model.fit(pd.DataFrame(columns), categorical_names)
        return SimpleNamespace(sample=lambda n: model.sample(n).to_dict("list"))

    return fit


def create_zuko_fit(
    flow_name: str = "NSF", epoch_count: int = 20, max_bad_validation_count: int = 20
) -> Fit:
    """Return a flow of the size in zuko's README, on standardized rows, at its best epoch."""
    import torch
    import zuko

    def fit(data: Rows, source: None, seed: int, context: Rows | None = None) -> Any:
        torch.manual_seed(seed)
        mean, std, dim = data.mean(axis=0), data.std(axis=0), data.shape[1]
        context_size = 0 if context is None else context.shape[1]
        flow = getattr(zuko.flows, flow_name)(
            dim, context_size, transforms=3, hidden_features=[128] * 3
        )

        def encode_rows(x: Rows, context: Rows | None) -> Any:
            x = (x - mean) / std
            return torch.as_tensor(
                np.hstack([x, context]) if context_size else x, dtype=torch.float32
            )

        def compute_log_prob(rows: Any) -> Any:
            return flow(rows[:, dim:] if context_size else None).log_prob(rows[:, :dim])

        split_sizes = [len(data) // 10, len(data) - len(data) // 10]
        validation_rows, train_rows = encode_rows(data, context).split(split_sizes)
        optimizer = torch.optim.Adam(flow.parameters(), lr=1e-3)
        best_score, best_state, best_epoch = -np.inf, flow.state_dict(), 0
        for epoch in range(epoch_count):
            for batch in train_rows[torch.randperm(len(train_rows))].split(BATCH_SIZE):
                optimizer.zero_grad()
                (-compute_log_prob(batch).mean()).backward()
                optimizer.step()
            with torch.no_grad():
                score = compute_log_prob(validation_rows).mean().item()
            if score > best_score:
                best_score, best_state, best_epoch = score, copy.deepcopy(flow.state_dict()), epoch
            if epoch - best_epoch >= max_bad_validation_count:
                break
        flow.load_state_dict(best_state)

        @torch.no_grad()
        def sample(n: int, seed: int = 0, context: Rows | None = None) -> Rows:
            chunks = encode_rows(np.zeros((n, dim)), context).split(8192)
            results = [
                flow(x[:, dim:]).sample() if context_size else flow().sample((len(x),))
                for x in chunks
            ]
            return torch.cat(results).numpy() * std + mean

        @torch.no_grad()
        def log_prob(x: Rows, context: Rows | None = None) -> Rows:
            results = [compute_log_prob(chunk) for chunk in encode_rows(x, context).split(8192)]
            return torch.cat(results).numpy() - np.log(std).sum()

        return SimpleNamespace(sample=sample, log_prob=log_prob)

    return fit
