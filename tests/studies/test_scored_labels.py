"""compare sees through noisy labels, and takes labels in the shapes that audit takes."""

import numpy as np
import pandas as pd
import pytest

import losswright as lw
from losswright.report.opening import opening
from tests import made_up

QUICK = {**made_up.ALONE, "epochs": 25, "network": "mlp"}
CLASSES = np.array([*"abc"])


def crowd(count=240):
    """Items with their truth, and labels by four careful people and one who guesses."""
    random = np.random.default_rng(0)
    X, truth = made_up.rows("classification", count, noise=0)
    items = pd.DataFrame(X, columns=[*"pqrs"]).assign(id=[f"item {n}" for n in range(count)])
    votes = []
    for who, accuracy in {"one": 0.9, "two": 0.9, "three": 0.85, "four": 0.85, "careless": 0}.items():
        said = np.where(random.random(count) < accuracy, truth, random.choice(CLASSES, count))
        votes.append(pd.DataFrame({"id": items["id"], "who": who, "label": said}))
    return items, truth, pd.concat(votes, ignore_index=True)


def means(study):
    return {row["loss"]: row["mean"] for row in study.summary["results"]}


def test_every_shape_of_crowd_labels_is_scored_against_their_consensus():
    items, truth, votes = crowd()
    long, wide = (
        votes.merge(items),
        items.join(votes.pivot(index="id", columns="who", values="label").add_prefix("by_"), on="id"),
    )
    options = {**QUICK, "losses": ["consensus"]}
    studies = [
        lw.compare(long, target="label", source="who", group="id", **options),
        lw.compare(long.assign(seconds=range(len(long))), target="label", source="who", item="id", **options),
        lw.compare(votes, target="label", source="who", item="id", items=items, **options),
        lw.compare(wide, raters="by_*", **options),
    ]
    for study in studies:
        assert (
            study.summary["scored_against"] == "consensus" and "consensus label" in study.summary["verdict"]
        )
        assert study.summary["baseline"] == "consensus" and means(study).keys() == {"consensus", "ce"}
        assert study.summary["features"]["numeric"] == [*"pqrs"] and study.summary["rows"] == len(votes)
        # Against the votes themselves, a perfect model would score 0.8.
        assert means(study)["consensus"] > 0.9 and (study.model.predict(items) == truth).mean() > 0.9
    assert "consensus is taken for the truth" in opening(study.summary, study.details).headline
    predictions = studies[2].tables["predictions"]
    true_accuracy = (predictions["prediction"] == np.tile(truth, 5)).mean()
    assert means(studies[2])[studies[2].summary["saved"]] == pytest.approx(true_accuracy, abs=0.03)
    assert predictions["label"].tolist() == votes["label"].tolist()
    assert (predictions["scored_label"] == np.tile(truth, 5)).mean() > 0.97
    assert (predictions["fold"].groupby(votes["id"]).nunique() == 1).all()


def test_annotator_learns_from_sources_that_confuse_two_classes():
    X, truth = made_up.rows("classification", 600, noise=0)
    who = np.resize(["expert", "expert", "swaps", "swaps too", "swaps also"], 600)
    said = np.where((who != "expert") & (truth == "a"), "b", truth)
    options = {**QUICK, "epochs": 60, "losses": ["annotator"], "trusted": ["expert"]}
    study = lw.compare(X, said, sources=who, folds=options.pop("folds") + 2, **options)
    assert means(study)["annotator"] > means(study)["ce"] + 0.08
    assert study.summary["scored_against"] == "trusted"


def test_enough_verified_labels_decide_the_ranking_and_are_no_feature():
    X, truth = made_up.rows("classification", 400, noise=0)
    said = np.where(truth == "a", "b", truth)
    said[:10] = "a"
    table = pd.DataFrame(X, columns=[*"pqrs"]).assign(label=said)
    for checked, kind in (100, "verified"), (20, "given"):
        table["checked"] = pd.Series(truth[:checked])
        study = lw.compare(table, target="label", verified="checked", losses=["ce"], **QUICK)
        assert study.summary["scored_against"] == kind and not study.summary["features"]["categorical"]
        predictions = study.tables["predictions"]
        assert predictions["label"][:checked].tolist() == truth[:checked].tolist()
        if kind == "verified":
            right = (predictions["prediction"] == truth)[:checked].groupby(predictions["fold"]).mean()
            assert means(study)["ce"] == pytest.approx(right.mean())


def test_ratings_are_scored_against_a_consensus_without_the_raters_bias():
    X, truth = made_up.rows("regression", 200, noise=0)
    random, bias = np.random.default_rng(0), np.array([-60, -30, 0, 30, 60])
    who = np.concatenate([random.permutation(5)[:2] for _ in truth])
    said = truth.repeat(2) + bias[who] + random.normal(0, 5, 400)
    study = lw.compare(X.repeat(2, axis=0), said, sources=who, losses=["consensus"], **QUICK)
    assert means(study)["consensus"] < 12 and means(study)["consensus"] < means(study)["mse"]


def test_what_describes_the_labelling_is_no_feature_even_without_item():
    table = made_up.table("ordinal")
    export = table.assign(
        label=[f'[{{"rating": {level}}}]' for level in table["label"]],
        annotation_id=range(120),
        annotator=np.resize([1, 2], 120),
        lead_time=np.random.default_rng(0).random(120),
    )
    study = lw.compare(export, target="label", losses=["ce"], **QUICK)
    assert study.summary["task"] == "ordinal" and len(study.model.predict(table)) == 120
    wide = table.rename(columns={"label": "rater_1"}).assign(rater_2=table["label"])
    summary = lw.compare(wide, target="rater_1", losses=["ce"], **QUICK).summary
    assert "rater_2" not in summary["features"]["numeric"] and "--raters" in " ".join(summary["notes"])


def test_one_label_an_item_has_no_consensus():
    X, y = made_up.rows("classification")
    with pytest.raises(lw.InputError, match="labels by several sources"):
        lw.compare(X, y, sources=np.resize([0, 1], len(y)), losses=["consensus"])
