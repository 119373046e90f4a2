"""Deep CCA on the halves of MNIST and the six views of mfeat, beside linear CCA and cca-zoo."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from itertools import pairwise, permutations
from pathlib import Path

import numpy as np
import torch
from cca_zoo.deep.objectives import MCCALoss
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier
from torch import Tensor, nn

from losswright import DCCALoss, EckartYoungLoss, fit_cca
from reproduce.common import parse, spread


class PeerLoss(MCCALoss):
    """cca-zoo's ``CCALoss`` summed over the pairs of views, called as ours are."""

    def forward(self, *views: Tensor) -> Tensor:
        return super().forward(list(views))


SEEDS = (1, 2, 3)
RATES = (1e-3, 3e-3, 1e-2)
RIDGES = (1e-5, 1e-2, 1e-1)
LOSSES: dict[str, Callable[[], Callable[..., Tensor]]] = {
    "DCCALoss": DCCALoss,
    "DCCALoss(power=2)": lambda: DCCALoss(power=2),
    "cca-zoo": PeerLoss,
    "EckartYoungLoss": EckartYoungLoss,
    "DCCALoss(whiten=False)": lambda: DCCALoss(whiten=False),
}


@dataclass(frozen=True)
class Part:
    views: list[Tensor]
    digits: np.ndarray


@dataclass(frozen=True)
class Data:
    train: Part
    validation: Part
    test: Part


@dataclass(frozen=True)
class Plan:
    """One experiment. A learning rate is chosen by a run of ``trial_steps`` from a seed of its own."""

    data: str
    components: int
    hidden: tuple[int, ...]
    batch: int
    steps: int
    trial_steps: int
    losses: Sequence[str] = tuple(LOSSES)


def plans(size: str) -> dict[str, Plan]:
    hidden, steps = {"quick": ((64,), 40), "default": ((1024,), 600), "full": ((2048, 2048), 6000)}[size]
    return {
        "MNIST halves": Plan("mnist", 50, hidden, 1000, steps, steps // 4),
        "MNIST halves, batches of 64": Plan(
            "mnist", 50, hidden, 64, steps, steps // 4, ("DCCALoss", "cca-zoo", "EckartYoungLoss")
        ),
        "mfeat": Plan("mfeat", 6, (128,), 300, min(steps // 2, 300), min(steps // 2, 300)),
    }


def load_mnist(folder: Path, device: str) -> Data:
    """Left and right halves. The last tenth of the official training rows is for validation."""

    def halves(images: np.ndarray, digits: np.ndarray) -> Part:
        pixels = torch.tensor(images, device=device) / 255
        return Part([half.flatten(1) for half in pixels.chunk(2, 2)], digits)

    with np.load(folder / "images" / "mnist.npz") as file:
        images, digits, test = file["x_train"], file["y_train"], halves(file["x_test"], file["y_test"])
    cut = len(images) * 9 // 10
    return Data(halves(images[:cut], digits[:cut]), halves(images[cut:], digits[cut:]), test)


def load_mfeat(folder: Path, device: str) -> Data:
    """A shuffled 60/20/20 split, standardised by its training rows."""
    with np.load(folder / "multiview" / "mfeat.npz") as file:
        names, digits = ("fou", "fac", "kar", "pix", "zer", "mor"), file["target"]
        views = [torch.tensor(file[name], dtype=torch.float32, device=device) for name in names]
    parts = np.split(np.random.default_rng(0).permutation(len(digits)), len(digits) * np.array([3, 4]) // 5)
    views = [(view - view[parts[0]].mean(0)) / view[parts[0]].std(0) for view in views]
    return Data(*(Part([view[rows] for view in views], digits[rows]) for rows in parts))


def tower(widths: Sequence[int]) -> nn.Module:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def clock(device: torch.device) -> float:
    """CPU seconds, which other jobs on the machine disturb least; on an accelerator, wall seconds."""
    if device.type == "cpu":
        return time.process_time()
    torch.accelerator.synchronize()
    return time.perf_counter()


def train(
    views: list[Tensor], plan: Plan, loss: str, rate: float, steps: int, seed: int
) -> tuple[nn.ModuleList, dict[str, float]]:
    """Adam with cosine decay. A seed gives every loss the same initial weights and batches."""
    torch.manual_seed(seed)
    device, criterion = views[0].device, LOSSES[loss]()
    towers = nn.ModuleList(tower([view.shape[1], *plan.hidden, plan.components]) for view in views).to(device)
    optimiser = torch.optim.Adam(towers.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    start, in_loss = clock(device), 0.0
    for _ in range(steps):
        rows = torch.randperm(len(views[0]))[: plan.batch].to(device)
        embeddings = [network(view[rows]) for network, view in zip(towers, views, strict=True)]
        before = clock(device)
        gradients = torch.autograd.grad(criterion(*embeddings), embeddings)
        in_loss += clock(device) - before
        optimiser.zero_grad()
        torch.autograd.backward(embeddings, gradients)
        optimiser.step()
        schedule.step()
    return towers, {"seconds": clock(device) - start, "seconds_in_loss": in_loss}


@torch.no_grad()
def embed(towers: nn.ModuleList, part: Part) -> Part:
    return Part([network(view) for network, view in zip(towers, part.views, strict=True)], part.digits)


def score(fitting: Part, held_out: Part, components: int, ridge: float = 1e-5) -> tuple[Tensor, float]:
    """Held-out correlations, and how well digits learnt in one view's projection are read in another's."""
    cca = fit_cca(*fitting.views, k=components, epsilon=ridge)
    known = [view.cpu() for view in cca(*(view[:2000] for view in fitting.views))]
    unknown = [view.cpu() for view in cca(*held_out.views)]
    readers = [KNeighborsClassifier(algorithm="brute").fit(view, fitting.digits[:2000]) for view in known]
    accuracy = [readers[i].score(unknown[j], held_out.digits) for i, j in permutations(range(len(known)), 2)]
    return cca.correlations(*held_out.views).cpu(), float(np.mean(accuracy))


def summarise(tried: dict[float, float], scores: Sequence[tuple[Tensor, float]]) -> dict:
    correlations = torch.stack([each for each, _ in scores])
    return {
        "validation_by_setting": {str(setting): round(total, 3) for setting, total in tried.items()},
        "correlation": spread(correlations.sum(1).tolist()),
        "cross_view_accuracy": spread([accuracy for _, accuracy in scores]),
        "by_component": correlations.mean(0).tolist(),
    }


def run_linear(data: Data, components: int) -> dict:
    tried = {ridge: score(data.train, data.validation, components, ridge)[0].sum().item() for ridge in RIDGES}
    return summarise(tried, [score(data.train, data.test, components, max(tried, key=tried.__getitem__))])


def run_deep(data: Data, plan: Plan, loss: str) -> dict:
    def attempt(rate: float, steps: int, seed: int, held_out: Part) -> tuple[tuple[Tensor, float], dict]:
        towers, costs = train(data.train.views, plan, loss, rate, steps, seed)
        return score(embed(towers, data.train), embed(towers, held_out), plan.components), costs

    tried = {rate: attempt(rate, plan.trial_steps, 0, data.validation)[0][0].sum().item() for rate in RATES}
    best = max(tried, key=tried.__getitem__)
    scores, costs = zip(*(attempt(best, plan.steps, seed, data.test) for seed in SEEDS), strict=True)
    return summarise(tried, scores) | {name: spread([cost[name] for cost in costs]) for name in costs[0]}


def draw(results: dict[str, dict], file: Path) -> None:
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    colours = {name: f"C{number}" for number, name in enumerate(LOSSES)}
    for axes, (title, methods) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for name, result in methods.items():
            values = result.pop("by_component")
            label = f"{name}: {result['correlation']['mean']:.2f}"
            axes.plot(range(1, len(values) + 1), values, color=colours.get(name, "grey"), label=label)
        axes.set(title=title, xlabel="component", ylabel="test correlation", ylim=(0, 1.02))
        axes.legend(fontsize=8, loc="lower left")
    figure.savefig(file, dpi=80)


def main(argv: Sequence[str] | None = None) -> None:
    run = parse("dcca", __doc__, argv)
    sets = {"mnist": load_mnist(run.data, run.device), "mfeat": load_mfeat(run.data, run.device)}
    results: dict[str, dict] = {}
    linear: dict[str, dict] = {}
    for title, plan in plans(run.size).items():
        if plan.data not in linear:
            linear[plan.data] = run_linear(sets[plan.data], plan.components)
        results[title] = {"linear CCA": dict(linear[plan.data])}
        for loss in plan.losses:
            results[title][loss] = run_deep(sets[plan.data], plan, loss)
            print(f"{title}, {loss}: {results[title][loss]['correlation']}", flush=True)
    draw(results, run.out / "correlations.png")
    run.save({"cca-zoo": metadata.version("cca-zoo"), "experiments": results})


if __name__ == "__main__":
    main()
