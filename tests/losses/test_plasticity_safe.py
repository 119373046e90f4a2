"""The safe rule's arithmetic, and ``LAPLoss`` around every kind of criterion."""

from copy import deepcopy
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from losswright import CB1Loss, CB3Loss, LabelDiversityLoss, LAPLoss, LossAdaptedPlasticity
from losswright.losses.corn import CORNLoss
from losswright.losses.hl_gauss import HLGaussLoss
from losswright.losses.plasticity import class_surprise, lap_state, lap_step, score_surprise, value_surprise
from tests.losses.plasticity_oracles import SafeRule, class_rows, value_rows

BRISK = {"history_length": 4, "warmup_iters": 2, "discrete_amount": 0.25}
ROWS, CLASSES = 96, 4
SOURCES = torch.arange(ROWS) % 4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def weights_of(criterion):
    return [row["weight"] for row in criterion.report()]


def miscopied(truth):
    """Source 3 has its rows' labels in the wrong order."""
    target = truth.clone()
    target[SOURCES == 3] = truth[SOURCES == 3].roll(1, 0)
    return target


def classes(*tokens):
    truth = torch.randint(CLASSES, (ROWS, *tokens))
    return 4.0 * functional.one_hot(truth, CLASSES).movedim(-1, 1), miscopied(truth)


def soft_classes():
    logits, target = classes()
    return logits, 0.025 + 0.9 * functional.one_hot(target, CLASSES)


def binary(*labels):
    truth = torch.randint(2, (ROWS, *labels)).float()
    return 6 * truth - 3, miscopied(truth)


def values(*scales):
    truth = 1950 + torch.randn(ROWS, len(scales)).squeeze(1) * torch.tensor(scales)
    return truth, miscopied(truth)


def levels(criterion):
    """Logits that a few steps of descent have fitted to the true levels."""
    truth = torch.randint(CLASSES, (ROWS,))
    logits = torch.zeros(CLASSES, getattr(criterion, "out_features", CLASSES - 1), requires_grad=True)
    for _ in range(3):
        logits = (
            logits - 2 * torch.autograd.grad(criterion(logits, torch.arange(CLASSES)).sum(), logits)[0].sign()
        )
    return logits.detach()[truth], miscopied(truth)


def counts():
    log_rate = torch.randn(ROWS)
    return log_rate, miscopied(log_rate.exp())


CLASS_WEIGHTS = torch.tensor([1.0, 2, 3, 4])
ordinal = partial(LabelDiversityLoss.for_classes, range(CLASSES))
CRITERIA = {
    "cross-entropy": (partial(nn.CrossEntropyLoss, CLASS_WEIGHTS, label_smoothing=0.1), classes),
    "tokens": (nn.CrossEntropyLoss, partial(classes, 5)),
    "pixels": (nn.CrossEntropyLoss, partial(classes, 2, 3)),
    "soft labels": (nn.CrossEntropyLoss, soft_classes),
    "cb1": (CB1Loss, classes),
    "binary": (nn.BCEWithLogitsLoss, binary),
    "multi-label": (nn.BCEWithLogitsLoss, partial(binary, 3)),
    "squared error": (nn.MSELoss, partial(values, 1.0)),
    "unlike columns": (nn.HuberLoss, partial(values, 0.01, 100.0)),
    "poisson": (nn.PoissonNLLLoss, counts),
    "label diversity": (partial(ordinal, weight=CLASS_WEIGHTS), partial(levels, ordinal())),
    "hl-gauss": (
        partial(HLGaussLoss.for_classes, range(4)),
        partial(levels, HLGaussLoss.for_classes(range(4))),
    ),
    "corn": (partial(CORNLoss, weight=CLASS_WEIGHTS), partial(levels, CORNLoss())),
}


@pytest.mark.parametrize(("make", "batch"), CRITERIA.values(), ids=CRITERIA)
def test_starts_as_the_criterion_then_mutes_the_wrong_source_and_resumes(make, batch):
    criterion, resumed = (LAPLoss(make(reduction="none"), **BRISK) for _ in range(2))
    input, target = batch()
    torch.testing.assert_close(criterion(input, target, SOURCES), make()(input, target))
    for _ in range(20):
        criterion(*batch(), SOURCES)
    assert weights_of(criterion) == pytest.approx([1, 1, 1, 0], abs=0.02)
    resumed.load_state_dict(criterion.state_dict())
    assert torch.equal(resumed(input, target, SOURCES), criterion(input, target, SOURCES))
    torch.testing.assert_close(resumed.state_dict(), criterion.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("function", "batch", "outputs"),
    [
        (lambda x, y: 1 - x.softmax(1).gather(1, y[:, None])[:, 0], classes, None),
        (lambda x, y: functional.cross_entropy(x, y, reduction="none").mean(1), partial(classes, 5), None),
        (lambda x, y: (x - y).abs().sum(1), partial(values, 1.0, 5.0), None),
        (partial(functional.binary_cross_entropy_with_logits, reduction="none"), binary, "binary"),
    ],
)
def test_wraps_plain_functions(function, batch, outputs):
    criterion = LAPLoss(function, outputs=outputs, **BRISK)
    for _ in range(20):
        criterion(*batch(), SOURCES)
    assert weights_of(criterion) == pytest.approx([1, 1, 1, 0], abs=0.02)


def test_passes_further_arguments_on_and_moves_the_criterions_state_once():
    wrapped, alone = LAPLoss(CB3Loss(ROWS, CLASSES, reduction="none")), CB3Loss(ROWS, CLASSES)
    batch, index = classes(), torch.arange(ROWS)
    torch.testing.assert_close(wrapped(*batch, SOURCES, index), alone(*batch, index))
    torch.testing.assert_close(wrapped(*batch, SOURCES, index=index), alone(*batch, index))
    assert torch.equal(wrapped.criterion.confidence, alone.confidence)


@pytest.mark.parametrize("name", ["tokens", "label diversity"])
def test_padding_counts_for_nothing_even_with_text_ids(name):
    make, batch = CRITERIA[name]
    padded, packed = (LAPLoss(make(reduction="none"), **BRISK) for _ in range(2))
    for _ in range(8):
        input, target = batch()
        kept = torch.rand(target.shape) < 0.7
        loss = padded(input, target.masked_fill(~kept, -100), [f"site {n}" for n in SOURCES.tolist()])
        sources = SOURCES.view(-1, *[1] * (target.ndim - 1)).expand_as(target)
        torch.testing.assert_close(loss, packed(input.movedim(1, -1)[kept], target[kept], sources[kept]))
    assert [row["rows"] for row in padded.report()] == [row["rows"] for row in packed.report()]
    assert weights_of(padded)[3] < 0.6


def test_masked_classes_change_nothing():
    masked, plain = (LAPLoss(nn.CrossEntropyLoss(reduction="none"), **BRISK) for _ in range(2))
    for _ in range(10):
        logits, target = classes()
        loss = masked(functional.pad(logits, (0, 2), value=-torch.inf), target, SOURCES)
        torch.testing.assert_close(loss, plain(logits, target, SOURCES))


def test_sequences_of_values_may_change_length():
    criterion = LAPLoss(nn.MSELoss(reduction="none"), **BRISK)
    for call in range(20):
        criterion(*values(*[1.0] * (2 + call % 3)), SOURCES)
    assert weights_of(criterion) == pytest.approx([1, 1, 1, 0], abs=0.02)


@pytest.mark.parametrize("name", ["cross-entropy", "squared error"])
def test_a_mended_source_recovers_however_long_it_was_wrong(name):
    make, batch = CRITERIA[name]
    criterion = LAPLoss(make(reduction="none"), **BRISK)
    for _ in range(80):
        criterion(*batch(), SOURCES)
    assert weights_of(criterion)[3] == pytest.approx(0.0005, rel=0.02)
    for _ in range(30):
        criterion(*batch(), SOURCES.roll(1).where(SOURCES != 3, 4))
    assert weights_of(criterion)[:4] == [1, 1, 1, 1]


@pytest.mark.parametrize("spike", [1e9, torch.inf, torch.nan])
@pytest.mark.parametrize("spoilt", [0, 1], ids=["prediction", "target"])
def test_one_absurd_value_changes_no_verdict(spike, spoilt):
    criterion = LAPLoss(nn.MSELoss(reduction="none"), history_length=10, warmup_iters=0, discrete_amount=0.05)
    for call in range(90):
        batch = values(1.0)
        if call == 40:
            batch[spoilt][0] = spike
        criterion(*batch, SOURCES)
        assert min(weights_of(criterion)[:3]) > 0.9
    assert weights_of(criterion)[3] < 0.2


def test_rolls_back_to_a_checkpoint_from_before_the_first_call():
    criterion = LAPLoss(nn.MSELoss(reduction="none"), trusted=[3], **BRISK)
    start = deepcopy(criterion.state_dict())
    for _ in range(10):
        criterion(*values(1.0), SOURCES)
    assert weights_of(criterion) == [1, 1, 1, 1]
    criterion.load_state_dict(start)
    assert criterion.report() == []


def test_validation_before_training_leaves_no_inference_tensor():
    criterion = LAPLoss(nn.CrossEntropyLoss(CLASS_WEIGHTS, reduction="none"), **BRISK).bfloat16()
    logits, target = classes()
    with torch.inference_mode():
        before = criterion(logits.bfloat16(), target, SOURCES)
    assert criterion.report() == []
    assert criterion(logits.bfloat16(), target, SOURCES) == before


def test_a_module_with_declared_sources_compiles_as_one_graph():
    eager = LossAdaptedPlasticity(**BRISK, sources=range(4))
    compiled = torch.compile(deepcopy(eager), fullgraph=True, backend="aot_eager")
    for _ in range(6):
        losses = torch.rand(ROWS) + (SOURCES == 3)
        torch.testing.assert_close(compiled(losses, SOURCES), eager(losses, SOURCES))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(2, 5), st.integers(2, 4), st.integers(3, 16), st.booleans(), st.integers(0, 99))
def test_step_matches_the_literal_rule(num_sources, length, rows, regression, seed):
    torch.manual_seed(seed)
    pace = {"history_length": length, "warmup_iters": 3, "discrete_amount": 0.2, "leniency": 0.2}
    count = 1 if regression else 3
    state, oracle = lap_state(num_sources, count, dtype=torch.float64), SafeRule(**pace, classes=count)
    for _ in range(10):
        sources, logits = torch.randint(num_sources, (rows,)), 2 * torch.randn(rows, 3).double()
        if regression:
            prediction = logits[:, 0] / 2
            target = prediction + logits[:, 1] * (sources == 0)
            evidence, strata, literal = value_surprise(prediction, target), None, value_rows
            arguments = prediction, target, sources
        else:
            target = torch.where(sources == 0, torch.randint(3, (rows,)), logits.argmax(1))
            evidence, strata, literal = class_surprise(logits, target), target, class_rows
            arguments = logits, target, sources
        weights, state = lap_step(state, evidence, sources, strata, **pace)
        assert weights.tolist() == pytest.approx(oracle.step(literal(*(a.tolist() for a in arguments))))


def test_each_source_may_have_its_own_pace():
    state, evidence = lap_state(4, 1), torch.tensor([0.0, 0, 5, 5])
    for _ in range(3):
        pace = {"history_length": 2, "warmup_iters": 0, "discrete_amount": torch.tensor([1, 1, 0.1, 0.2])}
        _, state = lap_step(state, evidence, torch.arange(4), leniency=0.1, **pace)
    assert state.depression.tolist() == pytest.approx([0, 0, 0.2, 0.4])


def test_surprise_is_the_slope_of_the_loss_as_the_network_gets_surer():
    logits, target = torch.randn(20, 5, 2), torch.randint(5, (20, 2))
    slope = score_surprise(lambda scores: functional.cross_entropy(scores, target, reduction="none"), logits)
    torch.testing.assert_close(class_surprise(logits, target).surprise, slope, atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: LAPLoss(nn.CrossEntropyLoss()), "reduction='none'"),
        (lambda: LAPLoss(nn.CrossEntropyLoss), "criterion must be like"),
        (lambda: LAPLoss(functional.cross_entropy)(*classes(), SOURCES), "a loss for each of the 96 rows"),
        (lambda: LAPLoss(nn.MSELoss(reduction="none"), outputs="logits"), "outputs must be"),
        (lambda: LAPLoss(nn.MSELoss(reduction="none"), history_length=0), "history_length"),
        (lambda: lap_step(lap_state(4, 2), class_surprise(*classes()), SOURCES), "the state has 2"),
        (lambda: lap_step(lap_state(4, 1), torch.ones(ROWS), SOURCES, trusted=torch.tensor([3])), "booleans"),
        (lambda: value_surprise(torch.ones(3, 1), torch.ones(3)), "input's shape"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
