"""What a study of losses opens with: how well its model predicts, and what that model relies on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from losswright.phrases import counted
from losswright.report.spelling import Scale, shortened

_PEERS = {"boosted-trees": "boosted trees", "dummy": "a constant guess"}
# A metric that a sentence can state in the target's own terms: its heading, and that sentence's end.
_PLAIN = {
    "mae": ("average error", "is off by {} on average"),
    "accuracy": ("accuracy", "is right {} of the time"),
    "balanced-accuracy": ("balanced accuracy", "is right {} of the time in the average class"),
}
_COLUMNS_NAMED, _SHARE_OF_THE_FIRST = 5, 0.1


class Opening(NamedTuple):
    """Sentences, and a small table with a row for the model and for each of its peers."""

    headline: str
    reliance: str
    header: list[str]
    rows: dict[str, list[str]]


def opening(summary: Mapping[str, Any], details: Mapping[str, Any]) -> Opening:
    """The figures are those of cross-validation: in the target's own terms, then by the study's metric."""
    own = next(each for each in summary["results"] if each["loss"] == summary["saved"])
    references = {each["model"]: each for each in summary["references"]}
    models = {"this model": own} | {
        words: references[name] for name, words in _PEERS.items() if name in references
    }
    metric = summary["metric"]
    scores = {words: each.get("metrics", {}) | {metric: each["mean"]} for words, each in models.items()}
    plain = "mae" if details["has_distances"] else metric if metric in _PLAIN else "accuracy"
    several = [each for each in summary.get("targets", ()) if each["metrics"][metric] is not None]
    plain = metric if several else plain  # errors in different units have no meaningful mean
    names = [name for name in dict.fromkeys([plain, metric]) if all(name in each for each in scores.values())]
    scales = {n: Scale.fitting([scores["this model"][n]], percent=n.endswith("accuracy")) for n in names}
    header = ["", *(_PLAIN.get(name, [name])[0] for name in names)]
    rows = {words: [scales[name](each[name]) for name in names] for words, each in scores.items()}
    if "test" in own:
        header.append(f"{metric} on the test file")
        rows = {words: [*row, scales[metric](models[words].get("test"))] for words, row in rows.items()}
    claim = _PLAIN[names[0]][1] if names[0] in _PLAIN else f"scores {{}} in {names[0]}"
    claim += f", as a mean over {counted(len(several), 'target')}" if several else ""
    rows_seen = "new rows" + ", counted by their weights" * summary["weighted"]
    if summary.get("scored_against") == "consensus":
        claim += ", if the votes' consensus is taken for the truth"
    target, figure = shortened(summary["target"], 60), rows["this model"][0]
    headline = f"On {rows_seen}, the model of “{target}” {claim.format(figure)}."
    return Opening(headline, _reliance(summary["importance"]), header, rows)


def without_doubts(summary: Mapping[str, Any]) -> str:
    """The verdict on the losses, where the doubts that it opens with are shown apart."""
    return summary["verdict"].removeprefix(" ".join(summary.get("doubts", ()))).lstrip()


def _reliance(importance: list[Mapping[str, Any]]) -> str:
    least = _SHARE_OF_THE_FIRST * max((each["importance"] or 0 for each in importance), default=0)
    clear = [
        each["column"] for each in importance if (each["low"] or 0) > 0 and (each["importance"] or 0) > least
    ]
    if not clear:
        return "No single column clearly matters to it." if importance else ""
    *names, last = (f"“{shortened(name, 40)}”" for name in clear[:_COLUMNS_NAMED])
    return f"It relies most on {', '.join(names)}{' and ' * bool(names)}{last}."
