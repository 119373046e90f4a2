"""What is particular to Deep CCA's losses. The contract suite checks what all losses share."""

import warnings

import pytest
import torch
from cca_zoo.deep.objectives import CCALoss
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import layer_norm
from torch.testing import assert_close

from losswright.losses.dcca import DCCALoss, EckartYoungLoss, dcca_loss, eckart_young_loss
from tests.losses.moment_oracles import (
    canonical_correlations,
    cross_covariance,
    dcca_oracle,
    eckart_young_oracle,
    ridged_covariance,
)

H1 = torch.tensor([[1, 0], [0, 2], [1, 1], [3, -1], [2, 2]], dtype=torch.float64)
H2 = torch.tensor([[2, 1], [0, 1], [1, 3], [4, 0], [1, 1]], dtype=torch.float64)
both_forms = pytest.mark.parametrize("loss", [dcca_loss, DCCALoss()], ids=["function", "module"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def related(rows=300, width=8):
    shared = torch.randn(rows, width)
    return shared + torch.randn(rows, width), shared + torch.randn(rows, width)


def with_gradients(loss, *views):
    leaves = [view.clone().requires_grad_() for view in views]
    value = loss(*leaves)
    return value, *torch.autograd.grad(value, leaves)


def tie_proof_oracle(a, b):
    """Autograd through Cholesky factors and singular values, which has no gaps; zeros get no gradient."""
    first, second = (torch.linalg.cholesky(ridged_covariance(view, 1e-5)).inverse() for view in (a, b))
    values = torch.linalg.svdvals(first @ cross_covariance(a, b) @ second.T)
    return -values[values > 1e-7].sum()


def with_columns(view, columns):
    return torch.cat([view[:, : -columns.shape[1]], columns], 1)


def white(view):
    return torch.linalg.qr(view - view.mean(0)).Q * len(view) ** 0.5


def rank_one(view):
    return view[:, :1] * 2.0 ** torch.arange(-4, 4)


DEGENERATE = {
    "duplicated": lambda a, b: (with_columns(a, a[:, :3]), b),
    "duplicated in both": lambda a, b: (with_columns(a, a[:, :3]), with_columns(b, b[:, :2])),
    "constant columns": lambda a, b: (
        with_columns(a, a[:, :2] * 0 + 0.3),
        with_columns(b, b[:, :2] * 0 + 7.7),
    ),
    "dead columns": lambda a, b: (with_columns(a, a[:, :2] * 0), b),
    "dead view": lambda a, b: (a * 0, b),
    "rank one": lambda a, b: (rank_one(a), rank_one(b)),
    "white": lambda a, b: (white(a), b),
    "identical": lambda a, b: (a, a),
    "identical and white": lambda a, b: (white(a), white(a)),
    "small": lambda a, b: (1e-4 * a, 1e-4 * b),
    "large": lambda a, b: (1e4 * a, 1e4 * b),
    "small beside large": lambda a, b: (1e-4 * a, 1e4 * b),
    "far from zero": lambda a, b: (a + 1e4, b - 1e4),
    "unequal widths": lambda a, b: (a[:, :1], b),
}


def test_worked_example():
    assert dcca_loss(H1, H2, 0).item() == pytest.approx(-0.9998515930 - 0.1891616769, abs=1e-9)
    assert dcca_loss(H1, H2, epsilon=0, top_k=1).item() == pytest.approx(-0.9998515930, abs=1e-9)
    assert dcca_loss(H1, H2, whiten=False).item() == pytest.approx(-10.4403, abs=1e-4)


@both_forms
def test_a_noisy_copy_scores_near_the_best_and_noise_near_zero(loss):
    view = torch.randn(500, 10)
    assert loss(view, view + 0.01 * torch.randn(500, 10)) < -9.99
    assert loss(view, torch.randn(500, 10)) > -1.5


@both_forms
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_views_get_the_right_value_and_gradient(loss, dtype, kind):
    views = [view.to(dtype) for view in DEGENERATE[kind](*related())]
    value, *gradients = with_gradients(loss, *views)
    expected, *wanted = with_gradients(tie_proof_oracle, *(view.double() for view in views))
    assert value.item() == pytest.approx(expected.item(), abs=1e-5)
    share = 1e-2 if dtype == torch.bfloat16 else 1e-4
    for view, got, gradient in zip(views, gradients, wanted, strict=True):
        # Identical views are an optimum, where only rounding is left of the gradient.
        floor = 1e-6 / max(view.double().std().item(), 1e-4)
        assert_close(got.double(), gradient, rtol=0, atol=share * gradient.abs().max().item() + floor)


@both_forms
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_float16_at_the_ends_of_its_range(loss, scale):
    views = [(scale * view).half() for view in related()]
    value, *gradients = with_gradients(loss, *views)
    assert value.item() == pytest.approx(tie_proof_oracle(*views).item(), abs=1e-4)
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)


@both_forms
@pytest.mark.parametrize(
    "weaken",
    [lambda view: view[:, :2] @ torch.randn(2, 160), lambda view: layer_norm(view, (160,))],
    ids=["rank two", "layer norm"],
)
def test_float32_invents_no_correlation_in_missing_directions(loss, weaken):
    views = [weaken(view) for view in related(1000, 160)]
    assert loss(*views).item() == pytest.approx(-canonical_correlations(*views).sum().item(), rel=1e-6)


@both_forms
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
def test_constant_views_are_uncorrelated(loss, dtype):
    views = [torch.full((77, 1), value, dtype=dtype) for value in (12345.678, 0.1)]
    assert not any(result.any() for result in with_gradients(loss, *views))


def test_no_ridge_survives_a_singular_view():
    a, b = related()
    results = with_gradients(DCCALoss(0), with_columns(a, a[:, :3]), b)
    assert results[0].item() == pytest.approx(dcca_loss(a[:, :5], b, 0).item(), abs=1e-3)
    assert all(result.isfinite().all() for result in results)


@both_forms
@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
@pytest.mark.parametrize("view", range(3))
def test_one_bad_entry_gives_nan(loss, fault, view):
    views = [*related(), torch.randn(300, 3)]
    views[view][5, -1] = fault
    assert loss(*views).isnan()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(widths=st.lists(st.sampled_from([1, 2, 5, 70]), min_size=2, max_size=3), top=st.booleans())
def test_any_widths_match_the_oracle(widths, top):
    views, top_k = [torch.randn(250, width, dtype=torch.float64) for width in widths], 1 if top else None
    expected = with_gradients(
        lambda *h: dcca_oracle(top_k=top_k, **dict(zip("abc", h, strict=False))), *views
    )
    assert_close(with_gradients(DCCALoss(top_k=top_k), *views), expected)


def test_invertible_affine_maps_change_nothing():
    a, b = (view.double() for view in related())
    assert_close(dcca_loss(a @ torch.randn(8, 8).double() + 5, b, 0), dcca_loss(a, b, 0))


def test_a_module_runs_under_transforms():
    a, b = related()
    expected = with_gradients(dcca_loss, a, b)[1]
    assert_close(torch.vmap(torch.func.grad(DCCALoss()))(a[None], b[None])[0], expected)
    compiled = torch.compile(DCCALoss(), fullgraph=True, backend="aot_eager")
    assert_close(with_gradients(compiled, a, b)[1], expected)
    assert compiled(a.requires_grad_(), a) < -7.99


def test_backward_reaches_through_vmap():
    a, b = related()
    stacked = with_gradients(lambda *views: torch.vmap(dcca_loss)(*views).sum(), a[None], b[None])
    assert_close(stacked[1][0], with_gradients(dcca_loss, a, b)[1])


@both_forms
def test_a_second_derivative_is_refused_rather_than_wrong(loss):
    a, b = related()
    (gradient,) = torch.autograd.grad(loss(a.requires_grad_(), b), a, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        gradient.square().sum().backward()


def test_a_batch_ruled_by_chance_warns_once():
    loss = DCCALoss()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loss(*related(60, 20))
        assert not caught
        loss(*related(50, 20))
        loss(*related(50, 20))
    assert [(warning.filename, "by chance" in str(warning.message)) for warning in caught] == [
        (__file__, True)
    ]


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("epsilon", lambda: DCCALoss(-1)),
        ("epsilon", lambda: dcca_loss(H1, H2, torch.nan)),
        ("top_k", lambda: DCCALoss(top_k=0)),
        ("top_k must be at most 2", lambda: dcca_loss(H1, H2, top_k=3)),
        ("EckartYoungLoss", lambda: dcca_loss(H1[:3], H2[:3])),
        ("h1 must be a tensor", lambda: DCCALoss()([H1, H2], H2)),
        ("independent must hold 2 views", lambda: eckart_young_loss(H1, H2, independent=[H1])),
        ("at least 2 rows", lambda: eckart_young_loss(H1, H2, independent=[H1[:1], H2[:1]])),
    ],
)
def test_bad_arguments_are_named(message, call):
    with pytest.raises(ValueError, match=message):
        call()


def test_eckart_young_with_an_independent_batch():
    views = [view.double() for view in (*related(12), *related(7))]
    assert_close(
        with_gradients(lambda a, b, *rest: EckartYoungLoss()(a, b, independent=rest), *views),
        with_gradients(lambda a, b, *rest: eckart_young_oracle((a, b), rest), *views),
    )


def test_eckart_young_is_least_at_the_canonical_correlations():
    a, b = (view.double() for view in related(200, 4))
    weights = (0.1 * torch.randn(2, 4, 2, dtype=torch.float64)).requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def evaluate():
        optimiser.zero_grad()
        views = a @ weights[0], b @ weights[1]
        loss = eckart_young_loss(*views, independent=views)
        loss.backward()
        return loss

    optimiser.step(evaluate)
    assert evaluate().item() == pytest.approx(
        -canonical_correlations(a, b, 0)[:2].square().sum().item(), abs=1e-5
    )


def test_wide_views_match_under_vmap_and_compile():
    a, b = (view.double() for view in related(300, 60))
    expected = with_gradients(tie_proof_oracle, a, b)[1]
    assert_close(torch.vmap(torch.func.grad(dcca_loss))(a[None], b[None])[0], expected)
    compiled = torch.compile(dcca_loss, fullgraph=True, backend="aot_eager")
    assert_close(with_gradients(compiled, a, b)[1], expected)


def test_with_squared_correlations_it_is_cca_zoos_loss():
    generator = torch.Generator().manual_seed(0)
    views = [torch.randn(200, 5, generator=generator, dtype=torch.float64).requires_grad_() for _ in range(2)]
    ours, theirs = DCCALoss(1e-9, power=2)(*views), CCALoss(1e-9)(views)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, views), torch.autograd.grad(theirs, views))
    with pytest.raises(ValueError, match="power must be"):
        DCCALoss(power=0.5)
