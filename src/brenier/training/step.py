"""The compiled part of training: a chunk of steps, for any objective."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh

from brenier.objectives import Batch, Networks, Objective, Penalty, UpdateSpec
from brenier.objectives.base import Metrics
from brenier.training.config import CriticResetConfig, OptimizerConfig
from brenier.training.devices import BATCH_AXIS, constrain_sharding


class StepConfig(eqx.Module):
    """The static arguments of `run_steps`. Runs with equal ones and equal shapes compile once."""

    objective: Objective
    penalty: Penalty | None
    optimizers: dict[str, OptimizerConfig]
    critic_resets: CriticResetConfig
    use_averaging: bool
    mesh: Mesh | None = None


class TrainState(NamedTuple):
    networks: Networks
    optimizer_states: dict[str, Any]
    averaged_generator: Any  # None unless `StepConfig.use_averaging`.


class StepInputs(NamedTuple):
    """The inputs of each step, stacked along the first axis."""

    step: Any  # Starts at 1.
    batch: Batch
    penalty_batch: Batch | None
    learning_rates: dict[str, Any]
    averaging_weight: Any  # The weight of the current generator in the moving average.


def _get_parameters(module: Any) -> Any:
    return eqx.filter(module, eqx.is_inexact_array)


@eqx.filter_jit
def init_train_state(config: StepConfig, networks: Networks) -> TrainState:
    optimizer_states = {
        name: config.optimizers[name].build_transformation().init(_get_parameters(network))
        for name, network in networks._asdict().items()
    }
    averaged_generator = networks.generator if config.use_averaging else None
    return TrainState(networks, optimizer_states, averaged_generator)


@eqx.filter_jit
def run_steps(
    config: StepConfig,
    state: TrainState,
    inputs: StepInputs,
    step_count: Any,
    replacement_critic: Any,
) -> tuple[TrainState, Metrics, Array]:
    """Run the first `step_count` steps of `inputs`.

    Returns:
        The new state, each metric's mean, and whether all parameters and metrics are finite.
    """
    arrays, static = eqx.partition(state, eqx.is_array)

    def run_step(arrays: TrainState, inputs: StepInputs) -> tuple[TrainState, Metrics]:
        state = eqx.combine(arrays, static)
        inputs = inputs._replace(batch=constrain_sharding(inputs.batch, config.mesh, BATCH_AXIS))
        metrics: Metrics = {}
        for update in config.objective.get_updates():
            state, update_metrics = _apply_update_if_due(update, config, state, inputs)
            metrics |= update_metrics
        if replacement_critic is not None:
            state, metrics["resets"] = _reset_critic_if_due(
                config, state, inputs.step, metrics, replacement_critic
            )
        if config.use_averaging:
            weight = inputs.averaging_weight
            average = jax.tree.map(
                lambda mean, current: (1 - weight) * mean + weight * current,
                _get_parameters(state.averaged_generator),
                _get_parameters(state.networks.generator),
            )
            state = state._replace(
                averaged_generator=eqx.combine(average, state.averaged_generator)
            )
        metrics = {name: value.astype(jnp.float32) for name, value in metrics.items()}
        return eqx.filter(state, eqx.is_array), metrics

    def run_step_unless_padding(
        arrays: TrainState, item: tuple[Array, StepInputs]
    ) -> tuple[TrainState, Metrics]:
        return _apply_conditionally(item[0] < step_count, lambda x: run_step(x, item[1]), arrays)

    items = (jnp.arange(len(inputs.step)), inputs)
    arrays, metrics = jax.lax.scan(run_step_unless_padding, arrays, items)
    metrics = {name: values.sum() / step_count for name, values in metrics.items()}
    total = sum(leaf.sum() for leaf in jax.tree.leaves((_get_parameters(arrays.networks), metrics)))
    result = eqx.combine(arrays, static), metrics, jnp.isfinite(total)
    return constrain_sharding(result, config.mesh)


def _apply_conditionally(condition: Array, function: Any, arrays: Any) -> tuple[Any, Metrics]:
    """Return `function(arrays)` if `condition` holds, and otherwise `arrays` with zero metrics."""
    function = jax.jit(function)  # So that `eval_shape` and the branch share one trace.
    metrics = function.eval_shape(arrays)[1]
    zeros = {name: jnp.zeros(value.shape, value.dtype) for name, value in metrics.items()}
    return jax.lax.cond(condition, function, lambda arrays: (arrays, zeros), arrays)


def _apply_update_if_due(
    update: UpdateSpec, config: StepConfig, state: TrainState, inputs: StepInputs
) -> tuple[TrainState, Metrics]:
    if update.interval == 1:
        return _apply_update(update, config, state, inputs)
    arrays, static = eqx.partition(state, eqx.is_array)

    def update_arrays(arrays: TrainState) -> tuple[TrainState, Metrics]:
        state, metrics = _apply_update(update, config, eqx.combine(arrays, static), inputs)
        # Skipped steps report zeros, so this keeps the chunk's means unbiased.
        metrics = {name: value * update.interval for name, value in metrics.items()}
        return eqx.filter(state, eqx.is_array), metrics

    arrays, metrics = _apply_conditionally(
        inputs.step % update.interval == 0, update_arrays, arrays
    )
    return eqx.combine(arrays, static), metrics


def _apply_update(
    update: UpdateSpec, config: StepConfig, state: TrainState, inputs: StepInputs
) -> tuple[TrainState, Metrics]:
    def compute_loss(trained: dict[str, Any]) -> tuple[Array, Metrics]:
        loss, metrics = update.loss(state.networks._replace(**trained), inputs.batch)
        batch = inputs.penalty_batch
        if config.penalty is not None and batch is not None and "generator" in trained:
            penalty = config.penalty(trained["generator"], batch.source, batch.source_context)
            return loss + config.penalty.gamma * penalty, metrics | {"penalty": penalty}
        return loss, metrics

    trained = {name: state.networks._asdict()[name] for name in update.network_names}
    gradients, metrics = eqx.filter_grad(compute_loss, has_aux=True)(trained)
    optimizer_states = dict(state.optimizer_states)
    for name, gradient in gradients.items():
        optimizer = config.optimizers[name].build_transformation()
        direction, optimizer_states[name] = optimizer.update(gradient, optimizer_states[name])
        delta = jax.tree.map(lambda x, rate=inputs.learning_rates[name]: -rate * x, direction)
        trained[name] = eqx.apply_updates(trained[name], delta)
        if name == "auxiliary_network":
            trained[name] = config.objective.constrain_auxiliary_network(trained[name], metrics)
    networks = state.networks._replace(**trained)
    return state._replace(networks=networks, optimizer_states=optimizer_states), metrics


def _reset_critic_if_due(
    config: StepConfig, state: TrainState, step: Array, metrics: Metrics, replacement: Any
) -> tuple[TrainState, Array]:
    resets, is_due = config.critic_resets, jnp.array(False)
    if resets.interval is not None:
        is_due |= (step % resets.interval == 0) & (step <= resets.last_step)
    if resets.loss_range is not None:
        low, high = resets.loss_range
        is_due |= (metrics["critic_loss"] < low) | (metrics["critic_loss"] > high)
    optimizer = config.optimizers["auxiliary_network"].build_transformation()
    critic, optimizer_state = jax.tree.map(
        lambda new, old: jnp.where(is_due, new, old) if eqx.is_array(old) else old,
        (replacement, optimizer.init(_get_parameters(replacement))),
        (state.networks.auxiliary_network, state.optimizer_states["auxiliary_network"]),
    )
    networks = state.networks._replace(auxiliary_network=critic)
    optimizer_states = state.optimizer_states | {"auxiliary_network": optimizer_state}
    return state._replace(networks=networks, optimizer_states=optimizer_states), is_due
