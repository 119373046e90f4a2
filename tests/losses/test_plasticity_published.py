"""The published rule gives its authors' numbers, and goes on where their package fails."""

import loss_adapted_plasticity as package
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load, save
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

from losswright import LossAdaptedPlasticity
from tests.losses.plasticity_oracles import PublishedRule

BRISK = {"history_length": 3, "warmup_iters": 2, "discrete_amount": 0.1}


def stream(calls, ids=(0, 1, 2, 3), rows=24, seed=0):
    """Batches in which the last id has the higher losses."""
    generator = torch.Generator().manual_seed(seed)
    for _ in range(calls):
        picks = torch.randint(len(ids), (rows,), generator=generator)
        yield torch.rand(rows, generator=generator) + (picks == len(ids) - 1), torch.tensor(ids)[picks]


def trained(calls=12, **options):
    weighting = LossAdaptedPlasticity(**BRISK, **options)
    for batch in stream(calls):
        weighting(*batch)
    return weighting


def column(weighting, name):
    return {row["source"]: row[name] for row in weighting.report()}


def test_worked_example():
    weighting = LossAdaptedPlasticity(history_length=2, warmup_iters=2, discrete_amount=0.5)
    calls = torch.tensor([[1.0, 2, 4], [2, 1, 5], [1, 2, 6], [2, 1, 5], [1, 2, 1], [2, 1, 1], [1, 2, 1]])
    weights = torch.stack([weighting(losses, torch.arange(3)) / losses for losses in calls])
    assert (weights[:, :2] == 1).all()
    expected = [1, 1, 0.786448, 0.419974, 0.180707, 0.419974, 0.786448]
    assert weights[:, 2].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "calls", "ids", "rows"),
    [
        ((), 220, (0, 1, 2, 3), 16),
        ((5, 7, 2, 0.03, 0.3), 150, (40, -3, 2**40, 7, 12, 5), 4),
        ((2, 0, 1, 0.05, -0.5, "cpu"), 60, (1, 0), 3),
        ((4, 3, 1, 0.05), 60, (2.0, 0.5, 1.0), 8),
    ],
    ids=["defaults", "absent sources", "two sources", "float ids"],
)
def test_gives_the_numbers_of_the_authors_package(arguments, calls, ids, rows):
    ours, theirs = LossAdaptedPlasticity(*arguments), package.LossAdaptedPlasticity(*arguments)
    for losses, sources in stream(calls, ids, rows):
        torch.testing.assert_close(ours(losses=losses, sources=sources), theirs(losses, sources))
        assert list(ours.source_unreliability_.items()) == list(theirs.source_unreliability_.items())
    assert max(ours.source_unreliability_.values()) > 10


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(0, 4), st.integers(1, 6), st.integers(1, 9), st.integers(0, 99))
def test_matches_the_literal_rule(length, warmup, num_sources, rows, seed):
    ours, oracle = LossAdaptedPlasticity(length, warmup, 1, 0.2), PublishedRule(length, warmup, 0.2)
    for losses, sources in stream(15, range(num_sources), rows, seed):
        expected = losses * torch.tensor(oracle.step(losses.tolist(), sources.tolist()))
        torch.testing.assert_close(ours(losses, sources), expected)


@pytest.mark.parametrize("prefix", [None, "train"])
def test_writes_the_packages_tensorboard_scalars(tmp_path, prefix):
    def scalars(weighting, folder):
        with SummaryWriter(folder) as writer:
            for batch in stream(12, rows=6):
                weighting(*batch, writer=writer, writer_prefix=prefix)
        events = EventAccumulator(str(folder)).Reload()
        return {(tag, at.step): at.value for tag in events.Tags()["scalars"] for at in events.Scalars(tag)}

    expected = scalars(package.LossAdaptedPlasticity(**BRISK), tmp_path / "theirs")
    assert len({tag for tag, _ in expected}) == 12
    assert scalars(LossAdaptedPlasticity(**BRISK), tmp_path / "ours") == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
def test_a_non_finite_loss_reaches_the_output_but_not_the_state(bad):
    spoilt, spared = trained(), trained()
    losses, sources = next(stream(1, seed=1))
    weighted = spoilt(losses.index_fill(0, torch.tensor(0), bad), sources)
    assert not weighted[0].isfinite()
    assert torch.equal(weighted[1:], spared(losses[1:], sources[1:]))
    torch.testing.assert_close(spoilt.state_dict(), spared.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("spike", [1e6, 1e30])
def test_a_spike_is_forgotten(spike):
    spiked, spared = trained(), trained()
    spiked(torch.tensor([spike]), [0])
    spared(torch.tensor([0.5]), [0])
    for batch in stream(3, seed=1):
        spiked(*batch), spared(*batch)
    assert torch.equal(spiked.ledger.history, spared.ledger.history)
    assert spiked.source_unreliability_["0"] >= 2
    for batch in stream(12, seed=2):
        spiked(*batch)
    assert min(column(spiked, "weight")[source] for source in range(3)) > 0.95
    assert column(spiked, "weight")[3] < 0.2


def test_equal_losses_move_no_counter():
    weighting = LossAdaptedPlasticity(**BRISK)
    for _ in range(10):
        weighting(torch.tensor([1234.567, 1234.567, 1234.567, 9999.0]), torch.arange(4))
    assert set(weighting.source_unreliability_.values()) == {0}


@pytest.mark.parametrize(
    "convert",
    [
        lambda ids: ids.tolist(),
        lambda ids: list(ids),
        lambda ids: ids.numpy(),
        lambda ids: ids.to(torch.uint8),
        lambda ids: ids[:, None],
        lambda ids: ids[:, None].numpy(),
        lambda ids: ids * 10**12,
        lambda ids: tuple(f"site {n}" for n in ids.tolist()),
        lambda ids: np.array(list("abcd"))[ids],
        lambda ids: pd.Series(np.array(list("abcd"))[ids], dtype="category"),
    ],
)
def test_ids_of_any_kind(convert):
    other, plain = LossAdaptedPlasticity(**BRISK), LossAdaptedPlasticity(**BRISK)
    for losses, sources in stream(10):
        assert torch.equal(other(losses, convert(sources)), plain(losses, sources))
    assert torch.equal(other.eval()(losses, convert(sources)), plain.eval()(losses, sources))
    assert min(column(other, "weight").values()) < 0.7


@pytest.mark.parametrize("width", [1, 5])
def test_a_row_may_have_several_losses(width):
    wide, flat = LossAdaptedPlasticity(**BRISK), LossAdaptedPlasticity(**BRISK)
    for losses, sources in stream(10):
        losses = losses[:, None] * torch.linspace(1, 2, width)
        expected = flat(losses.flatten(), sources.repeat_interleave(width)).view_as(losses)
        assert torch.equal(wide(losses, sources), expected)


@pytest.mark.parametrize("marked", ["by a mask", "by zeros", "flat"])
def test_padding_does_not_count_against_the_source_with_longer_texts(marked):
    padded, packed = LossAdaptedPlasticity(**BRISK), LossAdaptedPlasticity(**BRISK)
    for losses, sources in stream(12):
        losses, real = losses[:, None] + torch.rand(24, 8), torch.arange(8) < 2 + 6 * (sources[:, None] == 0)
        ids, spoilt = sources[:, None].expand(-1, 8), losses.where(real, torch.nan)
        if marked == "flat":
            weighted = padded(spoilt.flatten(), ids.flatten(), mask=real.flatten()).view_as(real)
        else:
            weighted = (
                padded(losses * real, sources)
                if marked == "by zeros"
                else padded(spoilt, sources, mask=real.long())
            )
        assert torch.equal(weighted[real], packed(losses[real], ids[real]))
        assert not weighted[~real].any()
    assert padded.report() == packed.report()
    assert column(padded, "weight")[0] == 1


def test_report_ranks_sources_during_the_warm_up_and_curves_follow_the_history():
    weighting = LossAdaptedPlasticity(history_length=2)
    for losses in [9.0, 9, 9], [1.0, 6, 2], [3.0, 8, 4]:
        weighting(torch.tensor(losses), list("abc"))
    assert column(weighting, "rank") == {"a": 3, "b": 1, "c": 2}
    assert column(weighting, "suspicion")["b"] == pytest.approx(7 - 2.5 - np.std([1, 3, 2, 4]))
    assert weighting.curves() == {
        "loss/source_a": 2,
        "loss/source_b": 7,
        "loss/source_c": 3,
        "weight/source_a": 1,
        "weight/source_b": 1,
        "weight/source_c": 1,
    }


@pytest.mark.parametrize("sources", [[], torch.tensor([]), torch.tensor([], dtype=torch.long)])
def test_an_empty_batch_changes_nothing(sources):
    weighting = trained()
    assert weighting(torch.zeros(0), sources).shape == (0,)
    torch.testing.assert_close(weighting.state_dict(), trained().state_dict(), rtol=0, atol=0)


def test_resumes_through_safetensors_with_ids_in_any_order():
    names = np.array(["zoë", "x.y", "10", "a"])
    original, resumed = LossAdaptedPlasticity(**BRISK), LossAdaptedPlasticity(**BRISK)
    for losses, sources in stream(30, rows=2):
        original(losses, names[sources])
    resumed(torch.ones(2), ["a", "stale"])
    resumed.load_state_dict(load(save(original.state_dict())))
    for losses, sources in stream(5, seed=1):
        assert torch.equal(resumed(losses, names[sources]), original(losses, names[sources]))
    assert resumed.report() == original.report()


def test_a_checkpoint_of_another_history_length_is_refused():
    with pytest.raises(RuntimeError, match=r"size mismatch for ledger\.history"):
        LossAdaptedPlasticity(history_length=4).load_state_dict(trained().state_dict())


@pytest.mark.parametrize("declared", [None, range(4), [3, 2, 1, 0]])
@pytest.mark.parametrize("convert", [list, torch.tensor])
def test_outside_training_stored_weights_apply_and_strangers_have_weight_one(declared, convert):
    weighting = trained(sources=declared).eval()
    muted = column(weighting, "weight")[3]
    assert weighting(torch.ones(4), convert([3, 99, -1, -2])).tolist() == pytest.approx([muted, 1, 1, 1])
    assert muted < 0.5
    assert len(weighting.report()) == 4


def test_report_tells_a_rare_source_from_a_reliable_one():
    weighting = trained()
    weighting(torch.tensor([50.0, 70.0, torch.nan]), ["rare"] * 3)
    *usual, rare = weighting.report()
    expected = {"source": "rare", "rows": 2, "mean_loss": 60, "recent_loss": 60, "weight": 1, "judged": False}
    assert expected.items() <= rare.items()
    assert all(row["judged"] for row in usual)
    assert sum(row["rows"] for row in usual) == 12 * 24


def test_a_lone_source_is_not_judged():
    weighting = LossAdaptedPlasticity(**BRISK)
    for batch in stream(10, ids=[5]):
        weighting(*batch)
    assert column(weighting, "judged") == {5: False}


@pytest.mark.parametrize("trusted", [[3], ["3"], torch.tensor([3.0]), {3, 77}])
def test_trusted_sources_keep_their_weight(trusted):
    assert column(trained(trusted=trusted), "weight")[3] == 1


def test_a_source_can_be_trusted_after_it_was_muted():
    weighting = LossAdaptedPlasticity(**BRISK, trusted=[3]).eval()
    weighting.load_state_dict(trained().state_dict())
    assert weighting(torch.ones(1), [3]) == column(weighting, "weight")[3] == 1


def test_state_stays_on_the_device_asked_for():
    weighting = LossAdaptedPlasticity(device="meta", sources=range(4))
    assert all(buffer.is_meta for buffer in weighting.buffers())
    following = LossAdaptedPlasticity(sources=range(4))
    following(torch.ones(4, device="meta"), torch.arange(4))
    assert all(buffer.is_meta for buffer in following.buffers())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history_length": 0}, "history_length must be a whole number"),
        ({"history_length": 2.5}, "history_length must be a whole number"),
        ({"discrete_amount": -1}, "discrete_amount must be"),
        ({"leniency": float("nan")}, "leniency must be"),
        ({"sources": 4}, r"sources must be a collection.*range\(S\)"),
        ({"trusted": "clinic"}, "trusted must be a collection"),
        ({"sources": ["a"], "trusted": ["b"]}, "trusted must be among sources, got 'b'"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        LossAdaptedPlasticity(**options)


@pytest.mark.parametrize(
    ("sources", "message"),
    [(["a", "c"], "'c', which was not declared"), (["a", None], "number or text"), ("ab", "collection")],
)
def test_bad_ids_are_refused(sources, message):
    with pytest.raises(ValueError, match=message):
        LossAdaptedPlasticity(sources=["a", "b"])(torch.ones(2), sources)
