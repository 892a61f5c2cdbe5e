"""One step of the paper's preset, compiled by brenier and in eager PyTorch.

Run as `python -m benchmarks.step`. Both take the same networks, batch, losses, penalty and Adam,
and both draw their batches. Compilation is left out.
"""

import logging
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch.nn.functional import softplus

import brenier
from brenier.presets import PRESETS

# Dimension, the potential's and the critic's hidden sizes, batch size, pairs, and step count.
SIZES = {
    "mixture": (2, (16, 32, 64, 32), (128, 64), 1000, 20, 1000),
    "image": (1024, (1050, 1096, 512, 128), (512, 256), 256, 10, 30),
}


def time_brenier_step(data, hidden_sizes, critic_hidden_sizes, batch_size, pairs, step_count):
    paper = PRESETS["paper-mixture"]
    config = replace(
        paper,
        generator=partial(paper.generator, hidden_sizes=hidden_sizes),
        critic=partial(paper.critic, hidden_sizes=critic_hidden_sizes),
    )
    timestamps = []

    def record_timestamp(run):
        timestamps.append((run.step, time.perf_counter()))
        if run.step >= step_count + timestamps[0][0]:
            raise KeyboardInterrupt

    options = {"batch_size": batch_size, "pairs": pairs, "learning_rate": 1e-6}
    brenier.fit(data, preset=config, progress=record_timestamp, **options)
    return (timestamps[-1][1] - timestamps[0][1]) / (timestamps[-1][0] - timestamps[0][0])


class ReCU(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) ** 3


def build_mlp(sizes, activation):
    layers = [layer for pair in pairwise(sizes) for layer in (torch.nn.Linear(*pair), activation)]
    return torch.nn.Sequential(*layers[:-1])


def time_pytorch_step(data, hidden_sizes, critic_hidden_sizes, batch_size, pairs, step_count):
    data, dim = torch.as_tensor(data, dtype=torch.float32), data.shape[1]
    potential = build_mlp([dim, *hidden_sizes, 1], ReCU())
    critic = build_mlp([dim, *critic_hidden_sizes, 1], torch.nn.LeakyReLU(0.2))
    for layer in potential[:-1:2]:  # As in brenier; avoids slow subnormal cubes.
        torch.nn.init.constant_(layer.bias, 0.3)
    optimizers = [torch.optim.Adam(x.parameters(), 1e-6, (0.5, 0.999)) for x in (potential, critic)]

    def run_step():
        real = data[torch.randint(len(data), (batch_size,))]
        noise = (2 * torch.rand(batch_size, dim) - 1).requires_grad_()
        fake = torch.autograd.grad(potential(noise).sum(), noise, create_graph=True)[0]
        optimizers[1].zero_grad()
        ((softplus(-critic(real)).mean() + softplus(critic(fake.detach())).mean()) / 2).backward()
        optimizers[1].step()
        a, b = 2 * torch.rand(2, pairs, dim) - 1
        value_a, value_b, midpoint_value = potential(torch.stack([a, b, (a + b) / 2]))[..., 0]
        margin = 0.1 / 8 * ((a - b) ** 2).sum(1)
        penalty = torch.relu(midpoint_value - (value_a + value_b) / 2 + margin).mean()
        optimizers[0].zero_grad()
        loss = softplus(-critic(fake)).mean() / 2 + 0.1 * penalty
        loss.backward(inputs=list(potential.parameters()))
        optimizers[0].step()

    for _ in range(5):
        run_step()
    start_time = time.perf_counter()
    for _ in range(step_count):
        run_step()
    return (time.perf_counter() - start_time) / step_count


if __name__ == "__main__":
    logging.getLogger("brenier").setLevel(logging.ERROR)
    print("| Size | brenier, ms | PyTorch, ms | Ratio: median (worst) |\n| --- | --- | --- | --- |")
    for name, (dim, *settings) in SIZES.items():
        data = np.random.default_rng(0).uniform(-1, 1, (5000, dim))
        timers = (time_brenier_step, time_pytorch_step)
        times = 1e3 * np.array([[timer(data, *settings) for timer in timers] for _ in range(3)])
        (brenier_ms, pytorch_ms), ratios = np.median(times, axis=0), times[:, 1] / times[:, 0]
        ratio = f"{np.median(ratios):.2f} ({ratios.min():.2f})"
        print(f"| {name} | {brenier_ms:.3g} | {pytorch_ms:.3g} | {ratio} |")
