from functools import partial

import numpy as np
import torch
from torch import nn

from losswright.losses._conventions import at_least_float32
from losswright.losses.plasticity import (
    LAPLoss,
    LossAdaptedPlasticity,
    class_surprise,
    lap_state,
    lap_step,
    loss_adapted_plasticity,
    plasticity_state,
)
from tests.losses.contract.case import PER_ROW, Case, changing, setting_first
from tests.losses.plasticity_oracles import PublishedRule, SafeRule, class_rows, value_rows

SOURCES, CLASSES = 3, 3
PACE = {"history_length": 3, "warmup_iters": 2, "discrete_amount": 0.25}


def draw_sources(rows, generator):
    return torch.randint(SOURCES, (rows,), generator=generator)


def loss_batch(rows, generator):
    sources = draw_sources(rows, generator)
    return {"losses": torch.rand(rows, generator=generator).double() + (sources == 1), "sources": sources}


def class_batch(rows, generator):
    """Source 1 gives each row the next class."""
    sources, truth = draw_sources(rows, generator), torch.randint(CLASSES, (rows,), generator=generator)
    logits = torch.randn(rows, CLASSES, generator=generator).double() + 3 * torch.eye(CLASSES)[truth]
    return {"input": logits, "target": (truth + (sources == 1)) % CLASSES, "sources": sources}


def value_batch(rows, generator):
    """Source 1 has the wrong sign, and the targets are far from standardised."""
    sources, truth = draw_sources(rows, generator), torch.randn(rows, generator=generator).double()
    target = truth * (1 - 2 * (sources == 1)) + 0.1 * torch.randn(rows, generator=generator)
    return {"input": 7 + 3 * truth, "target": 7 + 3 * target, "sources": sources}


def published_oracle(rule, losses, sources):
    rule = rule or PublishedRule(**PACE)
    return (losses * losses.new_tensor(rule.step(losses.tolist(), sources.tolist()))).sum(), rule


def published_function(state, losses, sources):
    weighted, state = loss_adapted_plasticity(state, losses, sources, warmup_iters=2, discrete_amount=0.25)
    return weighted.sum(), state


def class_oracle(rule, input, target, sources):
    rule = rule or SafeRule(**PACE, classes=CLASSES)
    weights = rule.step(class_rows(input.tolist(), target.tolist(), sources.tolist()))
    return input.new_tensor(weights) * -input.softmax(1)[range(len(input)), target].log(), rule


def class_function(state, input, target, sources):
    weights, state = lap_step(state, class_surprise(input, target), sources, target, **PACE)
    losses = -at_least_float32(input).log_softmax(1).gather(1, target[:, None])[:, 0]
    return (weights * losses).mean(), state


def value_oracle(state, input, target, sources):
    rule, targets, says = state or (SafeRule(**PACE), [], [])
    targets += target.tolist()
    says = [say * (1 - 1 / rule.history_length) for say in says] + [rule.weight(s) for s in sources.tolist()]
    mean = np.average(targets, weights=says)
    deviation = np.average((np.array(targets) - mean) ** 2, weights=says) ** 0.5
    predictions, labels = (((values - mean) / deviation).tolist() for values in (input, target))
    weights = rule.step(value_rows(predictions, labels, sources.tolist()))
    return input.new_tensor(weights) * (input - target) ** 2, (rule, targets, says)


def class_module(weight=None, ignore_index=-100, **options):
    criterion = nn.CrossEntropyLoss(weight, ignore_index=ignore_index, reduction="none")
    return LAPLoss(criterion, sources=range(SOURCES), **PACE, **options)


ONE_ID_A_ROW = {"sources must hold one id a row": changing("sources", lambda sources: sources[1:])}
DECLARED = {
    r"sources must lie in the declared 0\.\.2.*Got 3": setting_first("sources", SOURCES),
    r"sources must lie in the declared 0\.\.2.*Got -1": setting_first("sources", -1),
}
COMMON = {"stateful": True, "steps": 7, "ranks": "state", "rows": 30}
PUBLISHED = {
    "batch": loss_batch,
    "gradients": ("losses",),
    "oracle": published_oracle,
    "call": lambda module, batch: module(**batch).sum(),
}

CASES = [
    Case(
        name="lap-published-declared",
        module=partial(LossAdaptedPlasticity, sources=range(SOURCES), **PACE),
        function=published_function,
        initial_state=lambda: plasticity_state(SOURCES, PACE["history_length"]),
        mistakes=ONE_ID_A_ROW | DECLARED | {"reduction='none'": changing("losses", torch.mean)},
        **PUBLISHED,
        **COMMON,
    ),
    Case(
        name="lap-published",
        module=partial(LossAdaptedPlasticity, **PACE),
        function=None,
        mistakes=ONE_ID_A_ROW
        | {"must be a number or text": changing("sources", lambda ids: ids * torch.nan)},
        module_reads_values=True,
        state_grows=True,
        **PUBLISHED,
        **COMMON,
    ),
    Case(
        name="lap-classes",
        batch=class_batch,
        oracle=class_oracle,
        module=class_module,
        function=class_function,
        initial_state=lambda: lap_state(SOURCES, CLASSES),
        options=PER_ROW,
        state_grows=True,
        classes=range(CLASSES),
        mistakes=ONE_ID_A_ROW
        | DECLARED
        | {
            r"target must lie in 0\.\.2.*Got 3": setting_first("target", CLASSES),
            "target must hold class indices": changing("target", torch.Tensor.float),
            "earlier calls had 3": changing("input", lambda logits: logits.repeat(1, 2)),
        },
        **COMMON,
    ),
    Case(
        name="lap-values",
        batch=value_batch,
        oracle=value_oracle,
        module=partial(LAPLoss, nn.MSELoss(reduction="none"), sources=range(SOURCES), **PACE),
        function=None,
        call=lambda module, batch: module(**batch),
        options=("reduction",),
        state_grows=True,
        mistakes=ONE_ID_A_ROW | {"target must have input's shape": changing("input", lambda x: x[:, None])},
        **COMMON,
    ),
]
