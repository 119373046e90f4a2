import torch

from losswright.losses.annotator import AnnotatorLoss, annotator_loss, annotator_matrices
from tests.losses.contract.case import PER_ROW, Case, changing, setting_first

SOURCES, CLASSES = 3, 4
# Values that half precision holds exactly.
SKILL = torch.tensor([1, -2, 0]) / 4
CONFUSION = (torch.arange(SOURCES * CLASSES**2) * 5 % 7 - 3).view(SOURCES, CLASSES, CLASSES) / 4


def batch(rows, generator):
    return {
        "input": 2 * torch.randn(rows, CLASSES, generator=generator).double(),
        "target": torch.randint(CLASSES, (rows,), generator=generator),
        "sources": torch.randint(SOURCES, (rows,), generator=generator),
    }


def oracle(input, target, sources):
    losses = []
    for logits, label, source in zip(input, target, sources, strict=True):
        odds = CONFUSION[source].double().exp()
        odds[range(CLASSES), range(CLASSES)] *= 0.95 / (0.05 / 3) * SKILL[source].double().exp()
        matrix = odds / odds.sum(1, keepdim=True)
        losses.append(-(logits.softmax(0) @ matrix)[label].log() - 0.05 * matrix.diag().log().mean())
    return torch.stack(losses)


def module(**options):
    criterion = AnnotatorLoss(SOURCES, CLASSES, **options)
    criterion.load_state_dict({"skill": SKILL, "confusion": CONFUSION}, strict=False)
    return criterion


CASES = [
    Case(
        name="annotator",
        batch=batch,
        oracle=oracle,
        module=module,
        function=annotator_loss,
        constants={"matrices": annotator_matrices(SKILL.double(), CONFUSION.double())},
        options=PER_ROW,
        classes=range(CLASSES),
        mistakes={
            r"target must lie in 0\.\.3.*Got 4": setting_first("target", CLASSES),
            r"sources must lie in 0\.\.2.*Got 3": setting_first("sources", SOURCES),
            r"sources must lie in 0\.\.2.*Got -1": setting_first("sources", -1),
            "sources must hold": changing("sources", lambda sources: sources[1:]),
            "input must have 4 classes": changing("input", lambda logits: logits.repeat(1, 2)),
        },
    )
]
