"""Deep CCA beside cca-zoo's ``CCALoss``: forward and backward in float32 on one core."""

from collections.abc import Callable
from functools import partial

import torch
from cca_zoo.deep.objectives import CCALoss
from torch import Tensor

from benchmarks.harness import duration, publish, race, ratio
from losswright.losses.dcca import DCCALoss, dcca_loss

# Rows, width and dead units, which make DCCALoss redo its products in float64.
GOALS = {
    (256, 8, 0): "1.5x",
    (800, 50, 0): "1.5x",
    (4096, 128, 0): "1.5x",
    (2048, 512, 0): "1x",
    (800, 50, 2): "",
}


def step(loss: Callable[..., Tensor], views: list[Tensor]) -> tuple[Tensor, ...]:
    return torch.autograd.grad(loss(*views), views)


def main() -> None:
    torch.manual_seed(0)
    peer = CCALoss()
    rows = []
    for (count, width, dead), goal in GOALS.items():
        shared, alive = torch.randn(count, width), torch.arange(width) >= dead
        views = [((shared + torch.randn_like(shared)) * alive).requires_grad_() for _ in range(2)]
        losses = {"cca-zoo": lambda *both: peer(list(both)), "DCCALoss": DCCALoss(), "dcca_loss": dcca_loss}
        times = race({name: partial(step, loss, views) for name, loss in losses.items()})
        rows.append(
            {
                "rows, width, dead units": (count, width, dead),
                "cca-zoo": duration(times["cca-zoo"]),
                "DCCALoss": duration(times["DCCALoss"]),
                "times as fast": ratio(times, "cca-zoo", "DCCALoss"),
                "goal": goal,
                "dcca_loss (all float64)": ratio(times, "cca-zoo", "dcca_loss"),
                "finite gradient": ", ".join(
                    name for name, loss in losses.items() if step(loss, views)[0].isfinite().all()
                ),
            }
        )
    publish("dcca", rows, ["cca-zoo"])


if __name__ == "__main__":
    main()
