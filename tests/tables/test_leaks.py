"""Subjects, dates and give-away features, on tables that are made to have them or not."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from losswright.tables import Encoder, prepare, subject_column

CODES = {
    "text": lambda count: np.array([f"P{number:03}" for number in range(count)]),
    "consecutive": np.arange,
    "scattered": lambda count: np.random.default_rng(1).choice(10**6, count, replace=False),
    "words": lambda count: np.array(list(map("".join, itertools.product("abcdefgh", repeat=3)))[:count]),
}


def find(table, **options):
    return prepare(table, target="y", detect=True, **options)


def found(table, **options):
    dataset = find(table, **options)
    return dataset.group_column, dataset.time_column


def days(numbers):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(numbers, "D")


def measurements(values):
    return pd.DataFrame(values).add_prefix("x")


def patients(count=40, visits=5, codes="text", seed=0):
    """Each patient has measurements of their own, and a label that has nothing to do with them."""
    random, who = np.random.default_rng(seed), np.repeat(np.arange(count), visits)
    values = random.normal(size=(count, 6))[who] + 0.2 * random.normal(size=(len(who), 6))
    return measurements(values).assign(who=CODES[codes](count)[who], y=random.permutation(count)[who] % 2)


def dated(effect, rows=600, dates=600, seed=0):
    """Shuffled rows. `effect` takes the table and each row's place in the period, from -1 to 1."""
    random = np.random.default_rng(seed)
    date = random.integers(dates, size=rows)
    table = measurements(random.normal(size=(rows, 3))).assign(
        shop=CODES["text"](20)[random.integers(20, size=rows)], when=days(date * (600 // dates))
    )
    return table.assign(y=table["x0"] + 0.5 * random.normal(size=rows) + effect(table, 2 * date / dates - 1))


def trend(table, time):
    return time


def nothing(table, time):
    return 0


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize(("count", "visits"), [(6, 200), (20, 2), (40, 10), (400, 2)])
def test_subjects_become_the_groups_whatever_their_column_is_called(codes, count, visits):
    table = patients(count, visits, codes)
    dataset = find(table)
    assert dataset.group_column == "who"
    assert pd.factorize(dataset.groups)[0].tolist() == pd.factorize(table["who"])[0].tolist()
    assert np.array_equal(dataset.features, table.filter(like="x"))
    assert any("'who'" in note and "--group none" in note for note in dataset.notes)
    assert dataset.giveaways == ()


def test_subjects_whose_amounts_vary_from_visit_to_visit():
    table, random = patients(codes="consecutive"), np.random.default_rng(1)
    assert found(table.assign(y=random.normal(size=40)[table["who"]] + random.normal(size=200))) == (
        "who",
        None,
    )


@pytest.mark.parametrize("name", ["patient", "PatientID", "customer no."])
def test_a_name_is_enough_for_codes_but_not_for_a_few_words(name):
    table = dated(nothing).drop(columns=["shop", "when"])
    assert found(table.assign(**{name: np.arange(600) % 30})) == (name, None)
    assert found(table.assign(**{name: ["new", "loyal", "lapsed"] * 200})) == (None, None)


@pytest.mark.parametrize("codes", CODES)
@pytest.mark.parametrize("count", [7, 40, 150])
def test_a_category_with_an_effect_and_attributes_of_its_own_stays_a_feature(codes, count):
    random = np.random.default_rng(0)
    place = random.integers(count, size=3000)
    effect, latitude, longitude = random.normal(size=(3, count))[:, place]
    table = measurements(random.normal(size=(3000, 2))).assign(
        ort=CODES[codes](count)[place], latitude=latitude, longitude=longitude
    )
    dataset = find(table.assign(y=table["x0"] + 2 * effect))
    assert dataset.group_column is None and "ort" in dataset.encoder.spans


def test_counts_and_measurements_of_copied_rows_are_no_subjects():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"n": random.integers(24, size=300), "pay": random.integers(2000, 9000, size=300)})
    table = table.assign(x=random.normal(size=300), y=table["n"] > 11)
    assert found(table) == found(pd.concat([table] * 3)) == (None, None)


def test_of_several_columns_the_patient_is_chosen_and_rows_that_name_none_stand_alone():
    table = patients(visits=6)
    number = pd.factorize(table["who"])[0]
    table = table.assign(visit_id=np.arange(240) // 2, height=150 + number * 7 % 45, ward=number % 6)
    assert found(table) == ("who", None)
    dataset = find(table.assign(who=table["who"].mask(number < 2)).drop(columns="visit_id"))
    assert len(np.unique(dataset.groups)) == 38 + 12


def test_the_item_of_crowd_labels():
    random, item = np.random.default_rng(0), np.repeat(np.arange(80), 3)
    table = measurements(random.normal(size=(80, 4))[item]).assign(song=item, rater=["a", "b", "c"] * 80)
    table["y"] = (table["x0"] > 0) ^ (random.random(240) < 0.25)
    assert found(table, source="rater") == found(table) == ("song", None)


def test_none_turns_the_search_off_unless_a_column_has_that_name():
    assert found(patients(), group="none") == found(dated(trend), time="None") == (None, None)
    assert found(patients().rename(columns={"who": "none"}), group="none") == ("none", None)
    assert prepare(patients(), target="y").groups is prepare(dated(trend), target="y").time is None


def test_a_kept_subject_and_an_only_feature_stay_features():
    for dataset in (find(patients(), keep=["who"]), find(patients()[["who", "y"]])):
        assert dataset.group_column == "who" and "who" in dataset.encoder.spans


def test_an_array_keeps_its_width_for_prediction():
    table = patients(codes="consecutive")
    X = table.drop(columns="y").to_numpy()
    dataset = prepare(X, target=table["y"].to_numpy(), detect=True)
    assert np.array_equal(dataset.encoder.transform(X), X[:, :6])


def test_subjects_without_a_target():
    assert subject_column(patients().drop(columns="y")) == "who"
    assert subject_column(dated(trend)) is None


DRIFTS = {
    "a trend": trend,
    "shocks": lambda table, time: np.sin(1000 * np.round(time * 20)),
    "a slope that turns": lambda table, time: 2 * time * table["x1"],
    "a trend for each shop": lambda table, time: 2 * time * (-1) ** table["shop"].str[1:].astype(int),
}


@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.parametrize("dates", [12, 600])
def test_a_date_that_matters_becomes_the_time(drift, dates):
    table = dated(DRIFTS[drift], dates=dates)
    dataset = find(table.assign(other=days(np.random.default_rng(1).integers(600, size=600))))
    assert (dataset.group_column, dataset.time_column) == (None, "when")
    assert dataset.time.tolist() == (table["when"] - pd.Timestamp(0)).dt.days.tolist()
    assert {"when", "shop"} <= dataset.encoder.spans.keys()
    assert any("--time none" in note for note in dataset.notes)


def test_dates_written_as_numbers_or_periods():
    table = dated(trend)
    for written in (
        table["when"].dt.strftime("%Y%m%d").astype(int),
        table["when"].dt.to_period("Q").astype(str),
    ):
        assert found(table.assign(when=written)) == (None, "when")


@pytest.mark.parametrize("seed", range(5))
def test_a_date_that_does_not_matter_leaves_random_folds(seed):
    table = dated(nothing, seed=seed)
    assert found(table) == found(pd.concat([table] * 2)) == (None, None)
    aging = dated(trend, seed=seed)
    assert found(aging.rename(columns={"when": "date_of_birth"})) == (None, None)
    assert found(aging.assign(when=days((aging["when"] - days(600)).dt.days * 35))) == (None, None)


def test_rows_with_no_date_only_train():
    table = dated(trend)
    dataset = find(table.assign(when=table["when"].mask(table.index < 9)))
    assert (dataset.time[:9] == dataset.time.min()).all()


def test_a_panels_stores_stay_features():
    table = patients(count=20, visits=30).assign(when=days(np.tile(np.arange(30) * 30, 20)))
    level = np.repeat(np.random.default_rng(1).normal(size=20), 30) + table["x0"]
    assert found(table.assign(y=level)) == (None, None)
    assert found(table.assign(y=level + table.index % 30 / 5)) == (None, "when")
    assert found(table) == ("who", None), "a label that never changes is a subject's own"


def test_subjects_beside_a_time():
    table, visit = patients(count=100), np.tile(np.arange(5), 100)
    in_turn, throughout = table.assign(when=days(table.index)), table.assign(when=days(visit * 30))
    assert found(in_turn) == ("who", None), "neighbours in time are alike only because they are one patient"
    assert found(in_turn, time="when") == ("who", "when")
    assert found(in_turn.assign(y=table["y"] + table.index // 5 / 20)) == ("who", "when")
    assert found(throughout, time="when") == (None, "when")
    assert any("new ones may do far worse" in note for note in find(throughout, time="when").notes)
    assert found(throughout.assign(y=table["y"] + visit), group="who") == ("who", None)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_rows_decides_nothing(seed):
    random = np.random.default_rng(seed)
    # Effects at the edge of what is found, where another sample of the rows would often decide otherwise.
    for strength in np.linspace(0.05, 0.3, 6):
        weak = patients(seed=seed).assign(y=lambda table: table["y"] + random.normal(size=200))
        weak[[f"x{number}" for number in range(6)]] += 3 * strength * random.normal(size=(200, 6))
        for table in (weak, dated(lambda table, time, size=strength: size * time, seed=seed)):
            assert (
                found(table) == found(table.sample(frac=1, random_state=0)) == found(table.sort_values("y"))
            )


def test_a_date_keeps_its_cycles_and_has_a_trend_only_where_the_target_does():
    later = dated(nothing)[:3].assign(when=days([700, 7_000, 70_000]))
    for effect, steps in ((nothing, [0, 0]), (trend, [198, 0])):
        dataset = prepare(dated(effect), target="y", time="when")
        encoder = Encoder.from_dict(json.loads(json.dumps(dataset.encoder.to_dict())))
        inputs = encoder.transform(later)[:, encoder.spans["when"]]
        assert np.diff(inputs[:, 0]) == pytest.approx(steps, abs=3)
        assert np.ptp(inputs[:, 1:3], axis=0).max() < 1e-9 < np.ptp(inputs[:, 3]), (
            "one weekday, other seasons"
        )
        assert np.array_equal(dataset.features, encoder.transform(dated(effect)))


def test_a_numbered_time_is_a_feature_only_for_its_trend():
    for effect in (nothing, trend):
        table = dated(effect).sort_values("when").assign(when=range(600))
        assert ("when" in prepare(table, target="y", time="when").encoder.spans) == (effect is trend)


def test_features_that_give_the_target_away():
    table = dated(trend)
    assert find(table.assign(leak=np.exp(table["y"]))).giveaways == ("leak",)
    labelled = table.assign(y=np.where(table["y"] > 0, "left", "stayed"))
    for leak in (labelled["y"].str.upper(), table["y"], table["when"].where(table["y"] > 0)):
        assert find(labelled.assign(leak=leak)).giveaways == ("leak",)


def test_strong_features_are_no_giveaways():
    iris = load_iris(as_frame=True).frame.rename(columns={"target": "y"})
    assert find(iris).giveaways == find(iris[:100]).giveaways == ()
    assert find(iris[:100].assign(copy=iris["y"])).giveaways == ("copy",)
    table = dated(nothing)
    assert find(table.assign(y=table["y"] + 4 * table["x0"])).giveaways == ()
    assert find(table.assign(y=table["when"].dt.day_of_year / 400 + table["when"].dt.year)).giveaways == ()
    few = table[:12].assign(y=[0, 1] * 6)
    assert find(pd.concat([few] * 50)).giveaways == (), "copies are no further evidence"
