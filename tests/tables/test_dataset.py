import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from losswright.errors import InputError
from losswright.tables import Scaler, prepare, prepare_test


def said(dataset):
    return " ".join(dataset.notes)


def with_cell(column, value):
    return column.mask(column.index == 3, value)


AWKWARD = {
    "only text": lambda t: t[["label"]].assign(sign=np.where(t["size"] > 0, "plus", "minus")),
    "only true and false": lambda t: t[["label"]].assign(positive=t["size"] > 0),
    "a class seen once": lambda t: t.assign(label=with_cell(t["label"], "maybe")),
    "a category seen once": lambda t: t.assign(colour=with_cell(t["colour"], "mauve")),
    "an empty column": lambda t: t.assign(nothing=np.nan),
    "an infinity": lambda t: t.assign(size=with_cell(t["size"], np.inf)),
    "an absurd value": lambda t: t.assign(size=with_cell(t["size"], 1e300)),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_can_be_learned(read, table, case):
    table["label"] = np.where(table["size"] > 0, "yes", "no")
    dataset = prepare(read(AWKWARD[case](table).to_csv(index=False)), target=" LABEL")
    inputs = Scaler.fit(dataset.features).transform(dataset.features)
    assert LogisticRegression().fit(inputs, dataset.y).score(inputs, dataset.y) > 0.9


def test_notes(read, table):
    table = table.assign(id=range(60), site="x")
    table.loc[:3, "label"] = [None, "?", "Yes", "yes "]
    dataset = prepare(read(table.to_csv(index=False)), target="label")
    assert dataset.rows.tolist() == list(range(2, 60))
    assert dataset.features[:, 0].tolist() == table["size"][2:].tolist()
    for fact in (
        "Read 60 rows",
        "Left out 2 rows with no label",
        "'id' (row id); 'site' (constant)",
        "is classification, since",
        "'Yes' as 'yes'",
        "spaces around values in 'label'",
    ):
        assert fact in said(dataset)


def test_a_plain_table_draws_no_warning(table):
    assert len(prepare(table, target="label").notes) == 1
    assert len(prepare(table.sort_values("label"), target="label").notes) == 1
    assert len(prepare(table.sort_values("mass"), target="mass").notes) == 1


def test_a_feature_that_gives_the_target_away(table):
    for leak in (table["label"].str.upper(), (table["label"] == "yes") * 100 + table["mass"]):
        assert prepare(table.assign(leak=leak), target="label").giveaways == ("leak",)
    amounts = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["x", "y"])
    assert prepare(amounts.assign(leak=np.exp(amounts["y"])), target="y").giveaways == ("leak",)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (lambda mass: mass * 1e200, "larger unit"),
        (lambda mass: with_cell(mass, -1e200), "--missing"),
        (lambda mass: mass * 1e-200, "smaller unit"),
    ],
)
def test_a_target_whose_errors_float64_cannot_square_is_refused(table, change, advice):
    with pytest.raises(InputError, match=advice):
        prepare(table.assign(mass=change(table["mass"])), target="mass")
    with pytest.raises(InputError, match=advice):
        prepare_test(table.assign(mass=change(table["mass"])), prepare(table, target="mass"))


@pytest.mark.filterwarnings("error")
def test_a_huge_target_that_can_be_scored_draws_no_advice(table):
    assert len(prepare(table.assign(mass=table["mass"] * 1e140), target="mass", detect=True).notes) == 1


def test_codes_for_missing_values_and_absurd_targets_are_pointed_out(table):
    assert "holds 1e+30" in said(prepare(table.assign(mass=with_cell(table["mass"], 1e30)), target="mass"))
    table.loc[:4, "mass"] = -200
    assert "--missing=-200" in said(prepare(table, target="label"))


def test_roles_are_no_features(table):
    table = table.assign(who=[10, 9, None] * 20, when=[f"2020-Q{i % 4 + 1}" for i in range(60)])
    dataset = prepare(table, target="label", source="who", group="colour", time="when", drop=["Mass"])
    assert (dataset.encoder.numeric, dataset.encoder.categorical) == (["size"], [])
    assert (dataset.source_names, dataset.sources[:3].tolist()) == (("9", "10", "(missing)"), [1, 0, 2])
    assert dataset.groups.tolist() == table["colour"].astype("category").cat.codes.tolist()
    assert dataset.time[:5].tolist() == [1, 2, 3, 4, 1]


def test_arrays_are_matched_by_position(table):
    labels = table.pop("label")
    dataset = prepare(table.set_axis(range(59, -1, -1)), target=labels, group=np.arange(60) // 2)
    assert dataset.target.decode(dataset.y).tolist() == labels.tolist()
    assert dataset.features[:, 0].tolist() == table["size"].tolist()


def test_a_number_names_the_column_that_pandas_gives_it(table):
    assert prepare(table.set_axis(range(4), axis=1), target=3).target.labels == ("no", "yes")


def test_labels_keep_their_spelling_through_typing(read, table):
    for written, labels in ((["TRUE", "FALSE", ""], ("FALSE", "TRUE")), (["1", "2", ""], (1, 2))):
        frame = read(table.assign(label=written * 20).to_csv(index=False))
        assert repr(prepare(frame, target="label").target.labels) == repr(labels)


def test_amounts_that_pandas_left_as_text(table):
    dataset = prepare(table.assign(mass=with_cell(table["mass"].astype(str), "?")), target="mass")
    assert (dataset.target.task, len(dataset.y)) == ("regression", 59)


def test_without_a_table():
    dataset = prepare(np.ones((50, 2, 3)), target=np.arange(50) % 10, source=["a", "b"] * 25, as_array=True)
    assert (dataset.features.shape, dataset.encoder, dataset.target.task) == (
        (50, 2, 3),
        None,
        "classification",
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[:5], {}, "Too few rows: 5"),
        (lambda t: t[:0], {}, "no value in any row"),
        (lambda t: t.assign(label="yes"), {}, "one class only, 'yes'"),
        (lambda t: t.assign(label=["yes"] * 59 + ["Yes"]), {}, "one class only, 'yes'"),
        (lambda t: t.assign(label=[f"c{i}" for i in range(60)]), {}, "hardly repeat"),
        (lambda t: t[["label"]], {}, "no column beside the target"),
        (lambda t: t[["label"]].assign(one=1), {}, r"'one' \(constant\)"),
        (lambda t: t, {"target": "lable"}, "Did you mean 'label'"),
        (lambda t: t, {"target": [0, 1]}, "2 values for 60 rows"),
        (lambda t: t, {"group": "label"}, "both name 'label'"),
        (lambda t: t, {"drop": "color"}, "--drop 'color' .*'colour'"),
        (lambda t: t, {"time": "colour"}, "must hold dates or numbers"),
        (lambda t: t, {"time": [np.nan, *range(59)]}, "no value in 1 row"),
        (lambda t: t, {"source": [1] * 60}, "one value only"),
        (lambda t: t, {"group": [1] * 60}, "one value only"),
    ],
)
def test_refusals(table, change, options, message):
    with pytest.raises(InputError, match=message):
        prepare(change(table), **{"target": "label", **options})


def test_a_crowd_tables_item_names_are_no_feature_and_word_labels_suggest_an_order():
    item = np.repeat(np.arange(150), 3)
    frame = {"item": [f"img{n}" for n in item], "size": item % 7 / 3, "label": ["poor", "fair", "good"] * 150}
    data = prepare(frame, target="label")
    assert data.encoder.dropped == {"item": "values that seldom repeat"}
    assert any("with --order" in note for note in data.notes)
