"""The two networks written from their equations, for one window, in float64 NumPy with plain loops.

A sequence is a list of (sensors, channels) matrices, one a step. Weights come from a ``state_dict``.
"""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def linear(x, weights, name):
    matrix = weights[f"{name}.weight"]
    return x @ matrix.reshape(len(matrix), -1).T + weights.get(f"{name}.bias", 0)


def convolve(sequence, weights, name, dilation=1):
    kernel = weights[f"{name}.weight"][..., 0]
    span = kernel.shape[2]
    return [
        sum(sequence[t + k * dilation] @ kernel[:, :, k].T for k in range(span)) + weights[f"{name}.bias"]
        for t in range(len(sequence) - (span - 1) * dilation)
    ]


def chebyshev(adjacency):
    identity = np.eye(len(adjacency))
    root = np.diag(adjacency.sum(1) ** -0.5)
    laplacian = identity - root @ adjacency @ root
    scaled = 2 * laplacian / np.linalg.eigvals(laplacian).real.max() - identity
    return [identity, scaled, 2 * scaled @ scaled - identity]


def stgcn(window, adjacency, weights):
    def shortcut(x, channels, name):
        if x.shape[1] > channels:
            return linear(x, weights, f"{name}.shrink")
        return np.hstack([x, np.zeros((len(x), channels - x.shape[1]))])

    def with_shortcut(sequence, name):
        values = convolve(sequence, weights, f"{name}.value")
        latest = sequence[-len(values) :]
        return [p + shortcut(x, p.shape[1], name) for p, x in zip(values, latest, strict=True)]

    def gated(sequence, name):
        gates = convolve(sequence, weights, f"{name}.gate")
        return [p * sigmoid(q) for p, q in zip(with_shortcut(sequence, name), gates, strict=True)]

    def layer_norm(x, name):
        return (x - x.mean()) / np.sqrt(x.var() + 1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def graph(x, name):
        thetas = np.split(weights[f"{name}.weight"][:, :, 0, 0].T, 3)
        terms = [t @ x @ theta for t, theta in zip(chebyshev(adjacency), thetas, strict=True)]
        return relu(sum(terms) + weights[f"{name}.bias"] + x)

    sequence = list(window)
    for block in ("blocks.0", "blocks.1"):
        sequence = [graph(x, f"{block}.graph") for x in gated(sequence, f"{block}.before")]
        sequence = [layer_norm(relu(x), f"{block}.norm") for x in with_shortcut(sequence, f"{block}.after")]
    (x,) = gated(sequence, "collapse")
    basis = sigmoid(linear(layer_norm(x, "norm"), weights, "basis"))
    return linear(basis, weights, "head") + weights["sensor_bias"]


def graph_wavenet(window, adjacency, weights, *, training=False):
    """Without dropout. Batch norm uses the window's own statistics if ``training``, else the running ones."""
    affinity = np.exp(relu(weights["source_embedding"] @ weights["target_embedding"]))
    supports = [a / a.sum(1, keepdims=True) for a in (adjacency, adjacency.T, affinity)]

    def graph(h, name):
        joined = np.hstack([h] + [np.linalg.matrix_power(p, k) @ h for p in supports for k in (1, 2)])
        mixing = np.hstack([weights[f"{name}.{part}.weight"][:, :, 0, 0] for part in ("fixed", "learned")])
        return joined @ mixing.T + weights[f"{name}.fixed.bias"]

    def batch_norm(sequence, name):
        mean, variance = weights[f"{name}.running_mean"], weights[f"{name}.running_var"]
        if training:
            mean, variance = np.vstack(sequence).mean(0), np.vstack(sequence).var(0)
        scale = weights[f"{name}.weight"] / np.sqrt(variance + 1e-5)
        return [(x - mean) * scale + weights[f"{name}.bias"] for x in sequence]

    sequence = [linear(x, weights, "start") for x in [np.zeros_like(window[0]), *window]]
    skips = [weights["skip.bias"]] * len(sequence)
    for layer, to_skip in enumerate(np.split(weights["skip.weight"].T, 8)):
        values, gates = (
            convolve(sequence, weights, f"temporal.{layer}.{part}", dilation=1 + layer % 2)
            for part in ("value", "gate")
        )
        hidden = [np.tanh(p) * sigmoid(q) for p, q in zip(values, gates, strict=True)]
        skips = [skip + h @ to_skip for skip, h in zip(skips[-len(hidden) :], hidden, strict=True)]
        if layer < 7:
            pairs = zip(hidden, sequence[-len(hidden) :], strict=True)
            sequence = [graph(h, f"spatial.{layer}") + x for h, x in pairs]
            sequence = batch_norm(sequence, f"spatial.{layer}.norm")
    (skip,) = skips
    return linear(relu(linear(relu(skip), weights, "basis")), weights, "head")
