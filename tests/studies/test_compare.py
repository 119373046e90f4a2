import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.datasets import load_digits
from sklearn.model_selection import LeaveOneOut
from torch import nn

import losswright as lw
from losswright.options import TASKS
from losswright.recipes import BUILT_IN
from losswright.studies.robustness import robustness_jobs
from losswright.studies.snippet import snippet
from losswright.training.trials import Fitted
from tests import made_up
from tests.made_up import ALONE, QUICK

RECIPES = {
    "classification": {"ce", "sse", "ce-wd", "label-smoothing", "gce", "cb1", "cb2", "cb3", "covariance"},
    "ordinal": {"ce", "mse", "corn", "hl-gauss", "label-diversity", "covariance"},
    "regression": {"mse", "huber", "rvc", "hl-gauss", "label-diversity", "covariance"},
}


@pytest.mark.parametrize("task", RECIPES)
def test_every_loss_and_reference_of_a_task_learns(task):
    study = lw.compare(made_up.table(task, 240), "label", **QUICK | {"epochs": 15})
    summary = json.loads(json.dumps(study.summary, allow_nan=False))
    assert (summary["task"], summary["skipped"]) == (task, [])
    assert {result["loss"] for result in summary["results"]} == RECIPES[task]
    assert summary["features"]["categorical"] == ["colour"]
    dummy, *others = (each["mean"] for each in summary["references"] + summary["results"])
    assert min(others) > dummy + 0.15 if task == "classification" else max(others) < 0.6 * dummy

    rows, own = study.predictions, study.scores[study.scores["loss"] == summary["recommended"]]
    assert rows["row"].tolist() == list(range(1, 241))
    for fold, part in rows.groupby("fold"):
        if task == "classification":
            score = (part["prediction"] == part["label"]).mean()
        else:
            score = np.linalg.norm(part["prediction"] - part["label"], ord=1 if task == "ordinal" else 2)
            score /= len(part) ** (1 if task == "ordinal" else 0.5)
        assert own["score"].iloc[fold - 1] == pytest.approx(score)


@pytest.mark.parametrize(("task", "loss"), [("classification", "cb3"), ("regression", "label-diversity")])
def test_test_rows_change_nothing_in_a_splits_network(task, loss):
    plan = made_up.plan(
        made_up.table(task), "label", losses=[loss], **ALONE | {"learning_rates": [0.01, 0.1]}
    )
    run = plan.jobs()[1].run
    trial = run.keywords["trials"][0]
    before = Fitted(**run(plan.dataset, trials=[trial]).results[0])
    plan.dataset.features[trial.split.test] *= -7
    plan.dataset.y[trial.split.test] = plan.dataset.y.max()
    after = Fitted(**run(plan.dataset, trials=[trial]).results[0])
    assert (after.setting, after.epoch, after.scaler) == (before.setting, before.epoch, before.scaler)
    torch.testing.assert_close(after.weights | after.state, before.weights | before.state, atol=0, rtol=0)
    assert after.scores != before.scores


def test_a_separate_test_file_scores_the_saved_model_and_chooses_nothing():
    frame, unseen = made_up.table(), made_up.table(seed=1)
    unseen.loc[:9, "label"] = "never seen"
    study = lw.compare(frame, "label", losses=["cb1"], test=unseen, **ALONE)
    pd.testing.assert_frame_equal(study.scores, lw.compare(frame, "label", losses=["cb1"], **ALONE).scores)
    best = next(each for each in study.summary["results"] if each["loss"] == study.summary["recommended"])
    assert best["test"] == pytest.approx((study.model.predict(unseen) == unseen["label"]).mean())


def test_an_ordinal_test_level_that_training_lacked_keeps_its_distance():
    (X, y), (unseen, truth) = made_up.rows("ordinal"), made_up.rows("ordinal", seed=1)
    truth[0] = 40
    study = lw.compare(X, y, task="ordinal", losses=["ce"], test=(unseen, truth), **ALONE)
    assert study.summary["results"][0]["test"] == pytest.approx(
        np.abs(study.model.predict(unseen) - truth).mean()
    )


@pytest.mark.parametrize("metric", ["accuracy", "balanced-accuracy", "macro-f1", "roc-auc", "log-loss"])
def test_folds_that_lack_a_class_still_give_a_score(metric):
    X, _ = made_up.rows("classification", 60)
    y = np.array(["once"] + ["rare"] * 3 + ["usual"] * 56)
    summary = lw.compare(X, y, losses=["ce"], metric=metric, **QUICK | {"folds": 6}).summary
    assert summary["skipped"] == [] and all(
        each["mean"] is not None for each in summary["results"] + summary["references"]
    )
    assert any("poor guide" in note for note in summary["notes"]) == (metric == "accuracy")


def test_sources_get_weights_and_trusted_rows_give_the_scores():
    frame = made_up.table(count=600).assign(who=["ann", "bo", "cy", "di", "ed"] * 120)
    frame.loc[frame["who"] == "cy", "label"] = frame["label"].map({"a": "c", "b": "a", "c": "a"})
    frame.loc[:4, "who"] = "rare"
    settings = ALONE | {"losses": ["lap", "cb3"], "epochs": 25, "source": "who", "network": "mlp"}
    study = lw.compare(frame, "label", **settings)
    sources = pd.DataFrame(study.summary["sources"]).set_index("source")
    assert sources["weight"].idxmin() == "cy" and sources.loc["cy", "weight"] < 0.2
    assert sources["judged"].to_dict() == {name: name != "rare" for name in sources.index}
    assert "may be wrong" in study.summary["verdict"]
    assert len(study.model.predict(frame.drop(columns="who"))) == 600
    doubted = [frame["who"][each["row"] - 1] for each in study.summary["doubted_rows"][:30]]
    assert doubted.count("cy") >= 27

    trusting = lw.compare(frame, "label", trusted=["ann"], **settings)
    assert "may be wrong" not in trusting.summary["verdict"]
    anns = trusting.predictions[frame["who"] == "ann"]
    by_fold = (anns["prediction"] == anns["label"]).groupby(anns["fold"]).mean()
    own = trusting.scores[trusting.scores["loss"] == trusting.summary["recommended"]]
    assert own["score"].tolist() == pytest.approx(by_fold.tolist())


class Focal(lw.Recipe):
    name, tasks = "focal", ("classification",)
    settings = ({"gamma": 2.0},)

    def loss(self, batch, state):
        log_p = batch.outputs.log_softmax(1).gather(1, batch.target[:, None])
        return -((1 - log_p.exp()) ** state["gamma"] * log_p).mean()


class Broken(Focal):
    name = "broken"

    def loss(self, batch, state):
        raise ZeroDivisionError("on purpose")


def test_the_users_own_network_and_loss_on_images():
    def make():
        return nn.Sequential(nn.Conv2d(1, 6, 3), nn.BatchNorm2d(6), nn.ReLU(), nn.Dropout(0.1))

    digits = load_digits()
    X, y = digits.images[:300, None], digits.target[:300]
    study = lw.compare(
        X, y, backbone=make, losses=[Focal(), "covariance"], **ALONE | {"learning_rates": [0.01]}
    )
    assert len(study.summary["results"]) == 3 and min(each["mean"] for each in study.summary["results"]) > 0.8
    assert study.model.score(digits.images[300:500, None], digits.target[300:500]) > 0.75
    with pytest.raises(lw.InputError, match="backbone"):
        lw.compare(X, y, backbone=lambda: nn.Linear(3, 3), **ALONE)


def test_trees_are_skipped_with_a_reason_on_very_wide_inputs():
    X = np.random.default_rng(0).normal(size=(30, 84, 84))
    summary = lw.compare(
        X, np.arange(30) % 3, backbone=lambda: nn.AvgPool1d(84), losses=["ce"], **QUICK
    ).summary
    assert [each["loss"] for each in summary["skipped"]] == ["boosted-trees"]
    assert [each["model"] for each in summary["references"]] == ["dummy", "linear"]


def test_a_failed_loss_and_diverged_networks_are_listed():
    settings = ALONE | {"learning_rates": [0.03, 1e30]}
    summary = lw.compare(*made_up.rows("classification"), losses=[Broken(), Focal()], **settings).summary
    assert summary["skipped"] == [{"loss": "broken", "reason": "ZeroDivisionError: on purpose"}]
    assert [(each["diverged"], each["setting"]["learning_rate"]) for each in summary["results"]] == [
        (3, 0.03)
    ] * 2
    assert any("3 networks of ce diverged" in note for note in summary["notes"])
    with pytest.raises(lw.InputError, match="Lower --learning-rates"):
        lw.compare(*made_up.rows("classification"), **ALONE | {"learning_rates": [1e30], "losses": ["ce"]})


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_robustness_varies_one_thing_at_a_time(task):
    study = lw.compare(
        *made_up.rows(task, 300), losses=["covariance"], robustness=True, **ALONE | {"folds": 2}
    )
    table = pd.DataFrame(study.summary["robustness"])
    axes = {
        "initial-weights",
        "order",
        "sample",
        "learning-rate",
        "hidden-units",
        "label-noise",
        "input-noise",
    }
    assert set(table["varied"]) == axes and len(table) == 2 * len(axes)
    assert (table[["std", "cod", "epoch"]] > 0).all().all()
    curves = pd.DataFrame(study.details["robustness_curves"]).groupby(["varied", "level"])["mean"].mean()
    sign = 1 if task == "classification" else -1
    for noise in "label-noise", "input-noise":
        assert sign * curves[noise].iloc[0] > sign * curves[noise].iloc[-1]


def test_label_noise_hits_the_stated_share_of_training_rows_and_no_test_row():
    plan = made_up.plan(made_up.table(), "label", losses=["ce"], **ALONE)
    dataset, jobs = plan.dataset, robustness_jobs(made_up.fits(plan), plan.recipes[0])
    noisy = [trial for job in jobs for trial in job.run.keywords["trials"] if trial.y is not None]
    assert all((trial.y == dataset.y)[trial.split.test].all() for trial in noisy)
    assert {(trial.y != dataset.y).sum() / 80 for trial in noisy} == {0.1, 0.2, 0.3, 0.4}


@pytest.mark.parametrize(
    ("name", "task"), [(name, task) for name in BUILT_IN for task in BUILT_IN[name].tasks if task in TASKS]
)
def test_the_lines_of_pytorch_run_and_predict(name, task):
    sources = {"source": ["ann", "bo"] * 60, "trusted": ["ann"]}
    plan = made_up.plan(*made_up.rows(task), task=task, batch_size=64, hidden=(8, 4), **sources)
    recipe, names = BUILT_IN[name](), {}
    exec(snippet(plan, recipe, recipe.candidates(plan.options)[0], epochs=1), names)
    assert names["loss"].isfinite() and names["predictions"].shape == (256,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs"),
        ({"epochs": 0}, "--epochs must be a whole number of 1 or more"),
        ({"hidden": (8, 0)}, "--hidden"),
        ({"learning_rates": [float("nan")]}, "--learning-rates"),
        ({"losses": ["cb4"]}, "Did you mean cb"),
        ({"losses": ["corn"]}, "does not serve classification"),
        ({"losses": ["lap"]}, "--source"),
        ({"trusted": ["ann"]}, "--trusted needs --source"),
        ({"folds": 500}, "more than the table's 120 rows"),
        ({"device": "cuda:99"}, "CUDA cards"),
        ({"missing": [-999]}, "how to read a file"),
        ({"task": "ranking"}, "--task must be one of"),
    ],
)
def test_a_mistake_names_its_cause(options, message):
    with pytest.raises(lw.InputError, match=message):
        lw.compare(*made_up.rows("classification"), **options)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: frame[["colour", "label"]].assign(side=np.where(frame["height"] > 0, "up", "down")),
        lambda frame: frame[["label"]].assign(tall=frame["height"] > 0, wide=frame["width"] > 0),
        lambda frame: frame.assign(colour=["mauve", *frame["colour"][1:]], label=["z", *frame["label"][1:]]),
        lambda frame: frame.assign(empty=np.nan, height=[np.inf, 1e300, *frame["height"][2:]]),
    ],
    ids=["only text", "only true and false", "seen once", "empty, infinite and absurd"],
)
def test_awkward_tables_train(spoil):
    summary = lw.compare(spoil(made_up.table(count=200)), "label", losses=["ce"], **QUICK).summary
    assert (
        summary["skipped"] == [] and summary["results"][0]["mean"] > summary["references"][0]["mean"] + 0.08
    )


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_a_card_agrees_with_the_cpu():
    on = [lw.compare(made_up.table(), "label", device=device, **ALONE).scores for device in ("cpu", "cuda")]
    np.testing.assert_allclose(on[0]["log-loss"], on[1]["log-loss"], rtol=0.02)


@pytest.mark.parametrize("given", [lambda column: column, np.asarray], ids=["Series", "array"])
def test_a_column_that_is_passed_by_value_is_no_feature(given):
    frame = made_up.table().assign(who=["ann", "bo", "cy"] * 40)
    summary = lw.compare(frame, frame["label"], sources=given(frame["who"]), losses=["ce"], **ALONE).summary
    assert summary["features"]["categorical"] == ["colour"]


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("balanced-accuracy", metrics.balanced_accuracy_score),
        ("macro-f1", partial(metrics.f1_score, average="macro")),
        ("rmse", metrics.root_mean_squared_error),
        ("r2", metrics.r2_score),
    ],
)
def test_thin_folds_give_the_score_of_all_rows_together(metric, oracle):
    X, y = made_up.rows("regression", 40)
    numeric = metric in ("rmse", "r2")
    options = {"cv": LeaveOneOut()} if numeric else {"folds": 10}
    y = y if numeric else y > np.sort(y)[-4]
    study = lw.compare(X, y, metric=metric, losses=["mse" if numeric else "ce"], **ALONE | options)
    pooled = oracle(study.predictions["label"], study.predictions["prediction"])
    assert study.summary["results"][0]["mean"] == pytest.approx(pooled) == study.scores["score"].mean()


def test_trusted_sources_choose_the_rows_of_a_test_file_too():
    frame = made_up.table().assign(who=["ann", "bo"] * 60)
    spoilt = frame.assign(label=frame["label"].where(frame["who"] == "ann", "b"))
    study = lw.compare(frame, "label", source="who", trusted="ann", losses="ce", test=spoilt, **ALONE)
    assert study.summary["results"][0]["test"] == pytest.approx(
        study.model.score(frame[::2], frame["label"][::2])
    )


def test_unnamed_columns_must_be_as_many_as_in_training():
    X, y = made_up.rows("classification")
    wider, settings = (
        np.hstack([X[:, :1], X]),
        ALONE | {"losses": ["ce"], "repeats": np.int64(2), "hidden": "8,4"},
    )
    with pytest.raises(lw.InputError, match="5 unnamed columns"):
        lw.compare(X, y, test=[wider, y], **settings)
    model = lw.compare(X, y, **settings).model
    assert model.predict(pd.DataFrame(X)).tolist() == model.predict(X).tolist()
    with pytest.raises(lw.InputError, match="5 unnamed columns"):
        model.predict(pd.DataFrame(wider))


def test_the_linear_reference_resolves_large_targets():
    X, y = made_up.rows("regression")
    dummy, linear, _ = lw.compare(X, y + 1e12, losses=["mse"], **QUICK).summary["references"]
    assert linear["mean"] < 0.4 * dummy["mean"]


def test_a_loss_cannot_take_a_references_name():
    with pytest.raises(lw.InputError, match="name of a reference"):
        lw.compare(*made_up.rows("classification"), losses=[Focal(name="linear")])
