"""The safe rule's arithmetic, and ``LAPLoss`` around every kind of criterion."""

import math
from copy import deepcopy
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from losswright import CB1Loss, CB3Loss, LabelDiversityLoss, LAPLoss, LossAdaptedPlasticity
from losswright.losses.corn import CORNLoss, corn_loss
from losswright.losses.hl_gauss import HLGaussLoss
from losswright.losses.plasticity import (
    class_surprise,
    lap_state,
    lap_step,
    score_surprise,
    tag_surprise,
    value_surprise,
)
from tests.losses.plasticity_oracles import SafeRule, class_rows, tag_rows, value_rows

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


def soft_levels(criterion):
    logits, target = levels(criterion)
    return logits, 0.01 + 0.96 * functional.one_hot(target, CLASSES)


def chances():
    logits, target = binary(3)
    return logits.sigmoid(), target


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
    "cb1, soft labels": (partial(CB1Loss, weight=CLASS_WEIGHTS), soft_classes),
    "corn, soft labels": (partial(CORNLoss, weight=CLASS_WEIGHTS), partial(soft_levels, CORNLoss())),
    "label diversity, soft labels": (partial(ordinal, weight=CLASS_WEIGHTS), partial(soft_levels, ordinal())),
    "probabilities": (nn.BCELoss, chances),
    "one loss for all tags": (nn.MultiLabelSoftMarginLoss, partial(binary, 3)),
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
        (lambda x, y: functional.softplus(x) - x * y, binary, "binary"),
        (lambda x, y: -(x.log_softmax(1) * y).sum(1), soft_classes, "classes"),
    ],
)
def test_wraps_plain_functions(function, batch, outputs):
    criterion = LAPLoss(function, outputs=outputs, **BRISK)
    for _ in range(20):
        criterion(*batch(), SOURCES)
    assert weights_of(criterion) == pytest.approx([1, 1, 1, 0], abs=0.02)


def flattened(input, target, **options):
    return functional.cross_entropy(input.mT.flatten(0, 1), target.flatten(), **options).view_as(target)


def padded_with_255():
    logits, target = classes(5)
    return logits, target.masked_fill(torch.rand(target.shape) < 0.3, 255)


@pytest.mark.parametrize("form", ["partial", "lambda", "options"])
@pytest.mark.parametrize(
    ("module", "function", "options", "batch"),
    [
        (nn.CrossEntropyLoss, functional.cross_entropy, {"ignore_index": 0}, classes),
        (nn.CrossEntropyLoss, functional.cross_entropy, {"weight": CLASS_WEIGHTS}, classes),
        (nn.CrossEntropyLoss, functional.cross_entropy, {"ignore_index": 255}, padded_with_255),
        (nn.CrossEntropyLoss, flattened, {"ignore_index": 255}, padded_with_255),
        (nn.CrossEntropyLoss, functional.cross_entropy, {}, soft_classes),
        (nn.NLLLoss, functional.nll_loss, {"ignore_index": 0, "weight": CLASS_WEIGHTS}, classes),
        (nn.BCEWithLogitsLoss, functional.binary_cross_entropy_with_logits, {}, partial(binary, 3)),
        (nn.HuberLoss, functional.huber_loss, {"delta": 2}, partial(values, 1.0)),
        (nn.PoissonNLLLoss, functional.poisson_nll_loss, {}, counts),
    ],
)
def test_a_function_behaves_as_its_module(module, function, options, batch, form):
    plain, options = module(**options), options | {"reduction": "none"}
    forms = {"partial": partial(function, **options), "lambda": lambda x, y: function(x, y, **options)}
    wrapped, expected = LAPLoss(forms.get(form, function), **BRISK), LAPLoss(module(**options), **BRISK)
    for call in range(20):
        arguments = batch()
        loss = wrapped(*arguments, SOURCES, **options if form == "options" else {})
        torch.testing.assert_close(loss, expected(*arguments, SOURCES))
        assert call or torch.isclose(loss, plain(*arguments))
    torch.testing.assert_close(wrapped.ledger.state_dict(), expected.ledger.state_dict())
    assert weights_of(wrapped) == pytest.approx([1, 1, 1, 0], abs=0.02)


@pytest.mark.parametrize(("make", "batch"), CRITERIA.values(), ids=CRITERIA)
def test_evaluation_gives_the_plain_loss_and_needs_no_sources(make, batch):
    criterion = LAPLoss(make(reduction="none"), **BRISK)
    for _ in range(10):
        criterion(*batch(), SOURCES)
    arguments = batch()
    plain = make()(*arguments)
    assert not torch.isclose(criterion(*arguments, SOURCES), plain, rtol=0.01)
    with torch.no_grad():
        torch.testing.assert_close(criterion(*arguments, SOURCES), plain)
    torch.testing.assert_close(criterion.eval()(*arguments), plain)


@pytest.mark.parametrize(
    ("make", "batch", "filler"),
    [
        (nn.CrossEntropyLoss, partial(classes, 5), 50256),
        (nn.BCEWithLogitsLoss, partial(binary, 1, 5), -100),
        (nn.MSELoss, lambda: [part[:, None] for part in values(*[1.0] * 5)], torch.nan),
    ],
)
def test_masked_positions_count_for_nothing_whatever_they_hold(make, batch, filler):
    padded, packed = (LAPLoss(make(reduction="none"), **BRISK) for _ in range(2))
    for _ in range(12):
        input, target = batch()
        kept = (torch.arange(5) < 2 + SOURCES[:, None]).view_as(target)
        loss = padded(input.requires_grad_(), target.masked_fill(~kept, filler), SOURCES, mask=kept.long())
        rows = input[kept] if input.shape == target.shape else input.mT[kept]
        expected = packed(rows, target[kept], SOURCES[kept.nonzero()[:, 0]])
        torch.testing.assert_close(loss, expected)
        torch.testing.assert_close(*(torch.autograd.grad(each, input) for each in (loss, expected)))
    torch.testing.assert_close(padded.state_dict(), packed.state_dict())
    assert weights_of(padded)[3] < 0.6


def test_a_criterion_that_names_a_mask_gets_it():
    criterion = LAPLoss(lambda x, y, mask=1: ((x - y).square() * mask).sum(1))
    mask = torch.tensor([[1, 1, 0], [1, 0, 0]])
    assert criterion(torch.ones(2, 3), torch.zeros(2, 3), [0, 1], mask=mask) == 1.5


@pytest.mark.parametrize(
    "options", [{}, {"label_smoothing": 0.1, "weight": torch.linspace(1, 2, 9001).double()}]
)
def test_a_vocabulary_gives_torchs_loss_and_derivatives_from_one_softmax(options):
    logits, labels = torch.randn(4, 11, 9001).double().requires_grad_(), torch.randint(9001, (4, 10))
    labels[0, 4:] = -100
    criterion, results = LAPLoss(nn.CrossEntropyLoss(reduction="none", **options)), []
    with torch.profiler.profile() as profile:
        ours = criterion(logits[:, :-1].mT, labels, range(4))
    assert [event.name for event in profile.events()].count("aten::log_softmax") == 1
    for loss in ours, functional.cross_entropy(logits[:, :-1].mT, labels, **options):
        (first,) = torch.autograd.grad(loss, logits, retain_graph=True)
        (again,) = torch.autograd.grad(loss, logits, create_graph=True)
        results.append([loss, first, torch.autograd.grad(again.square().sum(), logits)])
    torch.testing.assert_close(*results, atol=1e-12, rtol=1e-9)

    oracle, real = SafeRule(50, 100, 0.005, classes=9001), labels != -100
    oracle.step(
        class_rows(logits[:, :-1][real].tolist(), labels[real].tolist(), real.nonzero()[:, 0].tolist())
    )
    for record in criterion.report():
        assert record == pytest.approx(record | oracle.evidence(record["source"]))


def test_the_state_grows_as_sources_plus_classes():
    criterion = LAPLoss(nn.CrossEntropyLoss(reduction="none"), sources=range(1000))
    criterion(torch.randn(8, 50_000), torch.arange(8), torch.arange(8))
    assert sum(tensor.numel() for tensor in criterion.state_dict().values()) < 50_000 + 130 * 1000


def test_report_ranks_sources_before_any_is_muted_and_curves_follow_the_recent_loss():
    criterion = LAPLoss(nn.CrossEntropyLoss(reduction="none"), history_length=5, sources=range(5))
    for call in range(60):
        logits, target = classes()
        wrong = torch.rand(ROWS) < torch.tensor([0.25, 0, 0.5, 0])[SOURCES]
        criterion(logits * (call >= 20), target.where(~wrong, torch.randint(CLASSES, (ROWS,))), SOURCES)
    report, curves = criterion.report(), criterion.curves()
    assert [(record["weight"], record["rank"]) for record in report] == [
        (1, 3),
        (1, 4),
        (1, 2),
        (1, 1),
        (1, 5),
    ]
    assert list(curves) == [f"{name}/source_{n}" for name in ("loss", "weight") for n in range(4)]
    unsure, sure = math.log(4), math.log(1 + 3 * math.exp(-4))
    assert report[1]["mean_loss"] == pytest.approx((unsure + 2 * sure) / 3)
    assert curves["loss/source_1"] == pytest.approx(sure, abs=1e-3)


def test_tags_match_the_literal_rule():
    pace = {"history_length": 3, "warmup_iters": 3, "discrete_amount": 0.2}
    state, oracle = lap_state(4, 2, dtype=torch.float64), SafeRule(**pace, classes=2)
    rates = torch.tensor([0.4, 0.5, 0.6]).double()
    for _ in range(6):
        logits, target = (part[:32].double() for part in binary(3))
        logits += torch.randn_like(logits)
        weights, state = lap_step(state, tag_surprise(logits, target, rates), SOURCES[:32], **pace)
        rows = tag_rows(*(part.tolist() for part in (logits, target, rates, SOURCES[:32])))
        assert weights.flatten().tolist() == pytest.approx(oracle.step(rows))
    assert weights.min() < 0.9


def test_a_verdict_holds_for_a_tenth_of_the_history():
    pace = {"history_length": 30, "warmup_iters": 31, "discrete_amount": 0.1}
    module = LAPLoss(nn.CrossEntropyLoss(reduction="none"), **pace)
    state, oracle = lap_state(4, CLASSES), SafeRule(**pace, classes=CLASSES)
    for _ in range(40):
        logits, target, sources = (part[:16] for part in (*classes(), SOURCES))
        module(logits, target, sources)
        weights, state = lap_step(state, class_surprise(logits, target), sources, **pace)
        expected = oracle.step(class_rows(logits.tolist(), target.tolist(), sources.tolist()))[:4]
        assert weights[:4].tolist() == pytest.approx(expected) == weights_of(module)
    assert state.depression[3] == pytest.approx(0.7)


@pytest.mark.parametrize("name", ["tokens", "multi-label", "squared error"])
def test_the_safe_rule_with_declared_sources_compiles_as_one_graph(name):
    (make, batch), _ = CRITERIA[name], torch.compiler.reset()
    eager = LAPLoss(make(reduction="none"), sources=range(4), **BRISK)
    compiled = torch.compile(deepcopy(eager), fullgraph=True, backend="aot_eager")
    for _ in range(8):
        arguments = *batch(), SOURCES
        torch.testing.assert_close(compiled(*arguments), eager(*arguments))
    assert weights_of(compiled)[3] < 0.6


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
        (lambda: LAPLoss(nn.MSELoss(reduction="none"))(*values(1.0)), "sources must be given"),
        (lambda: LAPLoss(partial(corn_loss, reduction="none")), "Pass the Module"),
        (lambda: LAPLoss(lambda x, y: functional.softplus(x) - x * y)(*binary(), SOURCES), "pass outputs="),
        (
            lambda: LAPLoss(lambda x, y: -(x.log_softmax(1) * y).sum(1))(*soft_classes(), SOURCES),
            "pass outputs=",
        ),
        (
            lambda: LAPLoss(nn.MSELoss(reduction="none"))(*values(1.0), SOURCES, mask=SOURCES[1:]),
            "losses' shape",
        ),
        (
            lambda: LAPLoss(nn.MSELoss(reduction="none"))(*values(1.0), SOURCES, mask=SOURCES / 2),
            "1 for what is real",
        ),
        (lambda: LAPLoss(nn.MSELoss(reduction="none"), history_length=0), "history_length"),
        (lambda: lap_step(lap_state(4, 2), class_surprise(*classes()), SOURCES), "the state has 2"),
        (lambda: lap_step(lap_state(4, 1), torch.ones(ROWS), SOURCES, trusted=torch.tensor([3])), "booleans"),
        (lambda: value_surprise(torch.ones(3, 1), torch.ones(3)), "input's shape"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
