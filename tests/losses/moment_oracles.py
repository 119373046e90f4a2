"""Covariance Loss, Deep CCA and the Eckart-Young loss, written literally from their equations."""

from itertools import combinations, permutations

import torch


def covariance_oracle(features, target, weight, mask=None, center=False, normalize=False):
    features, weight = features.double(), weight.double()
    if mask is not None:
        features, target = features[mask], target[mask]
    if not target.is_floating_point():
        target = torch.eye(len(weight))[target]
    target = target.double().reshape(len(features), -1)
    if center:
        target = target - target.mean(0)
    variance = ((weight - weight.mean()) ** 2).mean()
    penalty = ((variance * features @ features.T - target @ target.T) ** 2).mean()
    return penalty / (target**2).sum(1).mean() if normalize else penalty


def cross_covariance(a, b):
    a, b = a.double(), b.double()
    return (a - a.mean(0)).T @ (b - b.mean(0)) / (len(a) - 1)


def ridged_covariance(view, epsilon):
    own = cross_covariance(view, view)
    return own + (epsilon * own.diag().mean() + 1e-30) * torch.eye(len(own), dtype=own.dtype)


def canonical_correlations(a, b, epsilon=1e-5):
    """The singular values of S11^(-1/2) S12 S22^(-1/2)."""

    def inverse_root(view):
        values, vectors = torch.linalg.eigh(ridged_covariance(view, epsilon))
        return vectors @ torch.diag(values**-0.5) @ vectors.T

    return torch.linalg.svdvals(inverse_root(a) @ cross_covariance(a, b) @ inverse_root(b))


def dcca_oracle(epsilon=1e-5, top_k=None, whiten=True, power=1, **views):
    def values(a, b):
        if whiten:
            return canonical_correlations(a, b, epsilon)
        return torch.linalg.svdvals(cross_covariance(a, b) * (len(a) - 1))

    return -sum((values(a, b)[:top_k] ** power).sum() for a, b in combinations(views.values(), 2))


def eckart_young_oracle(views, independent=None):
    half = len(views[0]) // 2
    first, second = (
        (views, independent)
        if independent
        else ([view[:half] for view in views], [view[half:] for view in views])
    )
    between = sum(cross_covariance(a, b) for a, b in permutations(views, 2))
    within = [sum(cross_covariance(view, view) for view in part) for part in (first, second)]
    return -2 * between.trace() + (within[0] @ within[1]).trace()
