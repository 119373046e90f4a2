"""The terminal and the page open with any doubts, then the model, and only then the losses."""

import pytest

from losswright.report.opening import opening
from losswright.report.terminal import print_summary
from tests.report.studies import comparison
from tests.report.test_page import Page


def prices():
    summary, _ = study = comparison("regression", unit=1000)
    summary["metric"], summary["target"] = "rmse", "price"
    summary["results"][0]["metrics"] = {"mae": 512.3}
    trees = summary["references"][0] | {"model": "boosted-trees", "mean": 690.0, "metrics": {"mae": 530.0}}
    summary["references"] = [summary["references"][0] | {"metrics": {"mae": 901.0}}, trees]
    return study


def test_the_error_is_in_the_targets_own_units_beside_trees_and_a_constant():
    headline, reliance, header, rows = opening(*prices())
    assert headline == "On new rows, the model of “price” is off by 512 on average."
    assert reliance == "It relies most on “height” and “city”."
    assert header == ["", "average error", "rmse"]
    assert rows == {
        "this model": ["512", "670"],
        "boosted trees": ["530", "690"],
        "a constant guess": ["901", "1,100"],
    }


def test_it_is_the_saved_model_that_is_described_and_weights_are_mentioned():
    study = comparison(sources="abc")
    study.summary.update(saved="sse", weighted=True)
    headline, _, header, rows = opening(*study)
    assert "counted by their weights" in headline and "is right 71.0% of the time" in headline
    assert (header[-1], rows["this model"]) == ("accuracy on the test file", ["71.0%", "62.5%"])


def test_a_released_study_has_only_its_own_metric_and_no_importance():
    study = comparison("regression")
    study.summary.update(metric="r2", importance=[])
    assert opening(*study)[:2] == ("On new rows, the model of “grade” scores 0.670 in r2.", "")
    assert "shuffled" not in Page(study).text


@pytest.mark.parametrize("place", ["terminal", "page"])
def test_doubts_come_first_then_the_model_then_the_losses(place, capsys):
    summary, _ = study = prices()
    doubt, verdict = "Doubt these scores: rows repeat.", summary["verdict"]
    summary.update(doubts=[doubt], verdict=f"{doubt} {verdict}")
    print_summary(*study)
    text = capsys.readouterr().out if place == "terminal" else Page(study).text
    places = [text.index(part) for part in (doubt, "is off by 512", "boosted trees", "ce-wd")]
    assert places == sorted(places) and text.count(doubt) == 1
    assert text.index("It relies most on") < text.index(verdict)
