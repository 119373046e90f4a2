"""Linear CCA of two or more views."""

import pytest
import safetensors.torch
import scipy.linalg
import torch
from torch.testing import assert_close

from losswright.losses.dcca import CCAProjection, fit_cca
from tests.losses.moment_oracles import canonical_correlations, cross_covariance, ridged_covariance


def views_of(rows, *widths, noise=1.0):
    """Views that share three factors."""
    torch.manual_seed(0)
    factors = torch.randn(rows, 3)
    return [(factors @ torch.randn(3, d) + noise * torch.randn(rows, d) + 4).double() for d in widths]


def test_two_views_give_the_classical_solution():
    a, b = views_of(200, 6, 4)
    cca = fit_cca(a, b, 3, epsilon=0)
    left, right = cca(a, b)
    expected = canonical_correlations(a, b, 0)[:3]
    assert_close(cca.correlations(a, b), expected)
    assert_close(cross_covariance(left, right), expected.diag())
    for projection in left, right:
        assert_close(cross_covariance(projection, projection), torch.eye(3).double())
        assert projection.mean(0).abs().max() < 1e-12


@pytest.mark.parametrize(("rows", "widths"), [(200, (6, 4, 5)), (15, (40, 20)), (15, (40, 5, 20))])
def test_weights_solve_the_ridged_eigenproblem(rows, widths):
    views, epsilons = views_of(rows, *widths), [0.5, 0.1, 2.0][: len(widths)]
    joint = torch.cat(views, 1)
    across = cross_covariance(joint, joint) - torch.block_diag(*(cross_covariance(v, v) for v in views))
    within = torch.block_diag(*map(ridged_covariance, views, epsilons))
    vectors = torch.from_numpy(scipy.linalg.eigh(across.numpy(), within.numpy())[1])[:, -3:].flip(1)
    projections = fit_cca(*views, k=3, epsilon=epsilons)(*views)
    expected = torch.cat(
        [(v - v.mean(0)) @ w / (v @ w).std(0) for v, w in zip(views, vectors.split(widths), strict=True)]
    )
    assert_close(torch.cat(projections), expected * (projections[0][0] * expected[0]).sign())


def test_a_ridge_rescues_a_fit_on_fewer_rows_than_both_views_have_columns():
    views = views_of(240, 30, 25, noise=2.0)
    train, test = [view[:40] for view in views], [view[40:] for view in views]
    loose, ridged = (fit_cca(*train, 3, epsilon=epsilon).correlations(*test).sum() for epsilon in (1e-5, 3))
    assert ridged > loose + 1


def test_signs_do_not_depend_on_the_order_of_rows_or_views():
    a, b = views_of(100, 5, 4)
    assert_close(fit_cca(b.flip(0), a.flip(0))(b, a)[::-1], fit_cca(a, b)(a, b))


def test_components_beyond_a_views_rank_are_finite_and_uncorrelated():
    a, b = views_of(100, 2, 5)
    a = torch.cat([a, a, 0 * a], 1)
    correlations = fit_cca(a, b).correlations(a, b)
    assert_close(correlations[:2], canonical_correlations(a, b)[:2], rtol=1e-3, atol=0)
    assert correlations[2:].abs().max() < 1e-6


def test_one_narrow_view_does_not_limit_the_others():
    views = views_of(100, 1, 5, 6)
    assert [each.shape for each in fit_cca(*views, k=3)(*views)] == [(100, 3)] * 3


def test_it_is_rebuilt_from_safetensors():
    views = [view.float() for view in views_of(50, 5, 4, 3)]
    cca = fit_cca(*views)
    state = safetensors.torch.load(safetensors.torch.save(cca.state_dict()))
    assert sorted(state) == ["mean_0", "mean_1", "mean_2", "weight_0", "weight_1", "weight_2"]
    assert_close(CCAProjection.from_state_dict(state).project(views[2], 2), cca(*views)[2], rtol=0, atol=0)


def test_half_precision_and_autocast_cost_nothing():
    views = [view.bfloat16() for view in views_of(50, 5, 4)]
    with torch.autocast("cpu"):
        projections = fit_cca(*views).bfloat16()(*views)
    assert_close(projections, fit_cca(*(view.float() for view in views))(*views))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        (r"k must be a whole number in 1\.\.4", lambda a, b: fit_cca(a, b, 5)),
        (r"k must be a whole number in 1\.\.2", lambda a, b: fit_cca(a[:3], b[:3], 3)),
        ("k must be a whole number", lambda a, b: fit_cca(a, b, 1.5)),
        ("at least 2 rows", lambda a, b: fit_cca(a[:1], b[:1])),
        ("h2 holds NaN", lambda a, b: fit_cca(a, b * torch.nan)),
        ("one a view", lambda a, b: fit_cca(a, b, epsilon=[0.1])),
        ("View 0 must have 5 columns", lambda a, b: fit_cca(a, b)(b, a)),
        ("Expected 2 views", lambda a, b: fit_cca(a, b)(a)),
        (r"view must lie in 0\.\.1", lambda a, b: fit_cca(a, b).project(a, 2)),
        ("state must have the keys", lambda a, b: CCAProjection.from_state_dict({"mean_0": a})),
        ("mean_1 and weight_1", lambda a, b: CCAProjection([a[0], b[0]], [a.T, a.T])),
    ],
)
def test_mistakes_are_named(message, call):
    with pytest.raises(ValueError, match=message):
        call(*views_of(30, 5, 4))
