from dataclasses import replace
from functools import partial

import torch

from losswright.losses.classification_based import CB1Loss, CB2Loss, CB3Loss, cb1_loss, cb2_loss, cb3_loss
from tests.losses.contract.case import (
    PER_ROW,
    WITH_PROBABILITIES,
    Case,
    changing,
    draw_probabilities,
    setting_first,
)

CLASSES, SAMPLES, RAMP = 4, 9, 3
LEAST_AND_MOST = {"logits": (1.0, 5.0), "sigmoid": (0.2, 1.0)}


def batch(rows, generator):
    target = torch.randint(CLASSES, (rows,), generator=generator)
    return {"input": 2 * torch.randn(rows, CLASSES, generator=generator).double(), "target": target}


def indexed_batch(rows, generator):
    """Indices repeat, and labels mostly lead, so that margins leave their floor."""
    index = torch.randint(SAMPLES, (rows,), generator=generator)
    target = index % CLASSES
    logits = batch(rows, generator)["input"] + 5 * torch.eye(CLASSES)[target] - 2
    return {"input": logits, "target": target, "index": index}


def one_row(logits, label, margins, space):
    """The row's loss, and the label's leads."""
    outputs = logits.sigmoid() if space == "sigmoid" else logits - logits.mean()
    now = outputs.tolist()
    rival = max(value for k, value in enumerate(now) if k != label)
    loss = 0
    for k, output in enumerate(outputs):
        goal = rival + margins[k] if k == label else now[label] - margins[k]
        error = (min(max(goal, 0), 1) if space == "sigmoid" else goal) - output
        loss = loss + 0.5 * (error.clamp(min=0) if k == label else error.clamp(max=0)) ** 2
    return loss, [now[label] - (rival if k == label else value) for k, value in enumerate(now)]


def expected_row(logits, target, margins, space):
    """``one_row`` for a label, or its expectation for a list of probabilities."""
    chances = dict(enumerate(target)) if isinstance(target, list) else {target: 1}
    rows = [(chance, *one_row(logits, label, margins, space)) for label, chance in chances.items()]
    leads = [sum(chance * leads[k] for chance, _, leads in rows) for k in range(CLASSES)]
    return sum(chance * loss for chance, loss, _ in rows), leads


def cb1_oracle(input, target, margin, space):
    rows = zip(input, target.tolist(), strict=True)
    return torch.stack([expected_row(logits, label, [margin] * CLASSES, space)[0] for logits, label in rows])


def cb2_oracle(calls, input, target, space):
    calls = calls or 0
    return cb1_oracle(input, target, LEAST_AND_MOST[space][1] * min(calls / RAMP, 1), space), calls + 1


def cb3_oracle(confidence, input, target, index, space):
    confidence = torch.zeros(SAMPLES, CLASSES, dtype=torch.float64) if confidence is None else confidence
    losses, seen = [], {}
    for logits, label, row in zip(input, target.tolist(), index.tolist(), strict=True):
        loss, leads = expected_row(
            logits, label, (2 * confidence[row]).clamp(*LEAST_AND_MOST[space]).tolist(), space
        )
        losses.append(loss)
        seen.setdefault(row, []).append(leads)
    for row, leads in seen.items():
        confidence[row] += 0.1 * (torch.tensor(leads, dtype=torch.float64).mean(0) - confidence[row])
    return torch.stack(losses), confidence


MISTAKES = {
    r"target must lie in 0\.\.3.*Got 4": setting_first("target", CLASSES),
    r"target must lie in 0\.\.3.*Got -1": setting_first("target", -1),
    "target must hold class indices": changing("target", torch.Tensor.float),
    "target must have shape": changing("target", lambda target: target[:, None]),
    "input must be floating-point logits": changing("input", lambda logits: logits[:, 0]),
}
INDEX_MISTAKES = {
    "index must lie.*Got -1": setting_first("index", -1),
    "index must lie.*Got 9": setting_first("index", SAMPLES),
    "index must hold": changing("index", torch.Tensor.float),
}


def cases(space):
    common = {"options": PER_ROW, "classes": range(CLASSES)}
    yield Case(
        name=f"cb1-{space}",
        batch=batch,
        oracle=partial(cb1_oracle, margin=LEAST_AND_MOST[space][0], space=space),
        module=partial(CB1Loss, space=space),
        function=partial(cb1_loss, space=space),
        mistakes=MISTAKES,
        **common,
    )
    yield Case(
        name=f"cb2-{space}",
        batch=batch,
        oracle=partial(cb2_oracle, space=space),
        module=partial(CB2Loss, RAMP, space=space),
        function=lambda step, input, target: cb2_loss(input, target, step, RAMP, space=space),
        stateful=True,
        initial_state=lambda: torch.tensor(0),
        steps=RAMP + 2,
        mistakes=MISTAKES,
        **common,
    )
    yield Case(
        name=f"cb3-{space}",
        batch=indexed_batch,
        oracle=partial(cb3_oracle, space=space),
        module=partial(CB3Loss, SAMPLES, CLASSES, space=space),
        function=lambda leads, input, target, index: cb3_loss(input, target, index, leads, space=space),
        stateful=True,
        initial_state=lambda: torch.zeros(SAMPLES, CLASSES),
        steps=5,
        mistakes=MISTAKES | INDEX_MISTAKES,
        ranks="state",
        **common,
    )


def with_probabilities(case):
    def softened(rows, generator):
        data = case.batch(rows, generator)
        chances = draw_probabilities(rows, CLASSES, generator)
        return data | {"target": 0.6 * torch.eye(CLASSES).double()[data["target"]] + 0.4 * chances}

    return replace(case, name=f"{case.name}-probabilities", batch=softened, **WITH_PROBABILITIES)


CASES = [*cases("logits"), *cases("sigmoid")]
CASES += list(map(with_probabilities, CASES))
