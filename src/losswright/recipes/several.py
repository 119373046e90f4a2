"""Any recipe on several targets: each target gets outputs and a state of its own, on one shared network."""

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from textwrap import indent

import numpy as np
import torch
from torch import Tensor

from losswright.errors import InputError
from losswright.options import TrainingOptions
from losswright.recipes.base import (
    Batch,
    Columns,
    Loss,
    Problem,
    Recipe,
    Setting,
    State,
    TrainedNetwork,
    Usage,
)
from losswright.recipes.plasticity import LAP
from losswright.tables.targets import Several, Target
from losswright.tables.targets.blocks import Block, shared
from losswright.tables.targets.several import COLUMNS

_HEAD = '''\
def {name}(labels):
    """One target's number of outputs, its loss and its predictions."""
    known, y = ~labels.isnan(), labels.nan_to_num(labels.nanmedian()){cast}
{setup}
    def loss(outputs, rows):
        outputs, rows = outputs[known[rows]], rows[known[rows]]
        return {loss} if len(rows) else outputs.sum()

    def predict(outputs):
        return {predict}

    return {width}, loss, predict

'''


class EachTarget(Recipe):
    """The mean of the targets' losses. A row adds nothing for a target whose label it lacks."""

    def __init__(self, recipe: Recipe, target: Several) -> None:
        self.recipe, self.target = recipe, target
        self.name, self.summary, self.tasks = recipe.name, recipe.summary, recipe.tasks
        self.columns, self.captions = tuple(dict.fromkeys(["target", *recipe.columns])), recipe.captions
        self.training_only = tuple(
            block.key(name) for block in target.blocks for name in recipe.training_only
        )

    @property
    def identity(self) -> str | None:
        return self.recipe.identity

    @property
    def saved(self) -> Recipe:
        return self.recipe

    def candidates(self, options: TrainingOptions) -> list[Setting]:
        return self.recipe.candidates(options)

    def width(self, problem: Problem) -> int:
        return sum(self._widths(problem))

    def start(self, problem: Problem, target: Tensor) -> State:
        state, parts = State(), self.target.each(target.numpy())
        places = torch.arange(self.width(problem)).split(self._widths(problem))
        for block, place in zip(self.target.blocks, places, strict=True):
            own = [
                self.recipe.start(replace(problem, target=t), torch.from_numpy(y))
                for t, _, y in parts[block.targets]
            ]
            state |= block.stacked(own) | {block.key(COLUMNS): place.view(block.size, -1)}
        return state

    def loss(self, batch: Batch, state: State) -> Loss:
        widths = self._widths(batch.problem)
        blocks = zip(
            self.target.blocks, batch.outputs.T.split(widths), batch.weight.split(widths), strict=True
        )
        rows, penalties = zip(*(self._block_loss(batch, state, *own) for own in blocks), strict=True)
        count = len(self.target.parts)
        return Loss(torch.stack(rows).sum(0) / count, torch.stack(penalties).sum() / count)

    def own_loss(self, batch: Batch, state: State, known: Tensor) -> Tensor | Loss:
        """One target's loss. Where its label is not ``known``, the batch holds 0, and the result is ignored."""
        return self.recipe.loss(batch, state)

    def logits(self, outputs: Tensor, state: State) -> Tensor:
        return self.recipe.logits(outputs, state)

    def value(self, outputs: Tensor, state: State, median: bool) -> Tensor:
        return self.recipe.value(outputs, state, median)

    def diagnostics(self, runs: Sequence[TrainedNetwork], sources: np.ndarray | None) -> dict[str, Columns]:
        """The recipe's tables of sources, with a row for each target and source."""
        found: dict[str, list[Columns]] = {}
        for block in self.target.blocks:
            for n, place in enumerate(range(block.targets.start, block.targets.stop)):
                own = [
                    TrainedNetwork(
                        shared(state) | {name: tensor[n] for name, tensor in block.own(state).items()},
                        None if watched is None else watched[:, place],
                        train,
                    )
                    for state, watched, train in runs
                ]
                for name, table in self.recipe.diagnostics(own, sources).items():
                    if "source" in table and not {"epoch", "row"} & {*table}:
                        target = np.full(len(table["source"]), self.target.parts[place].name)
                        found.setdefault(name, []).append({"target": target, **table})
        return {
            name: {column: np.concatenate([table[column] for table in tables]) for column in tables[0]}
            for name, tables in found.items()
        }

    def watch(self, state: State) -> Tensor:
        if type(self.recipe).watch is Recipe.watch:
            return next(iter(state.values())).new_zeros(len(self.target.parts), 0, dtype=torch.float32)
        watch = torch.vmap(lambda own: self.recipe.watch(shared(state) | own))
        return torch.cat([watch(block.own(state)) for block in self.target.blocks])  # type: ignore[misc]

    def usage(self, problem: Problem, setting: Setting) -> Usage | None:
        heads, calls, imports = dict[str, str](), [], ""
        for block in self.target.blocks:
            own = self.own_usage(replace(problem, target=block.kind), setting)
            if own is None or own.after_model:
                return None
            parameters = "criteria" * bool(own.parameters)
            setup = own.before_model + f"\ncriteria.append({own.parameters})" * bool(parameters)
            source = _HEAD.format(
                name="head",
                cast=".long()" * bool(block.kind.labels),
                setup=indent(setup + "\n", "    ") if setup else "",
                loss=own.loss,
                predict=(own.predict or block.kind.example.predict).replace("model(x)", "outputs"),
                width=own.width or block.kind.outputs,
            )
            name, imports = heads.setdefault(source, f"head_{len(heads) + 1}"), own.imports
            calls.append(f"*map({name}, y.T[{block.targets.start}:{block.targets.stop}])")
        functions = "\n".join(source.replace("head", name, 1) for source, name in heads.items())
        every = "*map(head_1, y.T)" if len(heads) == 1 else f"*[{', '.join(calls)}]"
        return Usage(
            "sum(loss(own, rows) for loss, own in zip(losses, outputs.split(widths, 1))) / len(losses)",
            imports=imports,
            parameters=parameters,
            before_model="criteria = nn.ModuleList()\n" * bool(parameters)
            + f"\n{functions}\nwidths, losses, decoders = zip({every})",
            width="sum(widths)",
            predict="torch.stack([decode(own) for decode, own in zip(decoders, model(x).split(widths, 1))], 1)",
        )

    def own_usage(self, problem: Problem, setting: Setting) -> Usage | None:
        return self.recipe.usage(problem, setting)

    def _widths(self, problem: Problem) -> list[int]:
        """The outputs of each block."""
        return [
            block.size * self.recipe.width(replace(problem, target=block.kind))
            for block in self.target.blocks
        ]

    def _block_loss(
        self, batch: Batch, state: State, block: Block, outputs: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The sums over the block's targets of each row's loss, and of the penalty."""
        problem, labels = replace(batch.problem, target=block.kind), batch.target.T[block.targets]

        def of_one(outputs: Tensor, weight: Tensor, y: Tensor, known: Tensor, own: State) -> tuple:
            before = shared(state) | own
            after = dict(before)
            loss = self.own_loss(
                replace(batch, outputs=outputs.T, weight=weight, target=y, problem=problem), after, known
            )
            rows, penalty, weights = Loss(*loss) if isinstance(loss, tuple) else Loss(loss)
            if rows.numel() != len(known):
                raise InputError("With several targets, a recipe must return one loss a row, not their mean.")
            rows = rows.flatten() if weights is None else rows.flatten() * weights
            changed = {name: tensor for name, tensor in after.items() if tensor is not before.get(name)}
            return rows.where(known, 0), rows.new_zeros(()) if penalty is None else penalty, changed

        outputs, weight = (tensor.unflatten(0, (block.size, -1)) for tensor in (outputs, weight))
        rows, penalties, changed = torch.vmap(of_one, randomness="different")(
            outputs, weight, block.typed(labels), ~labels.isnan(), block.own(state)
        )
        state.update({block.key(name): tensor for name, tensor in changed.items()})
        return rows.sum(0), penalties.sum()


class _EachLAP(EachTarget):
    def own_loss(self, batch: Batch, state: State, known: Tensor) -> Tensor | Loss:
        # LAP leaves out a row whose outputs are NaN, so no source is judged by a label that it never gave.
        return self.recipe.loss(replace(batch, outputs=batch.outputs.where(known[:, None], torch.nan)), state)


@singledispatch
def on_several(recipe: Recipe, target: Several) -> Recipe:
    """A recipe that does more with several targets than serve each of them registers that here."""
    return EachTarget(recipe, target)


on_several.register(LAP, _EachLAP)


def serving(recipe: Recipe, target: Target) -> Recipe:
    """The recipe as it trains on this target."""
    return on_several(recipe, target) if isinstance(target, Several) else recipe
