"""A ``state_dict`` that a release saved loads whole, and its loss goes on as it did."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import losswright as lw

RELEASED = Path(__file__).parents[1] / "released"
PACE = {"history_length": 2, "warmup_iters": 2, "discrete_amount": 0.1}

ROWS = torch.arange(12)
LOGITS, CLASSES = (3 * ROWS[:, None] + torch.arange(5)).sin() * 3, ROWS % 5
SOURCES = ["ann", "bo", "cy"] * 4

# Each loss as a new object, and the arguments of a call.
LOSSES = {
    "cb2": (lambda: lw.CB2Loss(20), (LOGITS, CLASSES)),
    "cb3": (lambda: lw.CB3Loss(12, 5), (LOGITS, LOGITS.argmax(1), ROWS)),
    "label-diversity": (lambda: lw.LabelDiversityLoss([[0, 2, 4], [1, 3]]), (LOGITS, CLASSES)),
    "hl-gauss": (lambda: lw.HLGaussLoss.for_classes([0, 1]), (LOGITS[:, [0, 1, 2, 3, 4, 0]], ROWS % 2)),
    "lap-classes": (
        lambda: lw.LAPLoss(nn.CrossEntropyLoss(reduction="none"), **PACE),
        (LOGITS, CLASSES, SOURCES),
    ),
    "lap-values": (lambda: lw.LAPLoss(nn.MSELoss(reduction="none"), **PACE), (*LOGITS.T[:2], SOURCES)),
    "lap-published": (lambda: lw.LossAdaptedPlasticity(**PACE), ((ROWS % 3).exp() + ROWS / 12, SOURCES)),
}


# LAPLoss's running evidence in format 1, which was of another kind.
REPLACED = {"ledger.cells", "ledger.record", "ledger.outputs"}
SAMPLES = [("format-1", name) for name in LOSSES] + [("format-2", name) for name in LOSSES if "lap" in name]


@pytest.mark.parametrize(("folder", "name"), SAMPLES)
def test_it_resumes(folder, name):
    (make, arguments), saved = LOSSES[name], load_file(RELEASED / folder / "state" / f"{name}.safetensors")
    expected, criterion = saved.pop("next loss"), make()
    criterion.load_state_dict(saved)
    loaded = dict(criterion.state_dict())
    if folder == "format-1" and "lap" in name:
        saved = {key: saved[key] for key in saved.keys() - REPLACED}
        loaded = {key: loaded[key].to(tensor.dtype).view_as(tensor) for key, tensor in saved.items()}
    torch.testing.assert_close(loaded, saved, atol=0, rtol=0)
    torch.testing.assert_close(criterion(*arguments), expected)
