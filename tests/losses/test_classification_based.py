import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close

from losswright import CB1Loss, CB2Loss, CB3Loss
from losswright.functional import cb1_loss, cb3_loss

FIRST = torch.tensor([0])
seeded = settings(max_examples=25, derandomize=True, deadline=None)


def floats(*values):
    return torch.tensor(values, dtype=torch.float64)


def random_batch(seed, classes, rows=12):
    generator = torch.Generator().manual_seed(seed)
    logits = 3 * torch.randn(rows, classes, generator=generator, dtype=torch.float64)
    return logits.requires_grad_(), torch.randint(classes, (rows,), generator=generator)


def value_and_gradient(criterion, logits, *others):
    logits = logits.detach().requires_grad_()
    loss = criterion(logits, *others)
    return loss, torch.autograd.grad(loss, logits)[0]


@pytest.mark.parametrize(
    ("outputs", "margin", "errors", "expected"),
    [
        ((0.6, 0.7, 0.3), 0, (0.1, -0.1, 0), 0.01),
        ((0.6, 0.4, 0.3), 0.1, (0, 0, 0), 0),
        ((0.6, 0.7, 0.55), 0.1, (0.2, -0.2, -0.05), 0.04125),
        ((0.6, 0.7, 0.3), 1, (0.4, -0.7, -0.3), 0.37),
        ((0.05, 0.95, 0.02), 0.2, (0.95, -0.95, -0.02), 0.9027),
    ],
)
def test_worked_rows_have_their_loss_and_the_gradient_minus_e(outputs, margin, errors, expected):
    criterion = CB1Loss(margin, space="sigmoid")
    loss, gradient = value_and_gradient(lambda o: criterion(o.logit(), FIRST), floats(outputs))
    assert loss.item() == pytest.approx(expected)
    assert_close(gradient, -floats(errors))


def test_on_logits_the_gradient_is_minus_e_less_its_mean():
    loss, gradient = value_and_gradient(CB1Loss(), floats((1, 2, 0.5, -4)), FIRST)
    errors = floats((2, -2, -0.5, 0))
    assert loss.item() == pytest.approx(4.125)
    assert_close(gradient, errors.mean() - errors)


@seeded
@given(st.integers(0, 999), st.integers(2, 7), st.floats(0, 5))
def test_a_row_costs_nothing_exactly_when_it_leads_by_the_margin(seed, classes, margin):
    logits, target = random_batch(seed, classes)
    best, second = logits.topk(2).values.T
    leading = (logits.argmax(1) == target) & (best - second >= margin)
    assert torch.equal(cb1_loss(logits, target, margin, reduction="none") == 0, leading)


@seeded
@given(st.integers(0, 999), st.integers(2, 7), st.floats(-100, 100))
def test_a_shift_of_all_logits_changes_nothing(seed, classes, shift):
    logits, target = random_batch(seed, classes)
    assert_close(*(value_and_gradient(CB1Loss(), x, target) for x in (logits, logits + shift)))


@pytest.mark.parametrize("mask", [-1e9, torch.finfo(torch.float32).min])
def test_masked_classes_cost_the_others_no_precision(mask):
    loss, gradient = value_and_gradient(CB1Loss(), torch.tensor([[0.25, 0.5, mask, mask]]), FIRST)
    assert loss.item() == 1.25**2
    assert gradient.tolist() == [[-1.25, 1.25, 0, 0]]


def test_cb3_learns_from_a_row_with_many_masked_classes():
    criterion = CB3Loss(num_samples=1, num_classes=30)
    criterion(F.pad(torch.tensor([[3.0, 1.0]]), (0, 28), value=torch.finfo(torch.float32).min), FIRST, FIRST)
    assert criterion.confidence.item() == pytest.approx(0.2)


def test_further_axes_are_more_rows():
    logits, target = random_batch(0, classes=4)
    grid = cb1_loss(logits.view(2, 3, 2, 4).movedim(-1, 1), target.view(2, 3, 2), reduction="none")
    assert_close(grid.flatten(), cb1_loss(logits, target, reduction="none"))


@pytest.mark.parametrize(("margin", "learns"), [(0, False), (None, True)])
def test_equal_outputs_are_a_resting_point_only_at_margin_zero(margin, learns):
    assert value_and_gradient(CB1Loss(margin), torch.zeros(1, 3), FIRST)[1].any() == learns


def test_cb2_margin_grows_linearly_and_then_stays():
    # Two equal logits each fall short by the margin, so the loss is its square.
    criterion = CB2Loss(total_steps=4)
    margins = [criterion(torch.zeros(1, 2), FIRST).sqrt().item() for _ in range(7)]
    assert margins == pytest.approx([0, 1.25, 2.5, 3.75, 5, 5, 5])


@seeded
@given(st.integers(0, 999), st.integers(2, 7))
def test_cb2_on_sigmoids_ends_as_squared_error(seed, classes):
    def squared_error(logits, target):
        return 0.5 * (logits.sigmoid() - F.one_hot(target, classes)).square().sum(1).mean()

    criterion, batch = CB2Loss(total_steps=1, space="sigmoid"), random_batch(seed, classes)
    assert criterion(*batch) < squared_error(*batch)
    assert_close(value_and_gradient(criterion, *batch), value_and_gradient(squared_error, *batch))


def test_cb3_moves_its_own_row_a_tenth_of_the_way_to_the_leads():
    criterion = CB3Loss(num_samples=2, num_classes=3)
    for _ in range(5):
        criterion(torch.tensor([[1.0, 4.0, -2.0]]), torch.tensor([1]), torch.tensor([1]))
    share = 1 - 0.9**5
    assert_close(criterion.leads, share * torch.tensor([[0.0, 0, 0], [3, 3, 6]]))
    assert_close(criterion.confidence, share * torch.tensor([0.0, 3]))


@pytest.mark.parametrize(("lead", "margin"), [(-3, 1), (0.4, 1), (1.5, 3), (9, 5)])
def test_cb3_asks_for_twice_the_earlier_lead_between_floor_and_cap(lead, margin):
    loss, _ = cb3_loss(torch.zeros(1, 2), FIRST, FIRST, torch.full((1, 2), float(lead)))
    assert loss.item() == pytest.approx(margin**2)


@pytest.mark.parametrize("rows", [8, 64, 65, 900])
def test_cb3_averages_the_leads_of_a_repeated_index(rows):
    leads, index = torch.linspace(-2, 7, rows), torch.arange(rows) % 3
    criterion = CB3Loss(num_samples=4, num_classes=2)
    criterion(torch.stack([leads, 0 * leads], 1), torch.zeros_like(index), index)
    means = [leads[row::3].mean() for row in range(3)]
    assert_close(criterion.confidence, 0.1 * torch.tensor([*means, 0]))


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("spoilt", [torch.nan, torch.inf, -torch.inf])
def test_cb3_reports_a_non_finite_row_and_learns_from_the_others_alone(spoilt, copies):
    logits = torch.tensor([[spoilt, 0], [2, 0], [spoilt, 0], [4, 0]]).repeat(copies, 1)
    index = torch.tensor([0, 0, 1, 2]).repeat(copies)
    criterion = CB3Loss(num_samples=3, num_classes=2, reduction="none")
    losses = criterion(logits, torch.zeros_like(index), index)
    assert losses.isfinite().tolist() == [False, True] * 2 * copies
    assert_close(criterion.confidence, torch.tensor([0.2, 0, 0.4]))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32])
def test_cb3_takes_an_index_whose_type_cannot_count_all_rows(dtype):
    criterion = CB3Loss(num_samples=2**16 + 1, num_classes=2)
    criterion(torch.tensor([[3.0, 0.0]]), FIRST, torch.tensor([200], dtype=dtype))
    assert criterion.confidence[200].item() == pytest.approx(0.3)


def test_cb3_refuses_a_mask_as_its_index():
    with pytest.raises(ValueError, match="index must hold 1 integers"):
        CB3Loss(num_samples=2, num_classes=2)(torch.zeros(1, 2), FIRST, torch.tensor([True]))


@pytest.mark.parametrize("space", ["logits", "sigmoid"])
def test_confidence_finds_flipped_labels(space):
    torch.manual_seed(0)
    truth, flipped = torch.arange(300) % 4, torch.rand(300) < 0.2
    x = 3 * F.one_hot(truth) + torch.randn(300, 4)
    labels = (truth + flipped * torch.randint_like(truth, 1, 4)) % 4
    model, criterion = torch.nn.Linear(4, 4), CB3Loss(300, 4, space=space)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(20):
        for rows in torch.randperm(300).split(100):
            optimizer.zero_grad()
            criterion(model(x[rows]), labels[rows], rows).backward()
            optimizer.step()
    assert roc_auc_score(flipped, -criterion.confidence) > 0.95


def test_cb3_keeps_its_precision_when_built_under_a_half_default_dtype():
    torch.set_default_dtype(torch.bfloat16)
    try:
        assert CB3Loss(4, 2).leads.dtype == torch.float32
    finally:
        torch.set_default_dtype(torch.float32)
