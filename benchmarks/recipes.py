"""What a training step costs with each recipe, as a multiple of the task's baseline, at the default network."""

import statistics

import numpy as np
import torch

from benchmarks.harness import publish, race
from losswright.engine import Member, Schedule, Tensors, stack_size
from losswright.engine.machine import without_denormals
from losswright.engine.stack import Stack
from losswright.networks import MLP, Dense
from losswright.options import TASKS
from losswright.recipes import Problem, choose_recipes
from losswright.tables.targets import KINDS

ROWS, INPUTS, SOURCES, BATCH, STEPS = 1000, 10, 20, 32, 20
LEVELS = {"classification": (0.0, 1.0, 2.0), "ordinal": tuple(map(float, range(8))), "regression": ()}


def stack_of(recipe, task):
    """As many members as a study would stack."""
    levels = LEVELS[task]
    problem = Problem(KINDS[task]("y", labels=levels, values=levels), ROWS, (False,) * SOURCES, 100, STEPS)
    target = torch.randint(len(levels), (ROWS,)) if levels else torch.randn(ROWS)
    columns = {"target": target, "rows": torch.arange(ROWS), "sources": torch.arange(ROWS) % SOURCES}
    network = MLP(INPUTS, (Dense(128, "relu"),), recipe.width(problem))
    setting = dict(recipe.settings[0])
    decay = setting.pop("weight_decay", 0)
    state = recipe.start(problem, target) | {name: torch.tensor(value) for name, value in setting.items()}
    rows = np.arange(ROWS)
    members = [Member(rows, rows, n, n, 1e-3, decay, state) for n in range(stack_size(network, BATCH, "cpu"))]
    table = Tensors(torch.randn(ROWS, INPUTS), {name: columns[name] for name in recipe.columns}, problem)
    return Stack(network, recipe, table, members, Schedule(1, STEPS, BATCH))


def main():
    rows = []
    for task in TASKS:
        stacks = {
            recipe.name: stack_of(recipe, task) for recipe in choose_recipes((), task, has_sources=True)
        }
        with without_denormals():
            times = race({name: stack.run_epoch for name, stack in stacks.items()}, seconds=1.5)
        each = {name: np.array(times[name]) / STEPS / len(stacks[name].ids) for name in stacks}
        for name, seconds in each.items():
            multiples = seconds / next(iter(each.values()))
            cost = f"{statistics.median(multiples):.2f}x ({min(multiples):.2f}-{max(multiples):.2f})"
            step = f"{1e6 * statistics.median(seconds):.1f}"
            rows.append({"task": task, "recipe": name, "µs a member and step": step, "of the baseline": cost})
    publish("recipes", rows)


if __name__ == "__main__":
    main()
