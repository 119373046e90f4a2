"""What the contract suite must know about a loss.

To put a loss under contract, add a file to ``cases/`` with a list ``CASES``. Run it alone with
``pytest tests/losses/contract -k NAME``.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import pytest
import torch
from torch import Generator, Tensor, nn

Batch = dict[str, Tensor]


@dataclass(frozen=True, kw_only=True)
class Case:
    """One loss with one choice of settings.

    Attributes:
        batch: ``(rows, generator) -> {argument: tensor}``, floats in float64, rows on axis 0. Draw from the
            generator alone. Labels go under ``"target"``.
        gradients: the arguments that take a gradient. These are also the ones cast to half precision.
        shared: the arguments that have no axis of rows, such as a layer's weight.
        oracle: ``(**batch) -> loss``, slow and literal, differentiable in float64. It gives one unweighted
            value a row if ``options`` has ``"reduction"``, and a scalar otherwise.
        module: ``(**options) -> Module``, a fresh one. It also gets ``distributed=False`` unless ``ranks``
            is ``"local"``. A loss that watches a layer is wrapped in a Module with that layer.
        call: ``(module, batch) -> loss``. A wrapper can take its weight by ``torch.func.functional_call``.
        function: the pure form, ``(**batch, **constants) -> loss``, equal to the Module's; None if none.
        constants: further tensors (or tuples of them) for ``function``, which the suite moves and stacks.

        stateful: if so, ``oracle`` and ``function`` are ``(state, **batch) -> (loss, state)``. The oracle's
            state is its own affair, and None at first. The Module's is its ``state_dict``.
        initial_state: ``() -> state`` for ``function``: a tensor, or a tuple of them.
        state_grows: the data decide the size of some of the state, which is therefore not in buffers.
        steps: how many calls it takes for the state to change the loss.

        options: which of ``"reduction"``, ``"weight"`` and ``"ignore_index"`` the Module takes.
        classes: the target's values, in the order of ``weight``.
        terms: ``(batch) -> (rows,)``, what each row adds to the divisor of ``"mean"``, if not 1.
        mistakes: ``{what the ValueError must match: batch -> faulty batch}``, for the Module.
        module_reads_values: the Module, unlike its function, may look at values on the host.

        padded: ``(batch, kept) -> batch``, with the rows that are not ``kept`` marked as padding in the way
            that the manual shows. By default their target is -100 if ``options`` has ``"ignore_index"``, and
            otherwise they are False in a further argument ``"mask"``.

        ranks: what a training call does under ``torch.distributed``. ``"local"``: nothing. ``"state"``: the
            state is that of one process on the joined batch. ``"joined"``: so are the loss, and the
            gradient once it is averaged over the ranks, as DistributedDataParallel does.
        rows: rows in a batch. The first rank gets ``first_rank_rows`` of them, from the top.
    """

    name: str
    batch: Callable[[int, Generator], Batch]
    gradients: Sequence[str] = ("input",)
    shared: Sequence[str] = ()
    oracle: Callable[..., Any]
    module: Callable[..., nn.Module]
    call: Callable[[nn.Module, Batch], Tensor] = lambda module, batch: module(*batch.values())
    function: Callable[..., Any] | None
    constants: Mapping[str, Any] = field(default_factory=dict)

    stateful: bool = False
    initial_state: Callable[[], Any] = tuple
    state_grows: bool = False
    steps: int = 1

    options: Sequence[str] = ()
    classes: Sequence[float] = ()
    terms: Callable[[Batch], Tensor] | None = None
    mistakes: Mapping[str, Callable[[Batch], Batch]]
    module_reads_values: bool = False

    padded: Callable[[Batch, Tensor], Batch] | None = None

    ranks: Literal["local", "state", "joined"] = "local"
    rows: int = 14
    first_rank_rows: int = 4


PER_ROW = ("reduction", "weight", "ignore_index")


def changing(name: str, change: Callable[[Tensor], Tensor]) -> Callable[[Batch], Batch]:
    """A mistake in one argument."""
    return lambda batch: {**batch, name: change(batch[name])}


def setting_first(name: str, value: float) -> Callable[[Batch], Batch]:
    """A mistake in one argument's first row."""
    return changing(name, lambda tensor: tensor.slice_scatter(tensor[:1] * 0 + value, end=1))


def draw_probabilities(rows: int, classes: int, generator: Generator) -> Tensor:
    """Rows that range from one-hot to spread over all classes."""
    counts = torch.rand(rows, classes, generator=generator, dtype=torch.float64)
    counts *= counts >= torch.rand(rows, 1, generator=generator).minimum(counts.amax(1, keepdim=True))
    return counts / counts.sum(1, keepdim=True)


def expectation(
    loss_of: Callable[[Tensor, Tensor], Tensor], classes: Sequence[float]
) -> Callable[..., Tensor]:
    """The oracle for probabilities, from that for one label a row."""
    return lambda input, target: sum(
        chances * loss_of(input, torch.full((len(input),), label))
        for label, chances in zip(classes, target.T, strict=True)
    )


WITH_PROBABILITIES: dict[str, Any] = {
    "options": ("reduction",),
    "padded": lambda batch, kept: {**batch, "target": batch["target"] * kept[:, None]},
    "mistakes": {
        "target must not be negative.*Got -1": setting_first("target", -1),
        "target must not be negative or NaN.*Got nan": setting_first("target", torch.nan),
        "target must sum to 1": changing("target", lambda target: 2 * target),
        "target must have shape.*as probabilities": changing(
            "target", lambda t: nn.functional.pad(t, (0, 1))
        ),
    },
}


def all_cases() -> list[Case]:
    files = sorted((Path(__file__).parent / "cases").glob("[a-z]*.py"))
    return [
        case for file in files for case in import_module(f"tests.losses.contract.cases.{file.stem}").CASES
    ]


def for_each_case(applies: Callable[[Case], object] = lambda case: True) -> pytest.MarkDecorator:
    """Run a test on every case that it applies to."""
    return pytest.mark.parametrize("case", list(filter(applies, all_cases())), ids=lambda case: case.name)
