"""CB1, CB2 and CB3."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from losswright.losses.classification_based import Space, cb1_loss, cb2_loss, cb3_loss, label_confidence
from losswright.recipes.base import (
    Batch,
    Caption,
    Columns,
    Problem,
    Recipe,
    Setting,
    State,
    TrainedNetwork,
    Usage,
)

_DOUBTED_ROWS = 100


class _ClassificationBased(Recipe):
    tasks = ("classification",)
    space: Space = "logits"

    def _usage(self, module: str, *arguments: str, index: str = "") -> Usage:
        space = [f'space="{self.space}"'] * (self.space != "logits")
        return Usage(
            f"criterion(outputs, y[rows]{index})",
            imports=f"from losswright import {module}",
            before_model=f"criterion = {module}({', '.join([*arguments, *space])})",
        )


class CB1(_ClassificationBased):
    name = "cb1"
    summary = "Classification-based error: the true class need only lead by a fixed margin."

    def loss(self, batch: Batch, state: State) -> Tensor:
        return cb1_loss(batch.outputs, batch.target, state.get("margin"), space=self.space, reduction="none")

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return self._usage("CB1Loss", *[f"margin={setting.get('margin')}"] * ("margin" in setting))


class CB2(_ClassificationBased):
    name = "cb2"
    summary = "Classification-based error with a margin that grows during training."
    # Early stopping seldom lets a network reach its last epoch, so the ramp does not wait for that.
    ramp_epochs = 30

    def start(self, problem: Problem, target: Tensor) -> State:
        return {"step": torch.tensor(0), "total_steps": torch.tensor(self._total_steps(problem))}

    def loss(self, batch: Batch, state: State) -> Tensor:
        loss, state["step"] = cb2_loss(
            batch.outputs,
            batch.target,
            state["step"],
            state["total_steps"],
            space=self.space,
            reduction="none",
        )
        return loss

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return self._usage("CB2Loss", f"total_steps={self._total_steps(problem)}")

    def _total_steps(self, problem: Problem) -> int:
        return min(self.ramp_epochs, problem.epochs) * problem.steps


class CB3(_ClassificationBased):
    name = "cb3"
    summary = "Classification-based error with a learned margin for each row. It also lists doubtful labels."
    columns = ("target", "rows")
    training_only = ("leads",)
    captions = {  # noqa: RUF012
        "doubted_rows": Caption(
            "Labels worth a second look",
            "The networks trained on these rows, yet still preferred another class; the lower the confidence, "
            "the more so. A row may be mislabelled, or only hard. Rows count from 1, without the header.",
            if_empty="None: on average, the networks agreed with every label that they trained on.",
        )
    }

    def start(self, problem: Problem, target: Tensor) -> State:
        return {"leads": torch.zeros(problem.rows, len(problem.levels))}

    def loss(self, batch: Batch, state: State) -> Tensor:
        return cb3_loss(
            batch.outputs,
            batch.target,
            batch.rows,
            state["leads"],
            space=self.space,
            inplace=True,
            reduction="none",
        )[0]

    def diagnostics(self, runs: Sequence[TrainedNetwork], sources: np.ndarray | None) -> dict[str, Columns]:
        """The rows whose own label trails a rival, on average over the networks that trained on them."""
        rows = np.concatenate([run.train for run in runs])
        seen = np.concatenate([label_confidence(run.state["leads"]).numpy()[run.train] for run in runs])
        confidence = np.bincount(rows, seen) / np.maximum(np.bincount(rows), 1)
        doubted = np.argsort(confidence, kind="stable")[: min(_DOUBTED_ROWS, (confidence < 0).sum())]
        return {"doubted_rows": {"row": doubted, "confidence": confidence[doubted]}}

    def usage(self, problem: Problem, setting: Setting) -> Usage:
        return self._usage("CB3Loss", "len(x)", f"num_classes={len(problem.levels)}", index=", rows")
