"""STGCN and Graph WaveNet with and without the loss: errors, noisy sensors and a day's rush hours."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from losswright.models import masked_mae, masked_mape, masked_rmse
from reproduce.common import Run, spread
from reproduce.covariance.forecasting import STEPS_A_DAY, AllAtOnce, Forecasting, Roads, StepByStep, Windows
from reproduce.covariance.training import PLAIN, Schedule, Setting, contenders, head_inputs, tune

HORIZONS = {"15 min": 3, "30 min": 6, "60 min": 12}
SHORT = HORIZONS["15 min"]
NOISY_SENSORS = (0, 1, 5, 10, 15, 20, 30)
SUDDEN_MPH = 15
ANCHOR = "last value"

PENALTIES = ((1.0, False), (0.1, False), (1.0, True))
UNTUNED = "covariance, untuned"


@dataclass(frozen=True)
class Size:
    sensors: int | None
    width: int
    stgcn: Schedule
    graph_wavenet: Schedule


SIZES = {
    "quick": Size(
        sensors=16,
        width=8,
        stgcn=Schedule(epochs=3, batch=16, rate=1e-3, candidates=1, seeds=3),
        graph_wavenet=Schedule(epochs=3, batch=16, rate=3e-3, candidates=1, seeds=3),
    ),
    "default": Size(
        sensors=40,
        width=16,
        stgcn=Schedule(epochs=12, batch=16, rate=1e-3, candidates=3, seeds=3),
        graph_wavenet=Schedule(epochs=10, batch=16, rate=3e-3, candidates=3, seeds=3),
    ),
    "full": Size(
        sensors=None,
        width=32,
        stgcn=Schedule(epochs=50, batch=50, rate=1e-3, candidates=3, seeds=5),
        graph_wavenet=Schedule(epochs=100, batch=64, rate=1e-3, candidates=3, seeds=5),
    ),
}


def reproduce(run: Run, size: Size) -> dict[str, object]:
    roads = Roads(run.data / "traffic" / "metr_la_week.npz", size.sensors, run.device)
    noisy = {k: with_noise(roads.test, k) for k in NOISY_SENSORS if k <= len(roads.adjacency)}

    def repeat_last(history: Tensor) -> Tensor:
        return roads.to_mph(history[:, -1, :, :1]).expand_as(roads.test.future)

    anchor = score(roads, repeat_last(roads.test.history), {k: repeat_last(h) for k, h in noisy.items()})
    results = {
        "STGCN": contest(StepByStep(roads, size.width), size.stgcn, noisy, run.out / "day-stgcn.png"),
        "Graph WaveNet": contest(
            AllAtOnce(roads, size.width), size.graph_wavenet, noisy, run.out / "day-graph-wavenet.png"
        ),
    }
    draw_noise(results, anchor, list(noisy)).savefig(run.out / "noise.png", dpi=80)
    return {"setup": asdict(size), ANCHOR: {key: round(value, 4) for key, value in anchor.items()}, **results}


def contest(problem: Forecasting, schedule: Schedule, noisy: dict[int, Tensor], figure: Path) -> dict:
    """One network's scores with each loss, and their differences from the plain network of the same seed.

    Clean validation rows may favour a penalty too weak to resist noise, so the default one runs as well.
    """
    arms = {**contenders(schedule, PENALTIES), UNTUNED: [Setting(schedule.rate, strength=1.0)]}
    results, scores, first = {}, {}, {}
    for loss, candidates in arms.items():
        runs, search = tune(problem, candidates, schedule)
        first[loss] = runs[0].model
        scores[loss] = [score_network(problem, trained.model, noisy) for trained in runs]
        results[loss] = {**search, "test": over_seeds(scores[loss])}
        if loss != PLAIN:
            pairs = zip(scores[loss], scores[PLAIN], strict=True)
            results[loss]["minus plain"] = over_seeds([{key: a[key] - b[key] for key in a} for a, b in pairs])
    draw_day(problem, {loss: first[loss] for loss in (PLAIN, UNTUNED)}).savefig(figure, dpi=70)
    return results


def with_noise(windows: Windows, count: int) -> Tensor:
    """The histories with N(0, 1) on the standardised speeds of ``count`` sensors, drawn anew for each window.

    A larger count keeps a smaller one's sensors and noise, which makes the curve smooth.
    """
    generator = torch.Generator().manual_seed(0)
    rows, steps, sensors, _ = windows.history.shape
    chosen = torch.rand(rows, 1, sensors, generator=generator).argsort(-1) < count
    noise = torch.randn(rows, steps, sensors, generator=generator) * chosen
    history = windows.history.clone()
    history[..., 0] += noise.to(history.device)
    return history


def score_network(problem: Forecasting, model: nn.Module, noisy: dict[int, Tensor]) -> dict[str, float]:
    under_noise = {k: problem.predict(model, history, SHORT) for k, history in noisy.items()}
    return score(problem.roads, problem.predict(model, problem.roads.test.history), under_noise)


def score(roads: Roads, forecast: Tensor, under_noise: dict[int, Tensor]) -> dict[str, float]:
    """Test errors at each horizon; then, at 15 minutes, where the speed changes suddenly and under noise."""
    future = roads.test.future
    errors = {}
    for horizon, step in HORIZONS.items():
        pair = forecast[..., step - 1], future[..., step - 1]
        errors[f"MAE {horizon}"] = masked_mae(*pair)
        errors[f"RMSE {horizon}"] = masked_rmse(*pair)
        errors[f"MAPE {horizon}"] = 100 * masked_mape(*pair)
    truth = future[..., SHORT - 1]
    sudden = (truth - roads.to_mph(roads.test.history[:, -1, :, 0])).abs() > SUDDEN_MPH
    errors["MAE at sudden changes"] = masked_mae(forecast[..., SHORT - 1][sudden], truth[sudden])
    for k, disturbed in under_noise.items():
        errors[f"MAE with {k} noisy"] = masked_mae(disturbed[..., SHORT - 1], truth)
    return {key: error.item() for key, error in errors.items()}


def over_seeds(scores: Sequence[dict[str, float]]) -> dict[str, dict[str, float]]:
    return {key: spread([seed[key] for seed in scores]) for key in scores[0]}


def draw_noise(results: dict, anchor: dict[str, float], counts: list[int]) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    keys = [f"MAE with {k} noisy" for k in counts]
    for axes, (name, result) in zip(figure.subplots(1, 2, sharey=True), results.items(), strict=True):
        for loss, scores in result.items():
            mean, std = ([scores["test"][key][part] for key in keys] for part in ("mean", "std"))
            axes.errorbar(counts, mean, std, label=loss, marker=".", capsize=3)
        axes.plot(counts, [anchor[key] for key in keys], ":", color="grey", label=ANCHOR)
        axes.set(title=name, xlabel="noisy sensors", ylabel="MAE at 15 minutes (mph)")
        axes.label_outer()
    axes.legend()
    return figure


def draw_day(problem: Forecasting, models: dict[str, nn.Module]) -> Figure:
    """The last test day at the sensor that varied most in training, and each basis function's share."""
    roads = problem.roads
    sensor = roads.train.future[:, :, 0].std(0).argmax()
    history = roads.test.history[-STEPS_A_DAY:]
    hours = 24 * (history[-1, -1, 0, 1].item() + (SHORT + torch.arange(1 - len(history), 1)) / STEPS_A_DAY)
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    columns = figure.subplots(2, 2, sharex=True, sharey="row").T
    for (top, bottom), (loss, model) in zip(columns, models.items(), strict=True):
        top.plot(hours, roads.test.future[-STEPS_A_DAY:, sensor, SHORT - 1].cpu(), "grey", label="measured")
        top.plot(hours, problem.predict(model, history, SHORT)[:, sensor, -1].cpu(), label="15 minutes ahead")
        top.set(title=loss, ylabel="speed (mph)")
        basis = head_inputs(model, lambda chunk, model=model: problem.forecast(model, chunk, SHORT), history)
        shares = basis[:, sensor] * problem.head_weights(model, SHORT) * roads.std
        bottom.plot(hours, shares.cpu(), linewidth=0.5, antialiased=False)
        bottom.set(xlabel="hour", ylabel="weighted basis functions (mph)")
        top.label_outer()
        bottom.label_outer()
    top.legend()
    return figure
