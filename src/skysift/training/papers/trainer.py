"""Train the papers' networks with JAX and Optax, on a GPU if JAX finds one. Importing this module imports JAX."""

import math
import os
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax

from skysift.core.arrays import Floats, Ints, Mask
from skysift.training.papers.networks import Network

# XLA reads both when JAX first computes. Its threads would gain little on such small products, and their number
# changes the order of sums, and so the result. Each process would also take three quarters of a GPU's memory.
os.environ.setdefault("PJRT_NPROC", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_TAPS = 3  # of every convolution, as in Al-Emadi and Al-Senaid's repository
_ADAM_EPSILON = 1e-7  # Keras's default; Adam's other constants are the same in Optax
_NO_ROW = -1  # fills the last batch
_compiled = partial(
    jax.jit, static_argnums=0, compiler_options={"xla_cpu_prefer_vector_width": 512, "xla_gpu_deterministic_ops": True}
)

Weights: TypeAlias = list[tuple[Any, Any]]
"""Each layer's matrix and bias."""


class Fold(NamedTuple):
    """One training of a cross-validation."""

    x: Floats
    """The input, by row, band and bin. Each fold has its own, since scaling may use only its training rows."""
    taught: Mask


def has_accelerator() -> bool:
    """Say whether JAX computes on something other than the processor."""
    return jax.default_backend() != "cpu"


def initial_weights(network: Network, bands: int, bins: int, class_count: int, rng: np.random.Generator) -> Weights:
    """Draw weights as Keras does: Glorot's uniform, and no bias. JAX's generator would compile for each shape."""

    def layer(inputs: int, neurons: int, taps: int = 1) -> tuple[Floats, Floats]:
        limit = math.sqrt(6 / (taps * (inputs + neurons)))
        return rng.uniform(-limit, limit, (taps * inputs, neurons)).astype(np.float32), np.zeros(neurons, np.float32)

    weights = [layer(bins, network.band_width) for _ in range(bands) if network.band_width]
    length, depth = bands * (network.band_width or bins) // network.channels, network.channels
    for filters, pooling in network.convolutions:
        weights.append(layer(depth, filters, _TAPS))
        length, depth = length // pooling, filters
    widths = (*network.hidden, class_count)
    return [*weights, *map(layer, (length * depth, *widths), widths)]


def _dense(layer: tuple[Any, Any], x: jax.Array) -> jax.Array:
    return jnp.dot(x, layer[0]) + jnp.asarray(layer[1])


def convolve(layer: tuple[Any, Any], x: jax.Array) -> jax.Array:
    """Convolve `x`, by row, position and depth, keeping its length.

    It is one matrix product, because `lax.conv` in a loop is over twenty times slower on the processor.
    """
    padded = jnp.pad(x, ((0, 0), (_TAPS // 2, _TAPS // 2), (0, 0)))
    patches = jnp.concatenate([padded[:, tap : tap + x.shape[1]] for tap in range(_TAPS)], axis=2)
    return _dense(layer, patches.reshape(-1, patches.shape[2])).reshape(*x.shape[:2], -1)


def _logits(network: Network, weights: Weights, x: jax.Array, dropout_key: jax.Array | None = None) -> jax.Array:
    layers, rows = iter(weights), len(x)
    if network.band_width:
        x = jnp.hstack([jax.nn.relu(_dense(next(layers), x[:, band])) for band in range(x.shape[1])])
    x = x.reshape(rows, network.channels, -1).transpose(0, 2, 1)
    for filters, pooling in network.convolutions:
        x = jax.nn.relu(convolve(next(layers), x))
        x = x[:, : x.shape[1] // pooling * pooling].reshape(rows, -1, pooling, filters).mean(axis=2)
    x = x.reshape(rows, -1)
    if network.dropout and dropout_key is not None:
        x *= jax.random.bernoulli(dropout_key, 1 - network.dropout, x.shape) / (1 - network.dropout)
    for _ in network.hidden:
        x = jax.nn.relu(_dense(next(layers), x))
    return _dense(next(layers), x)


def _outputs(network: Network, logits: jax.Array) -> jax.Array:
    return jax.nn.softmax(logits) if network.output == "softmax" else jax.nn.sigmoid(logits)


def learning_rate(network: Network, epoch: Any) -> Any:
    """Give the learning rate of an epoch, counted from 0."""
    last_share = 0.0 if network.cosine_decay else 1.0
    return optax.cosine_decay_schedule(network.learning_rate, network.epochs, last_share)(epoch)


def _epoch(network: Network, state: Any, x: Any, batches: Any, classes: Any, epoch: Any, seed: Any) -> Any:
    """Take Adam's step for each batch of one fold. The state is the weights and Adam's moments."""
    adam = optax.adam(learning_rate(network, epoch), eps=_ADAM_EPSILON)

    def loss(weights: Weights, step: jax.Array) -> jax.Array:
        rows, key = batches[step], jax.random.fold_in(jax.random.key(seed), epoch * len(batches) + step)
        logits = _logits(network, weights, x[rows], key)
        targets = jax.nn.one_hot(classes[rows], logits.shape[1])
        if network.loss == "mse":
            losses = optax.squared_error(_outputs(network, logits), targets).mean(axis=1)
        else:
            losses = optax.softmax_cross_entropy(logits, targets)
        return jnp.mean(losses, where=rows != _NO_ROW)

    def take_step(step: jax.Array, state: Any) -> Any:
        weights, moments = state
        updates, moments = adam.update(jax.grad(loss)(weights, step), moments)
        return optax.apply_updates(weights, updates), moments

    return jax.lax.fori_loop(0, jnp.sum(batches[:, 0] != _NO_ROW), take_step, state)


@_compiled
def _epoch_of_folds(network: Network, states: Any, x: Any, batches: Any, *shared: Any) -> Any:
    """The first three arguments are by fold."""
    if len(x) > 1:
        return jax.vmap(lambda *own: _epoch(network, *own, *shared))(states, x, batches)
    # Even for one fold, vmap would copy the whole state at each step, in case that fold had finished.
    state = _epoch(network, *jax.tree.map(lambda part: part[0], (states, x, batches)), *shared)
    return jax.tree.map(lambda part: part[None], state)


@_compiled
def _start(_: Network, weights: Weights, x: Any) -> Any:
    state = weights, optax.adam(0.0).init(weights)
    return jax.tree.map(lambda part: jnp.broadcast_to(part, (len(x), *part.shape)), state)


def _shuffled_batches(taught: Mask, size: int, rng: np.random.Generator) -> Ints:
    """Every fold gets the same shape, padded with `_NO_ROW`, so that all share one compiled program."""
    rows = np.full(math.ceil(len(taught) / size) * size, _NO_ROW)
    rows[: taught.sum()] = rng.permutation(np.flatnonzero(taught))
    return rows.reshape(-1, size)


def fit_folds(network: Network, folds: Sequence[Fold], classes: Ints, seed: int) -> list[Weights]:
    """Train a network for each fold, all in step. Each learns what it would have learned alone."""
    rngs = [np.random.default_rng([seed, 4]) for _ in folds]
    x = jax.device_put(np.stack([fold.x for fold in folds]))
    weights, *_ = (initial_weights(network, x.shape[2], x.shape[3], int(classes.max()) + 1, rng) for rng in rngs)
    states = _start(network, weights, x)
    for epoch in range(network.epochs):
        batches = [_shuffled_batches(fold.taught, network.batch, rng) for fold, rng in zip(folds, rngs, strict=True)]
        states = _epoch_of_folds(network, states, x, np.stack(batches), classes, epoch, seed)
        jax.tree.leaves(states)[0].block_until_ready()  # so that Ctrl-C stops the work, which JAX would otherwise queue
    layers = jax.device_get(states[0])
    return [[(matrix[index], bias[index]) for matrix, bias in layers] for index in range(len(folds))]


@_compiled
def _batch_outputs(network: Network, weights: Weights, x: Any) -> jax.Array:
    return _outputs(network, _logits(network, weights, x))


def network_outputs(network: Network, weights: Weights, x: Floats) -> Floats:
    """Give a trained network's outputs, by row and class."""
    weights = jax.device_put(weights)
    batches = np.arange(math.ceil(len(x) / network.batch) * network.batch).reshape(-1, network.batch) % len(x)
    return np.concatenate([_batch_outputs(network, weights, x[rows]) for rows in batches])[: len(x)]
