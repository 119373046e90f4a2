"""Every loss gives its oracle's value and gradient, in every precision and with torch's options."""

from dataclasses import replace

import pytest
import torch

from tests.losses.contract.case import for_each_case
from tests.losses.contract.runs import (
    assert_close,
    assert_same,
    batches,
    run_function,
    run_module,
    run_oracle,
    some_rows,
    state_of,
    terms,
)

HALVES = [torch.bfloat16, torch.float16]
each_dtype = pytest.mark.parametrize("dtype", [torch.float64, torch.float32, *HALVES], ids=str)


def assert_right(case, results, data, dtype):
    wide = torch.promote_types(dtype, torch.float32)
    for result, expected in zip(results, run_oracle(case, data), strict=True):
        assert result["loss"].dtype == wide
        assert_close(result["loss"], expected["loss"], wide)
        assert_close(result, expected, dtype)


@for_each_case()
def test_case_has_a_gradient_to_check(case):
    last = run_oracle(case, batches(case))[-1]
    assert all(tensor.abs().max() > 1e-6 for tensor in last.values())


@for_each_case()
@each_dtype
def test_module_matches_oracle(case, dtype):
    data, module = batches(case, dtype), case.module()
    results = run_module(case, module.double() if dtype == torch.float64 else module, data)
    assert_right(case, results, data, dtype)


@for_each_case(lambda case: case.function)
@each_dtype
def test_function_matches_oracle(case, dtype):
    data = batches(case, dtype)
    assert_right(case, run_function(case, data), data, dtype)


@for_each_case()
@pytest.mark.parametrize("half", HALVES, ids=str)
def test_autocast_costs_no_precision(case, half):
    def under_autocast(module, batch):
        with torch.autocast("cpu", half):
            return case.call(module, batch)

    data = batches(case, torch.float32)
    results = run_module(replace(case, call=under_autocast), case.module(), data)
    assert_right(case, results, data, torch.float32)


@for_each_case()
@pytest.mark.parametrize("half", HALVES, ids=str)
def test_buffers_keep_their_precision_in_a_half_module(case, half):
    data, halved, plain = batches(case, torch.float32), case.module().to(half), case.module()
    assert_same(run_module(case, halved, data), run_module(case, plain, data))
    assert_same(dict(halved.to(half).named_buffers()), dict(plain.named_buffers()))


@for_each_case()
def test_arguments_are_left_alone(case):
    data, module = batches(case), case.module()
    for batch in data:
        case.call(module, batch)
    assert_same(data, batches(case))


@for_each_case(lambda case: "reduction" in case.options)
@pytest.mark.parametrize("reduction", ["sum", "none"])
def test_reductions(case, reduction):
    data = batches(case)
    results = run_module(case, case.module(reduction=reduction).double(), data)
    assert_close(results, run_oracle(case, data, reduction))


@for_each_case(lambda case: "reduction" in case.options)
def test_one_row_keeps_its_axis_and_no_rows_give_zero(case):
    batch = batches(case)[0]
    one, none = some_rows(case, batch, slice(1)), some_rows(case, batch, slice(0))
    results = run_module(case, case.module(reduction="none").double(), [one])
    assert_close(results, run_oracle(case, [one], "none"))
    assert run_module(case, case.module(), [none])[0]["loss"] == 0


@for_each_case(lambda case: "weight" in case.options)
def test_class_weights_scale_rows_and_the_means_divisor(case):
    batch, weight = batches(case)[0], torch.linspace(0, 3, len(case.classes), dtype=torch.float64)
    shares = (batch["target"].unsqueeze(-1) == torch.tensor(case.classes)).double() @ weight
    rows = run_oracle(case, [batch], "none")[0]["loss"] * shares
    for reduction, expected in ("none", rows), ("mean", rows.sum() / (shares * terms(case, batch)).sum()):
        assert_close(case.call(case.module(weight=weight, reduction=reduction).double(), batch), expected)


@for_each_case(lambda case: "ignore_index" in case.options)
def test_ignored_rows_count_for_nothing(case):
    data, kept = batches(case), torch.arange(case.rows) % 3 > 0
    for batch in data:
        batch["target"][~kept] = -7
    ignoring, plain = case.module(ignore_index=-7).double(), case.module().double()
    expected = run_module(case, plain, [some_rows(case, batch, kept) for batch in data])
    for result, wanted in zip(run_module(case, ignoring, data), expected, strict=True):
        assert_close(result.pop("loss"), wanted.pop("loss"))
        assert_close(some_rows(case, result, kept), wanted)
        assert not any(result[name][~kept].any() for name in result if name not in case.shared)
    assert_close(state_of(ignoring), state_of(plain))


@for_each_case(lambda case: "ignore_index" in case.options)
def test_a_batch_of_ignored_rows_gives_zero(case):
    batch = batches(case)[0]
    batch["target"][:] = -7
    result = run_module(case, case.module(ignore_index=-7), [batch])[0]
    assert not any(tensor.any() for tensor in result.values())


@for_each_case()
def test_mistakes_are_named_and_leave_the_state_alone(case):
    assert case.mistakes
    data, module = batches(case), case.module()
    run_module(case, module, data)
    before = state_of(module)
    for message, mistake in case.mistakes.items():
        with pytest.raises(ValueError, match=message):
            case.call(module, mistake(data[0]))
        assert_same(state_of(module), before)


@for_each_case()
def test_one_row_is_not_broadcast_over_many(case):
    batch = batches(case)[0]
    for name in batch.keys() - set(case.shared):
        with pytest.raises(ValueError, match=r"\d"):
            case.call(case.module(), {**batch, name: batch[name][:1]})


@for_each_case(lambda case: case.options)
def test_bad_options_are_named(case):
    bad = {"reduction": "average", "weight": torch.ones(len(case.classes) + 1)}
    for name in bad.keys() & set(case.options):
        with pytest.raises(ValueError, match=name):
            case.call(case.module(**{name: bad[name]}), batches(case)[0])
