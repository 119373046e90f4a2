import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from typer.testing import CliRunner

import losswright
from losswright import Study, audit
from losswright.cli.commands import app
from losswright.errors import InputError
from losswright.progress import Progress
from losswright.studies.audit import out_of_fold
from tests.labels.crowds import crowd

NAMES = np.array(["=cat", "01", "süß"])  # each is a trap for a spreadsheet or for pandas
ROLES = {"target": "animal", "source": "who", "item": "id"}
QUICK = {"network": "mlp", "epochs": 8, "learning_rates": [0.03], "jobs": 1}


def labelled(items=150):
    """One row a label, and each item's true label."""
    votes, truth = crowd([0.9, 0.9, 0.85, 0.8, 0.35], items=items, each=2)
    features = np.random.default_rng(1).normal(size=(items, 3)) + 3 * np.eye(3)[truth]
    ids = np.array([f"{number:03}" for number in range(items)])
    table = pd.DataFrame(features[votes.item].round(3), columns=[*"abc"])
    who = np.array(["ann", "bob", "cy", "di", "<b>ed"])[votes.source]
    return table.assign(id=ids[votes.item], who=who, animal=NAMES[votes.answer]), pd.Series(NAMES[truth], ids)


TABLE, TRUTH = labelled()
VOTES = TABLE[list(ROLES.values())]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    TABLE.to_csv(folder / "labels.csv", index=False)
    return audit(folder / "labels.csv", **ROLES, **QUICK, out=folder / "out")


def test_features_and_agreement_mend_the_labels(found):
    labels, count = found.tables["labels"], found.summary["wrong_labels"]
    assert labels["item"].tolist() == TRUTH.index.tolist()
    wrong = labels["given"].to_numpy() != TRUTH.to_numpy()
    assert count["low"] <= wrong.sum() <= count["high"] and found.summary["lower_bound"]
    assert wrong.mean() > 0.15 and (labels["label"].to_numpy() == TRUTH.to_numpy()).mean() > 0.96
    assert found.summary["weak_sources"] == ["<b>ed"]
    page = (found.folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;ed" in page and "<b>ed" not in page


def test_the_saved_model_knows_the_true_labels(found):
    predicted = losswright.load_model(found.folder).predict(TABLE[[*"abc"]])
    assert np.mean(predicted == TRUTH[TABLE["id"]].to_numpy()) > 0.9


def test_the_order_of_the_rows_changes_nothing(found):
    shuffled = audit(TABLE.sample(frac=1, random_state=0), **ROLES, **QUICK).tables["labels"]
    assert shuffled["item"].tolist() != TRUTH.index.tolist()
    pd.testing.assert_frame_equal(
        shuffled.sort_values("item", ignore_index=True), found.tables["labels"], check_dtype=False
    )


def test_a_filled_in_review_is_never_overwritten(found, tmp_path):
    out = shutil.copytree(found.folder, tmp_path / "out")
    (out / "review.csv").write_text('mine;"\n')
    again = audit(found.folder.parent / "labels.csv", **ROLES, **QUICK, out=out)
    assert again._model is None and again.summary == found.summary  # nothing was trained
    assert again.tables["labels"]["item"][7] == "007" and len(again.tables["review"]) == 150
    (out / "report.html").unlink()
    audit(found.folder.parent / "labels.csv", **ROLES, **QUICK, out=out)
    assert (out / "review.csv").read_text() == 'mine;"\n' and (out / "report.html").exists()
    with pytest.raises(InputError, match="holds another study"):
        audit(TABLE, **ROLES, **QUICK, out=out, verified={"000": "süß"})


def test_an_interrupted_audit_goes_on(found, tmp_path):
    class Stopping(Progress):
        notes, steps = "", 0

        def note(self, text):
            self.notes += text

        def advance(self, work):
            self.steps += 1
            if self.steps == 4:
                raise KeyboardInterrupt

    progress = Stopping()
    with pytest.raises(KeyboardInterrupt):
        audit(TABLE, **ROLES, **QUICK, out=tmp_path, progress=progress)
    again = audit(TABLE, **ROLES, **QUICK, out=tmp_path, progress=progress)
    assert "Going on" in progress.notes
    assert again.tables["labels"]["doubt"].tolist() == found.tables["labels"]["doubt"].tolist()


def as_a_spreadsheet_saves(folder, rows, name):
    """Fill in some rows. The ids lose their zeros, the rows are sorted, and the file is not UTF-8 with commas."""
    review = pd.read_csv(folder / "review.csv", dtype=str, keep_default_na=False)
    review.loc[: rows - 1, "verified"] = TRUTH[review["item"][:rows]].replace({"=cat": "'=cat"}).to_numpy()
    review["item"] = "1.2E+18" if name.endswith("csv") else review["item"].astype(int)
    if name.endswith("csv"):
        review.sort_values("label").to_csv(folder / name, sep=";", index=False, encoding="utf-16")
    else:
        review.to_excel(folder / name, index=False)
    return folder / name


def test_rounds_of_review_add_up(tmp_path):
    first = audit(VOTES, **ROLES, out=tmp_path / "1")
    assert first.model is None and first.tables["review"]["verified"].isna().all()
    one = as_a_spreadsheet_saves(first.folder, 60, "review.csv")
    second = audit(VOTES, **ROLES, verified=one, out=tmp_path / "2")
    assert second.summary["verified"] == 60 and not second.summary["lower_bound"]
    two = as_a_spreadsheet_saves(second.folder, 30, "review.xlsx")
    third, both = (audit(VOTES, **ROLES, verified=given) for given in (two, [one, two]))
    assert third.summary["verified"] == 90 and third.summary["wrong_labels"] == both.summary["wrong_labels"]
    checked = third.tables["labels"].query("checked")
    assert checked["label"].tolist() == TRUTH[checked["item"]].tolist() and (checked["confidence"] == 1).all()
    assert Study.load(second.folder).model is None


def test_a_column_of_verified_labels_is_no_feature():
    table = VOTES.assign(Gold=VOTES["id"].map(TRUTH[:40]))
    found = audit(table, **ROLES, verified="gold")
    assert found.summary["verified"] == 40 and found.model is None and "Gold" not in found.tables["review"]


def test_a_review_of_rows_that_have_moved_is_refused():
    wide = VOTES.pivot(index="id", columns="who", values="animal")
    review = audit(None, wide).tables["review"]
    review["verified"] = review["label"]
    assert audit(None, wide, verified=review).summary["verified"] == 150
    with pytest.raises(InputError, match="added, removed or sorted"):
        audit(None, wide[::-1], verified=review)


def test_items_without_a_label_or_without_features():
    items = TABLE.drop_duplicates("id").drop(columns=["who", "animal"])
    found = audit(VOTES[VOTES["id"] >= "010"], **ROLES, items=items[:-1], **QUICK)
    labels = found.tables["labels"].set_index("item")
    assert len(labels) == 150 and any(
        "lacks 1 labelled item: '149'" in note for note in found.summary["notes"]
    )
    new = labels.loc[TRUTH.index[:10]]
    assert new["given"].isna().all() and (new["label"] == TRUTH[:10]).sum() >= 9


def test_numbers_with_one_row_of_features_an_item(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 2))
    truth, item, source = 10 * X[:, 0], np.repeat(np.arange(120), 3), np.tile(np.arange(3), 120)
    y = truth[item] + np.array([0, 0, 6])[source] + np.array([1, 1, 9])[source] * random.normal(size=360)
    found = audit(X, y, sources=source, items=item, **QUICK, out=tmp_path / "1")
    labels = found.tables["labels"]
    assert np.std(labels["label"] - truth) < 0.4 * np.std(labels["given"] - truth)
    assert found.summary["weak_sources"] == ["2"] and {"low", "high"} < {*labels}
    review = found.tables["review"]
    review.assign(verified=truth[review["item"]]).to_csv(tmp_path / "done.csv", sep=";", decimal=",")
    again = audit(None, y, sources=source, items=item, verified=tmp_path / "done.csv")
    assert again.tables["labels"]["label"].tolist() == pytest.approx(truth)


def test_one_label_an_item():
    items = TABLE.drop_duplicates("id")[[*"abc"]].to_numpy()
    y = TRUTH.to_numpy().copy()
    assert audit(items, y, **QUICK).summary["flagged"] <= 1
    y[:20] = pd.Series(y[:20]).map(dict(zip(NAMES, np.roll(NAMES, 1), strict=True)))
    flagged = audit(items, y, **QUICK).tables["labels"]["flagged"]
    assert flagged[:20].sum() >= 16 and flagged[20:].sum() <= 3


def test_texts_are_judged_by_their_words():
    random, words = (
        np.random.default_rng(0),
        [["goal", "match", "team", "coach"], ["bank", "share", "profit", "loan"]],
    )
    truth = np.arange(120) % 2
    texts = [" ".join(random.choice([*words[each], "the", "of", "today", "and"], 14)) for each in truth]
    found = audit({"story": texts}, truth ^ (np.arange(120) < 8), epochs=1, jobs=1)
    assert np.flatnonzero(found.tables["labels"]["flagged"]).tolist() == list(range(8))
    assert found.details["doubted"][0]["texts"][0] in texts[:8]


def test_the_command_on_label_studios_json(tmp_path):
    def annotation(row):
        return {
            "id": row.Index,
            "completed_by": row.who,
            "result": [{"from_name": "animal", "value": {"choices": [row.animal]}}],
        }

    tasks = [
        {"id": name, "data": {}, "annotations": [*map(annotation, own.itertuples())]}
        for name, own in VOTES.groupby("id")
    ]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    arguments = ["audit", str(tmp_path / "tasks.json"), "--target", "animal", "--out", str(tmp_path / "out")]
    assert "Talk to '<b>ed'" in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    summary = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert summary["wrong_labels"] == audit(VOTES, **ROLES).summary["wrong_labels"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"verified": "gold"}, "neither a column nor a file"),
        ({"verified": {"000": "cow"}}, "'cow', which is none of"),
        ({"verified": {"999": "süß"}}, "names the item '999'"),
        ({"verified": pd.DataFrame({"item": ["000"], "verified": [None]})}, "the right label of each item"),
        ({"verified": pd.DataFrame({"item": "000", "verified": ["süß", "01"]})}, "different verified labels"),
        ({"target": pd.Series([["a", "b"], ["b"], ["a"]] * 100)}, "lists of tags"),
        ({"target": pd.Series(["a|b", "b", "b|a", "a"] * 75)}, "several tags"),
        ({"item": None, "drop": "id"}, "nothing to check a label against"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(InputError, match=message):
        audit(VOTES, **ROLES | given)


def test_the_linear_prediction_is_ridge_regression_on_the_other_folds(monkeypatch):
    random = np.random.default_rng(0)
    x, y, fold = (
        random.normal(3, 1, (60, 4)).astype(np.float32),
        random.normal(size=(60, 2)),
        np.arange(60) % 3,
    )
    monkeypatch.setattr(out_of_fold, "_RIDGES", np.array([0.5]))
    expected = Ridge(0.5 * 60 * x.var(0).mean()).fit(x[fold != 1], y[fold != 1]).predict(x[fold == 1])
    assert out_of_fold.linear(x, y, fold)[fold == 1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("model", [out_of_fold.kernel, out_of_fold.forest])
def test_no_prediction_has_seen_its_own_label_or_its_copys(model):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(100, 5)).astype(np.float32), random.normal(size=(100, 1))
    x, y, fold = np.tile(x, (2, 1)), np.tile(y, (2, 1)), np.arange(200) % 10
    assert np.corrcoef(model(x, y, fold)[:, 0], y[:, 0])[0, 1] < 0.25
