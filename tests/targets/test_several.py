"""Several targets in one model, from the table to the predictions."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics

import losswright
from losswright import InputError, NeuralClassifier, NeuralOrdinal, NeuralRegressor
from losswright.options import CompareOptions
from losswright.recipes import BUILT_IN, Batch, Loss, Problem, serving
from losswright.report.page import render_page
from losswright.report.terminal import print_summary
from losswright.studies.compare import plan_for
from losswright.studies.snippet import snippet
from losswright.tables import prepare

FAST = {"network": "mlp", "hidden": (16,), "epochs": 12, "learning_rates": (0.03,)}
STUDY = FAST | {"folds": 3, "repeats": 1, "jobs": 1}
COLUMNS = {
    "regression": ["big", "small"],
    "classification": ["colour", "side", "up"],
    "ordinal": ["grade", "stars"],
}


def table(rows=150, seed=0, gaps=0.25):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    frame = pd.DataFrame(
        {
            "big": 5e5 + 1e5 * (a + b + 0.2 * random.normal(size=rows)),
            "small": 1e-3 * (a - c + 0.2 * random.normal(size=rows)),
            "colour": np.array(["red", "green", "blue"])[np.argmax([a, b, c], 0)],
            "side": np.where(a + c > 0, "left", "right"),
            "up": np.where(b - c > 0, "yes", "no"),
            "grade": np.digitize(a + b, [-1, 0, 1]) * 10,
            "stars": np.digitize(b + c, [-1.5, -0.5, 0.5, 1.5]) + 1,
        }
    )
    return pd.DataFrame({"a": a, "b": b, "c": c}), frame.mask(random.random(frame.shape) < gaps)


def tagged(rows=150, seed=0):
    X = table(rows, seed)[0]
    present = np.column_stack([X.a + X.b > 0, X.b - X.c > 0.5, X.a + X.c > 0])
    lists = [
        list(np.random.default_rng(n).permutation(np.array([*"xyz"])[own]).tolist())
        for n, own in enumerate(present)
    ]
    return X, pd.Series(lists, name="topics"), present.astype(int)


SERVED = [
    (task, name)
    for task in COLUMNS
    for name, recipe in BUILT_IN.items()
    if task in recipe.tasks and name != "consensus"
]


@pytest.mark.parametrize(("task", "loss"), SERVED)
def test_every_loss_learns_each_target_and_says_how_in_pytorch(task, loss, tmp_path):
    X, Y = table()
    Y = Y[COLUMNS[task]].dropna(how="all")
    X, sources = X.loc[Y.index], np.arange(len(Y)) % 3
    kind = {"regression": NeuralRegressor, "classification": NeuralClassifier, "ordinal": NeuralOrdinal}[task]
    model = kind(loss=loss, networks=1, **FAST).fit(X, Y, sources=sources)
    new, truth = table(seed=1, gaps=0)
    predicted = model.predict(new)
    for own, name in zip(predicted.T, Y, strict=True):
        score = metrics.accuracy_score if task == "classification" else metrics.r2_score
        assert score(truth[name], own.tolist()) > 0.6, name

    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(
        losswright.load_model(tmp_path / "model").predict_table(new), model.predict_table(new)
    )
    plan = plan_for(prepare(X, target=Y, task=task, source=sources), CompareOptions(losses=[loss], **FAST))
    recipe, names = plan.recipes[-1], {}
    exec(
        snippet(plan, recipe, recipe.candidates(plan.options)[0], 1).replace(
            "\n\nwidths", "\ny[::3, 0] = torch.nan\nwidths"
        ),
        names,
    )
    assert names["predictions"].shape == (256, Y.shape[1]) and names["loss"].isfinite()


def batch_of(data, loss):
    torch.manual_seed(0)
    target, rows = data.target, len(data.y)
    recipe, problem = serving(BUILT_IN[loss](), target), Problem(target, rows, (), 1, 1)
    y = torch.from_numpy(target.for_training(data.y, target.start(data.y)))
    features, weight = torch.randn(rows, 4), torch.randn(recipe.width(problem), 4)
    batch = Batch(features @ weight.T, features, weight, y, problem=problem)
    return batch, Loss(*recipe.loss(batch, recipe.start(problem, y) | {"strength": torch.tensor(2.0)}))


def test_the_loss_is_the_mean_of_each_targets_own_and_a_gap_adds_nothing():
    X, Y = table(40)
    batch, loss = batch_of(prepare(X, target=Y[COLUMNS["classification"]]), "ce")
    labels = batch.target.nan_to_num(-100).long().T
    own = map(torch.nn.CrossEntropyLoss(reduction="none"), batch.outputs.split([3, 2, 2], 1), labels)
    torch.testing.assert_close(loss.rows, sum(own) / 3)


def test_covariance_loss_relates_the_features_to_all_targets_at_once():
    X, Y = table(40)
    batch, loss = batch_of(prepare(X, target=Y[["big", "small"]]), "covariance")
    y = batch.target.nan_to_num(0) / 2**0.5
    gram = batch.weight.var(correction=0) * batch.features @ batch.features.T
    torch.testing.assert_close(loss.penalty, 2 * (gram - y @ y.T).square().mean() / y.square().sum(1).mean())


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbers")
    for name, seed in ("train", 0), ("test", 1):
        X, Y = table(300, seed)
        X.join(Y[["small", "big"] if seed else ["big", "small"]]).assign(w=1 + (X.a > 0)).to_csv(
            folder / f"{name}.csv", index=False
        )
    options = {"test": folder / "test.csv", "out": folder / "study", "weight": "w", "losses": ["covariance"]}
    return folder, losswright.compare(folder / "train.csv", target=["big", "small"], **options, **STUDY)


def test_each_target_is_scored_in_its_own_units_on_its_own_rows(numbers):
    folder, study = numbers
    held_out, train, test = (
        pd.read_csv(folder / name) for name in ("study/predictions.csv", "train.csv", "test.csv")
    )
    held_out["w"] = train.w.to_numpy()[held_out.row - 1]
    on_test, r2 = test.join(study.model.predict_table(test)), []
    for own in study.summary["targets"]:
        name = own["target"]
        assert own["rows"] == train[name].count()
        for found, frame, label in (own["metrics"], held_out, f"label_{name}"), (own["test"], on_test, name):
            known = frame.dropna(subset=label)
            pair = known[label], known[f"prediction_{name}"]
            assert found["rmse"] == pytest.approx(
                metrics.root_mean_squared_error(*pair, sample_weight=known.w), rel=1e-5
            )
        r2.append(metrics.r2_score(*pair, sample_weight=known.w))
        assert 0.8 < known[name].between(known[f"low_{name}"], known[f"high_{name}"]).mean() < 0.99
        assert own["references"]["linear"]["r2"] > own["references"]["boosted-trees"]["r2"] > 0.6
        assert abs(own["references"]["dummy"]["r2"]) < 0.1
    saved = next(own for own in study.summary["results"] if own["loss"] == study.summary["saved"])
    assert (study.summary["metric"], saved["test"]) == ("r2", pytest.approx(np.mean(r2)))


def test_the_report_and_the_command_name_each_target(numbers, capsys):
    from typer.testing import CliRunner

    from losswright.cli.commands import app

    folder, study = numbers
    assert "--target big --target small" in study.summary["command"]
    print_summary(study.summary, study.details)
    small = f"{study.summary['targets'][1]['metrics']['rmse']:.6f}"
    assert small in capsys.readouterr().out and small in render_page(study.summary, study.details)
    table(5)[0].to_csv(folder / "new.csv", index=False)
    written = CliRunner().invoke(app, ["predict", str(folder / "study"), str(folder / "new.csv")]).stdout
    assert written.splitlines()[0] == "prediction_big,low_big,high_big,prediction_small,low_small,high_small"


def test_classes_with_one_split_robustness_and_a_class_that_training_lacked():
    (X, Y), (new, truth) = table(), table(seed=1, gaps=0)
    names = COLUMNS["classification"]
    truth.loc[:9, "side"] = "middle"
    options = STUDY | {"folds": 1, "epochs": 3, "robustness": True, "losses": ["ce"], "metric": "macro-f1"}
    study = losswright.compare(X.join(Y[names]), names, test=(new, truth[names[::-1]]), **options)
    for own, predicted in zip(study.summary["targets"], study.model.predict(new).T, strict=True):
        assert own["test"]["macro-f1"] == pytest.approx(
            metrics.f1_score(truth[own["target"]], predicted, average="macro")
        )
    assert any(
        "Training had no label 'middle', which 10 test rows" in note for note in study.summary["notes"]
    )
    noisy = [own["mean"] for own in study.details["robustness_curves"] if own["varied"] == "label-noise"]
    assert noisy[0] > noisy[-1]
    assert "colour" in render_page(study.summary, study.details)


@pytest.mark.parametrize(
    "written", [list, np.array, str, lambda own: str(np.array(own)), lambda own: "|".join(own) or "[]"]
)
def test_tags_are_the_same_in_any_order_and_however_they_are_written(written):
    X, lists, present = tagged()
    data = prepare(X.assign(topics=lists.map(written)), target="topics")
    assert data.target.tags == ("x", "y", "z")
    np.testing.assert_array_equal(data.y, present)


@pytest.mark.parametrize(
    "classes",
    [
        ["[0, 5]", "[5, 9]"],
        ["no", "yes, often", "yes, rarely"],
        ["Paris, TX", "Paris, FR", "Rome, TX", "Rome, FR"],
    ],
)
def test_classes_with_commas_stay_classes(classes):
    assert prepare(table(24)[0], target=np.resize(classes, 24)).target.labels == tuple(sorted(classes))


def test_a_study_of_tags_scores_as_scikit_learn_does(tmp_path):
    (X, lists, _), (new, new_lists, truth) = tagged(), tagged(seed=1)
    lists[0], lists[1], new_lists[0] = None, ["rare"], [*new_lists[0], "unseen"]
    X.assign(topics=lists).to_parquet(tmp_path / "tags.parquet")
    study = losswright.compare(
        tmp_path / "tags.parquet", "topics", test=new.assign(topics=new_lists), losses=["ce"], **STUDY
    )
    predicted = [[tag in own for tag in "xyz"] for own in study.model.predict(new)]
    found = [own["test"]["macro-f1"] for own in study.summary["targets"][1:]]
    assert found == pytest.approx(metrics.f1_score(truth, predicted, average=None)) and min(found) > 0.8
    assert study.summary["rows"] == 149 and not study.summary["skipped"]
    assert list(study.model.predict_table(new)) == [
        "prediction",
        *(f"probability_{tag}" for tag in ("rare", *"xyz")),
    ]
    assert metrics.roc_auc_score(truth, study.model.predict_proba(new)[:, 1:]) > 0.9


def test_an_indicator_matrix_works_with_scikit_learns_scorers():
    X, _, present = tagged()
    present[:, 1] = 0
    model = NeuralClassifier(networks=1, **FAST).fit(X, present)
    assert model.score(X, present) == metrics.accuracy_score(present, model.predict(X)) > 0.8
    assert [own.shape for own in model.predict_proba(X)] == [(150, 2)] * 3
    assert metrics.get_scorer("f1_micro")(model, X, present) > 0.9


def test_any_one_target_reveals_subjects_drift_and_giveaways():
    X, Y = table(600)
    random, Y = np.random.default_rng(2), Y[["big", "small"]]
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600), "D")
    drifting = Y.assign(small=Y.small + np.arange(600) * 2e-5)
    assert prepare(X.assign(day=days), target=Y, detect=True).time_column is None
    data = prepare(X.assign(day=days), target=drifting, detect=True)
    assert data.time_column == "day" and len(data.time) == len(data.y)
    unit = random.integers(100, size=600)
    alike = table(600)[1][["side", "up"]]
    alike["up"] = alike.up.mask(alike.up.notna(), np.where(unit % 3, "yes", "no"))
    assert prepare(X.assign(k=[f"u{n}" for n in unit]), target=alike, detect=True).group_column == "k"
    assert prepare(X.assign(twice=2 * Y.small), target=Y).giveaways == ("twice",)


def test_patterns_name_targets_and_none_of_them_stays_a_feature(tmp_path):
    X, Y = table()
    X.assign(pain_am=Y.up.replace("no", "None"), pain_pm=Y.up.replace("no", "None")[::-1].to_numpy()).to_csv(
        tmp_path / "t.csv", index=False
    )
    data = prepare(tmp_path / "t.csv", target="pain_*")
    assert [part.labels for part in data.target.parts] == [("None", "yes")] * 2
    assert (
        data.features.shape[1]
        == prepare(X.join(Y[["big", "small"]]), target=Y[["big", "small"]]).features.shape[1]
        == 3
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ["big", "colour"]}, "'colour' holds classes .* 'big' holds amounts"),
        ({"target": ["big", "smal"]}, "'smal' is not a column. Did you mean 'small'"),
        ({"target": ["big", "topics"]}, "'topics' holds lists"),
        ({"target": ["big", "sparse"]}, "Too few rows: 4 with a label for 'sparse'"),
        ({"target": "topics", "task": "regression"}, "lists of tags"),
        ({"target": ["side", "up"], "class_weight": "balanced"}, "several targets"),
        ({"target": ["side", "up"], "group": "up"}, "--group and --target both name 'up'"),
    ],
)
def test_what_cannot_be_served_is_refused_with_the_reason(options, message):
    X, Y = table()
    with pytest.raises(InputError, match=message):
        prepare(X.join(Y).assign(topics=tagged()[1], sparse=X.a[:4]), **options)


def test_importance_and_the_exported_module_cover_every_target(numbers):
    study, (X, Y) = numbers[1], table(seed=3)
    Y = Y[["big", "small"]].dropna(how="all")
    # Only the target in the tiny unit depends on c.
    for found in pd.DataFrame(study.summary["importance"]), study.model.importance(X.loc[Y.index], Y):
        assert found["column"][0] == "a" and (found["low"] > 0.2).all()
    features = study.model.encode(X)
    exported = torch.export.export(study.model.to_torch(), (features,)).module()
    np.testing.assert_allclose(exported(features), study.model.predict(X), rtol=1e-5)


def test_a_target_that_was_measured_only_early_is_named_as_unscored():
    X, Y = table(200, gaps=0)
    Y.loc[60:, "small"] = np.nan
    study = losswright.compare(X, Y[["big", "small"]], time=np.arange(200), losses=["mse"], **STUDY)
    assert any("No scored row has a label for 'small'" in note for note in study.summary["notes"])
    assert [own["metrics"]["r2"] is None for own in study.summary["targets"]] == [False, True]
    assert "as a mean over 1 target." in render_page(study.summary, study.details)
    assert study.model.predict_table(X).isna().any().loc[lambda gap: gap].index.tolist() == [
        "low_small",
        "high_small",
    ]


def test_lap_blames_a_source_for_its_wrong_target_and_not_for_its_gaps():
    X, Y = table(800, gaps=0)
    Y, sources = Y[["big", "small"]].copy(), np.arange(800) % 4
    Y.loc[sources == 1, "small"] = np.nan
    Y.loc[sources == 2, "small"] = Y["small"][sources == 2].to_numpy()[::-1]
    model = NeuralRegressor(loss="lap", networks=1, **FAST).fit(X, Y, sources=sources)
    weights = model.diagnostics_["sources"].set_index(["target", "source"])["weight"]
    assert weights.pop(("small", "2")) < 0.5 and weights.min() > 0.9


@pytest.mark.parametrize("study", [losswright.audit, losswright.compare])
def test_votes_on_items_cannot_be_lists_of_tags(study):
    X, lists, _ = tagged()
    with pytest.raises(InputError, match="'topics' holds lists of tags"):
        study(
            X.assign(topics=lists, post=X.index // 3, by=X.index % 3),
            target="topics",
            item="post",
            source="by",
        )
