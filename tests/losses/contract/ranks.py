"""Two gloo ranks on the loopback interface, each with an unequal part of every case's batches."""

import traceback
from dataclasses import replace
from datetime import timedelta
from functools import partial

import torch
import torch.distributed as dist

from tests.losses.contract.case import all_cases
from tests.losses.contract.runs import batches, checkpointed, run_module, some_rows, state_of

WORLD = 2


def rows_of(case, rank):
    return [slice(case.first_rank_rows), slice(case.first_rank_rows, None)][rank]


def part_of(case, rank):
    return [some_rows(case, batch, rows_of(case, rank)) for batch in batches(case)]


def run_alone(case, data):
    """Every kind of call that must not involve another rank."""
    options = {} if case.ranks == "local" else {"distributed": False}
    local, evaluated = case.module(**options).double(), case.module().double()
    with torch.no_grad():
        without_gradient = case.call(evaluated, data[0])
    return {
        "local": run_module(case, local, data),
        "state": state_of(local),
        "no_grad": without_gradient,
        "eval": run_module(case, evaluated.eval(), data[:1]),
    }


def run_together(case, rank):
    module = case.module().double()
    results = run_module(case, module, part_of(case, rank))
    # The second rank has the larger part, which is more likely to be enough for a loss of its own.
    alone = run_alone(case, part_of(case, rank)) if rank == 1 else None
    return {"results": results, "state": state_of(module), "alone": alone, **run_checkpointed(case, rank)}


def run_checkpointed(case, rank):
    module, data = case.module().double(), part_of(case, rank)
    inside = replace(case, call=lambda module, batch: checkpointed(partial(case.call, module), False)(batch))
    outcome = {"checkpointed": [run_module(inside, module, data), state_of(module)], "reentrant": ""}
    whole = batches(case)[0]  # a reentrant forward pass is local, and a rank's part may be too small for it
    for name in case.gradients:
        whole[name].requires_grad_()
    try:
        checkpointed(partial(case.call, module), True)(whole).backward()
    except RuntimeError as error:
        outcome["reentrant"] = str(error)
    return outcome


def run_rank(rank, folder):
    torch.set_num_threads(1)
    for case in all_cases():
        # A group for each case, so that a rank that fails cannot leave the next case out of step.
        store = (folder / f"{case.name}.store").as_uri()
        dist.init_process_group("gloo", store, timedelta(minutes=2), WORLD, rank)
        dist.barrier()  # or a quick case would hang up while the other rank is still connecting
        try:
            outcome = run_together(case, rank)
        except Exception:
            outcome = traceback.format_exc()
        torch.save(outcome, folder / f"{case.name}.{rank}")
        dist.destroy_process_group()
