"""Two real ranks with unequal batches reach what one process does."""

import pytest
import torch

from tests.losses.contract.case import for_each_case
from tests.losses.contract.ranks import WORLD, part_of, run_alone, run_rank
from tests.losses.contract.runs import assert_close, assert_same, batches, run_module, run_oracle, state_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torch.multiprocessing.spawn(run_rank, (folder,), nprocs=WORLD)
    return folder


@pytest.fixture
def ranks(folder, case):
    outcomes = [torch.load(folder / f"{case.name}.{rank}") for rank in range(WORLD)]
    failures = [outcome for outcome in outcomes if isinstance(outcome, str)]
    assert not failures, "\n".join(failures)
    return outcomes


@for_each_case(lambda case: case.ranks == "joined")
def test_ranks_reach_the_loss_and_gradient_of_the_joined_batch(case, ranks):
    for step, expected in enumerate(run_oracle(case, batches(case))):
        results = [rank["results"][step] for rank in ranks]
        assert_close([result["loss"] for result in results], [expected["loss"]] * WORLD)
        for name in case.gradients:
            parts = [result[name] for result in results]
            assert_close((sum(parts) if name in case.shared else torch.cat(parts)) / WORLD, expected[name])


@for_each_case(lambda case: case.ranks == "state")
def test_ranks_reach_the_state_of_the_joined_batch(case, ranks):
    module = case.module().double()
    run_module(case, module, batches(case))
    assert_close(ranks[0]["state"], state_of(module))
    assert_same(ranks[0]["state"], ranks[1]["state"])


@for_each_case(lambda case: case.ranks == "local")
def test_losses_with_a_value_a_row_stay_local(case, ranks):
    for rank, outcome in enumerate(ranks):
        assert_close(outcome["results"], run_oracle(case, part_of(case, rank)))


@for_each_case(lambda case: case.ranks != "local")
def test_one_rank_can_validate_or_train_without_the_other(case, ranks):
    assert_close(ranks[1]["alone"], run_alone(case, part_of(case, 1)))


@for_each_case()
def test_ranks_are_right_inside_a_checkpoint_or_refuse_it(case, ranks):
    for outcome in ranks:
        assert_same(outcome["checkpointed"], [outcome["results"], outcome["state"]])
        assert ("use_reentrant=False" in outcome["reentrant"]) == (case.stateful or case.ranks != "local")
