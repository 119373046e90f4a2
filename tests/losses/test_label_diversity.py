import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from losswright import LabelDiversityLoss
from losswright.losses.label_diversity import (
    Bins,
    label_diversity_loss,
    label_diversity_mean,
    label_diversity_median,
    label_diversity_probabilities,
    label_diversity_spread,
)

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
CENTRES = [[0, 2, 4], [1, 3, 4]]
LOGITS = torch.tensor([[0.2, 0.5, 0.3, 0.1, 0.6, 0.3]]).log()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def calibrated(bins, outcomes, chances):
    """The logits of heads that know each row's true distribution, ``chances``, over ``outcomes``."""
    in_bin = F.one_hot(bins.labels(outcomes).T, bins.values.shape[1]).flatten(1)[:, bins.slots]
    return (chances.double() @ in_bin.double()).clamp(min=1e-30).log()


def perfect(bins, target):
    return calibrated(bins, target, torch.eye(len(target)))


def test_worked_example():
    loss = LabelDiversityLoss(CENTRES)
    assert loss.bins.labels(torch.tensor([2])).tolist() == [[1], [0]]
    assert loss(LOGITS, torch.tensor([2])).item() == pytest.approx(2.995732 / 2)
    assert loss.predict(LOGITS).item() == pytest.approx(2.65)
    assert loss.spread(LOGITS).item() == pytest.approx(0.45**2)
    expected = [0.066667, 0.066667, 0.141667, 0.425, 0.3]
    assert loss.predict_proba(LOGITS, range(5))[0].tolist() == pytest.approx(expected, abs=1e-6)
    assert loss.predict_proba(LOGITS, [4, 3, 2, 1, 0])[0].tolist() == pytest.approx(expected[::-1], abs=1e-6)


@pytest.mark.parametrize("sizes", [[3, 3], [20, 20], [17, 2, 9]])
@pytest.mark.parametrize("classes_major", [False, True])
def test_equals_a_cross_entropy_a_head_in_any_memory_layout(sizes, classes_major):
    centres = [torch.linspace(0, 1, size) ** (1 + head) for head, size in enumerate(sizes)]
    logits, target = torch.randn(11, sum(sizes)), torch.rand(11)
    logits = (logits.T.contiguous().T if classes_major else logits).requires_grad_()
    nearest = [(target[:, None] - head).abs().argmin(1) for head in centres]
    expected = sum(map(F.cross_entropy, logits.split(sizes, 1), nearest)) / len(sizes)
    actual = LabelDiversityLoss(centres)(logits, target)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(torch.autograd.grad(actual, logits), torch.autograd.grad(expected, logits))


def test_one_head_with_a_bin_a_class_is_plain_classification():
    classes, weight = torch.tensor([1, 2, 5, 9]), torch.tensor([1.0, 2, 3, 4])
    loss = LabelDiversityLoss.for_classes([9, 1, 5, 2, 2], bins=4, weight=weight)
    logits, labels = torch.randn(30, 4), torch.randint(4, (30,))
    chances = logits.softmax(1)
    torch.testing.assert_close(loss(logits, classes[labels]), F.cross_entropy(logits, labels, weight))
    torch.testing.assert_close(loss.predict_proba(logits), chances)
    torch.testing.assert_close(loss.predict(logits), chances @ classes.float())
    assert loss.predict(logits, "mode").tolist() == classes[logits.argmax(1)].tolist()


@quick
@given(st.sets(st.integers(-50, 2000), min_size=2, max_size=40), st.none() | st.integers(2, 12))
def test_calibrated_heads_give_the_true_mean_and_median_of_any_classes(classes, bins):
    loss = LabelDiversityLoss.for_classes(list(classes), bins=bins)
    levels = torch.tensor(sorted(classes)).double()
    chances = torch.cat([torch.eye(len(levels)), (3 * torch.randn(20, len(levels))).softmax(1)]).double()
    chances /= chances.sum(1, keepdim=True)
    logits = calibrated(loss.bins, levels, chances)
    torch.testing.assert_close(loss.predict(logits), chances @ levels)
    assert torch.equal(loss.predict(logits, "median"), levels[(chances.cumsum(1) < 0.5).sum(1)])
    assert torch.equal(loss.predict(logits, "mode")[: len(levels)], levels)


def test_more_rounds_lead_to_the_distribution_behind_the_heads():
    bins, classes = Bins.for_classes(range(8)), torch.arange(8)
    chances = torch.randn(20, 8).double().softmax(1)
    logits = calibrated(bins, classes, chances)
    errors = [
        (label_diversity_probabilities(logits, bins, rounds=n) - chances).abs().max() for n in (1, 16, 2000)
    ]
    assert errors[0] > 3 * errors[1] and errors[2] < 1e-4


@pytest.mark.parametrize("count", [3, 5, 16, 100])
def test_sure_heads_give_the_end_classes_most_of_the_probability(count):
    loss = LabelDiversityLoss.for_classes(range(count))
    chances = loss.predict_proba(perfect(loss.bins, torch.tensor([0, count - 1])).float())
    assert chances[0, 0] > 0.5 and chances[1, -1] > 0.5 and chances.min() > 0


def test_probabilities_sum_to_one_when_the_heads_favour_none_of_the_classes():
    chances = LabelDiversityLoss([[0, 1, 2]]).predict_proba(torch.tensor([[0.0, 0, 1e4]]), [0, 1])
    assert chances.tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("decoder", ["mean", "median", "mode"])
@pytest.mark.parametrize("count", [2, 5, 16])
def test_one_against_sides(count, decoder):
    loss, classes = LabelDiversityLoss.one_against_sides(count), torch.arange(count)
    assert loss.out_features == 3 * count - 2
    sides = [[(y >= k > 0) + (y > k) for y in range(count)] for k in range(count)]
    assert loss.bins.labels(classes).tolist() == sides
    torch.testing.assert_close(loss.predict(perfect(loss.bins, classes), decoder), classes.double())


@pytest.mark.parametrize("seed", range(3))
def test_random_bins_do_not_pull_the_ends_inwards(seed):
    loss, ages = LabelDiversityLoss.random(1, 40, heads=300, bins=10, seed=seed), torch.arange(1.0, 41)
    assert loss.out_features == 3000
    errors = loss.predict(perfect(loss.bins, ages)) - ages
    # Without the wrapped centres the bias is 2.7. The noise of 300 heads has a deviation of 0.2.
    assert errors.abs().max() < 0.7


def test_random_bins_depend_on_their_seed_alone():
    before = torch.get_rng_state()
    first, again, other = (Bins.random(0, 1, seed=seed).values for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("decoder", ["mean", "median"])
def test_equal_width_is_exact_to_half_a_shift(decoder):
    loss, angles = LabelDiversityLoss.equal_width(-45, 45, heads=5, bins=8), torch.linspace(-45, 45, 181)
    assert (loss.predict(perfect(loss.bins, angles), decoder) - angles).abs().max() <= 15 / 5 / 2 + 1e-9


@pytest.mark.parametrize("count", [256, 257])
def test_labels_of_long_heads_do_not_wrap_round(count):
    assert Bins.from_centres([range(count)]).labels(torch.arange(count)).tolist() == [list(range(count))]


def test_brackets():
    loss = LabelDiversityLoss.from_edges([[38, 42, 46], [39, 43, 47, 51]])
    assert loss.bins.labels(torch.tensor([38, 42, 42.5, 51])).tolist() == [[0, 0, 1, 1], [0, 0, 0, 2]]
    assert loss.predict(perfect(loss.bins, torch.tensor([42.5]))).item() == pytest.approx((44 + 41) / 2)


def test_quantile_bins_hold_equal_shares_and_reach_the_tail():
    sample = torch.randn(5700, dtype=torch.float64).mul(1.5).exp().sort().values
    bins = Bins.from_quantiles(sample.numpy(), heads=8, bins=8)
    inner_counts = torch.stack([labels.bincount()[1:-1] for labels in bins.labels(sample)])
    assert (inner_counts - 800).abs().max() < 40
    tail = sample[sample > bins.edges.max()]
    assert label_diversity_mean(perfect(bins, tail[:1]), bins).item() == pytest.approx(tail.mean().item())
    assert label_diversity_loss(torch.zeros(2, 64), torch.tensor([-1e9, 1e9]), bins).isfinite()


@quick
@given(st.lists(st.sampled_from([0, 0, 0, 0, 100, 101, 250, 9000]), min_size=1, max_size=50))
def test_tied_quantiles_are_harmless(values):
    bins, sample = Bins.from_quantiles(values), torch.tensor(values).double()
    assert [tensor.shape for tensor in bins] == [tensor.shape for tensor in Bins.from_quantiles(range(99))]
    logits = perfect(bins, sample)
    assert label_diversity_loss(logits, sample, bins) < 1e-9
    torch.testing.assert_close(label_diversity_mean(logits, bins), sample)
    assert torch.equal(label_diversity_median(logits, bins), sample)


def test_the_means_error_is_the_heads_error_minus_their_spread():
    loss = LabelDiversityLoss.random(0, 10, heads=6, bins=5)
    logits, target = torch.randn(9, 30).double(), 10 * torch.rand(9)
    heads = (logits.view(9, 6, 5).softmax(2) * loss.bins.values).sum(2)
    own_errors = (heads - target[:, None]).square().mean(1)
    torch.testing.assert_close((loss.predict(logits) - target).square(), own_errors - loss.spread(logits))


DECODERS = [
    label_diversity_mean,
    label_diversity_median,
    label_diversity_spread,
    label_diversity_probabilities,
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("decode", DECODERS)
def test_each_stacked_member_decodes_with_its_own_bins(decode):
    members = [Bins.from_quantiles(torch.randn(50) * scale, heads=3, bins=4) for scale in (1, 10, 100)]
    logits = torch.randn(3, 5, 12)
    stacked = torch.vmap(decode)(logits, Bins(*map(torch.stack, zip(*members, strict=True))))
    torch.testing.assert_close(stacked, torch.stack(list(map(decode, logits, members))))


@pytest.mark.parametrize("decode", DECODERS)
def test_decoders_keep_years_exact_under_autocast(decode):
    bins, logits = Bins.for_classes(range(1930, 1980, 10)), torch.randn(5, 18)
    with torch.autocast("cpu", torch.bfloat16):
        actual = decode(logits, bins)
    torch.testing.assert_close(actual, decode(logits.double(), bins).float())


def test_several_targets_a_row_take_a_set_of_heads_each():
    loss = LabelDiversityLoss.one_against_sides(4, reduction="none")
    logits, target = torch.randn(3, 10, 3), torch.randint(4, (3, 3))
    torch.testing.assert_close(loss(logits, target).unbind(1), tuple(map(loss, logits.unbind(2), target.T)))
    for decode in DECODERS:
        one_by_one = torch.stack([decode(part, loss.bins) for part in logits.unbind(2)], -1)
        torch.testing.assert_close(decode(logits, loss.bins), one_by_one)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
def test_the_ends_of_the_range_are_in_it_in_any_precision(dtype):
    loss = LabelDiversityLoss.equal_width(0.7, 1.1)
    assert loss(torch.zeros(2, 40), torch.tensor([0.7, 1.1], dtype=dtype)).item() == pytest.approx(
        math.log(8)
    )


def test_clamp_sends_targets_to_the_end_bins_but_refuses_the_non_finite():
    loss, logits = LabelDiversityLoss(CENTRES, clamp=True), LOGITS.expand(2, -1)
    assert loss(logits, torch.tensor([-9, 99])) == loss(logits, torch.tensor([0, 4]))
    for bad in (math.nan, math.inf):
        with pytest.raises(ValueError, match="finite"):
            loss(logits, torch.tensor([1, bad]))


def test_the_function_never_gives_a_bad_target_a_finite_loss():
    target = torch.tensor([2, -1, 5, math.nan, math.inf])
    losses = label_diversity_loss(LOGITS.expand(5, -1), target, Bins.from_centres(CENTRES), reduction="none")
    assert losses.isnan().tolist() == [False, True, True, True, True]


@pytest.mark.parametrize("decoder", ["mean", "median", "mode"])
def test_a_diverged_row_predicts_nan(decoder):
    logits = torch.cat([LOGITS, LOGITS * math.nan])
    assert LabelDiversityLoss(CENTRES).predict(logits, decoder).isnan().tolist() == [False, True]


def test_only_classes_ignore_minus_100_by_default():
    for loss, ignores in (
        (LabelDiversityLoss.for_classes([1, 2, 3]), True),
        (LabelDiversityLoss.for_classes([-100, 0, 100]), False),
        (LabelDiversityLoss.random(-180, 180), False),
    ):
        assert (loss(torch.zeros(1, loss.out_features), torch.tensor([-100])) == 0) == ignores


def test_missing_targets_can_be_ignored():
    loss = LabelDiversityLoss(CENTRES, ignore_index=math.nan)
    assert loss(LOGITS.expand(2, -1), torch.tensor([2, math.nan])) == loss(LOGITS, torch.tensor([2]))


def test_unsigned_labels_and_numpy_classes():
    loss = LabelDiversityLoss.for_classes(np.array([156, 157], dtype=np.uint8))
    # As a byte, -100 is 156.
    assert loss(torch.zeros(1, 2), torch.tensor([156], dtype=torch.uint8)).item() == pytest.approx(
        math.log(2)
    )


def test_bins_are_saved_with_the_weights():
    saved, loaded, logits = (
        LabelDiversityLoss.random(0, 9),
        LabelDiversityLoss.random(0, 5, seed=1),
        torch.randn(4, 300),
    )
    loaded.load_state_dict(saved.state_dict())
    for decoder in ("mean", "median", "mode"):
        assert torch.equal(loaded.predict(logits, decoder), saved.predict(logits, decoder))


@pytest.mark.parametrize(
    ("message", "mistake"),
    [
        ("true order", lambda: LabelDiversityLoss.for_classes(["low", "high"])),
        ("two different", lambda: LabelDiversityLoss.for_classes([3, 3])),
        ("heads must be at least 5", lambda: LabelDiversityLoss.for_classes(range(10), heads=2, bins=3)),
        ("one list a head", lambda: LabelDiversityLoss([1, 2, 3])),
        ("ascending", lambda: LabelDiversityLoss([[1, 3, 2]])),
        ("at least 3 ascending", lambda: LabelDiversityLoss.from_edges([[1, 2]])),
        ("low below high", lambda: LabelDiversityLoss.random(5, 5)),
        ("bins must be at least 3", lambda: LabelDiversityLoss.equal_width(0, 1, bins=2)),
        ("must be finite", lambda: LabelDiversityLoss.from_quantiles([1, math.nan])),
        ("flat list", lambda: LabelDiversityLoss.from_quantiles(torch.ones(4, 1))),
        ("decoder", lambda: LabelDiversityLoss(CENTRES).predict(LOGITS, "max")),
        ("class values", lambda: LabelDiversityLoss(CENTRES).predict_proba(LOGITS, 5)),
        ("out_features", lambda: LabelDiversityLoss(CENTRES).predict(LOGITS[:, 1:])),
    ],
)
def test_mistakes_are_named(message, mistake):
    with pytest.raises(ValueError, match=message):
        mistake()


@pytest.mark.parametrize(
    "make",
    [
        lambda: LabelDiversityLoss.from_quantiles(torch.arange(50) / 7),  # whose ends are infinite
        lambda: LabelDiversityLoss([[0, 0.2, 7], [0.1, 0.3, 0.7, 7]]),  # whose smaller head is padded
    ],
)
def test_averaging_buffers_leaves_the_bins_exactly_as_they_are(make):
    loss, average = make(), torch.optim.swa_utils.get_ema_avg_fn(0.999)
    averaged = torch.optim.swa_utils.AveragedModel(loss, avg_fn=average, use_buffers=True)
    for _ in range(5):
        averaged.update_parameters(loss)
    torch.testing.assert_close(averaged.module.state_dict(), make().state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("assign", [False, True])
def test_saved_bins_replace_the_losss_own_and_are_checked(assign):
    saved, loss = (LabelDiversityLoss.random(0, 1, seed=seed, heads=2, bins=4) for seed in (0, 1))
    loss.load_state_dict(saved.state_dict(), assign=assign)
    torch.testing.assert_close(loss.bins, saved.bins, rtol=0, atol=0)
    with pytest.raises(RuntimeError, match="size mismatch for edges"):
        loss.load_state_dict(LabelDiversityLoss.random(0, 1).state_dict())
    with pytest.raises(RuntimeError, match=r"Missing key.*limits"):
        loss.load_state_dict({})
    assert not list(loss.buffers())
