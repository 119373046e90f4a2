"""Loss Adapted Plasticity's safe rule on top of the task's baseline."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from losswright.losses.plasticity import (
    LAPState,
    class_surprise,
    lap_state,
    lap_step,
    lap_weights,
    value_surprise,
)
from losswright.options import TASKS
from losswright.recipes.base import (
    Batch,
    Caption,
    Columns,
    Loss,
    Problem,
    Recipe,
    Setting,
    State,
    TrainedNetwork,
    Usage,
)

# A source with fewer is not called judged, however often the networks have seen them.
_ROWS_TO_JUDGE = 25


class LAP(Recipe):
    name = "lap"
    summary = "The baseline, with less and less weight on sources whose labels contradict the others'."
    tasks = TASKS
    columns = ("target", "sources")
    training_only = (*LAPState._fields, "trusted")
    # A brisker pace than LAPLoss's own, since a network on a table may peak within a few hundred steps.
    settings = ({"discrete_amount": 0.02},)
    history_length, warmup_iters = 20, 20
    captions = {  # noqa: RUF012
        "sources": Caption(
            "Sources, the least reliable first",
            "A source's weight starts at 1, and falls while its labels contradict the others'. Where it is not "
            "judged, there was too little evidence to hold the weight against the source.",
            lowest_first="weight",
        ),
        "source_weights": Caption("The sources' weights over training", lines=("source", "weight")),
    }

    def start(self, problem: Problem, target: Tensor) -> State:
        state = lap_state(len(problem.trusted), len(problem.levels) or 1)
        return state._asdict() | {"trusted": torch.tensor(problem.trusted)}

    def loss(self, batch: Batch, state: State) -> Loss:
        if batch.problem.levels:
            evidence = class_surprise(batch.outputs, batch.target)
        else:
            evidence = value_surprise(batch.outputs[:, 0], batch.target)
        weights, moved = lap_step(
            _stored(state),
            evidence,
            batch.sources,
            trusted=state["trusted"],
            history_length=self.history_length,
            warmup_iters=self.warmup_iters,
            discrete_amount=state["discrete_amount"],
        )
        state.update(moved._asdict())
        return Loss(batch.baseline_loss(), weights=weights)

    def watch(self, state: State) -> Tensor:
        return lap_weights(_stored(state))

    def diagnostics(self, runs: Sequence[TrainedNetwork], sources: np.ndarray | None) -> dict[str, Columns]:
        """Each source's weight after each epoch and at the end, averaged over the networks that saw it."""
        assert sources is not None
        histories = [run.watched.numpy() for run in runs if run.watched is not None]
        epochs, count = max(map(len, histories)), histories[0].shape[1]
        held = np.stack([history[np.minimum(np.arange(epochs), len(history) - 1)] for history in histories])
        saw = np.stack([np.bincount(sources[run.train], minlength=count) > 0 for run in runs])
        weights = 1 - ((1 - held) * saw[:, None]).sum(0) / np.maximum(saw.sum(0), 1)
        rows = np.bincount(sources, minlength=count)
        compared = np.any([run.state["judged"].numpy() for run in runs], axis=0) | (weights[-1] < 1)
        epoch, source = np.indices(weights.shape).reshape(2, -1)
        return {
            "sources": {
                "source": np.arange(count),
                "rows": rows,
                "weight": weights[-1],
                "judged": compared & (rows >= _ROWS_TO_JUDGE),
            },
            "source_weights": {"source": source, "epoch": epoch + 1, "weight": weights.ravel()},
        }

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        base, outputs = ("CrossEntropyLoss", "outputs") if problem.levels else ("MSELoss", "outputs[:, 0]")
        trusted = [source for source, is_trusted in enumerate(problem.trusted) if is_trusted]
        pace = f"history_length={self.history_length}, warmup_iters={self.warmup_iters}"
        pace += f", discrete_amount={setting['discrete_amount']}" + f", trusted={trusted}" * bool(trusted)
        return Usage(
            f"criterion({outputs}, y[rows], sources[rows])",
            imports="from losswright import LAPLoss",
            before_model=f"sources = torch.randint({len(problem.trusted)}, (len(x),))  # who gave each label\n"
            f'criterion = LAPLoss(\n    nn.{base}(reduction="none"),\n    {pace},\n)',
        )


def _stored(state: State) -> LAPState:
    return LAPState(*(state[name] for name in LAPState._fields))
