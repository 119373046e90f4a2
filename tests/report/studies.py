"""Made-up results of every kind of study, and awkward ones."""

import numpy as np

from losswright.report.plots.studies import Saved
from losswright.studies.migrations import MIGRATIONS

LOSSES = ["ce", "sse", "ce-wd", "label-smoothing", "gce", "cb1", "cb2", "cb3", "covariance", "lap"]
AWKWARD = [
    '<b id="mine">bold</b> & "quoted"',
    "$5 to $10",
    r"$\frac{1}{$",
    "_private",
    "{{ 7 * 7 }}",
    "東京都の非常に長い名前の注釈者その一",
    "مُعلِّق البيانات",
    "W" * 300,
    "bell\x07 and\nnewline \u202e\ud800",
]
_LEVELS = {
    "initial-weights": [],
    "order": [],
    "sample": [],
    "learning-rate": [0.001, 0.0031, 0.0095, 0.029, 0.09],
    "label-noise": [0.1, 0.2, 0.3, 0.4],
}


def comparison(
    task="classification", losses=LOSSES[:4], labels=("a", "b", "c"), sources=(), robust=False, unit=1.0
):
    """Each loss is 0.01 units better than the one before, and the last is recommended."""
    random = np.random.default_rng(0)
    sign = 1 if task == "classification" else -1
    results = [
        {"loss": loss, **_estimate("mean", "", (0.7 + sign * 0.01 * n) * unit, 0.03 * unit)}
        | _estimate("diff", "diff_", sign * 0.01 * n * unit, 0.015 * unit * (n > 0))
        | {"p_adjusted": 0.1**n, "setting": {"learning_rate": 0.003}, "epoch": 12 + n, "diverged": 0}
        for n, loss in enumerate(losses)
    ]
    gaps = np.triu(random.uniform(0.02, 0.2, (len(losses),) * 2), 1) * unit
    summary = _common("compare") | {
        "target": "grade",
        "task": task,
        "metric": "accuracy" if sign > 0 else "mae",
        "higher_is_better": sign > 0,
        "features": {"numeric": ["age", "height"], "categorical": ["city"], "dropped": {"name": "free text"}},
        "results": results[::-1],
        "references": [{"model": "dummy", **_estimate("mean", "", (0.7 - sign * 0.4) * unit, 0.01 * unit)}],
        "baseline": losses[0],
        "recommended": losses[-1],
        "skipped": [],
    }
    details = {
        "losses": list(losses),
        "curves": {
            loss: (unit * (0.7 + sign * (0.01 * n - 0.3 / np.arange(1, 20 + 3 * n)))).tolist()
            for n, loss in enumerate(losses)
        },
        "disagreement": {"losses": list(losses), "matrix": (gaps + gaps.T).tolist()},
        "robustness_curves": [],
        "diagnostics": [],
        "histories": {},
    }
    if task == "regression":
        true = unit * random.normal(size=2000)
        details["scatter"] = {"true": true.tolist(), "predicted": random.normal(true, unit / 3).tolist()}
    else:
        counts = random.poisson(0.5, (len(labels),) * 2) + np.diag(random.integers(20, 400, len(labels)))
        details["confusion"] = {"labels": list(labels), "counts": counts.tolist()}
    study = Saved(summary, details)
    if sources:
        _add_sources(study, sources, labels)
    if robust:
        _add_robustness(study, sign, unit)
    # These are written in format 1, so every page that is tested has been through the migrations too.
    for migrate in MIGRATIONS:
        study = Saved(*migrate(*study))
    study.summary["importance"] = [
        {"column": name, **_estimate("importance", "", loss * unit, 0.01 * unit)}
        for name, loss in (("height", 0.2), ("city", 0.05), ("age", 0.002))
    ]
    return study


def correlation(views=("genes", "lipids")):
    random = np.random.default_rng(0)
    found = {"deep-cca": [0.9, 0.8, 0.5], "linear-cca": [0.8, 0.6, 0.1], "chance": [0.05, -0.1, 0.02]}
    summary = _common("correlate") | {
        "views": [{"name": name, "columns": 21} for name in views],
        "components": 3,
        "recall_at": 5,
        "candidates": 80,
        "results": [
            {"model": model, **_estimate("total_correlation", "", sum(each), 0.2), "correlations": each}
            | {"recall_at_1": each[0] / 4, "recall_at_k": each[0]}
            for model, each in found.items()
        ],
        "recommended": "deep-cca",
    }
    first = random.normal(size=80)
    scatter = {
        "views": list(views[:2]),
        "first": first.tolist(),
        "second": random.normal(first, 0.5).tolist(),
    }
    return Saved(
        summary, {"curves": {"deep-cca": [1.0, 1.8, 2.1, 2.2]}, "scatter": scatter | {"model": "deep-cca"}}
    )


def awkward():
    """Markup, dollar signs, long and non-Latin names in every place that holds a user's text."""
    summary, details = study = comparison(losses=AWKWARD, labels=AWKWARD, sources=AWKWARD, robust=True)
    everything = " ".join(AWKWARD)
    summary.update(dict.fromkeys(["target", "verdict", "snippet", "command"], everything), notes=AWKWARD)
    summary["features"] = {"numeric": AWKWARD, "categorical": AWKWARD, "dropped": {n: n for n in AWKWARD}}
    summary["importance"] = [summary["importance"][0] | {"column": name} for name in AWKWARD]
    summary["skipped"] = [{"loss": name, "reason": name} for name in AWKWARD]
    summary["results"][0]["setting"] = summary["settings"] = {name: name for name in AWKWARD}
    summary[everything] = [dict.fromkeys(AWKWARD, name) for name in AWKWARD]
    details["diagnostics"].append(everything)
    return study


def without_numbers(study, share=1.0, seed=0):
    """The study with null in place of that share of its measurements."""
    random = np.random.default_rng(seed)

    def blanked(value):
        if isinstance(value, dict):
            return {name: blanked(item) for name, item in value.items()}
        if isinstance(value, list):
            return [blanked(item) for item in value]
        return None if isinstance(value, float) and random.random() < share else value

    return Saved(*map(blanked, study))


EVERY_KIND = {
    "classification": lambda: comparison(losses=LOSSES, labels=[f"class {n}" for n in range(12)]),
    "ordinal": lambda: comparison("ordinal", labels="345678"),
    "regression": lambda: comparison("regression", robust=True, unit=2.5e6),
    "prices": lambda: comparison("regression", losses=LOSSES[:7], unit=4e4),
    "sources": lambda: comparison(sources=[f"annotator {n}" for n in range(30)]),
    "two-views": correlation,
    "awkward": awkward,
    "awkward-views": lambda: correlation(AWKWARD[::-1]),
    "large": lambda: comparison(
        losses=LOSSES,
        labels=[f"species number {n}" for n in range(100)],
        sources=[f"crowd worker A{n:013}" for n in range(1000)],
        robust=True,
    ),
    "one-loss": lambda: comparison(losses=LOSSES[:1]),
    "nulls": lambda: without_numbers(comparison("regression", sources="abc", robust=True)),
}


def _common(kind):
    return {
        "format": 1,
        "kind": kind,
        "rows": 1234,
        "verdict": "Train with the last: it is 0.03 better. So does another, by less.",
        "splits": {"count": 10, "description": "10-fold cross-validation"},
        "notes": ["Read 1,234 rows."],
        "snippet": "import torch\n\nif 1 < 2:  # always\n    x = torch.ones(3)\n",
        "settings": {"hidden": [64, 32], "patience": None},
        "versions": {"python": "3.11.7", "torch": "2.13.0"},
        "command": f"losswright {kind} table.csv",
    }


def _estimate(name, prefix, middle, reach):
    return {name: middle, f"{prefix}low": middle - reach, f"{prefix}high": middle + reach}


def _add_sources(study, sources, labels):
    """Later sources end lower."""
    summary, details = study
    ends = 1 - np.linspace(0, 0.98, len(sources)) ** 4
    weights = ends + (1 - ends) * np.linspace(1, 0, 40)[:, None] ** 3
    summary["sources"] = [
        {"source": name, "rows": 40, "weight": end, "judged": True}
        for name, end in zip(sources, ends.tolist(), strict=True)
    ]
    summary["doubted_rows"] = [
        {"row": 1000 + n, "label": labels[n % len(labels)], "confidence": n / 100 - 1} for n in range(100)
    ]
    for result in summary["results"]:
        result["test"] = 0.625
    details["diagnostics"] += ["sources", "doubted_rows"]
    details["histories"]["source_weights"] = {
        "source": list(sources) * 40,
        "epoch": np.repeat(np.arange(1, 41), len(sources)).tolist(),
        "weight": weights.ravel().tolist(),
    }


def _add_robustness(study, sign, unit):
    summary, details = study
    summary["robustness"] = []
    for n, loss in enumerate(details["losses"]):
        for varied, levels in _LEVELS.items():
            row = {"varied": varied, "loss": loss, "mean": 0.7 * unit, "std": 0.0125 * unit, "epoch": 20.4}
            summary["robustness"].append(row | {"cod": 0.08 * unit})
            details["robustness_curves"] += [
                row | {"level": level, "mean": (0.7 - sign * level / (1 + n)) * unit} for level in levels
            ]
